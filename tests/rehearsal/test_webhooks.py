"""Webhooks on the deployed stack, whose `webhook_allow` lists the address of our endpoint."""

import boto3
import pytest
from aws_cdk import CfnOutput, SecretValue
from aws_cdk import aws_secretsmanager as secrets

import rowq
from rowq_cdk import Queue, Webhook
from tests.rehearsal.deployment import eventually
from tests.rig.endpoint import Response, listening

TOKEN = "Bearer abcdefgh12345678"


@pytest.fixture
def endpoint():
    with listening() as endpoint:
        yield endpoint


@pytest.fixture
def client(deployment):
    with rowq.connect(
        deployment.endpoint, key="{id}:{secret}".format(**deployment.admin_key())
    ) as client:
        yield client


def test_a_cron_job_runs_into_a_webhook(deployment, application, client, endpoint, queue_name):
    def build(stack, service):
        queue = Queue(stack, "Jobs", service=service, queue_name=queue_name)
        queue.add_cron_job("often", expression="every 5s", body='{"report": "sales"}')
        token = secrets.Secret(
            stack,
            "Token",
            secret_name=f"rowq/{deployment.name}/webhooks/{queue_name}",
            secret_string_value=SecretValue.unsafe_plain_text(TOKEN),
        )
        headers = {"Authorization": token}
        webhook = Webhook(stack, "Hook", queue=queue, url=endpoint.url, headers=headers)
        CfnOutput(stack, "SecretArn", value=webhook.secret.secret_arn)

    application.declare(build)
    arn = application.outputs["SecretArn"]
    secret = boto3.client("secretsmanager").get_secret_value(SecretId=arn)["SecretString"]
    deployment.tick()
    eventually(lambda: len(endpoint.requests) >= 3, True)
    application.destroy()

    for request in endpoint.requests:
        assert request.is_signed_with(secret)
        assert (request.body, request.headers["authorization"]) == ('{"report": "sales"}', TOKEN)
    occurrences = [request.headers["rowq-attributes"] for request in endpoint.requests]
    assert len(set(occurrences)) == len(occurrences)
    assert client.queue(queue_name).webhook() is None


def test_a_failure_is_recorded_and_retried_with_a_rotated_secret(client, endpoint, queue_name):
    queue = client.create_queue(queue_name, VisibilityTimeout=2)
    with pytest.raises(rowq.InvalidRequest, match="webhook_allow"):
        queue.put_webhook("http://app.test/hook")
    endpoint.respond = lambda request: Response(500, "Not yet.")
    old = queue.put_webhook(endpoint.url)
    sent = queue.send_payload(b"a payload")
    eventually(lambda: bool(queue.get(sent.id).failures), True)
    assert queue.get(sent.id).failures[0].error.endswith("HTTP 500.\n\nNot yet.")
    eventually(lambda: queue.webhook().last_error, "The webhook responded with HTTP 500.")

    new = queue.rotate_webhook_secret(overlap=0)
    endpoint.respond = lambda request: Response()
    eventually(lambda: list(queue.peek()), [])
    last = endpoint.requests[-1]
    assert (last.is_signed_with(old), last.is_signed_with(new)) == (False, True)
    assert "rowq-payload-url" in last.headers
    queue.delete()
