"""AWS's extended client. Importing it changes boto3, so it runs in a process of its own."""

import os
import subprocess
import sys

from tests.rig import docs
from tests.rig.cdk import PROJECT

# After the page's example: read what is waiting, and leave a message of the client's own.
EXCHANGE = """
[message] = sqs.receive_message(QueueUrl="exchange")["Messages"]
print(message["Body"])
sqs.always_through_s3 = True
sqs.send_message(QueueUrl="exchange", MessageBody="from the extended client")
"""


def exchange(client, endpoint, key, bucket, s3, *, first="", **environment):
    """Run the page's example, and pass a payload each way between that client and the library."""
    queue = client.create_queue("exchange")
    queue.send_payload(b"from the library")
    settings = {
        "ROWQ_ENDPOINT_URL": endpoint,
        "ROWQ_KEY_ID": key["id"],
        "ROWQ_SECRET": key["secret"],
        "EXTENDED_CLIENT_BUCKET": bucket,
    }
    result = subprocess.run(
        [sys.executable, "-c", first + docs.snippets("guides/large-payloads.md")[-1] + EXCHANGE],
        cwd=PROJECT,
        env=os.environ | environment | settings,
        capture_output=True,
        text=True,
    )
    assert result.stdout.splitlines() == ["2000000", "from the library"], result.stderr
    assert client.queue("reports").counts() == (0, 0, 0)
    assert s3.list_objects_v2(Bucket=bucket)["KeyCount"] == 1
    [message] = queue.receive()
    with message.open(s3=s3) as payload:
        assert (message.payload_size, payload.read()) == (24, b"from the extended client")
