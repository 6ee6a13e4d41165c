"""A Dramatiq actor that does nothing. Running this file sends it once."""

import os

import dramatiq
from dramatiq_sqs import SQSBroker

dramatiq.set_broker(
    SQSBroker(
        endpoint_url=os.environ["ROWQ_ENDPOINT_URL"],
        aws_access_key_id="local",
        aws_secret_access_key="local",
        region_name="us-east-1",
    )
)


@dramatiq.actor(queue_name=os.environ["QUEUE"])
def nothing(number):
    pass


if __name__ == "__main__":
    nothing.send(1)
