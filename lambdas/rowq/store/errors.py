"""The store's errors. The class tells whether a write may have been applied."""

from collections.abc import Iterable

from rowq.store.items import Item


class ConditionFailed(Exception):
    """Nothing was written. `index` is the first write that failed, and `item` is what it found."""

    def __init__(self, item: Item | None, index: int = 0) -> None:
        self.item = item
        self.index = index


class StoreError(Exception):
    """The base class. Raised directly, it means that a retry will not help, as with no rights."""


class Throttled(StoreError):
    """Not applied. `hot_partition` says that spreading over more partition keys would help."""

    def __init__(self, message: str, *, hot_partition: bool = False) -> None:
        super().__init__(message)
        self.hot_partition = hot_partition


class Conflict(StoreError):
    """Not applied: a transaction held one of the items."""


class Uncertain(StoreError):
    """The write may or may not have been applied, for example because the call timed out."""


class Unfinished(Uncertain):
    """An earlier attempt at this transaction is still running. A retry gets its result."""


class DiskFull(StoreError):
    """Not applied. The text is safe to show to a caller."""


class NewerFormat(StoreError):
    """The data was written by a later release, and would be misread."""

    def __init__(self, what: str, found: int, supported: int) -> None:
        super().__init__(
            f"{what} is stored in format {found}, and this release of rowq reads formats up to "
            f"{supported}. Upgrade rowq."
        )


class MissingFeature(NewerFormat):
    """A later release has stored something that this one would ignore, such as a limit."""

    def __init__(self, what: str, features: Iterable[str]) -> None:
        StoreError.__init__(
            self,
            f"{what} uses {', '.join(sorted(features))}, which this release of rowq does not "
            "support. Upgrade rowq.",
        )
