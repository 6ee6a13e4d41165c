"""The CloudFormation custom resources. Each type has a module that implements `ResourceType`."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

Settings = dict[str, Any]


class InvalidResource(Exception):
    """The resource cannot be deployed as declared. The message is shown to whoever deploys."""


@dataclass(frozen=True, kw_only=True)
class Change:
    """The context of a request, apart from the settings that it asks for."""

    stack_id: str
    # An update's old settings. When a failed update is rolled back, these were never applied.
    previous: Settings | None = None
    # The resource's previous identity, if this update changes it.
    replaces: str = ""
    # What this resource last passed to `save_state`, under the same identity.
    state: Mapping[str, Any]
    save_state: Callable[[Mapping[str, Any]], Awaitable[None]]

    @property
    def is_in_place(self) -> bool:
        """Whether this is an update that keeps the resource's identity."""
        return self.previous is not None and not self.replaces


class ResourceType(Protocol):
    """Every method must be idempotent, because CloudFormation may repeat a request."""

    def identity(self, settings: Settings) -> str:
        """The physical id. If it changes, a new object is created and the old one is removed."""

    async def apply(self, settings: Settings, change: Change) -> Mapping[str, str] | None:
        """Create, adopt or update the object. Return any attributes that a template can read."""

    async def remove(self, settings: Settings, change: Change) -> None:
        """Called when no template declares the object any more."""
