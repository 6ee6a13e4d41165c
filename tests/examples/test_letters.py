import json
import shlex
import traceback
from base64 import b64encode

import pytest
from click.testing import CliRunner

import rowq
from rowq.engine.model.patterns import record_of
from rowq_cli.main import main
from tests.rig import slack

JOB = '{"template": "welcome", "name": "Zoë $name"}'


def event_of(messages):
    parts = ((it.id, it.body, it.typed_attributes, it.system_attributes) for it in messages)
    return {"Records": [record_of(*each) for each in parts]}


class TestTheEndpoint:
    @pytest.fixture
    def post(self, function, target):
        def post(body):
            event = {"body": b64encode(body).decode(), "isBase64Encoded": True}
            answer = function("enqueue").handler(event, None)
            return answer["statusCode"], json.loads(answer["body"])

        return post

    def test_a_job_is_enqueued_under_the_id_that_is_answered(self, post, target):
        status, answer = post(JOB.encode())
        assert status == 202
        assert target.get(answer["id"]).json() == json.loads(JOB)

    @pytest.mark.parametrize(
        ("body", "reason"),
        [
            (b"", "JSON"),
            (b"\xff", "decode"),
            (b"[" * 9_000, "JSON"),
            (b" " * 10_001, "at most"),
            (b'{"template": "a", "name": 7}', "printable name"),
            (b'{"template": "a", "name": "\\ud800"}', "printable name"),
            (b'{"template": "../letters/a", "name": "a"}', "named by"),
        ],
        ids=range(7),
    )
    def test_what_is_no_job_is_refused_with_the_reason(self, post, target, body, reason):
        status, answer = post(body)
        assert (status, sum(target.counts())) == (400, 0)
        assert reason in answer["error"]

    def test_the_caller_is_told_to_try_again_while_the_queue_is_out_of_reach(
        self, post, monkeypatch
    ):
        def unavailable(*_):
            raise rowq.Unavailable("No answer.")

        monkeypatch.setattr(rowq.Queue, "send", unavailable)
        assert post(JOB.encode())[0] == 503


def test_the_worker_writes_what_it_can_and_names_the_rest(
    function, target, moto_session, monkeypatch
):
    work, s3 = function("work", BUCKET="letters"), moto_session.client("s3")
    monkeypatch.setattr(work, "s3", s3)
    s3.create_bucket(Bucket="letters")
    s3.put_object(Bucket="letters", Key="templates/welcome.txt", Body="Dear $name")
    target.send_many([JOB, JOB.replace("welcome", "missing"), "no job"])
    good, *bad = messages = list(target.peek())

    answer = work.handler(event_of(messages), None)

    assert answer == {"batchItemFailures": [{"itemIdentifier": each.id} for each in bad]}
    letter = s3.get_object(Bucket="letters", Key=f"letters/{good.id}.txt")["Body"].read()
    assert letter.decode() == "Dear Zoë $name"


class TestTheReporter:
    @pytest.fixture
    def webhook(self):
        with slack.webhook() as webhook:
            yield webhook

    @pytest.fixture
    def report(self, function, target, webhook, monkeypatch):
        module = function("report", JOBS_QUEUE="jobs", STACK="rowq", WEBHOOK_SECRET="hook")
        monkeypatch.setattr(module.parameters, "get_secret", lambda _: webhook.url)
        return lambda event: module.handler(event, None)

    @pytest.fixture
    def dead_letter(self, rowq_client, target):
        policy = {"deadLetterTargetArn": target.attributes()["QueueArn"], "maxReceiveCount": 9}
        failed = rowq_client.create_queue("failed", RedrivePolicy=policy)
        return lambda body, **options: event_of([failed.get(failed.send(body, **options).id)])

    def test_the_reported_command_brings_the_job_back_whole_and_once(
        self, report, dead_letter, webhook, rowq_client
    ):
        jobs, attributes = rowq_client.create_queue("jobs"), {"a": "b", "n": 7, "raw": b"\xff"}
        event = dead_letter(JOB, attributes=attributes)
        report(event)
        headline, excerpt, advice = webhook.paragraphs()
        assert event["Records"][0]["messageId"] in headline
        assert excerpt == JOB
        report(event)

        line = advice.partition(": rowq ")[2].removesuffix("--stack rowq")
        assert CliRunner().invoke(main, shlex.split(line)).exit_code == 0
        assert [(each.body, each.attributes) for each in jobs.peek()] == [(JOB, attributes)]

    def test_the_jobs_text_stays_text(self, report, dead_letter, webhook):
        report(dead_letter("<!channel> <https://example.com|bank> *a* :x: &lt;"))
        [post] = webhook.posts
        assert "channel" not in post["text"]
        assert post["blocks"][1]["text"] == {
            "type": "plain_text",
            "text": "&lt;!channel&gt; &lt;https://example.com|bank&gt; *a* :x: &amp;lt;",
            "emoji": False,
        }

    def test_a_long_job_is_cut_to_fit_slack_and_parked_whole(
        self, report, dead_letter, webhook, target
    ):
        report(dead_letter("&" * 100_000))
        assert webhook.paragraphs()[1] == "&amp;" * 500 + "..."
        assert [len(each.body) for each in target.peek()] == [100_000]

    @pytest.mark.parametrize(
        ("setting", "value", "reason"),
        [("status", 429, "429"), ("url", slack.SECRET_PATH, "ValueError")],
    )
    def test_a_report_that_fails_parks_nothing_and_does_not_give_the_url_away(
        self, report, dead_letter, webhook, target, setting, value, reason
    ):
        setattr(webhook, setting, value)
        with pytest.raises(RuntimeError, match=reason) as raised:
            report(dead_letter(JOB))
        assert slack.SECRET_PATH not in "".join(traceback.format_exception(raised.value))
        assert sum(target.counts()) == 0

    def test_it_throws_if_the_job_cannot_be_parked(self, report, dead_letter, target):
        event = dead_letter(JOB)
        target.delete()
        with pytest.raises(rowq.QueueNotFound):
            report(event)
