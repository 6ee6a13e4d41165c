"""What the server prints once it is ready."""

import shlex
import socket
import sys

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
_WILDCARDS = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def greeting(listener: socket.socket, *, storage: str, region: str, has_key: bool) -> str:
    host, port = listener.getsockname()[:2]
    endpoint = endpoint_of(listener)
    snippet = _SNIPPET.format(
        python=shlex.quote(sys.executable),  # the one interpreter that is known to have boto3
        endpoint=endpoint,
        region=region,
        **(_ADMIN_KEY if has_key else _ANY_CREDENTIALS),
    )
    access = "It requires the key in ROWQ_ADMIN_KEY" if has_key else "It accepts any credentials"
    console = "" if has_key else f"Its console is at {endpoint}/console\n"
    return (
        f"rowq is listening on {_url(host, port)}\n"
        f"{access}, and keeps its queues in {storage}. Ctrl-C stops it.\n{console}\n"
        f"To try it, paste this into another terminal:\n\n{snippet}"
    )


def endpoint_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return _url(_WILDCARDS.get(host, host), port)


def _url(host: str, port: int) -> str:
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
