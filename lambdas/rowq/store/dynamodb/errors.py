"""Translates boto3's exceptions to the store's errors.

Messages from AWS and botocore can quote stored values, so only the safe parts are passed on.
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

BOTO_ERRORS = (exceptions.ClientError, exceptions.BotoCoreError, HTTPError, ResponseParserError)

_NO_RESPONSE = (
    exceptions.ConnectionError,
    exceptions.HTTPClientError,
    exceptions.IncompleteReadError,
    exceptions.FlexibleChecksumError,
    HTTPError,
    ResponseParserError,
)
# These sets include the codes that appear in a transaction's CancellationReasons.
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
    """The table or bucket does not exist, or the credentials or the region are not set."""


class NoSuchKey(StoreError):
    """The bucket has no such object."""


class Malformed(StoreError):
    """DynamoDB or botocore rejected the request as invalid."""


def translate(
    error: Exception, where: str, user_writes: Sequence[int] = ()
) -> ConditionFailed | StoreError:
    """`where` names the table or bucket. `user_writes` has the index of each `UserWrite`."""
    if isinstance(error, exceptions.ClientError):
        return _from_response(error.response, f"{error.operation_name} on {where}", user_writes)
    if isinstance(error, _NO_RESPONSE):
        return Uncertain(f"No complete response came from {where}: {type(error).__name__}.")
    if isinstance(error, exceptions.ValidationError | exceptions.ParamValidationError):
        return Malformed(f"A request to {where} is malformed.")
    return Missing(f"Cannot call {where}: {error}")


def _from_response(
    response: Mapping[str, Any], call: str, user_writes: Sequence[int]
) -> ConditionFailed | StoreError:
    code = response.get("Error", {}).get("Code", "")
    status = response["ResponseMetadata"]["HTTPStatusCode"]
    if code == "ConditionalCheckFailedException":
        return ConditionFailed(found_in(response, "Item"))
    reasons = response.get("CancellationReasons", [])
    for index, reason in enumerate(reasons):
        if reason.get("Code") == "ConditionalCheckFailed":
            # A user's item is not decoded: it may hold any type, and the engine does not need it.
            return ConditionFailed(
                None if index in user_writes else found_in(reason, "Item"), index
            )

    codes = {reason.get("Code", "None") for reason in reasons} - {"None"} or {code}
    text = f"{call} failed with {', '.join(sorted(codes))} (HTTP {status})."
    if codes <= _CONFLICTS:
        return Conflict(text)
    if codes <= _THROTTLES | _CONFLICTS or status == 429:
        return Throttled(text, hot_partition=_is_hot_partition(response))
    if code == "TransactionInProgressException":
        return Unfinished(text)
    if status >= 500 or code == "RequestTimeout":
        return Uncertain(text)
    if codes & _INVALID:
        return Malformed(f"{text} {_causes(response, user_writes)}".strip())
    return _permanent_error(response, code, text)


def _permanent_error(response: Mapping[str, Any], code: str, text: str) -> StoreError:
    if code in _UNKNOWN_CALLER:
        return Denied(f"{text} Check the AWS credentials.")
    if code in _MISSING:
        return Missing(f"{text} It does not exist in this account and region.")
    if code in _DENIED:
        return Denied(f"{text} {response['Error'].get('Message', '')}")
    return NoSuchKey(text) if code == "NoSuchKey" else StoreError(text)


def _causes(response: Mapping[str, Any], user_writes: Sequence[int]) -> str:
    which_write, explanation = "", response["Error"].get("Message", "")
    for index, reason in enumerate(response.get("CancellationReasons", [])):
        if reason.get("Code") in _INVALID:
            which_write = (
                f"Write {user_writes.index(index)} is invalid. " if index in user_writes else ""
            )
            explanation = reason.get("Message", "")
            break
    causes = ": ".join(_CAUSES.findall(explanation))
    return which_write + (causes and f"DynamoDB says: {causes}.")


def _is_hot_partition(response: Mapping[str, Any]) -> bool:
    # The capitalization of ThrottlingReasons differs between errors. Transactions and older
    # versions of botocore do not have it, so their messages are searched instead.
    reasons = [*response.get("ThrottlingReasons", []), *response.get("throttlingReasons", [])]
    texts = [reason.get("reason", "") for reason in reasons]
    texts = texts or [response.get("Error", {}).get("Message", "")]
    texts += [reason.get("Message", "") for reason in response.get("CancellationReasons", [])]
    return any("KeyRangeThroughputExceeded" in text or "hot key" in text for text in texts)
