"""How a queue's record is stored, so that earlier and later releases can share it.

Release 0.1.0 reads format 1 only, and fails on a field of `record` that it does not know. So a
record is stored as format 1 unless it has such a field or requires a feature. From format 2 on, a
reader keeps unknown fields, and refuses a queue that requires a feature which it lacks.
"""

import json
from dataclasses import fields

from rowq.engine.model.archive_state import ArchiveState
from rowq.engine.model.attribute_table import SETTINGS
from rowq.engine.model.queue import (
    GROUP_LANES,
    GROUP_OVERRIDES,
    MAX_LANES,
    REVISION,
    Lanes,
    Queue,
    UnknownFields,
)
from rowq.store import EXPIRES, Item, MissingFeature, NewerFormat

FORMAT = 2
# The feature that each attribute requires while it is set.
_REQUIRED_BY = {name: setting.requires for name, setting in SETTINGS.items() if setting.requires}
# The features that a record may require of this release.
FEATURES = frozenset({*_REQUIRED_BY.values(), GROUP_LANES, GROUP_OVERRIDES})

# 0.1.0 ignores this attribute and drops it when it writes. The record's own count of open lanes
# covers every lane that has been open, so 0.1.0 reads more lanes than it needs and misses nothing.
_OPEN_LANES = "open_lanes"
_CORRECTED_UNTIL = "redated_until_ms"
_CAP_GENERATION = "cap_generation"
_ARCHIVE = "archive"
_OVERRIDES_EPOCH = "overrides_epoch"
_ATTRIBUTES = {"format", REVISION, "record", EXPIRES}
_ATTRIBUTES |= {_OPEN_LANES, _CORRECTED_UNTIL, _CAP_GENERATION, _ARCHIVE, _OVERRIDES_EPOCH}
# The fields that are attributes of the item, under their own names.
_OWN = {_CAP_GENERATION, _ARCHIVE, _OVERRIDES_EPOCH}
# The fields that are stored under another name.
_STORED_AS = {"pending_change": "settling", "read_ahead_until_ms": "reach_ms"}
_FIELDS = {
    each.name: _STORED_AS.get(each.name, each.name)
    for each in fields(Queue)
    if each.compare and each.name not in {"requires", "unknown", "corrected_until_ms", *_OWN}
}
_LANE_FIELDS = [name for name in Lanes._fields if name not in ("widest", "dormant")]


def to_item(queue: Queue, revision: str) -> Item:
    lanes, unknown = queue.lanes, queue.unknown
    widest = max(lanes.widest, lanes.open)
    record = {
        **unknown.record,
        **{stored: getattr(queue, name) for name, stored in _FIELDS.items()},
    }
    record["lanes"] = {
        **unknown.lanes,
        **{name: getattr(lanes, name) for name in _LANE_FIELDS},
        "open": widest,
    }
    if requires := _required_features(queue):
        record["requires"] = requires
    item = {
        **unknown.item,
        "format": FORMAT if requires or unknown.record or unknown.lanes else 1,
        REVISION: revision,
        # Escaped, the longest policy and tags would pass the 400 KB that an item may have.
        "record": json.dumps(record, ensure_ascii=False),
        **queue.expiry(),
    }
    if queue.corrected_until_ms:
        item[_CORRECTED_UNTIL] = queue.corrected_until_ms
    if queue.cap_generation:
        item[_CAP_GENERATION] = queue.cap_generation
    if queue.overrides_epoch:
        item[_OVERRIDES_EPOCH] = queue.overrides_epoch
    if queue.archive.epoch:
        item[_ARCHIVE] = queue.archive.encode()
    if lanes.open < widest:
        dormant = [each for each in lanes.dormant if each[0] % MAX_LANES >= lanes.open]
        item[_OPEN_LANES] = json.dumps([lanes.open, dormant], separators=(",", ":"))
    return item


def _required_features(queue: Queue) -> list[str]:
    """An attribute's feature goes with the attribute, so an earlier release can take over again."""
    attributes = () if queue.deleted_ms else queue.attributes
    of_attributes = {feature for name, feature in _REQUIRED_BY.items() if name in attributes}
    ended = {*_REQUIRED_BY.values(), *((GROUP_LANES, GROUP_OVERRIDES) if queue.deleted_ms else ())}
    return sorted(of_attributes | set(queue.requires) - ended)


def from_item(item: Item, *, read_ms: int, known_ms: int) -> Queue:
    if item["format"] > FORMAT:
        raise NewerFormat("The queue", item["format"], FORMAT)
    record = json.loads(item["record"])
    requires = tuple(record.pop("requires", ()))
    if missing := set(requires) - FEATURES:
        raise MissingFeature(f"The queue {record['name']}", missing)
    known = {name: record.pop(stored) for name, stored in _FIELDS.items()}
    stored_lanes = known["lanes"]
    lanes = Lanes(**{name: stored_lanes.pop(name) for name in _LANE_FIELDS})
    open_lanes, dormant = json.loads(item[_OPEN_LANES]) if _OPEN_LANES in item else (lanes.open, ())
    known["lanes"] = lanes._replace(
        open=open_lanes, widest=lanes.open, dormant=tuple(map(tuple, dormant))
    )
    attributes = {name: value for name, value in item.items() if name not in _ATTRIBUTES}
    return Queue(
        **known,
        corrected_until_ms=item.get(_CORRECTED_UNTIL, 0),
        cap_generation=item.get(_CAP_GENERATION, 0),
        archive=ArchiveState.decode(item[_ARCHIVE]) if _ARCHIVE in item else ArchiveState(),
        overrides_epoch=item.get(_OVERRIDES_EPOCH, 0),
        requires=requires,
        unknown=UnknownFields(attributes, record, stored_lanes),
        revision=item[REVISION],
        read_ms=read_ms,
        known_ms=known_ms,
    )
