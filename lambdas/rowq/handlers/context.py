"""What the handlers use of the context that Lambda gives them."""

from typing import Protocol


class Context(Protocol):
    def get_remaining_time_in_millis(self) -> int: ...
