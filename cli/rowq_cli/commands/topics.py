"""`rowq topics`, `rowq topic` and `rowq publish`"""

import json
import uuid
from typing import TYPE_CHECKING

import click

from rowq_cli.commands.send import standard_input
from rowq_cli.parameters import PAIR, QUEUE, Pairs, service_command, topic_command, yes_option
from rowq_cli.terminal import Failure, confirm, note, print_json, report, show_table

if TYPE_CHECKING:
    import rowq

subscriber_argument = click.argument("queue", type=QUEUE)


@service_command
def topics(client: "rowq.Client", as_json: bool) -> None:
    """List the topics."""
    names = [each.name for each in client.topics()]
    if as_json:
        print_json([{"name": name} for name in names])
    elif names:
        show_table(["TOPIC"], [[name] for name in names])
    else:
        note("There are no topics. `rowq topic create` makes one.")


@topic_command
@click.argument("body", required=False)
@click.option(
    "-a", "--attribute", type=PAIR, multiple=True, help="A String attribute. Can be repeated."
)
@click.option("--subject", help="Its subject, for the queues that get an envelope.")
@click.option("--group", metavar="ID", help="Its FIFO group, or on a standard topic its tenant.")
@click.option("--deduplication-id", metavar="ID", help="Drop it if this id has just been seen.")
def publish(
    topic: "rowq.Topic",
    body: str | None,
    attribute: Pairs,
    subject: str | None,
    group: str | None,
    deduplication_id: str | None,
    as_json: bool,
) -> None:
    """Publish BODY, or standard input, to a topic."""
    if topic.is_fifo and group is None:
        raise click.UsageError(f"{topic.name} is a FIFO topic, so give --group.")
    needs_id = topic.is_fifo and deduplication_id is None
    is_generated = needs_id and topic.attributes()["ContentBasedDeduplication"] == "false"
    sent = topic.publish(
        standard_input() if body in (None, "-") else body or "",
        subject=subject,
        attributes=dict(attribute),
        group_id=group,
        deduplication_id=uuid.uuid4().hex if is_generated else deduplication_id,
    )
    # A generated id repeats only if this command retried, and then the message did arrive.
    if duplicate := sent.duplicate and not is_generated:
        note(f"Not published: {topic.name} dropped it as a duplicate of the message {sent.id}.")
    report(sent.id, as_json, id=sent.id, sequence_number=sent.sequence_number, duplicate=duplicate)


@topic_command
@click.option(
    "--set", "attributes", type=PAIR, multiple=True, help="An attribute. Can be repeated."
)
@click.option("--tag", type=PAIR, multiple=True, help="A tag. Can be repeated.")
def create(topic: "rowq.Topic", attributes: Pairs, tag: Pairs, as_json: bool) -> None:
    """Create a topic. A name that ends in .fifo makes a FIFO topic."""
    topic.client.create_topic(topic.name, tags=dict(tag), **dict(attributes))
    report(f"The topic {topic.name} is ready.", as_json, name=topic.name)


@topic_command
def show(topic: "rowq.Topic", as_json: bool) -> None:
    """Show a topic's subscriptions. With --json, also its attributes."""
    found = list(topic.subscriptions())
    if as_json:
        subscriptions = [each._asdict() for each in found]
        print_json({"attributes": topic.attributes(), "subscriptions": subscriptions})
    elif found:
        rows = [[each.queue, "raw" if each.raw else "envelope", _filter(each)] for each in found]
        show_table(["QUEUE", "DELIVERY", "FILTER"], rows)
    else:
        note(f"{topic.name} has no subscriptions, so what is published to it reaches no queue.")


@topic_command
@subscriber_argument
@click.option("--filter", "policy", metavar="JSON", help='Such as \'{"status": ["paid"]}\'.')
@click.option("--filter-on-body", is_flag=True, help="Filter on the body, not the attributes.")
@click.option("--envelope", is_flag=True, help="Deliver each message in SNS's envelope.")
def subscribe(
    topic: "rowq.Topic",
    queue: str,
    policy: str | None,
    filter_on_body: bool,
    envelope: bool,
    as_json: bool,
) -> None:
    """Subscribe a queue, or replace the options of its subscription."""
    if filter_on_body and not policy:
        raise click.UsageError("--filter-on-body goes with --filter.")
    made = topic.subscribe(queue, filter=policy, filter_on_body=filter_on_body, raw=not envelope)
    report(f"{queue} subscribes to {topic.name}.", as_json, **made._asdict())


@topic_command
@subscriber_argument
def unsubscribe(topic: "rowq.Topic", queue: str, as_json: bool) -> None:
    """Stop delivering to a queue. It keeps the messages that it has."""
    if not topic.unsubscribe(queue):
        raise Failure(f"The queue {queue} does not subscribe to {topic.name}.")
    report(f"{queue} no longer subscribes to {topic.name}.", as_json, queue=queue)


@topic_command
@yes_option
def delete(topic: "rowq.Topic", yes: bool, as_json: bool) -> None:
    """Delete a topic and its subscriptions. The queues keep their messages."""
    count = topic.attributes()["SubscriptionsConfirmed"]
    confirm(f"Delete the topic {topic.name}, and its subscriptions ({count})?", yes)
    topic.delete()
    report(f"Deleted the topic {topic.name}.", as_json, name=topic.name)


@click.group("topic", commands=[create, show, subscribe, unsubscribe, delete])
def topic_group() -> None:
    """Manage a topic and its subscriptions."""


def _filter(subscription: "rowq.Subscription") -> str:
    if subscription.filter is None:
        return ""
    place = "body" if subscription.filter_on_body else "attributes"
    return f"{place}: {json.dumps(subscription.filter, ensure_ascii=False)}"
