"""The app that `cdk deploy` runs. docs/guides/deploy.md describes the context that it reads."""

from aws_cdk import App

from rowq_cdk import ExistingStorage, RowqStack
from rowq_cdk.existing import read_outputs

app = App()
name = app.node.get_context("name")

# By stack, so that staging does not take production's tables.
existing_file = app.node.try_get_context("existing")
outputs = read_outputs(existing_file).get(name) if existing_file else None

RowqStack(
    app,
    name,
    encryption_key_arn=app.node.try_get_context("kms_key"),
    # Context from the command line is always text.
    function_url=app.node.try_get_context("function_url") in (True, "true"),
    monitoring=app.node.try_get_context("monitoring") not in (False, "false"),
    webhook_allow=(app.node.try_get_context("webhook_allow") or "").split(),
    existing=None if outputs is None else ExistingStorage.from_outputs(outputs),
)
app.synth()
