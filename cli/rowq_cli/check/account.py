"""Checks of the AWS account that a stack runs in."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

import rowq
from rowq_cli.check.context import CheckContext, CheckFailed, CheckSkipped, check

# Lambda allows this many requests a second for each unit of concurrency, however short they are.
REQUESTS_PER_UNIT = 10
USUAL_QUOTA = 1_000

_CONFIG = Config(retries={"total_max_attempts": 2})


@check("Lambda's own API cannot be reached from here.")
def concurrency(context: CheckContext) -> str:
    with _needing("lambda:GetAccountSettings"):
        client = context.aws().client("lambda", config=_CONFIG)
        limits = client.get_account_settings()["AccountLimit"]
    quota, unreserved = limits["ConcurrentExecutions"], limits["UnreservedConcurrentExecutions"]
    seen = (
        f"The account may run {quota:,} Lambda instances here, {unreserved:,} of them unreserved: "
        f"at most {quota * REQUESTS_PER_UNIT:,} requests a second for all its functions."
    )
    if quota < USUAL_QUOTA:
        seen += " Each long poll holds an instance. Ask for more in Service Quotas."
    return seen


@check("IAM's own API cannot be reached from here.")
def impersonation(context: CheckContext) -> str:
    """Whoever can invoke the API function directly writes the event, including the caller in it."""
    function_arn = context.output("ApiFunctionArn")
    try:
        grants = list(rowq.Access(context.client).list_grants())
    except rowq.AccessDenied:
        raise CheckSkipped("Only an admin of * may list the grants.") from None
    # An admin of every queue has nothing to gain.
    limited = [grant.arn for grant in grants if "*" not in grant.rights.admin]
    with _needing("iam:SimulatePrincipalPolicy"):
        client = context.aws().client("iam", config=_CONFIG)
        allowed = [arn for arn in limited if _may_invoke(client, arn, function_arn)]
    if allowed:
        raise CheckFailed(
            f"{', '.join(allowed)} can invoke the API function directly, and pose as any role.",
            "A policy allows lambda:InvokeFunction too widely. Leave out the stack's "
            "ApiFunctionArn, or add the condition lambda:InvokedViaFunctionUrl.",
        )
    return "No role or user with a limited grant can invoke the API function directly."


def _may_invoke(iam: Any, principal_arn: str, function_arn: str) -> bool:
    try:
        [result] = iam.simulate_principal_policy(
            PolicySourceArn=principal_arn,
            ActionNames=["lambda:InvokeFunction"],
            ResourceArns=[function_arn],
        )["EvaluationResults"]
    except iam.exceptions.NoSuchEntityException:
        # A grant can outlast its role.
        return False
    return bool(result["EvalDecision"] == "allowed")


@contextmanager
def _needing(permission: str) -> Iterator[None]:
    """Skip the check if the caller lacks this permission, and fail it on any other AWS error."""
    try:
        yield
    except ClientError as error:
        if error.response["Error"]["Code"].startswith("AccessDenied"):
            raise CheckSkipped(f"Your AWS identity lacks {permission}.") from None
        raise CheckFailed(str(error)) from None
    except BotoCoreError as error:
        raise CheckFailed(str(error)) from None
