"""Laravel's own SQS driver and worker, over a stand-in for the AWS SDK for PHP."""

import json
import uuid
from unittest.mock import ANY

import pytest

from tests.behaviour.clients import Queue
from tests.clients.pages import HERE, STEPS, TEXT

WEEK_S = 7 * 24 * 3600


class Laravel:
    def __init__(self, page):
        self.page = page

    def command(self, code):
        prelude = (
            f"require '{HERE}/laravel/application.php';"
            "use App\\Jobs\\SendInvoice, Illuminate\\Support\\Facades\\Queue;"
        )
        return ["php", "-r", prelude + code]

    def run(self, code, **settings):
        return self.page.run(*self.command(code), **settings)

    def fail(self, code, **settings):
        return self.page.fail(*self.command(code), **settings)

    def calls(self):
        """The action, members and signing name of every call so far."""
        lines = (self.page.folder / "calls.jsonl").read_text().splitlines()
        return [tuple(json.loads(line)) for line in lines]

    def last(self, action):
        return [members for name, members, _ in self.calls() if name == action][-1]


@pytest.fixture
def laravel(open_page):
    return Laravel(open_page("laravel", QUEUE_CONNECTION="rowq-key"))


@pytest.fixture
def create(sqs):
    return lambda name, **attributes: Queue(
        sqs, sqs.create_queue(QueueName=name, Attributes=attributes)["QueueUrl"]
    )


@pytest.fixture
def default(create):
    return create("default")


def test_a_job_is_pushed_run_and_deleted(laravel, default, endpoint):
    assert laravel.run(f"Queue::push(new SendInvoice('{TEXT}')); work();") == [f"sent to {TEXT}"]

    assert default.counts() == (0, 0, 0)
    url = {"QueueUrl": f"{endpoint}/default"}
    pop = ("ReceiveMessage", url | {"AttributeNames": ["ApproximateReceiveCount"]}, "sqs")
    assert laravel.calls() == [
        ("SendMessage", url | {"MessageBody": ANY}, "sqs"),
        pop,
        ("DeleteMessage", url | {"ReceiptHandle": ANY}, "sqs"),
        pop,
    ]


def test_a_failing_job_backs_off_then_is_reported_and_never_dead_lettered(laravel, default, create):
    dead = create("dead")
    policy = {"deadLetterTargetArn": dead.attributes()["QueueArn"], "maxReceiveCount": 4}
    default.set(RedrivePolicy=json.dumps(policy))
    laravel.run("Queue::push(new SendInvoice('Zoë'));")

    for backoff_s in (10, 300):
        assert laravel.run("work();", MAIL_IS_DOWN="1") == ["reported: mail is down"]
        release = laravel.last("ChangeMessageVisibility")
        assert release["VisibilityTimeout"] == backoff_s
        assert default.counts() == (0, 1, 0)
        default.change_visibility(release, 0)  # skip the wait

    assert laravel.run("work();", MAIL_IS_DOWN="1") == [
        "logged: The invoice for Zoë was not sent: mail is down",
        "reported: mail is down",
    ]
    assert default.counts() == dead.counts() == (0, 0, 0)


def test_a_gateways_429_loses_no_job(laravel, default, gateway):
    def run(code):
        return laravel.run(code, ROWQ_ENDPOINT_URL=gateway.endpoint)

    run("App\\Throttling::retry(fn () => Queue::push(new SendInvoice('Zoë')));")
    assert (gateway.throttled, default.counts()) == ({"SendMessage"}, (1, 0, 0))

    throttled = 'reported: {"message":"Too Many Requests"}'
    assert run("work();") == [throttled]
    assert run("work();") == ["sent to Zoë", throttled]
    assert default.counts() == (0, 1, 0)


def test_a_lease_that_ends_uses_up_a_try(laravel, default):
    laravel.run("Queue::push(new SendInvoice('Zoë'));")
    default.receive_one(VisibilityTimeout=0)
    assert laravel.run("echo Queue::pop()->attempts();") == ["2"]


def test_a_delay_of_a_week_needs_only_the_queue_attribute(laravel, default):
    later = "Queue::later(Carbon\\Carbon::now()->addWeek(), new SendInvoice('Zoë'));"
    assert "DelaySeconds" in laravel.fail(later)

    default.set(**json.loads((laravel.page.folder / "attributes.json").read_text()))
    assert laravel.run(later + "work();") == []
    assert laravel.last("SendMessage")["DelaySeconds"] == pytest.approx(WEEK_S, abs=1)
    assert default.counts() == (0, 0, 1)


def test_a_queue_is_sized_and_cleared(laravel, default):
    default.send()
    default.send()
    assert laravel.run("echo Queue::clear('default'), ' ', Queue::size();") == ["2 0"]


@pytest.mark.parametrize(
    ("worker", "order"),
    [
        ("work('high,default');", "hhhhhhhddd"),
        ("work('high,high,high,default', 'turns');", "hhhdhhhdhd"),
    ],
    ids=["strict", "turns"],
)
def test_taking_turns_keeps_a_busy_queue_from_starving_another(laravel, create, worker, order):
    create("high")
    create("default")
    lines = laravel.run(
        "Queue::bulk(array_fill(0, 7, new SendInvoice('h')), '', 'high');"
        "Queue::bulk(array_fill(0, 3, new SendInvoice('d')));" + worker
    )
    assert "".join(line.removeprefix("sent to ") for line in lines) == order


def test_a_wrong_key_is_refused(laravel, default):
    said = laravel.fail("Queue::push(new SendInvoice('Zoë'));", ROWQ_SECRET="wrong")
    assert "SignatureDoesNotMatch" in said
    assert default.counts() == (0, 0, 0)


def test_the_connector_signs_for_api_gateway(laravel):
    # The local server has no IAM endpoint.
    assert "scoped to correct service" in laravel.fail("Queue::size();", QUEUE_CONNECTION="rowq")
    assert laravel.calls() == [("GetQueueAttributes", ANY, "execute-api")]


def test_the_calls_that_newer_drivers_add(sqs, create, endpoint):
    create("orders.fifo", FifoQueue="true")
    orders = Queue(sqs, f"{endpoint}/orders.fifo")
    for step in STEPS:
        orders.send(step, MessageGroupId="order-1", MessageDeduplicationId=str(uuid.uuid4()))

    for done, step in enumerate(STEPS):
        answer = sqs.receive_message(
            QueueUrl=orders.url, AttributeNames=["ApproximateReceiveCount"]
        )
        (message,) = answer["Messages"]
        assert (message["Body"], message["Attributes"]) == (step, {"ApproximateReceiveCount": "1"})
        assert sum(orders.counts()) == len(STEPS) - done
        orders.delete(message)
