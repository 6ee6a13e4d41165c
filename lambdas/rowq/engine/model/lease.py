"""A lease: one delivery of a message, during which the message is hidden from other consumers."""

from collections.abc import Iterable
from copy import copy
from itertools import repeat
from random import Random
from typing import NamedTuple

from rowq.engine.base.clock import CLOCK_ERROR_MS, due_after, is_future
from rowq.engine.base.errors import InvalidParameterValue
from rowq.engine.model.attribute_table import MAX_VISIBILITY_S
from rowq.engine.model.queue import Queue
from rowq.engine.model.validation import check_visibility

# Matches an encoded lease. `receipt_handle` replaces \h with the class of hex digits.
ENCODED_PATTERN = r"\.".join([r"\h{1,12}+"] * 5)
# An upper bound on how long a lease and its backoff together can hide a message.
MAX_HIDDEN_MS = 26 * 3600 * 1000

# Two flags lie above the random bits of a token, where release 0.1.0 can read past them.
RANDOM_BITS = 40
_HAS_REPORTS = 1 << RANDOM_BITS
_RELEASED = 2 << RANDOM_BITS
# The token's remaining bits say that the lease has a permit: see `limits/permits.py`.
FIRST_PERMIT_BIT = RANDOM_BITS + 2


class Lease(NamedTuple):
    receives: int
    first_received_ms: int
    received_ms: int
    # A random number that distinguishes two receivers' simultaneous attempts to lease.
    token: int
    # The message stays hidden this long after the lease ends.
    backoff_ms: int

    def encode(self) -> str:
        receives, first_ms, received_ms, token, backoff_ms = self
        return (
            f"{receives:x}.{first_ms:x}.{max(0, received_ms - first_ms):x}.{token:x}.{backoff_ms:x}"
        )

    @classmethod
    def decode(cls, text: str) -> "Lease":
        receives, first_ms, since_ms, token, backoff_ms = [int(n, 16) for n in text.split(".")]
        return cls(receives, first_ms, first_ms + since_ms, token, backoff_ms)

    @property
    def has_reports(self) -> bool:
        """Whether a consumer has reported a failure of this delivery or an earlier one."""
        return bool(self.token & _HAS_REPORTS)

    @property
    def is_released(self) -> bool:
        return bool(self.token & _RELEASED)

    def released(self, delay_s: int, *, failed: bool) -> "Lease":
        """The lease once its holder has given the message back. No handle matches it any more.

        The whole wait counts as backoff, because nobody is working on the message meanwhile.
        """
        token, wait_ms = self.token | _RELEASED, delay_s * 1000
        if failed:
            return self._replace(token=token | _HAS_REPORTS, backoff_ms=wait_ms + self.backoff_ms)
        return self._replace(receives=max(0, self.receives - 1), token=token, backoff_ms=wait_ms)

    def hidden_until_ms(self, now_ms: int, visibility_s: int) -> int:
        if self.backoff_ms:
            return now_ms + visibility_s * 1000 + self.backoff_ms
        return due_after(now_ms, visibility_s)

    def corrected_end_ms(self, until_ms: int, revised_ms: int, now_ms: int) -> int:
        """Return when the lease ends. If a clock that was ahead set it, restart it from now."""
        set_ms = revised_ms or self.received_ms
        if is_future(set_ms, now_ms) and until_ms >= set_ms - CLOCK_ERROR_MS:
            return now_ms + until_ms - set_ms
        # Release 0.1.0 did not record when a lease was changed.
        return due_after(now_ms, 0) if until_ms > now_ms + MAX_HIDDEN_MS else until_ms


def has_reports(encoded: str) -> bool:
    """As `Lease.has_reports`, without decoding the other fields."""
    return bool(int(encoded.split(".")[3], 16) & _HAS_REPORTS)


class LeaseTerms:
    """The time, visibility timeout and token shared by all the leases of one receive attempt."""

    def __init__(
        self, queue: Queue, visibility_s: int, now_ms: int, rng: Random, tokens: Iterable[int] = ()
    ) -> None:
        """If there are `tokens`, each lease gets the next of them."""
        self.now_ms = now_ms
        self._backoff = queue.backoff
        self._visibility_s = visibility_s
        self._tokens = iter(tokens or repeat(rng.getrandbits(RANDOM_BITS)))

    def with_tokens(self, tokens: Iterable[int]) -> "LeaseTerms":
        terms = copy(self)
        terms._tokens = iter(tokens)
        return terms

    def grant(self, last: Lease | None) -> tuple[Lease, int]:
        """Return the lease that follows `last`, and the time until which it hides the message."""
        now_ms, token = self.now_ms, next(self._tokens)
        receives, first_ms = (last.receives + 1, last.first_received_ms) if last else (1, now_ms)
        # The first receive may have been stamped by a clock that was ahead.
        first_ms = min(first_ms, now_ms)
        backoff_ms = (
            self._backoff.after_ms(receives, token / 2**RANDOM_BITS % 1) if self._backoff else 0
        )
        inherited = last.token & _HAS_REPORTS if last else 0
        lease = Lease(receives, first_ms, now_ms, token | inherited, backoff_ms)
        return lease, lease.hidden_until_ms(now_ms, self._visibility_s)


class StoredLease(NamedTuple):
    """A message's encoded lease, as it was read."""

    lease: str
    # The time until which it hides the message, if that has been changed since the receive.
    changed_until_ms: int | None


class LeaseState(NamedTuple):
    """An encoded lease, and the time until which it hides the message."""

    lease: str
    until_ms: int

    @property
    def end_ms(self) -> int:
        """When the lease itself ends, and any backoff begins."""
        return self.until_ms - Lease.decode(self.lease).backoff_ms

    @classmethod
    def of(cls, held: str, now_ms: int, visibility_s: int) -> "LeaseState":
        check_visibility(visibility_s)
        lease = Lease.decode(held)
        if visibility_s and (now_ms - lease.received_ms) // 1000 + visibility_s > MAX_VISIBILITY_S:
            raise InvalidParameterValue.of(
                "VisibilityTimeout",
                visibility_s,
                "Total VisibilityTimeout for the message is beyond the limit "
                f"[{MAX_VISIBILITY_S} seconds].",
            )
        return cls(lease.encode(), lease.hidden_until_ms(now_ms, visibility_s))
