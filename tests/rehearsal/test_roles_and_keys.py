import json
import re

import boto3
import pytest
from click.testing import CliRunner

import rowq
from rowq_cli.main import main
from tests.rehearsal.deployment import ONCE, eventually
from tests.rehearsal.refusals import is_served, refusal
from tests.rig.cdk import PROJECT


@pytest.fixture
def run(deployment):
    def run(line):
        result = CliRunner().invoke(main, [*line.split(), "--stack", deployment.name])
        assert result.exit_code == 0, result.output
        return result.stdout.strip()

    return run


@pytest.fixture
def assume(deployment):
    """Make a role that IAM lets reach the endpoint. Gives its ARN, and a session of it."""

    def assume(name):
        iam, sts = boto3.client("iam"), boto3.client("sts")
        account = {"AWS": f"arn:aws:iam::{sts.get_caller_identity()['Account']}:root"}
        trust = policy(Action="sts:AssumeRole", Principal=account)
        role = iam.create_role(RoleName=name, Path="/team/", AssumeRolePolicyDocument=trust)["Role"]
        reach = policy(Action="execute-api:Invoke", Resource=deployment.outputs["IamEndpointArn"])
        iam.put_role_policy(RoleName=name, PolicyName="rowq", PolicyDocument=reach)
        given = sts.assume_role(RoleArn=role["Arn"], RoleSessionName="task")["Credentials"]
        parts = (given[part] for part in ("AccessKeyId", "SecretAccessKey", "SessionToken"))
        return role["Arn"], boto3.Session(*parts)

    return assume


def policy(**statement):
    return json.dumps({"Version": "2012-10-17", "Statement": [{"Effect": "Allow", **statement}]})


def by_the_documented_recipe(session, deployment):
    recipe = re.search(
        r"```python\n(.*?)```", (PROJECT / "docs/reference/access.md").read_text(), re.S
    )[1]
    names = {"IAM_ENDPOINT": deployment.outputs["IamEndpoint"], "boto3": session}
    exec(recipe, names)
    return names["sqs"]


def test_a_granted_role_is_served_and_an_ungranted_one_refused(
    deployment, run, assume, sqs, queue_name, queue_url
):
    arn, session = assume("producer")
    run(f"grant {arn} --send {queue_name}")
    granted = by_the_documented_recipe(session, deployment)
    ungranted = by_the_documented_recipe(assume("stranger")[1], deployment)

    url = granted.get_queue_url(QueueName=queue_name)["QueueUrl"]
    assert url.partition("://")[2].startswith(deployment.outputs["IamEndpoint"].partition("://")[2])
    granted.send_message(QueueUrl=url, MessageBody="granted")
    assert refusal(ungranted.send_message, QueueUrl=url, MessageBody="no") == (403, "AccessDenied")
    assert refusal(granted.receive_message, QueueUrl=url) == (403, "AccessDenied")
    received = sqs.receive_message(QueueUrl=queue_url, MaxNumberOfMessages=10)["Messages"]
    assert [message["Body"] for message in received] == ["granted"]

    with rowq.connect(deployment.outputs["IamEndpoint"], role=True, session=session) as client:
        assert [queue.name for queue in client.queues()] == [queue_name]
    at_key_endpoint = session.client("sqs", endpoint_url=deployment.endpoint, config=ONCE)
    assert refusal(at_key_endpoint.list_queues) == (403, "InvalidClientTokenId")

    run(f"revoke {arn}")
    eventually(lambda: is_served(granted, url), False, within_s=5)


def test_an_issued_key_works_until_it_is_revoked(deployment, run, queue_name, queue_url):
    key = json.loads(run(f"keys create web --send {queue_name} --json"))
    producer = deployment.sqs(key)
    assert is_served(producer, queue_url)
    assert refusal(producer.receive_message, QueueUrl=queue_url) == (403, "AccessDenied")
    stored = boto3.client("dynamodb").scan(TableName=deployment.outputs["QueuesTable"])["Items"]
    assert key["id"] in repr(stored)
    assert key["secret"] not in repr(stored)

    run(f"keys revoke {key['id']} --yes")
    eventually(lambda: is_served(producer, queue_url), False, within_s=5)


def test_a_queue_cannot_claim_a_kms_key_that_the_stack_lacks(sqs, queue_url):
    claim = {"QueueUrl": queue_url, "Attributes": {"KmsMasterKeyId": "alias/aws/sqs"}}
    assert refusal(sqs.set_queue_attributes, **claim) == (400, "InvalidAttributeValue")
