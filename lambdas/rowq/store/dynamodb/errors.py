"""boto3's failures as the store's.

AWS and botocore quote values in their messages, so those are passed on only where they cannot.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from botocore import exceptions
from botocore.parsers import ResponseParserError
from urllib3.exceptions import HTTPError

from rowq.store.dynamodb.values import found_in
from rowq.store.errors import (
    ConditionFailed,
    Conflict,
    StoreError,
    Throttled,
    Uncertain,
    Unfinished,
)

FAILURES = (exceptions.ClientError, exceptions.BotoCoreError, HTTPError, ResponseParserError)

_NO_ANSWER = (
    exceptions.ConnectionError,
    exceptions.HTTPClientError,
    exceptions.IncompleteReadError,
    exceptions.FlexibleChecksumError,
    HTTPError,
    ResponseParserError,
)
# A transaction's reasons for being cancelled have codes of their own.
_THROTTLES = {
    "KMS.ThrottlingException",
    "ProvisionedThroughputExceededException",
    "ProvisionedThroughputExceeded",
    "RequestLimitExceeded",
    "SlowDown",
    "ThrottlingException",
    "ThrottlingError",
}
_CONFLICTS = {
    "OperationAborted",
    "ReplicatedWriteConflictException",
    "TransactionConflict",
    "TransactionConflictException",
}
_MISSING = {"ResourceNotFoundException", "NoSuchBucket"}
_DENIED = {"AccessDeniedException", "AccessDenied"}
_UNKNOWN_CALLER = {
    "ExpiredToken",
    "ExpiredTokenException",
    "InvalidAccessKeyId",
    "InvalidSignatureException",
    "UnrecognizedClientException",
}
_INVALID = {"ValidationException", "ValidationError", "SerializationException"}
# The parts of DynamoDB's explanations that quote no value.
_CAUSES = re.compile(
    r"Invalid (?:Update|Condition)Expression|Syntax error|reserved keyword: \w+"
    r"|Missing the key \w+|Type mismatch for key \w+|key element does not match the schema"
    r"|attribute is part of the key|multiple operations on one item|paths overlap"
    r"|ExpressionAttribute(?:Names|Values) (?:unused in expressions|must not be empty)"
    r"|expression attribute (?:name|value) used in [a-z ]+ is not defined"
    r"|attribute that does not exist in the item|document path provided [a-z ]+ is invalid"
    r"|incorrect (?:data|operand) type|set +may not be empty|empty string value"
    r"|size (?:to update )?has exceeded the maximum allowed size|larger than 4 ?MB",
    re.IGNORECASE,
)


class Denied(StoreError):
    """The role lacks a right."""


class Missing(StoreError):
    """There is no such table or bucket, or there are no credentials or no region to find it by."""


class Malformed(StoreError):
    """DynamoDB or botocore would not take the request."""


def translate(
    error: Exception, where: str, foreign: Sequence[int] = ()
) -> ConditionFailed | StoreError:
    """`where` names the table or bucket. `foreign` indexes a transaction's `UserWrite` actions."""
    if isinstance(error, exceptions.ClientError):
        return _from_answer(error.response, f"{error.operation_name} on {where}", foreign)
    if isinstance(error, _NO_ANSWER):
        return Uncertain(f"No whole answer came from {where}: {type(error).__name__}.")
    if isinstance(error, exceptions.ValidationError | exceptions.ParamValidationError):
        return Malformed(f"A request to {where} is malformed.")
    return Missing(f"Cannot call {where}: {error}")


def _from_answer(
    answer: Mapping[str, Any], call: str, foreign: Sequence[int]
) -> ConditionFailed | StoreError:
    code = answer.get("Error", {}).get("Code", "")
    status = answer["ResponseMetadata"]["HTTPStatusCode"]
    if code == "ConditionalCheckFailedException":
        return ConditionFailed(found_in(answer, "Item"))
    reasons = answer.get("CancellationReasons", [])
    for index, reason in enumerate(reasons):
        if reason.get("Code") == "ConditionalCheckFailed":
            # A user's item may hold any type, and is none of the engine's business.
            return ConditionFailed(None if index in foreign else found_in(reason, "Item"), index)

    codes = {reason.get("Code", "None") for reason in reasons} - {"None"} or {code}
    text = f"{call} failed with {', '.join(sorted(codes))} (HTTP {status})."
    if codes <= _CONFLICTS:
        return Conflict(text)
    if codes <= _THROTTLES | _CONFLICTS or status == 429:
        return Throttled(text, hot_partition=_blames_a_partition(answer))
    if code == "TransactionInProgressException":
        return Unfinished(text)
    if status >= 500 or code == "RequestTimeout":
        return Uncertain(text)
    if codes & _INVALID:
        return Malformed(f"{text} {_causes(answer, foreign)}".strip())
    return _refusal(answer, code, text)


def _refusal(answer: Mapping[str, Any], code: str, text: str) -> StoreError:
    if code in _UNKNOWN_CALLER:
        return Denied(f"{text} Check the AWS credentials.")
    if code in _MISSING:
        return Missing(f"{text} It does not exist in this account and region.")
    if code in _DENIED:
        return Denied(f"{text} {answer['Error'].get('Message', '')}")
    return StoreError(text)


def _causes(answer: Mapping[str, Any], foreign: Sequence[int]) -> str:
    culprit, explanation = "", answer["Error"].get("Message", "")
    for index, reason in enumerate(answer.get("CancellationReasons", [])):
        if reason.get("Code") in _INVALID:
            culprit = f"Write {foreign.index(index)} is invalid. " if index in foreign else ""
            explanation = reason.get("Message", "")
            break
    causes = ": ".join(_CAUSES.findall(explanation))
    return culprit + (causes and f"DynamoDB says: {causes}.")


def _blames_a_partition(answer: Mapping[str, Any]) -> bool:
    # The member's case differs between errors. A transaction has only its messages, and so has
    # any error under a botocore from before that member.
    reasons = [*answer.get("ThrottlingReasons", []), *answer.get("throttlingReasons", [])]
    texts = [reason.get("reason", "") for reason in reasons]
    texts = texts or [answer.get("Error", {}).get("Message", "")]
    texts += [reason.get("Message", "") for reason in answer.get("CancellationReasons", [])]
    return any("KeyRangeThroughputExceeded" in text or "hot key" in text for text in texts)
