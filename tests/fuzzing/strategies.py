"""Input that is nearly right, so that most of it gets past the first checks."""

import json
import os
import re

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from rowq.engine.model.attribute_table import SETTINGS
from tests.fuzzing.feature_world import LIMITED, RATE, TOPICS, topic_arn
from tests.fuzzing.world import NOW_MS, arn

# `make fuzz` raises this.
EFFORT = int(os.environ.get("FUZZ_EFFORT", "1"))

ODD_TEXT = [
    "",
    "\x00",
    "\ud800",
    "\uffff",
    "٣",
    "²",
    "~",
    "#",
    "%",
    "\\",
    '"',
    "<&",
    "\n",
    "é" * 300,
    "[" * 2_000,
]
NUMBERS = ["0", "1", "9", "a", "-1", "1e999", "1e9999999999999999999", "NaN", "9" * 5_000]
CHARACTERS = st.sampled_from(ODD_TEXT) | st.text(st.characters(exclude_categories=()), max_size=4)
JUNK = st.sampled_from(
    [None, True, 1.5, -1, 2**70, 1e400, *ODD_TEXT, [], [None], [[]], ["\x00"], {}, {"\ud800": {}}]
)
WORDS = [
    "All",
    "String",
    "Number",
    "Binary",
    "AWSTraceHeader",
    "1",
    "60",
    "true",
    ".*",
    "*",
    "AA==",
]


def seeded(examples):
    return settings(
        max_examples=examples * EFFORT,
        derandomize=True,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


def mostly(usual, other):
    return st.integers(0, 15).flatmap(lambda roll: other if roll == 7 else usual)


def members_like(shape, known, name=""):
    """`known` has good values for members, by name."""
    parts = {
        part: members_like(member, known, part if shape.type == "structure" else name)
        for part, member in shape.members.items()
    }
    if shape.type == "structure":
        required = {part: parts.pop(part) for part in shape.required}
        fitting = st.fixed_dictionaries(required, optional=parts)
    elif shape.type == "list":
        fitting = st.lists(parts["member"], max_size=2)
    elif shape.type == "map":
        fitting = st.dictionaries(parts["key"].map(str), parts["value"], max_size=2)
    elif shape.type in ("integer", "long"):
        usual = st.sampled_from(known[name]) if name in known else st.integers(0, 10)
        fitting = mostly(usual, st.sampled_from([-1, 2**31 - 1, 2**63 - 1]))
    elif shape.type == "boolean":
        fitting = st.booleans()
    else:
        good = list(SETTINGS) if shape.name == "QueueAttributeName" else known.get(name, WORDS)
        fitting = mostly(st.sampled_from(good), CHARACTERS)
    return mostly(fitting, JUNK)


def known_values(world):
    queues = ["jobs", "jobs.fifo", "dead", "dead.fifo", LIMITED]
    topics = [topic_arn(each) for each in TOPICS]
    ids = [*world.ids["jobs"], *world.ids["jobs.fifo"]]
    return {
        **dict.fromkeys(["QueueUrl", "Send", "Consume", "Admin"], queues),
        "SourceArn": [arn(each) for each in reversed(queues)],
        "DestinationArn": [arn(each) for each in queues],
        **dict.fromkeys(["MessageId", "MessageIds"], ids),
        "QueueName": ["new", "new.fifo", *queues],
        "ReceiptHandle": [*world.handles["jobs"], *world.handles["jobs.fifo"]],
        "TaskHandle": world.tasks,
        "NextToken": list(world.tokens.values()),
        "DataType": ["String", "Number", "Binary"],
        "State": ["AVAILABLE", "DELAYED", "IN_FLIGHT", "BACKING_OFF", "ARCHIVED"],
        "Filter": ['{"body":["text"]}'],
        "Url": ["https://app.test/hook"],
        "Sha256": ["0" * 64],
        "AWSAccountIds": ["1" * 12],
        "PrincipalArn": ["arn:aws:iam::123456789012:role/worker"],
        **dict.fromkeys(["TopicArn", "TargetArn", "ResourceArn"], topics),
        "SubscriptionArn": world.subscriptions or WORDS,
        "Protocol": ["sqs"],
        "Endpoint": [arn(each) for each in queues],
        "AttributeName": [
            "DisplayName",
            "MaximumMessageSize",
            "FilterPolicy",
            "RawMessageDelivery",
        ],
        "AttributeValue": ["true", "1024", '{"colour":["red"]}'],
        "MessageStructure": ["json"],
        "Message": ["text", '{"default":"text"}'],
        "Name": ["first", "new", "new.fifo"],
        "Expression": ["every 10s", "* * * * *"],
        "TimeZone": ["UTC", "Europe/Berlin"],
        "Missed": ["ONCE", "SKIP"],
        "MessageGroupId": ["g", "other"],
        "RateLimit": [json.dumps(RATE)],
        "Outcome": ["RETRY", "DEFER", "REJECT"],
        "EndTime": [NOW_MS + 1],
    }


@st.composite
def damaged(draw, specimens):
    text = draw(st.sampled_from(specimens))
    ways = [with_other_field, with_other_field, spliced]
    if text.startswith(("{", "[")):
        text = json.dumps(with_other_value(draw, json.loads(text)))
        return draw(st.sampled_from([*ways, *[unchanged] * 6]))(draw, text)
    for way in draw(st.lists(st.sampled_from(ways), min_size=1, max_size=2)):
        text = way(draw, text)
    return text


def unchanged(draw, text):
    return text


def spliced(draw, text):
    start = draw(st.integers(0, len(text)))
    return text[:start] + draw(CHARACTERS) + text[start + draw(st.integers(0, 3)) :]


def with_other_field(draw, text):
    fields = [match.span() for match in re.finditer("[0-9a-f]+", text)] or [(0, 0)]
    start, end = draw(st.sampled_from(fields))
    at, digit = draw(st.integers(start, max(start, end - 1))), draw(st.sampled_from("019af"))
    lengths = st.sampled_from([end - start, 1, 12, 14, 17])
    field = draw(
        st.just(text[start:at] + digit + text[at + 1 : end])
        | lengths.map(lambda length: digit * length)
        | st.sampled_from(NUMBERS)
    )
    return text[:start] + field + text[end:]


def with_other_value(draw, value):
    if not (value and isinstance(value, dict | list)) or draw(st.integers(0, 7)) == 3:
        return draw(JUNK)
    place = draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    value[place] = with_other_value(draw, value[place])
    return value
