"""Posts each dead letter to Slack, and parks it where it can be redriven.

A consumer that returns has its message deleted, so this one first sends it on to a queue that has
no consumer. If either step fails the function throws, and the dead letter stays where it is.
"""

import html
import json
import os
from base64 import b64decode
from http.client import HTTPException
from typing import Any
from urllib.request import Request, urlopen

import sending
from aws_lambda_powertools.utilities import parameters

import rowq

# Escaping makes the excerpt at most five times as long, and a Slack block holds 3,000 characters.
EXCERPT_CHARACTERS = 500
TIMEOUT_S = 10


def handler(event: dict[str, Any], context: object) -> None:
    for record in event["Records"]:
        _post(_report(record))
        _park(record)


def _report(record: dict[str, Any]) -> dict[str, Any]:
    parked, jobs, stack = (os.environ[name] for name in ("QUEUE", "JOBS_QUEUE", "STACK"))
    headline = f"Job {record['messageId']} has failed."
    body = record["body"]
    paragraphs = [
        f"{headline} The worker's log has the reason, under that id.",
        body[:EXCERPT_CHARACTERS] + "..." * (len(body) > EXCERPT_CHARACTERS),
        f"Once the cause is fixed: rowq redrive {parked} --to {jobs} --stack {stack}",
    ]
    # Slack reads the outer `text` as markup, so nothing of the job's own goes there.
    return {"text": headline, "blocks": [_plain(each) for each in paragraphs]}


def _plain(text: str) -> dict[str, Any]:
    """A block without markup, in which `<!channel>`, links and emoji have no effect."""
    escaped = html.escape(text, quote=False)
    return {"type": "section", "text": {"type": "plain_text", "text": escaped, "emoji": False}}


def _post(report: dict[str, Any]) -> None:
    url = str(parameters.get_secret(os.environ["WEBHOOK_SECRET"])).strip()
    try:
        request = Request(url, json.dumps(report).encode(), {"content-type": "application/json"})
        urlopen(request, timeout=TIMEOUT_S).close()
    except (OSError, ValueError, HTTPException) as error:
        # The error's own text may quote the URL, and whoever has that can post.
        reason = getattr(error, "code", type(error).__name__)
        raise RuntimeError(f"Slack did not take the report: {reason}") from None


def _park(record: dict[str, Any]) -> None:
    attributes = {
        name: rowq.Attribute(
            each["dataType"], each.get("stringValue") or b64decode(each["binaryValue"])
        )
        for name, each in record["messageAttributes"].items()
    }
    # Deduplicating by message id parks a dead letter once, even if it is delivered twice.
    sending.queue().send(
        record["body"], attributes=attributes, deduplication_id=record["messageId"]
    )
