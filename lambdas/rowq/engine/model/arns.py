"""Queue ARNs. Only the name identifies a queue: the region and the account are ignored."""

import re

_QUEUE_ARN = re.compile(r"arn:[a-z-]{1,20}:sqs:[a-z0-9-]{0,40}:[0-9]{0,12}:[A-Za-z0-9_.-]{1,80}")


def check_queue_arn(arn: object) -> None:
    if not (isinstance(arn, str) and _QUEUE_ARN.fullmatch(arn)):
        raise ValueError(f"{arn} is not the ARN of a queue.")


def queue_name_in_arn(arn: str) -> str:
    """Return the ARN's last part. Use `check_queue_arn` to reject a malformed ARN."""
    return arn.rpartition(":")[2]


def sibling_arn(arn: str, name: str) -> str:
    """Return the ARN of another queue in the same region and account."""
    return f"{arn.rpartition(':')[0]}:{name}"
