"""The example app, on a second deployment that is destroyed and made again. In order.

Run with -s to see what `rowq check` says.
"""

import json
import shlex

import boto3
import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from click.testing import CliRunner

import rowq
from rowq_cli.check.raw_requests import send_once
from rowq_cli.main import main
from tests.rehearsal.deployment import Deployment, Stack, eventually
from tests.rig import slack
from tests.rig.cdk import PROJECT
from tests.rig.counters import counted
from tests.rig.loopback import REGION

LARGE = "x" * 100_000


class Letters(Stack):
    home = PROJECT / "examples" / "letters"

    def deploy_again(self):
        """The same template, which finds the service by its name."""
        self.deploy("--app", self._folder / "cdk.out")

    def add_template(self, name):
        boto3.client("s3").put_object(
            Bucket=self.outputs["LettersBucket"], Key=f"templates/{name}.txt", Body=f"{name} $name"
        )

    def written(self):
        bucket = boto3.resource("s3").Bucket(self.outputs["LettersBucket"])
        letters = bucket.objects.filter(Prefix="letters/")
        return sorted(each.get()["Body"].read().decode() for each in letters)

    def post(self, body, *, signed=True):
        request = AWSRequest("POST", self.outputs["JobsUrl"], data=json.dumps(body))
        signer = SigV4Auth(boto3.Session().get_credentials(), "execute-api", REGION)
        return send_once(request, signer.add_auth if signed else None)

    def batches(self):
        """The ids that the worker was given, call by call."""
        resources = boto3.client("cloudformation").list_stack_resources(StackName=self.name)
        [group] = [
            each["PhysicalResourceId"]
            for each in resources["StackResourceSummaries"]
            if each["LogicalResourceId"].startswith("WorkLog")
        ]
        pages = boto3.client("logs").get_paginator("filter_log_events").paginate(logGroupName=group)
        lines = "\n".join(pages.search("events[].message")).splitlines()
        calls = [json.loads(line[line.index("{") :]) for line in lines if "Given a batch" in line]
        return [sorted(call["ids"]) for call in sorted(calls, key=lambda call: call["timestamp"])]


@pytest.fixture(scope="module")
def staging(deployment, tmp_path_factory):
    staging = Deployment("staging", tmp_path_factory.mktemp("staging"))
    staging.deploy()
    yield staging
    staging.destroy()


@pytest.fixture(scope="module")
def webhook(deployment):
    with slack.webhook() as webhook:
        secrets = boto3.client("secretsmanager")
        secrets.create_secret(Name="letters/slack-webhook", SecretString=webhook.url)
        yield webhook


@pytest.fixture(scope="module")
def letters(staging, webhook, tmp_path_factory):
    letters = Letters("letters", tmp_path_factory.mktemp("letters"))
    letters.deploy("--context", f"deployment={staging.name}")
    yield letters
    letters.destroy()


@pytest.fixture
def client(staging):
    with rowq.connect(stack=staging.name, admin=True) as client:
        yield client


def job(template, name):
    return {"template": template, "name": name}


def command(line):
    result = CliRunner().invoke(main, shlex.split(line)[1:], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_staging_shares_the_account_but_no_queue(client, queue_name, queue_url):
    with pytest.raises(rowq.QueueNotFound):
        client.queue(queue_name).url()


def test_a_signed_post_becomes_a_letter_and_an_unsigned_one_does_not(letters):
    letters.add_template("welcome")
    assert letters.post(job("welcome", "Mallory"), signed=False).status_code == 403
    answer = letters.post(job("welcome", "Ada"))
    assert answer.status_code == 202, answer.text
    eventually(letters.written, ["welcome Ada"])
    eventually(letters.batches, [[json.loads(answer.text)["id"]]])


def test_a_failing_record_is_retried_alone_reported_redriven_and_completed(
    letters, client, webhook
):
    jobs, failed, parked = (
        client.queue(f"letters-{each}") for each in ("jobs", "failed", "parked")
    )
    jobs.configure(VisibilityTimeout=2)
    batch = [job("welcome", "Bo"), job("farewell", "<!channel>"), job("welcome", "Cy")]
    ids = []
    jobs.send_many(map(json.dumps, batch), on_sent=lambda _, sent: ids.append(sent.id))

    eventually(lambda: [each.json() for each in parked.peek()], [batch[1]], within_s=90)
    eventually(lambda: sum(jobs.counts()) + sum(failed.counts()), 0)
    assert letters.batches()[1:] == [sorted(ids), [ids[1]], [ids[1]]]
    assert letters.written() == ["welcome Ada", "welcome Bo", "welcome Cy"]
    headline, excerpt, advice = webhook.paragraphs()
    assert ids[1] in headline
    assert excerpt == '{"template": "farewell", "name": "&lt;!channel&gt;"}'

    letters.add_template("farewell")
    assert "Moved 1 message" in command(advice.partition(": ")[2])
    eventually(lambda: letters.written()[0], "farewell <!channel>")
    eventually(lambda: sum(jobs.counts()) + sum(parked.counts()), 0)


def test_events_of_sns_s3_and_eventbridge_are_forwarded(letters, client):
    queue = client.queue("letters-events")
    boto3.client("sns").publish(TopicArn=letters.outputs["TopicArn"], Message="published")
    boto3.client("s3").put_object(Bucket=letters.outputs["UploadsBucket"], Key="uploaded", Body="x")
    entry = {"Source": letters.name, "DetailType": "put", "Detail": "{}"}
    boto3.client("events").put_events(Entries=[entry])

    def subject(event):
        if "Records" in event:
            return event["Records"][0]["s3"]["object"]["key"]
        return event.get("Message") or event.get("detail-type") or event["Event"]

    # S3 also sends a test event when a notification is set up, as it does to an SQS queue.
    expected = {"published", "put", "uploaded", "s3:TestEvent"}
    eventually(lambda: {subject(each.json()) for each in queue.peek()}, expected)


def test_what_was_waiting_is_drained_after_a_deployment_onto_the_retained_tables(
    staging, letters, client, tmp_path
):
    jobs, plain = client.queue("letters-jobs"), client.create_queue("plain")
    jobs.pause()
    jobs.send_many(json.dumps(job("welcome", name)) for name in ("Di", "Ed"))
    for body in ("small", LARGE):
        plain.send(body)
    key = rowq.Access(client).create_key("worker", admin="*")

    def counter():
        return counted(boto3.client("dynamodb"), staging.outputs["QueuesTable"], plain.name)

    eventually(counter, 2)
    left, old_endpoint = tmp_path / "existing.json", staging.endpoint
    left.write_text(json.dumps({staging.name: staging.outputs}))
    letters.destroy()
    staging.destroy()
    staging.deploy("--context", f"existing={left}")
    letters.deploy_again()
    assert staging.endpoint != old_endpoint

    letters.add_template("welcome")
    with rowq.connect(staging.endpoint, key=key.credentials) as after:
        jobs, plain = after.queue(jobs.name), after.queue(plain.name)
        assert jobs.counts().available == 2
        jobs.resume()
        staging.tick()
        eventually(letters.written, ["welcome Di", "welcome Ed"])
        eventually(jobs.counts, (0, 0, 0))
        messages = plain.receive(10)
        assert sorted(message.body for message in messages) == ["small", LARGE]
        plain.delete_many(messages)
    eventually(counter, 0)


def test_every_check_passes_and_leaves_nothing(staging, client):
    report = json.loads(command(f"rowq check --stack {staging.name} --json"))
    print(*report["checks"], sep="\n")
    # This stack has no function URL, as the emulator's would not say who the caller is.
    others = {
        each["name"]: each["status"] for each in report["checks"] if each["status"] != "passed"
    }
    assert others == {"function-url": "skipped"}
    assert not list(client.queues("rowq-check-"))
    assert [key.name for key in rowq.Access(client).list_keys() if "check" in key.name] == []
