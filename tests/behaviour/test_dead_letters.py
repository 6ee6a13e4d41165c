import json

import pytest

from tests.behaviour.clients import (
    INVALID,
    NO_QUEUE,
    bodies,
    in_order,
    redrive_policy,
    refused,
    text,
)


def allow(permission, *sources):
    listed = {"sourceQueueArns": list(sources)} if sources else {}
    return json.dumps({"redrivePermission": permission, **listed})


def test_a_malformed_policy_is_refused(queue, create_queue):
    arn = create_queue("dead").arn
    policies = [{"deadLetterTargetArn": arn}, {"maxReceiveCount": 1}, [], "text"]
    policies += [{"deadLetterTargetArn": bad, "maxReceiveCount": 1} for bad in ("dead", 7)]
    policies += [
        {"deadLetterTargetArn": arn, "maxReceiveCount": bad} for bad in ("x", 0, 1001, 1.5, True)
    ]
    for policy in [*map(json.dumps, policies), "{"]:
        with refused(INVALID, "for parameter RedrivePolicy is invalid. Reason: "):
            queue.set(RedrivePolicy=policy)
    assert queue.attributes("RedrivePolicy") == {}


def test_a_count_is_a_number_or_a_string_and_an_empty_policy_removes_it(queue, create_queue):
    dead = create_queue("dead")
    for count in (1, "1000"):
        queue.set(RedrivePolicy=redrive_policy(dead, count))
        assert json.loads(queue.attributes()["RedrivePolicy"]) == {
            "deadLetterTargetArn": dead.arn,
            "maxReceiveCount": int(count),
        }
    assert create_queue(RedrivePolicy=redrive_policy(dead, 1000)).url == queue.url
    queue.set(RedrivePolicy="")
    assert "RedrivePolicy" not in queue.attributes()


def test_the_target_must_exist_and_be_of_the_same_kind(queue, fifo, create_queue):
    for source, target in ((queue, fifo), (fifo, queue)):
        with refused(INVALID, "same type of queue"):
            source.set(RedrivePolicy=redrive_policy(target))
    with refused(INVALID, "does not exist"):
        create_queue("new", RedrivePolicy=redrive_policy(queue).replace("jobs", "missing"))
    with refused(NO_QUEUE):
        queue.sqs.get_queue_url(QueueName="new")


def test_a_queue_may_be_its_own_target_and_loses_nothing(create_either):
    queue = create_either()
    queue.set(RedrivePolicy=redrive_policy(queue))
    queue.send()
    for _ in range(4):
        queue.receive(VisibilityTimeout=0)
    assert queue.counts() == (1, 0, 0)
    queue.set(RedrivePolicy="")
    assert bodies(queue.drain()) == ["hello"]


def test_an_allow_policy_limits_the_sources(queue, create_queue):
    other, dead = create_queue("other"), create_queue("dead", RedriveAllowPolicy=allow("denyAll"))
    for policy, allowed in (
        (allow("denyAll"), []),
        (allow("byQueue", *[queue.arn] * 10), [queue]),
        (allow("allowAll"), [queue, other]),
    ):
        dead.set(RedriveAllowPolicy=policy)
        assert json.loads(dead.attributes()["RedriveAllowPolicy"]) == json.loads(policy)
        for source in (queue, other):
            if source in allowed:
                source.set(RedrivePolicy=redrive_policy(dead))
                continue
            with refused(INVALID, "RedriveAllowPolicy"):
                source.set(RedrivePolicy=redrive_policy(dead))


def test_a_malformed_allow_policy_is_refused(queue):
    for policy in (
        allow("some"),
        allow("byQueue"),
        allow("byQueue", "jobs"),
        allow("byQueue", *[queue.arn] * 11),
        allow("allowAll", queue.arn),
        "{}",
    ):
        with refused(INVALID, "for parameter RedriveAllowPolicy is invalid"):
            queue.set(RedriveAllowPolicy=policy)


def test_after_its_last_delivery_a_message_moves_with_all_that_it_had(server, create_either):
    dead = create_either("dead")
    queue = create_either(RedrivePolicy=redrive_policy(dead, 2))
    body, attributes = "long " * 2_000, {"kind": text("mail")}
    message_id = queue.send(body, MessageAttributes=attributes, MessageGroupId="g")["MessageId"]
    for _ in range(2):
        last = queue.receive_one(AttributeNames=["All"])
        assert (queue.receive(), dead.receive()) == ([], [])
        server.advance(30)
    assert queue.receive() == []
    assert (queue.counts(), dead.counts()) == ((0, 0, 0), (1, 0, 0))
    (letter,) = dead.drain()
    assert (letter["MessageId"], letter["Body"]) == (message_id, body)
    assert letter["MessageAttributes"] == attributes
    assert letter["Attributes"].items() >= {
        ("DeadLetterQueueSourceArn", queue.arn),
        ("ApproximateReceiveCount", "3"),
        ("MessageGroupId", "g"),
        ("SenderId", last["Attributes"]["SenderId"]),
    }


def test_a_dead_letter_unblocks_what_follows_it(create_either):
    dead = create_either("dead")
    queue = create_either(RedrivePolicy=redrive_policy(dead))
    queue.send_all(["a1", "a2"])
    assert in_order(queue.receive(1, VisibilityTimeout=0)) == ["a1"]
    assert in_order(queue.receive(1)) == ["a2"]
    assert in_order(dead.receive()) == ["a1"]


@pytest.mark.parametrize("kind", ["standard", "fifo"])
def test_retention_starts_again_in_the_dead_letter_queue(server, create_queue, create_fifo, kind):
    create = create_fifo if kind == "fifo" else create_queue
    dead = create("dead", MessageRetentionPeriod="100")
    queue = create(RedrivePolicy=redrive_policy(dead))
    queue.send()
    server.advance(500)
    queue.fail_all()
    server.advance(98)
    assert bodies(dead.receive(VisibilityTimeout=0)) == ["hello"]
    server.advance(4)
    assert dead.receive() == []


def test_without_its_target_a_message_stays_where_it_is(sqs, server, create_either):
    dead = create_either("dead")
    queue = create_either(RedrivePolicy=redrive_policy(dead))
    queue.send()
    queue.receive_one(VisibilityTimeout=0)
    sqs.delete_queue(QueueUrl=dead.url)
    assert bodies(queue.receive()) == ["hello"]
    server.advance(60)
    dead = create_either("dead")
    assert (queue.receive(), bodies(dead.receive())) == ([], ["hello"])


def test_sources_are_listed_in_pages_while_their_policy_lasts(sqs, create_queue):
    dead, elsewhere = create_queue("dead"), create_queue("elsewhere")

    def sources(**members):
        return sqs.list_dead_letter_source_queues(QueueUrl=dead.url, **members)

    assert sources().get("queueUrls", []) == []
    a, b, c, d = (create_queue(name, RedrivePolicy=redrive_policy(dead)) for name in "abcd")
    first = sources(MaxResults=3)
    last = sources(MaxResults=3, NextToken=first["NextToken"])
    assert (first["queueUrls"], last["queueUrls"]) == ([a.url, b.url, c.url], [d.url])
    assert "NextToken" not in last
    a.set(RedrivePolicy="")
    b.set(RedrivePolicy=redrive_policy(elsewhere))
    sqs.delete_queue(QueueUrl=c.url)
    assert sources()["queueUrls"] == [d.url]
    with refused(NO_QUEUE):
        sqs.list_dead_letter_source_queues(QueueUrl=c.url)
