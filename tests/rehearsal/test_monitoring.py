import json

import boto3

from tests.rehearsal.deployment import eventually


def published(deployment, construct, name, queue):
    """A metric's values, from the lines that a function has logged."""
    lines = [line for line in deployment.log(construct).splitlines() if '{"_aws"' in line]
    records = [json.loads(line[line.index('{"_aws"') :]) for line in lines]
    return [value for r in records if r.get("QueueName") == queue for value in r.get(name, [])]


def test_a_queue_made_through_the_api_has_traffic_gauges_and_dead_letters(
    deployment, sqs, queue_name, queue_url
):
    arn = sqs.get_queue_attributes(QueueUrl=queue_url, AttributeNames=["QueueArn"])["Attributes"]
    policy = json.dumps({"deadLetterTargetArn": arn["QueueArn"], "maxReceiveCount": 1})
    sqs.create_queue(QueueName=f"{queue_name}-source", Attributes={"RedrivePolicy": policy})
    sqs.send_message(QueueUrl=queue_url, MessageBody="letter")
    deployment.tick()

    eventually(lambda: published(deployment, "Api", "NumberOfMessagesSent", queue_name), [1])
    visible = "ApproximateNumberOfMessagesVisible"
    eventually(lambda: published(deployment, "Tick", visible, queue_name)[-1:], [1])
    assert max(published(deployment, "Tick", "DeadLetters", None)) >= 1


def test_the_dashboard_is_valid_json_once_its_references_are_resolved(deployment):
    board = boto3.client("cloudwatch").get_dashboard(DashboardName="rowq-rowq-us-east-1")
    graphs = {w["properties"]["title"]: w for w in json.loads(board["DashboardBody"])["widgets"]}
    tick = deployment.resource("AWS::Lambda::Function", "Tick")
    lines = [line[:4] for line in graphs["Function and background errors"]["properties"]["metrics"]]
    assert ["AWS/Lambda", "Errors", "FunctionName", tick] in lines
