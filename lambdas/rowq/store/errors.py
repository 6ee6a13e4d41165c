"""How a store call fails. The class says whether a write may have been applied."""

from collections.abc import Iterable

from rowq.store.items import Item


class ConditionFailed(Exception):
    """Nothing was written. `item` is what the first failing write, at `index`, found."""

    def __init__(self, item: Item | None, index: int = 0) -> None:
        self.item = item
        self.index = index


class StoreError(Exception):
    """Raised as itself, a fault that an immediate retry will not cure, such as missing rights."""


class Throttled(StoreError):
    """Not applied. `hot_partition` says that spreading over more partition keys would help."""

    def __init__(self, message: str, *, hot_partition: bool = False) -> None:
        super().__init__(message)
        self.hot_partition = hot_partition


class Conflict(StoreError):
    """Not applied: a transaction held one of the items."""


class Uncertain(StoreError):
    """No answer came, or one that leaves open whether the write was applied."""


class Unfinished(Uncertain):
    """An earlier attempt at this transaction is still under way. Repeating it will settle it."""


class DiskFull(StoreError):
    """Not applied. The text is fit for a caller to see."""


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
