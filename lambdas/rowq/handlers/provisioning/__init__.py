"""What templates declare: one module for each kind of custom resource."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

Settings = dict[str, Any]


class InvalidResource(Exception):
    """What is declared cannot be had. The text is for whoever deploys."""


@dataclass(frozen=True, kw_only=True)
class Change:
    """What is known of a request besides the settings that it asks for."""

    stack_id: str
    # An update's old settings. In the rollback of a failed update, they were never applied.
    previous: Settings | None = None
    # The identity that this resource had until now, if an update gives it another.
    replaces: str = ""
    # What this resource last asked to `remember` about the same thing.
    memory: Mapping[str, Any]
    remember: Callable[[Mapping[str, Any]], Awaitable[None]]

    @property
    def is_in_place(self) -> bool:
        """Whether this updates a thing that the resource declares already."""
        return self.previous is not None and not self.replaces


class ResourceType(Protocol):
    """CloudFormation may repeat a request, so each of these is safe to repeat."""

    def identity(self, settings: Settings) -> str:
        """Names the thing. Settings with another identity make a new one, and remove the old."""

    async def apply(self, settings: Settings, change: Change) -> Mapping[str, str] | None:
        """Create or adopt the thing, or update it.

        Returns the attributes that a template can read, if there are any.
        """

    async def remove(self, settings: Settings, change: Change) -> None:
        """Called once no template declares the thing any more."""
