"""The lists of groups that walks through FIFO queues are working from."""

from typing import NamedTuple

MAX_LISTINGS = 8


class GroupListing(NamedTuple):
    # It holds the groups from this place in the order on.
    start: str
    # Each group's place in the order, and the sort key that its pointer had.
    groups: list[tuple[str, str]]
    # Whether there are more groups after these.
    is_cut: bool


class ListingCache:
    """It saves listing the groups again for each page. A walk does not depend on it."""

    def __init__(self) -> None:
        self._listings: dict[str, GroupListing] = {}

    def get(self, walk: str) -> GroupListing | None:
        if listing := self._listings.pop(walk, None):
            self._listings[walk] = listing
        return listing

    def put(self, walk: str, listing: GroupListing) -> None:
        self._listings[walk] = listing
        if len(self._listings) > MAX_LISTINGS:
            del self._listings[next(iter(self._listings))]
