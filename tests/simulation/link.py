"""One instance's connection to the cloud: the store that its engine sees, and its faults."""

import asyncio
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from rowq.store import (
    ConditionFailed,
    Conflict,
    Page,
    Put,
    StoreError,
    Table,
    Throttled,
    Traits,
    Uncertain,
)
from tests.simulation.virtual_time import pass_ms

DYNAMODB = Traits(row_bytes=1024, item_bytes=8192, deletes_are_cheap=False, shared=True)
# SQLite's, but with rows as small as DynamoDB's, so that the same bodies are stored outside them.
LOCAL = Traits(row_bytes=1024, item_bytes=1024, deletes_are_cheap=True, shared=False)
WRITES = {"write", "transact", "put_blob", "delete_blob", "erase_payload"}
# Part of the partition key of a large payload's references.
PAYLOAD = "#payload#"
# The longest that a transaction stays half applied.
HALF_APPLIED_MS = 300

# The operation on whose behalf a store call is made.
current_operation = ContextVar("current_operation", default=None)


@dataclass
class Faults:
    """The chance of each, for one store call."""

    throttle: float = 0
    conflict: float = 0
    lost_request: float = 0
    lost_answer: float = 0
    short_page: float = 0
    # A read of a group's log misses a send that is half committed, and shows the next.
    torn_read: float = 0
    # A range read misses a mark that is half committed: a cancellation, or a payload's reference.
    torn_mark: float = 0
    crash: float = 0
    # The process stands still, before the call or after it, for up to `stall_ms`.
    stall: float = 0
    stall_ms: float = 3_000
    crash_after_stall: float = 0
    may_stall: Callable = lambda call: True
    # These calls fail every time, as they do for a role that lacks a permission.
    is_denied: Callable = lambda call: False
    latency_ms: tuple[float, float] = (2, 8)


class Call(NamedTuple):
    kind: str
    subject: object  # the key, partition, write, writes or blob name


@dataclass
class Gate:
    """Stops the next call that matches, so that a test can script what happens meanwhile."""

    matches: object
    applied: bool
    reached: asyncio.Event = field(default_factory=asyncio.Event)
    _opened: asyncio.Future = field(default_factory=asyncio.Future)

    def open(self, error=None):
        self._opened.set_result(error)

    async def stop(self):
        self.reached.set()
        if error := await self._opened:
            raise error


class Link:
    def __init__(self, cloud, faults, rng, traits=DYNAMODB):
        self.traits = traits
        self.crashed = asyncio.get_running_loop().create_future()
        self.calls = 0
        self._cloud = cloud
        self._faults = faults
        self._rng = rng
        self._gates = []
        self._never = asyncio.Event()

    def gate(self, matches, *, applied=False):
        """Stop a call before it reaches the cloud or, if `applied`, before its answer is back."""
        self._gates.append(Gate(matches, applied))
        return self._gates[-1]

    async def get(self, key):
        item = await self._call(Call("get", key), lambda: self._cloud.get(key))
        note("missing_bodies", item is None and key.sort == "body")
        return item

    async def range(self, table, partition, *, after, before, limit):
        if self._happens(self._faults.short_page):
            limit = self._rng.randrange(min(limit, 4))
        page = await self._call(
            Call("range", partition),
            lambda: (
                self._cloud.range(table, partition, after, before, limit)
                if limit
                else Page([], after)
            ),
        )
        is_log = table is Table.MESSAGES and before < "x" and "#g" in partition
        if is_log and self._happens(self._faults.torn_read):
            note("faults")
            return page._replace(items=page.items[:-2] + page.items[-1:])
        return page

    async def write(self, write):
        return await self._call(Call("write", write), lambda: self._cloud.write(write))

    async def transact(self, writes, *, token):
        marks = [write.key for write in writes if _is_mark(write)]
        torn = marks and self._happens(self._faults.torn_mark)
        half_applied_ms = self._rng.uniform(0, HALF_APPLIED_MS) if torn else 0

        def apply():
            hidden = [key for key in marks if torn and key not in self._cloud.items]
            self._cloud.transact(writes, token)
            for key in hidden:
                self._cloud.leave_half_applied(key, writes)
                # DynamoDB finishes a transaction even if its caller has crashed.
                loop = asyncio.get_running_loop()
                loop.call_later(half_applied_ms / 1000, self._cloud.finish_applying, key)

        if writes:
            await self._call(Call("transact", writes), apply, takes_ms=half_applied_ms)

    async def put_blob(self, name, data, *, expires_s):
        await self._call(Call("put_blob", name), lambda: self._cloud.put_blob(name, data))

    async def get_blob(self, name, *, start, end):
        data = await self._call(
            Call("get_blob", name), lambda: self._cloud.get_blob(name, start, end)
        )
        note("missing_bodies", data is None)
        return data

    async def delete_blob(self, name):
        await self._call(Call("delete_blob", name), lambda: self._cloud.delete_blob(name))

    async def list_blobs(self, prefix, *, after, limit):
        listing = partial(self._cloud.list_blobs, prefix, after, limit)
        return await self._call(Call("list_blobs", prefix), listing)

    async def scan_keys(self, table, *, after, limit):
        scan = partial(self._cloud.scan_keys, table, after, limit)
        return await self._call(Call("scan_keys", table), scan)

    async def list(self, *, after, limit):
        """This and `erase` are what erasure needs of the place where large payloads are kept."""
        listing = partial(self._cloud.list_payloads, after, limit)
        return await self._call(Call("list_payloads", after), listing)

    async def erase(self, payload):
        erasure = partial(self._cloud.erase_payload, payload.key)
        await self._call(Call("erase_payload", payload.key), erasure)

    async def expire(self, now_s):
        """The cloud does this when it pleases."""

    async def _call(self, call, apply, *, takes_ms=0):
        faults, writes = self._faults, call.kind in WRITES
        self.calls += 1
        await self._travel(call, applied=False)
        if faults.is_denied(call):
            note("denials")
            raise StoreError("Access is denied.")
        if self._happens(faults.throttle):
            note("faults")
            raise Throttled("Over a limit.", hot_partition=self._happens(0.5))
        if writes and self._happens(faults.conflict):
            note("faults")
            raise Conflict("A transaction holds the item.")
        if self._happens(faults.lost_request):
            note("faults")
            raise Uncertain("The request was lost.")
        answer, refusal = self._billed(apply)
        if takes_ms:
            await pass_ms(takes_ms)
        # A local store answers a read in the turn in which it makes it.
        if writes or self.traits.shared:
            await self._travel(call, applied=True)
        if isinstance(refusal, Throttled):
            note("faults")
        elif self._happens(faults.lost_answer):
            note("faults")
            note("doubts", writes)
            raise Uncertain("The answer was lost.")
        if refusal:
            raise refusal
        return answer

    def _billed(self, apply):
        bill = self._cloud.bill
        read_units, write_units = bill.read_units, bill.write_units
        try:
            return apply(), None
        except (ConditionFailed, Throttled) as failure:
            return None, failure
        finally:
            note("read_units", bill.read_units - read_units)
            note("write_units", bill.write_units - write_units)

    async def _travel(self, call, *, applied):
        faults = self._faults
        crash = faults.crash / 2 + faults.crash_after_stall * (applied and faults.may_stall(call))
        if not self.crashed.done() and self._happens(crash):
            self.crashed.set_result(None)
        if self.crashed.done():
            await self._never.wait()
        for gate in self._gates:
            if gate.applied == applied and gate.matches(call):
                self._gates.remove(gate)
                await gate.stop()
                break
        delay_ms = self._rng.uniform(*faults.latency_ms) / 2
        if faults.may_stall(call) and self._happens(faults.stall / 2):
            delay_ms += self._rng.uniform(0, faults.stall_ms)
        await pass_ms(delay_ms)
        if self.crashed.done():
            await self._never.wait()

    def _happens(self, chance):
        return chance and self._rng.random() < chance


def note(what, amount=1):
    """Add to one of the current operation's tallies."""
    if amount and (operation := current_operation.get()):
        setattr(operation, what, getattr(operation, what) + amount)


def _is_mark(write):
    key = write.key
    is_cancellation = key.table is Table.MESSAGES and key.sort.startswith("x")
    return isinstance(write, Put) and (is_cancellation or PAYLOAD in key.partition)
