"""`RedrivePolicy` and `RedriveAllowPolicy`. Of an ARN only the queue's name counts, as of a URL."""

import re
from typing import NamedTuple

from rowq.engine.model import json_settings

MAX_RECEIVES = 1_000
MAX_SOURCES = 10

_ARN = re.compile(r"arn:[a-z-]{1,20}:sqs:[a-z0-9-]{0,40}:[0-9]{0,12}:([A-Za-z0-9_.-]{1,80})")


def queue_name_in_arn(arn: object) -> str:
    match = isinstance(arn, str) and _ARN.fullmatch(arn)
    if not match:
        raise ValueError(f"{arn} is not the ARN of a queue.")
    return match[1]


def sibling_arn(arn: str, name: str) -> str:
    """The ARN of another queue of the same service."""
    return f"{arn.rpartition(':')[0]}:{name}"


class RedrivePolicy(NamedTuple):
    target_arn: str
    target: str
    max_receives: int

    @classmethod
    def parse(cls, text: str) -> "RedrivePolicy":
        found = json_settings.read(text, required=("deadLetterTargetArn", "maxReceiveCount"))
        arn, count = found["deadLetterTargetArn"], str(found["maxReceiveCount"])
        if not (re.fullmatch(r"[0-9]{1,4}", count) and 1 <= int(count) <= MAX_RECEIVES):
            raise ValueError(f"maxReceiveCount must be a whole number from 1 to {MAX_RECEIVES}.")
        return cls(arn, queue_name_in_arn(arn), int(count))

    def text(self) -> str:
        return json_settings.write(
            {"deadLetterTargetArn": self.target_arn, "maxReceiveCount": self.max_receives}
        )


class RedriveAllowPolicy(NamedTuple):
    permission: str
    source_arns: list[str]

    @classmethod
    def parse(cls, text: str) -> "RedriveAllowPolicy":
        found = json_settings.read(
            text, required=["redrivePermission"], optional=["sourceQueueArns"]
        )
        permission, arns = found["redrivePermission"], found.get("sourceQueueArns")
        arns = [] if arns is None else arns
        if permission not in ("allowAll", "denyAll", "byQueue"):
            raise ValueError("redrivePermission must be allowAll, denyAll or byQueue.")
        listed = isinstance(arns, list) and len(arns) <= MAX_SOURCES
        if not listed or bool(arns) != (permission == "byQueue"):
            raise ValueError(
                f"sourceQueueArns goes with byQueue, and lists 1 to {MAX_SOURCES} ARNs."
            )
        for arn in arns:
            queue_name_in_arn(arn)
        return cls(permission, arns)

    def text(self) -> str:
        sources = {"sourceQueueArns": self.source_arns} if self.source_arns else {}
        return json_settings.write({"redrivePermission": self.permission, **sources})

    def allows(self, source: str) -> bool:
        return self.permission == "allowAll" or source in map(queue_name_in_arn, self.source_arns)
