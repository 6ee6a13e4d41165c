"""Where a topic's items are stored.

Each of its partitions starts with `#topic#name#`. So IAM can confine a role to one topic, and a
queue of the same name shares nothing with it.
"""

import zlib

from rowq.store import Key, Table

ALL_TOPICS = "#topics"
# An item takes 1,000 writes a second, so a FIFO topic's groups are spread over several counters.
_COUNTERS = 16


def topic_key(name: str) -> Key:
    return Key(Table.QUEUES, _prefix(name), "record")


def claim_key(name: str, identity: str) -> Key:
    return Key(Table.DEDUP, f"{_prefix(name)}id#{identity}", "id")


def counter_key(name: str, group_id: str) -> Key:
    return counter_keys(name)[zlib.crc32(group_id.encode()) % _COUNTERS]


def counter_keys(name: str) -> list[Key]:
    return [Key(Table.DEDUP, f"{_prefix(name)}sequence#{n}", "last") for n in range(_COUNTERS)]


def _prefix(name: str) -> str:
    return f"#topic#{name}#"
