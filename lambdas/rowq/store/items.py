"""Tables, keys and items."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Any, NamedTuple

Value = str | int | bytes
# An item's attributes, without its key. Each is a `Value`, typed as Any to spare readers a cast.
Item = Mapping[str, Any]

# Attribute names are short because they count toward an item's billed size. The first two are
# reserved for the store.
PARTITION = "p"
SORT = "s"
# After this epoch second the store may delete the item. It may do so days later, or never.
EXPIRES = "x"


class Table(StrEnum):
    QUEUES = "queues"
    VISIBILITY = "visibility"
    MESSAGES = "messages"
    DEDUP = "dedup"


class Key(NamedTuple):
    table: Table
    partition: str
    sort: str
