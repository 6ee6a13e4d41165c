"""The tables `[topics.NAME]` of a TOML file of queues."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from rowq.engine import (
    CronJob,
    Engine,
    check_tags,
    check_topic_name,
    delivery_attributes,
    gather_all,
    subscription_attributes,
    topic_attributes,
    topic_target,
)
from rowq_cli.cron_tables import parse_jobs
from rowq_cli.toml_tables import checked_table, errors_prefixed, string_table

_ATTRIBUTES = {
    "content-based-deduplication": ("ContentBasedDeduplication", bool),
    "max-message-size": ("MaximumMessageSize", int),
}
_TOPIC_TYPES: dict[str, type] = {key: kind for key, (_, kind) in _ATTRIBUTES.items()}
_TOPIC_TYPES |= dict.fromkeys(("subscriptions", "cron", "tags", "set"), dict)
_SUBSCRIPTION_TYPES = {"filter": dict, "filter-on-body": bool, "raw": bool}


class TopicSettings(NamedTuple):
    attributes: dict[str, str]
    tags: dict[str, str]
    # Each queue's name, and its subscription's attributes.
    subscriptions: dict[str, dict[str, str]]
    cron_jobs: list[CronJob]


def parse_topic(name: str, given: object) -> TopicSettings:
    if isinstance(given, dict) and "fifo" in given:
        raise ValueError(f'A FIFO topic is named in quotes: [topics."{name}.fifo"].')
    check_topic_name(name)
    table = checked_table(given, _TOPIC_TYPES)
    attributes = {"FifoTopic": str(name.endswith(".fifo")), **string_table(table, "set")}
    attributes |= {each: str(table[key]) for key, (each, _) in _ATTRIBUTES.items() if key in table}
    topic_attributes(name, {}, attributes)
    check_tags(tags := string_table(table, "tags"))
    subscriptions = {}
    for queue, options in table.get("subscriptions", {}).items():
        with errors_prefixed(f"subscription {queue}"):
            subscriptions[queue] = _subscription(checked_table(options, _SUBSCRIPTION_TYPES))
    return TopicSettings(attributes, tags, subscriptions, parse_jobs(table.get("cron", {})))


async def declare_topic(engine: Engine, name: str, arn: str, wanted: TopicSettings) -> None:
    """Subscriptions and jobs that the file does not name are left as they are."""
    await engine.topics.declare(name, wanted.attributes, wanted.tags, arn=arn)
    subscriptions = wanted.subscriptions.items()
    await gather_all(
        [engine.topics.subscribe(name, *each, overwrite=True) for each in subscriptions]
    )
    for job in wanted.cron_jobs:
        with errors_prefixed(f"cron job {job.name}"):
            await engine.cron.put(topic_target(name), job)


def _subscription(table: Mapping[str, Any]) -> dict[str, str]:
    on_body, raw = table.get("filter-on-body", False), table.get("raw", True)
    try:
        attributes = delivery_attributes(table.get("filter"), filter_on_body=on_body, raw=raw)
    except TypeError:
        raise ValueError("A filter cannot hold a date or a time. Put it in quotes.") from None
    subscription_attributes({}, attributes)
    return attributes
