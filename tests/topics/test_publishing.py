"""What each queue gets, through boto3's SNS client."""

import json
from datetime import datetime

import pytest

from tests.topics.errors import refused


def text(value, data_type="String"):
    return {"DataType": data_type, "StringValue": value}


ATTRIBUTES = {
    "kind": text("paid"),
    "total": text("12.5", "Number.java.lang.Double"),
    "seal": {"DataType": "Binary", "BinaryValue": b"\xff"},
}


def test_a_queue_gets_an_envelope_or_the_message_itself(topic, clock):
    wrapped, raw = topic.subscribe("wrapped", raw=False), topic.subscribe("raw")
    sent = topic.publish(
        '"é"\r\n', Subject="Paid", MessageAttributes=ATTRIBUTES, MessageGroupId="t"
    )
    [message], [notification] = raw.take(), wrapped.take()
    assert (message["Body"], message["MessageAttributes"]) == ('"é"\r\n', ATTRIBUTES)
    assert notification["Attributes"]["MessageGroupId"] == "t"
    assert "MessageAttributes" not in notification
    envelope = json.loads(notification["Body"])
    assert envelope["Timestamp"].endswith(".000Z")
    assert datetime.fromisoformat(envelope.pop("Timestamp")).timestamp() * 1000 == clock.now_ms()
    assert envelope == {
        "Type": "Notification",
        "MessageId": sent["MessageId"],
        "TopicArn": topic.arn,
        "Subject": "Paid",
        "Message": '"é"\r\n',
        "MessageAttributes": {
            "kind": {"Type": "String", "Value": "paid"},
            "total": {"Type": "Number.java.lang.Double", "Value": "12.5"},
            "seal": {"Type": "Binary", "Value": "/w=="},
        },
    }


def test_a_structured_message_gives_queues_its_sqs_text_or_its_default(sns, topic):
    queue = topic.subscribe("billing")
    topic.publish('{"default": "a", "email": "x"}', MessageStructure="json")
    sns.publish(
        TargetArn=topic.arn, Message='{"default": "x", "sqs": "b"}', MessageStructure="json"
    )
    assert sorted(queue.take_bodies()) == ["a", "b"]


@pytest.mark.parametrize(
    ("members", "code"),
    [
        ({"Message": ""}, "InvalidParameter"),
        ({"Message": "x" * 262_144, "MessageAttributes": ATTRIBUTES}, "InvalidParameter"),
        ({"Subject": "two\nlines"}, "InvalidParameter"),
        ({"MessageStructure": "json"}, "InvalidParameter"),
        ({"MessageDeduplicationId": "1"}, "InvalidParameter"),
        ({"MessageAttributes": {"a..b": text("x")}}, "ParameterValueInvalid"),
        ({"MessageAttributes": {"a": text("x", "Number")}}, "ParameterValueInvalid"),
        ({"MessageAttributes": {"a": text("")}}, "ParameterValueInvalid"),
        ({"TopicArn": "events"}, "InvalidParameter"),
        ({"PhoneNumber": "+15550100"}, "InvalidParameter"),
    ],
)
def test_an_invalid_publish_has_the_code_that_sns_gives(sns, topic, members, code):
    with refused(code):
        sns.publish(**{"TopicArn": topic.arn, "Message": "hello"} | members)


def test_a_batch_fails_whole_for_what_sns_rejects(topic):
    queue, good = topic.subscribe("billing"), {"Message": "good"}
    for code, entries in {
        "EmptyBatchRequest": [],
        "TooManyEntriesInBatchRequest": [good] * 11,
        "BatchEntryIdsNotDistinct": [good, good | {"Id": "0"}],
        "InvalidBatchEntryId": [good | {"Id": "."}],
        "BatchRequestTooLong": [{"Message": "x" * 140_000}] * 2,
        "ParameterValueInvalid": [good, good | {"MessageAttributes": {"a": text("")}}],
    }.items():
        with refused(code):
            topic.publish_batch(*entries)
    assert queue.take() == []


def test_a_message_that_one_queue_would_reject_reaches_none(topic):
    wrapped, raw = topic.subscribe("wrapped", raw=False), topic.subscribe("raw")
    eleven = {f"a{number}": text("x") for number in range(11)}
    with refused("InvalidParameter", "maximum [10]"):
        topic.publish(MessageAttributes=eleven)
    result = topic.publish_batch({"Message": "a", "MessageAttributes": eleven}, {"Message": "b"})
    assert [(each["Id"], each["Code"]) for each in result["Failed"]] == [("0", "InvalidParameter")]
    assert (raw.take_bodies(), len(wrapped.take())) == (["b"], 1)
    topic.sns.unsubscribe(SubscriptionArn=raw.subscription)
    assert topic.publish_batch({"Message": "a", "MessageAttributes": eleven})["Failed"] == []


@pytest.mark.parametrize("setting", [{"MaximumMessageSize": "1024"}, {"PriorityLevels": "2"}])
def test_each_queue_checks_its_copy_by_its_own_settings(topic, setting):
    queues = [topic.subscribe("a"), topic.subscribe("b", **setting)]
    with refused("InvalidParameter", "would reject"):
        topic.publish("x" * 2_000, MessageAttributes={"rowq.priority": text("5", "Number")})
    assert [queue.take() for queue in queues] == [[], []]


def test_a_full_batch_arrives_although_its_envelopes_exceed_a_queues_batch(create_topic):
    topic = create_topic(MaximumMessageSize="1048576")
    queue = topic.subscribe("billing", raw=False)
    assert topic.publish_batch(*[{"Message": '"' * 100_000}] * 10)["Failed"] == []
    assert [json.loads(each)["Message"] for each in queue.take_bodies()] == ['"' * 100_000] * 10


def test_a_deleted_queue_does_not_fail_the_others_and_resumes_when_it_is_back(topic, clock):
    kept, deleted = topic.subscribe("kept"), topic.subscribe("deleted")
    topic.sqs.delete_queue(QueueUrl=deleted.url)
    topic.publish("a")
    clock.advance(61_000)
    topic.sqs.create_queue(QueueName="deleted")
    topic.publish("b")
    assert (kept.take_bodies(), deleted.take_bodies()) == (["a", "b"], ["b"])


def test_each_queue_gets_what_its_filter_matches(topic):
    paid = topic.subscribe("paid", {"kind": ["paid"]})
    large = topic.subscribe("large", {"total": [{"numeric": [">", 9]}]}, scope="MessageBody")
    topic.publish_batch(
        {"Message": '{"total": 1}', "MessageAttributes": ATTRIBUTES}, {"Message": '{"total": 10}'}
    )
    assert (paid.take_bodies(), large.take_bodies()) == (['{"total": 1}'], ['{"total": 10}'])
    with refused("InvalidParameter", "nesting"):
        topic.subscribe("nested", {"a": {"b": [1]}})


def test_exact_filters_on_a_very_long_array_give_exact_answers(topic):
    queues = [topic.subscribe(f"q{n}", {"a": [n]}, scope="MessageBody") for n in range(-11, 1)]
    topic.publish(json.dumps({"a": [*range(40_000)]}, separators=(",", ":")))
    assert [len(queue.take()) for queue in queues] == [0] * 11 + [1]


def test_a_publish_whose_filters_take_too_much_work_reaches_no_queue(topic):
    policy = {"a": [{"cidr": f"10.0.{n}.0/24"} for n in range(200)]}
    queues = [topic.subscribe(name, policy, scope="MessageBody") for name in "ab"]
    queues.append(topic.subscribe("all"))
    message = {"Message": json.dumps({"a": [*range(20)]})}
    with refused("InvalidParameter", "1,000,000 steps"):
        topic.publish_batch(*[message] * 5)
    topic.publish_batch(*[message] * 4)
    assert [len(queue.take()) for queue in queues] == [0, 0, 4]


def ids(group, identity):
    return {"MessageGroupId": group, "MessageDeduplicationId": identity}


def test_a_fifo_topic_keeps_order_and_drops_duplicates_for_five_minutes(create_topic, clock):
    topic = create_topic("events.fifo")
    fifo, standard = topic.subscribe("a.fifo", raw=False), topic.subscribe("b")
    first = topic.publish("1", **ids("g", "1"))
    batch = topic.publish_batch(*({"Message": n, **ids("g", n)} for n in "2132"))["Successful"]
    assert (batch[1]["MessageId"], batch[3]["MessageId"]) == (
        first["MessageId"],
        batch[0]["MessageId"],
    )
    clock.advance(300_000)
    topic.publish("4", **ids("g", "1"))
    messages, plain = fifo.take(), standard.take()
    envelopes = [json.loads(each["Body"]) for each in messages]
    assert [each["Message"] for each in envelopes] == sorted(m["Body"] for m in plain) == [*"1234"]
    numbers = [each["SequenceNumber"] for each in envelopes]
    assert (numbers, numbers[0]) == (sorted(set(numbers)), first["SequenceNumber"])
    assert ids("g", "1").items() <= messages[0]["Attributes"].items()
    assert "MessageGroupId" not in plain[0]["Attributes"]


def test_a_queue_does_not_drop_a_copy_for_the_id_of_another_topic_or_group(create_topic):
    one, other = create_topic("a.fifo"), create_topic("b.fifo", FifoThroughputScope="MessageGroup")
    queue = one.subscribe("jobs.fifo")
    other.subscribe("jobs.fifo")
    topic_and_group = [(one, "g"), (one, "h"), (other, "g"), (other, "h")]
    for number, (topic, group) in enumerate(topic_and_group):
        topic.publish(str(number), **ids(group, "same"))
    assert sorted(queue.take_bodies()) == ["0", "2", "3"]


def test_a_fifo_topic_needs_a_group_and_an_id_unless_it_uses_the_content(create_topic):
    plain, by_content = (
        create_topic("a.fifo"),
        create_topic("b.fifo", ContentBasedDeduplication="true"),
    )
    with refused("InvalidParameter", "MessageGroupId"):
        by_content.publish()
    with refused("InvalidParameter", "ContentBasedDeduplication"):
        plain.publish(MessageGroupId="g")
    queue = by_content.subscribe("jobs.fifo", raw=False)
    for _ in range(2):
        by_content.publish(MessageGroupId="g")
    assert len(queue.take()) == 1
