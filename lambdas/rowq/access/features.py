"""Rejects a key or a grant that uses a feature from a later release."""

import json

from rowq.store import Item, MissingFeature

# This field is a JSON list of the features that a reader must understand to use the record.
_FEATURES = "features"
_KNOWN: frozenset[str] = frozenset()


def require_known_features(item: Item | None, what: str) -> None:
    if item and (unknown := set(json.loads(item.get(_FEATURES, "[]"))) - _KNOWN):
        raise MissingFeature(what, unknown)
