"""Writes each job's letter. Nothing here knows of rowq: it would run on SQS as it is."""

import os
from string import Template
from typing import Any

import boto3
from aws_lambda_powertools import Logger
from aws_lambda_powertools.utilities.batch import (
    BatchProcessor,
    EventType,
    process_partial_response,
)
from aws_lambda_powertools.utilities.batch.types import PartialItemFailureResponse
from aws_lambda_powertools.utilities.data_classes.sqs_event import SQSRecord
from aws_lambda_powertools.utilities.typing import LambdaContext
from job import Job

logger = Logger()
s3 = boto3.client("s3")
processor = BatchProcessor(EventType.SQS, raise_on_entire_batch_failure=False)


def handler(event: dict[str, Any], context: LambdaContext) -> PartialItemFailureResponse:
    logger.info("Given a batch", ids=[record["messageId"] for record in event["Records"]])
    return process_partial_response(event, _logged, processor, context)


def _logged(record: SQSRecord) -> None:
    try:
        write_letter(record.message_id, Job.parse(record.body))
    except Exception:
        # The queue does not store the error. The report in Slack gives this id to search for.
        logger.exception("A job failed", id=record.message_id)
        raise


def write_letter(message_id: str, job: Job) -> None:
    bucket = os.environ["BUCKET"]
    template = s3.get_object(Bucket=bucket, Key=f"templates/{job.template}.txt")["Body"].read()
    letter = Template(template.decode()).substitute(name=job.name)
    # The key is the message id, so a second delivery overwrites the same letter.
    s3.put_object(Bucket=bucket, Key=f"letters/{message_id}.txt", Body=letter.encode())
