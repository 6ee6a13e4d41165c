"""A Celery task that does nothing. Running this file sends it once."""

import os
from urllib.parse import urlsplit

from celery import Celery

app = Celery(broker=f"sqs://local:local@{urlsplit(os.environ['ROWQ_ENDPOINT_URL']).netloc}")
app.conf.task_default_queue = os.environ["QUEUE"]
app.conf.broker_transport_options = {"region": "us-east-1", "is_secure": False}


@app.task(name="nothing", acks_late=True, ignore_result=True)
def nothing(number):
    pass


if __name__ == "__main__":
    nothing.delay(1)
