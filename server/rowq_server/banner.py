"""What the server prints once it is ready."""

import shlex
import socket
import sys

from rowq.access import is_loopback
from rowq_server.http import endpoint_of, url_of

_SNIPPET = """\
{python} - <<'EOF'
{opening}
sqs = boto3.client("sqs", endpoint_url="{endpoint}", region_name="{region}",
                   aws_access_key_id={key_id}, aws_secret_access_key={secret})
url = sqs.create_queue(QueueName="hello")["QueueUrl"]
sqs.send_message(QueueUrl=url, MessageBody="Hello, rowq")
message = sqs.receive_message(QueueUrl=url)["Messages"][0]
print(message["Body"])
sqs.delete_message(QueueUrl=url, ReceiptHandle=message["ReceiptHandle"])
EOF
"""
_ANY_CREDENTIALS = {"opening": "import boto3", "key_id": '"local"', "secret": '"local"'}
_ADMIN_KEY = {
    "opening": 'import boto3, os\nkey_id, secret = os.environ["ROWQ_ADMIN_KEY"].split(":", 1)',
    "key_id": "key_id",
    "secret": "secret",
}


def banner(listener: socket.socket, *, storage: str, region: str, has_key: bool, tls: bool) -> str:
    host, port = listener.getsockname()[:2]
    endpoint = endpoint_of(listener, tls=tls)
    snippet = _SNIPPET.format(
        python=shlex.quote(sys.executable),  # Only this interpreter is known to have boto3.
        endpoint=endpoint,
        region=region,
        **(_ADMIN_KEY if has_key else _ANY_CREDENTIALS),
    )
    access = "It requires the key in ROWQ_ADMIN_KEY" if has_key else "It accepts any credentials"
    if not (has_key or is_loopback(host)):
        access += " from every machine that can reach it"
    console = "" if has_key or tls else f"Its console is at {endpoint}/console\n"
    trust = "If its certificate is self-signed, set AWS_CA_BUNDLE to that file.\n" if tls else ""
    return (
        f"rowq is listening on {url_of(host, port, tls=tls)}\n"
        f"{access}, and keeps its queues in {storage}. Ctrl-C stops it.\n{console}{trust}\n"
        f"To try it, paste this into another terminal:\n\n{snippet}"
    )
