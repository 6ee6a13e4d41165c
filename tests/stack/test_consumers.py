"""`add_consumer`, in a stack that imports the service, and what the service has for it."""

import json

import pytest
from aws_cdk import App, CfnParameter, Duration, Stack
from aws_cdk import aws_lambda as lambda_
from aws_cdk.assertions import Template

from rowq_cdk import Queue, Service
from tests.rig import docs

FUNCTION_ARN = "arn:aws:lambda:us-east-1:123456789012:function:worker"


@pytest.fixture
def stack():
    return Stack(App(), "app")


@pytest.fixture
def service(stack):
    return Service.from_deployment(stack, "Rowq", "rowq")


@pytest.fixture
def queue(stack, service):
    return Queue.from_queue_name(stack, "Imported", service=service, queue_name="jobs")


def worker(stack, name="Worker", **options):
    code = lambda_.Code.from_inline("def handler(event, context): pass")
    runtime = lambda_.Runtime.PYTHON_3_14
    return lambda_.Function(
        stack, name, code=code, runtime=runtime, handler="index.handler", **options
    )


def declared(stack):
    """The consumer's resource, and its settings with 0 for each reference."""
    [resource] = Template.from_stack(stack).find_resources("Custom::RowqConsumer").values()
    _, parts = resource["Properties"]["Settings"]["Fn::Join"]
    text = "".join(part if isinstance(part, str) else "0" for part in parts)
    return resource, json.loads(text)["consumer"]["settings"]


def test_the_example_in_the_docs_lets_only_the_pump_invoke_the_function(stack, service):
    function = worker(stack, timeout=Duration.seconds(20))
    docs.run(
        docs.snippets("guides/consumers.md#push-consumers")[0],
        stack=stack,
        service=service,
        worker=function,
    )

    resource, settings = declared(stack)
    assert settings == {
        "batch_size": 100,
        "window_s": 2,
        "max_concurrency": 20,
        "reports_failures": True,
        "filters": ['{"body":{"kind":["mail"]}}'],
        "timeout_s": 20,
    }
    template = Template.from_stack(stack)
    [(name, permission)] = template.find_resources("AWS::Lambda::Permission").items()
    assert permission["Properties"]["Principal"] == {"Fn::ImportValue": "rowq:rowq:PumpRoleArn"}
    assert name in resource["DependsOn"]
    assert template.find_resources("Custom::RowqQueue").keys() & set(resource["DependsOn"])


@pytest.mark.parametrize(
    ("make", "options", "timeout_s"),
    [
        (worker, {}, 3),
        (lambda stack: worker(stack, timeout=Duration.minutes(1)).add_alias("live"), {}, 60),
        (lambda stack: lambda_.Function.from_function_arn(stack, "F", FUNCTION_ARN), {}, 900),
        (
            lambda stack: lambda_.Function.from_function_arn(stack, "F", FUNCTION_ARN),
            {"function_timeout": Duration.seconds(9)},
            9,
        ),
    ],
)
def test_the_pump_is_told_how_long_the_function_can_run(stack, queue, make, options, timeout_s):
    queue.add_consumer(make(stack), **options)
    assert declared(stack)[1]["timeout_s"] == timeout_s


def test_a_setting_may_be_a_parameter(stack, queue):
    cap = CfnParameter(stack, "Cap", type="Number")
    queue.add_consumer(worker(stack), max_concurrency=cap.value_as_number)
    resource, settings = declared(stack)
    assert '{"Ref": "Cap"}' in json.dumps(resource)
    assert settings["max_concurrency"] == 0


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"batch_size": 50}, "needs a batching window"),
        ({"filters": [{"body": ["a"]}]}, "FilterCriteria.filter"),
        ({"filters": [{"pattern": '{"bdy": ["a"]}'}]}, "bdy"),
    ],
)
def test_a_wrong_setting_is_refused_at_synthesis(stack, queue, options, reason):
    with pytest.raises(ValueError, match=reason):
        queue.add_consumer(worker(stack), **options)


def test_the_pump_may_not_invoke_anything_by_its_own_policy_not_even_itself(resources):
    policies = resources("AWS::IAM::Policy")
    [pump] = [policy for name, policy in policies.items() if "PumpingPump" in name]
    assert "lambda:" not in json.dumps(pump)


MAIL = {"filters": [{"pattern": '{"body": {"kind": ["mail"]}}'}]}


@pytest.mark.parametrize(("first", "second"), [(MAIL, MAIL), (MAIL, {}), ({}, MAIL)])
def test_a_second_consumer_beside_a_filtered_one_is_refused(stack, queue, first, second):
    queue.add_consumer(worker(stack), **first)
    service = Service.from_deployment(stack, "Again", "rowq")
    same = Queue.from_queue_name(stack, "Same", service=service, queue_name="jobs")
    with pytest.raises(ValueError, match="Use one queue for each consumer"):
        same.add_consumer(worker(stack, "Second"), **second)


def test_consumers_that_cannot_delete_each_others_messages_are_accepted(stack, service, queue):
    queue.add_consumer(worker(stack, "First"))
    queue.add_consumer(worker(stack, "Second"))
    queue.add_consumer(worker(stack, "Disabled"), enabled=False, **MAIL)
    Queue(stack, "Other", service=service).add_consumer(worker(stack, "Elsewhere"), **MAIL)
    Template.from_stack(stack).resource_count_is("Custom::RowqConsumer", 4)
