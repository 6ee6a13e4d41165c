"""A user's function, straight on the tables under its grant."""

import json

import boto3
from aws_cdk import CfnOutput, Duration
from aws_cdk import aws_dynamodb as dynamodb
from aws_cdk import aws_lambda as lambda_

import rowq
from rowq_cdk import Queue

# The emulator runs it on this interpreter, where rowq is installed.
FUNCTION = """
import os
import rowq

client = rowq.connect(direct=True)

def handler(event, context):
    queue = client.queue(event["queue"])
    try:
        return globals()[event["do"]](queue, event)
    except rowq.RowqError as error:
        return type(error).__name__

def send(queue, event):
    with client.transaction() as transaction:
        transaction.send(queue, event["body"], group_id="g", deduplication_id=event["id"])
        transaction.put_item(os.environ["ORDERS"], Item={"id": event["id"]})

def acknowledge(queue, event):
    [message] = queue.receive()
    with client.transaction() as transaction:
        transaction.acknowledge(message)
        transaction.put_item(os.environ["ORDERS"], Item={"id": f"done {len(message.body)}"})

def drop(queue, event):
    return len(queue.receive(lease=0))

def pause(queue, event):
    queue.pause()
"""


def test_a_function_makes_transactions_on_its_queue_and_can_do_no_more(
    deployment, application, queue_name
):
    name, dead_name = f"{queue_name}.fifo", f"{queue_name}-dlq.fifo"

    def build(stack, service):
        jobs, dead = (
            Queue.from_queue_name(stack, each, service=service, queue_name=each)
            for each in (name, dead_name)
        )
        key = dynamodb.Attribute(name="id", type=dynamodb.AttributeType.STRING)
        orders = dynamodb.Table(stack, "Orders", partition_key=key)
        function = lambda_.Function(
            stack,
            "Function",
            code=lambda_.Code.from_inline(FUNCTION),
            handler="index.handler",
            runtime=lambda_.Runtime.PYTHON_3_14,
            timeout=Duration.seconds(60),
            environment={"ORDERS": orders.table_name},
        )
        orders.grant_write_data(function)
        jobs.grant_direct_access(function, send=True, consume=True, dead_letter_queue=dead)
        CfnOutput(stack, "FunctionName", value=function.function_name)
        CfnOutput(stack, "Table", value=orders.table_name)

    def invoke(do, queue=name, **more):
        answer = boto3.client("lambda").invoke(
            FunctionName=application.outputs["FunctionName"],
            Payload=json.dumps({"do": do, "queue": queue, **more}),
        )
        return json.load(answer["Payload"])

    over_http = rowq.connect(stack=deployment.name, admin=True)
    dead_arn = over_http.create_queue(dead_name).attributes("QueueArn")["QueueArn"]
    redrive = {"deadLetterTargetArn": dead_arn, "maxReceiveCount": 1}
    over_http.create_queue(name, RedrivePolicy=redrive)
    application.declare(build)
    big = "x" * 20_000
    assert [invoke("send", id=each, body=big) for each in "ab"] == [None, None]
    assert invoke("acknowledge") is None
    assert [invoke("drop"), invoke("drop")] == [1, 0]
    items = boto3.resource("dynamodb").Table(application.outputs["Table"]).scan()["Items"]
    assert sorted(item["id"] for item in items) == ["a", "b", "done 20000"]

    with over_http, rowq.connect(stack=deployment.name, direct=True) as by_stack:
        [dead_letter] = over_http.queue(dead_name).receive()
        assert (dead_letter.body, dead_letter.source) == (big, name)
        assert by_stack.queue(name).attributes() == over_http.queue(name).attributes()
        assert by_stack.queue(name).url() == over_http.queue(name).url()
        neighbour = over_http.create_queue(f"{queue_name}2.fifo")

    assert invoke("pause") == "AccessDenied"
    assert invoke("send", neighbour.name, id="c", body="small") == "AccessDenied"
