"""A queue's webhook, as GetWebhook describes it."""

from datetime import datetime, timedelta
from typing import NamedTuple

from rowq.client.transport import Members
from rowq.client.values import from_epoch_ms


class Webhook(NamedTuple):
    """A snapshot. The URL's path, the headers' values and the secret are never read back."""

    origin: str
    timeout: timedelta
    max_concurrency: int
    header_names: tuple[str, ...]
    # Until this time, requests are also signed with a secret that has been replaced.
    overlap_ends: datetime | None
    last_success: datetime | None
    last_failure: datetime | None
    last_error: str | None
    consecutive_failures: int
    paused_until: datetime | None

    @classmethod
    def of(cls, members: Members) -> "Webhook":
        def time(name: str) -> datetime | None:
            return from_epoch_ms(members[name]) if name in members else None

        return cls(
            members["Origin"],
            timedelta(seconds=members["TimeoutSeconds"]),
            members["MaxConcurrency"],
            tuple(members.get("HeaderNames", ())),
            time("OverlapEndTimestamp"),
            time("LastSuccessTimestamp"),
            time("LastFailureTimestamp"),
            members.get("LastError"),
            members["ConsecutiveFailures"],
            time("PausedUntilTimestamp"),
        )
