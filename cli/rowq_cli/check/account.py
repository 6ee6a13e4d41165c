"""Checks of the AWS account that a stack runs in."""

from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from rowq_cli.check.context import CheckContext, CheckFailed, CheckSkipped, check

# Lambda allows this many requests a second for each unit of concurrency, however short they are.
REQUESTS_PER_UNIT = 10
USUAL_QUOTA = 1_000


@check("Lambda's own API cannot be reached from here.")
def concurrency(context: CheckContext) -> str:
    try:
        client = context.aws().client("lambda", config=Config(retries={"total_max_attempts": 2}))
        limits = client.get_account_settings()["AccountLimit"]
    except ClientError as error:
        if error.response["Error"]["Code"] == "AccessDeniedException":
            raise CheckSkipped("Your AWS identity lacks lambda:GetAccountSettings.") from None
        raise CheckFailed(str(error)) from None
    except BotoCoreError as error:
        raise CheckFailed(str(error)) from None
    quota, unreserved = limits["ConcurrentExecutions"], limits["UnreservedConcurrentExecutions"]
    seen = (
        f"The account may run {quota:,} Lambda instances here, {unreserved:,} of them unreserved: "
        f"at most {quota * REQUESTS_PER_UNIT:,} requests a second for all its functions."
    )
    if quota < USUAL_QUOTA:
        seen += " Each long poll holds an instance. Ask for more in Service Quotas."
    return seen
