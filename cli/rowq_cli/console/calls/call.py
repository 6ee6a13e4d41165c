"""A call's fields are what the page sends, and `run` returns what it gets back."""

from collections.abc import Mapping
from datetime import datetime
from typing import ClassVar, overload

import msgspec

import rowq


class Call(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    # For each field of the form, a regular expression that finds it in the service's errors.
    FIELDS: ClassVar[Mapping[str, str]] = {}

    def run(self, client: rowq.Client) -> object:
        raise NotImplementedError


class QueueCall(Call, kw_only=True):
    queue: str

    def run(self, client: rowq.Client) -> object:
        return self.on(client.queue(self.queue))

    def on(self, queue: rowq.Queue) -> object:
        raise NotImplementedError


@overload
def epoch_ms(moment: datetime) -> int: ...
@overload
def epoch_ms(moment: datetime | None) -> int | None: ...
def epoch_ms(moment: datetime | None) -> int | None:
    return None if moment is None else round(moment.timestamp() * 1000)
