"""Reading the ARNs of topics and subscriptions. As with a queue, only the name counts."""

import re

from rowq.engine import TOPIC_NAME, check_queue_arn, invalid_parameter, queue_name_in_arn
from rowq.protocol.model import Members

_ARN = re.compile(
    r"arn:[a-z-]{1,20}:sns:[a-z0-9-]{0,40}:[0-9]{0,12}:(?P<name>[^:]+)(?::(?P<id>[\w-]{1,64}))?"
)
_MEMBERS = ("TopicArn", "TargetArn", "ResourceArn", "SubscriptionArn")
_OTHER_PROTOCOLS = {
    "http": "Subscribe a queue, and give that queue a webhook.",
    "https": "Subscribe a queue, and give that queue a webhook.",
    "lambda": "Subscribe a queue, and make the function that queue's consumer.",
}


def requested_topic(action: str, members: Members) -> str:
    """Return the name of the topic that an action on a topic is about."""
    if action == "CreateTopic":
        return str(members["Name"])
    if "PhoneNumber" in members:
        raise invalid_parameter("PhoneNumber", "rowq sends no SMS. Publish to a topic.")
    member = next((each for each in _MEMBERS if each in members), "TopicArn")
    return _parts(member, members.get(member, ""))[0]


def requested_subscription(members: Members) -> str:
    return _parts("SubscriptionArn", members["SubscriptionArn"])[1]


def requested_endpoint(members: Members) -> str:
    """Return the name of the queue that a Subscribe request names."""
    if (protocol := members["Protocol"]) != "sqs":
        advice = _OTHER_PROTOCOLS.get(protocol, "Subscribe a queue, and let its consumer send it.")
        raise invalid_parameter("Protocol", f"rowq delivers only with the protocol sqs. {advice}")
    try:
        check_queue_arn(endpoint := members.get("Endpoint", ""))
    except ValueError:
        reason = "It must be a queue's ARN, in the form arn:aws:sqs:REGION:ACCOUNT:QUEUE."
        raise invalid_parameter("SQS endpoint ARN", reason) from None
    return queue_name_in_arn(endpoint)


def _parts(member: str, arn: str) -> tuple[str, str]:
    match, has_id = _ARN.fullmatch(arn), member == "SubscriptionArn"
    if not (match and TOPIC_NAME.fullmatch(match["name"]) and bool(match["id"]) == has_id):
        form = "arn:aws:sns:REGION:ACCOUNT:TOPIC" + ":ID" * has_id
        raise invalid_parameter(member, f"It must have the form {form}.")
    return match["name"], match["id"]
