"""Declaring a webhook with the constructs."""

import json

import pytest
from aws_cdk import App, Stack
from aws_cdk import aws_iam as iam
from aws_cdk import aws_secretsmanager as secrets
from aws_cdk.assertions import Template

import rowq_cdk
from tests.rig import docs

URL = "https://app.test/hook"


@pytest.fixture
def orders():
    stack = Stack(App(), "App")
    service = rowq_cdk.Service.from_deployment(stack, "Rowq", "production")
    return rowq_cdk.Queue(stack, "Orders", service=service, queue_name="orders")


def test_the_guides_webhook_has_a_secret_that_the_service_may_read(orders):
    stack = Stack.of(orders)
    role = iam.Role(stack, "Role", assumed_by=iam.AccountRootPrincipal())
    names = {"rowq_cdk": rowq_cdk, "stack": stack, "orders": orders, "application_role": role}
    docs.run(docs.snippets("guides/webhooks.md")[2], **names)
    template = Template.from_stack(stack)
    [resource] = template.find_resources("Custom::RowqWebhook").values()
    assert set(template.find_resources("Custom::RowqQueue")) <= set(resource["DependsOn"])
    [(name, secret)] = template.find_resources("AWS::SecretsManager::Secret").items()
    assert secret["Properties"]["Name"].startswith("rowq/production/webhooks/")
    assert json.dumps({"Ref": name}) in json.dumps(resource["Properties"]["Settings"])
    with pytest.raises(ValueError, match="A queue has one webhook"):
        rowq_cdk.Webhook(stack, "Another", queue=orders, url=URL)


def test_a_mistake_fails_the_synthesis(orders):
    elsewhere = secrets.Secret.from_secret_name_v2(orders, "Elsewhere", "shop/token")
    for cause, change in {
        "must start with https": {"url": "app.test"},
        "readable in the template": {"headers": {"Authorization": "Bearer a"}},
        "text is not private": {"secret": "whsec_a"},
        "must be a Duration": {"timeout": 120},
        "only secrets named rowq/production/webhooks/": {"secret": elsewhere},
    }.items():
        with pytest.raises((ValueError, TypeError), match=cause):
            rowq_cdk.Webhook(orders, "Hook", queue=orders, **{"url": URL} | change)
