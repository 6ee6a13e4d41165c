"""How a later release marks a key or a grant that this release would misread."""

import json

from rowq.store import Item, MissingFeature

# A JSON list of the features that a reader must understand, such as a limit on the rights.
_FEATURES = "features"
_KNOWN: frozenset[str] = frozenset()


def require_known_features(item: Item | None, what: str) -> None:
    if item and (unknown := set(json.loads(item.get(_FEATURES, "[]"))) - _KNOWN):
        raise MissingFeature(what, unknown)
