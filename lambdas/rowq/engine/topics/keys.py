"""Where a topic's items are stored.

Each of its partitions starts with `#topic#name#`. So IAM can confine a role to one topic, and a
queue of the same name shares nothing with it.
"""

from rowq.engine.model.messages import Outgoing
from rowq.engine.topics.topic import Topic
from rowq.store import Key, Table

ALL_TOPICS = "#topics"


def topic_key(name: str) -> Key:
    return Key(Table.QUEUES, _prefix(name), "record")


def claim_key(topic: Topic, message: Outgoing) -> Key:
    """Two messages are duplicates if they have the same key. Neither id can contain a space."""
    group_id = message.group_id if topic.deduplicates_by_group else ""
    identity = f"{topic.epoch:x} {group_id} {message.deduplication_id}"
    return Key(Table.DEDUP, f"{_prefix(topic.name)}id#{identity}", "id")


def group_key(name: str, group_id: str) -> Key:
    return Key(Table.DEDUP, f"{_prefix(name)}group#{group_id}", "group")


def _prefix(name: str) -> str:
    return f"#topic#{name}#"
