import json
import re

import cfnlint.api
import pytest

# The only findings allowed, by rule and construct. One that no longer occurs fails the test too.
ACCEPTED = {
    ("AwsSolutions-APIG4", "Api/KeyEndpoint/DefaultRoute"): (
        "The gateway cannot verify a signature made for SQS. The function verifies every request."
    ),
    ("AwsSolutions-SMG4", "Api/AdminKey"): (
        "SQS clients hold the key as a fixed setting, so a scheduled rotation would lock them out."
    ),
    ("AwsSolutions-SMG4", "Storage/KeyRoot"): (
        "Issued keys are derived from it, so a rotation would revoke them all."
    ),
    ("AwsSolutions-S1", "Storage/Bodies"): (
        "Callers never reach the bucket, and the gateway logs their requests. "
        "S3's log would repeat that for every large message."
    ),
    ("AwsSolutions-S1", "Storage/ExtendedClient"): (
        "Its log would be billed for every large message. Whoever wants one has CloudTrail."
    ),
    ("AwsSolutions-SF1", "Redrive/Machine"): (
        "Step Functions keeps each execution's history, and the function logs each step."
    ),
    ("AwsSolutions-SF2", "Redrive/Machine"): "A trace would show one function, called in a loop.",
    **{
        ("IAM5 on bodies", role): "Bodies are named as they are sent. Each wildcard is one prefix."
        for role in (
            "Api/Handler",
            "Provisioning/Handler",
            "Pumping/Pump",
            "Redrive/Handler",
            "Tick/Handler",
        )
    },
    **{
        ("IAM5 on anything", role): "IAM cannot limit dynamodb:ListStreams to a resource."
        for role in ("Counting/Handler", "Pumping/Doorbell")
    },
    **{
        ("IAM5 on payloads", role): "Payloads are named as they are uploaded."
        for role in ("Api/Handler", "Pumping/Pump", "Tick/Handler")
    },
    ("IAM5 on the step's versions", "Redrive/Machine"): "The CDK grants a function's versions too.",
    ("IAM5 on executions", "Tick/Handler"): "They are named after their tasks.",
    (
        "IAM5 on keys' secrets",
        "Provisioning/Handler",
    ): "Other stacks make them. It cannot read one.",
    ("IAM5 on webhooks' secrets", "Provisioning/Handler"): "Any stack may declare a webhook.",
    **{
        ("IAM5 on principals", role): "Any role or user may be granted rights, and its id is read."
        for role in ("Api/Handler", "Provisioning/Handler")
    },
    ("IAM5 on anything", "Provisioning/Handler"): "IAM cannot limit cloudformation:ListExports.",
    ("IAM5 on stacks", "Provisioning/Handler"): "Any stack may declare a queue, and roll back.",
    **{
        ("IAM5 on the endpoint", role): "Clients post to any path."
        for role in (
            "user/Worker/Policy",
            "sources/RowqEvents-inbox.fifo@rowq/Forwarder",
            "sources/RowqEvents-standard@rowq/Forwarder",
        )
    },
}

WILDCARDS = {
    "anything": r"\*",
    "bodies": r"(<ServiceStorageBodies\w+\.Arn>|.*:old-bodies)/\d+d/\*",
    "payloads": r"(<ServiceStorageBodies\w+\.Arn>|.*:old-bodies)/payloads/\*",
    "the step's versions": r"<ServiceRedriveHandlerFunction\w+\.Arn>:\*",
    "executions": r".*:execution:<ServiceRedriveMachine\w+\.Name>:\*",
    "keys' secrets": r".*:secret:rowq/\w+/keys/\*",
    "webhooks' secrets": r".*:secret:rowq/\w+/webhooks/\*",
    "principals": r".*:iam::.*:(role|user)/\*",
    "stacks": r".*:cloudformation:.*:stack/\*",
    "the endpoint": r".*:execute-api:.*ServiceApiIamEndpoint\w+/\*",
}


def rule(name):
    """A finding on a known wildcard reads the same in every stack."""
    for what, pattern in WILDCARDS.items():
        if re.fullmatch(rf"AwsSolutions-IAM5\[Resource::{pattern}\]", name):
            return f"IAM5 on {what}"
    return name


def test_cdk_nag_and_the_cdk_find_only_what_has_a_reason(assembly):
    report = json.loads((assembly / "validation-report.json").read_text())
    findings = {
        (
            rule(violation["ruleName"]),
            re.sub(
                r"^\w+/Service/|(/Role/DefaultPolicy)?/Resource$", "", construct["constructPath"]
            ),
        )
        for plugin in report["pluginReports"]
        for violation in plugin["violations"]
        for construct in violation["violatingConstructs"]
    }
    assert findings == set(ACCEPTED)


@pytest.mark.parametrize("stack", ["rowq", "restored", "billing", "sources"])
def test_cfn_lint_finds_nothing(template, stack):
    # W3005 is a DependsOn that a reference already implies. The CDK writes those itself.
    config = cfnlint.api.ManualArgs(regions=["us-east-1"], ignore_checks=["W3005"])
    assert cfnlint.api.lint(json.dumps(template(stack)), config=config) == []
