"""`RedrivePolicy` and `RedriveAllowPolicy`. Only the name in an ARN identifies the queue."""

import re
from typing import NamedTuple

from rowq.engine.model import json_settings
from rowq.engine.model.arns import check_queue_arn, queue_name_in_arn

MAX_RECEIVES = 1_000
# For a dead-letter queue that is given by its name alone.
DEFAULT_MAX_RECEIVES = 5
MAX_SOURCES = 10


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
        check_queue_arn(arn)
        return cls(arn, queue_name_in_arn(arn), int(count))

    def to_json(self) -> str:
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
            check_queue_arn(arn)
        return cls(permission, arns)

    def to_json(self) -> str:
        sources = {"sourceQueueArns": self.source_arns} if self.source_arns else {}
        return json_settings.write({"redrivePermission": self.permission, **sources})

    def allows(self, source: str) -> bool:
        return self.permission == "allowAll" or source in map(queue_name_in_arn, self.source_arns)
