"""The function behind the custom resources."""

import json
from typing import Any
from urllib.request import Request, urlopen

from rowq.handlers.context import Context
from rowq.handlers.provisioning import Kind, consumers, grants, keys, queues, requests, tables
from rowq.handlers.runtime import engine, loop

# By the name that follows `Custom::Rowq` in a resource's type.
KINDS: dict[str, Kind] = {
    "Consumer": consumers,
    "Grant": grants,
    "Key": keys,
    "Queue": queues,
    "Tables": tables,
}

ANSWER_S = 15


def handler(event: dict[str, Any], context: Context) -> None:
    within_s = context.get_remaining_time_in_millis() / 1000 - ANSWER_S
    answer = loop.run_until_complete(requests.answer(engine, KINDS, event, within_s=within_s))
    # The link is signed for an empty type. Should the call fail, Lambda repeats the invocation.
    headers = {"Content-Type": ""}
    put = Request(event["ResponseURL"], json.dumps(answer).encode(), headers, method="PUT")
    urlopen(put, timeout=ANSWER_S).close()
