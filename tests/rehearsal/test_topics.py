"""A topic that a user's stack declares, published to by an SNS client and by a direct function."""

import json

import boto3
from aws_cdk import CfnOutput, Duration, RemovalPolicy
from aws_cdk import aws_lambda as lambda_

import rowq
from rowq_cdk import Key, Queue, Topic
from tests.rehearsal.deployment import ONCE

# The emulator runs it on this interpreter, where rowq is installed.
FUNCTION = """
import rowq

def handler(event, context):
    with rowq.connect(direct=True) as client, client.transaction() as transaction:
        transaction.publish(event["topic"], '{"paid": true}', group_id="g")
    return transaction.sent[0].id
"""


def test_a_declared_topic_delivers_for_a_key_and_in_a_transaction(
    deployment, application, queue_name
):
    name, audit_name = f"{queue_name}.fifo", f"{queue_name}-audit"

    def build(stack, service):
        topic = Topic(
            stack,
            "Topic",
            service=service,
            topic_name=name,
            content_based_deduplication=True,
            removal_policy=RemovalPolicy.DESTROY,
        )
        paid = Queue(stack, "Paid", service=service, queue_name=name)
        topic.add_subscription(paid, filter_policy={"paid": [True]}, filter_on_body=True)
        function = lambda_.Function(
            stack,
            "Function",
            code=lambda_.Code.from_inline(FUNCTION),
            handler="index.handler",
            runtime=lambda_.Runtime.PYTHON_3_14,
            timeout=Duration.seconds(60),
        )
        topic.grant_direct_access(function)
        topic.add_subscription(
            Queue(stack, "Audit", service=service, queue_name=audit_name), raw=False
        )
        CfnOutput(stack, "FunctionName", value=function.function_name)
        CfnOutput(stack, "Arn", value=topic.topic_arn)
        key = Key(stack, "Key", service=service, publish=[topic])
        CfnOutput(stack, "Secret", value=key.secret.secret_arn)

    application.declare(build)
    arn = application.outputs["Arn"]
    secret = boto3.client("secretsmanager").get_secret_value(SecretId=application.outputs["Secret"])
    key = json.loads(secret["SecretString"])
    credentials = {"aws_access_key_id": key["id"], "aws_secret_access_key": key["secret"]}
    sns = boto3.client("sns", endpoint_url=deployment.endpoint, config=ONCE, **credentials)
    first = sns.publish(TopicArn=arn, Message='{"paid": false}', MessageGroupId="g")["MessageId"]
    answer = boto3.client("lambda").invoke(
        FunctionName=application.outputs["FunctionName"], Payload=json.dumps({"topic": name})
    )
    second = json.load(answer["Payload"])

    with rowq.connect(stack=deployment.name, admin=True) as client:
        envelopes = [json.loads(each.body) for each in client.queue(audit_name).peek()]
        assert [(each["MessageId"], each["TopicArn"]) for each in envelopes] == [
            (first, arn),
            (second, arn),
        ]
        assert [each.body for each in client.queue(name).peek()] == ['{"paid": true}']
        application.destroy()
        assert name not in [each.name for each in client.topics()]
