"""DynamoDB and S3 as AWS documents them: atomic calls, throttling, TTL, a stream and a bill."""

from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from math import inf

from rowq.engine import Change
from rowq.store import (
    EXPIRES,
    Blob,
    Check,
    ConditionFailed,
    Key,
    KeyPage,
    Page,
    Table,
    Throttled,
    lifetimes,
)
from rowq_cli.cost import billing
from tests.simulation.virtual_time import true_ms

DAY_S = 86_400


class Allowance:
    """What one partition may still spend. It saves up for a second at most."""

    def __init__(self, units_per_s):
        self._rate = self._units = units_per_s
        self._at_ms = true_ms()

    def require(self):
        now_ms = true_ms()
        if now_ms > self._at_ms:
            self._units = min(self._rate, self._units + (now_ms - self._at_ms) * self._rate / 1000)
        self._at_ms = now_ms
        if self._units <= 0:
            raise Throttled("The partition is over its limit.", hot_partition=True)

    def spend(self, units):
        self._units -= units


class Cloud:
    def __init__(self, *, write_units_per_s=1000, read_units_per_s=3000):
        self.items = {}
        self.blobs = {}
        # For each large payload's key, when it was erased.
        self.payloads = {}
        self._blobs_written_s = {}
        self.bill = billing.Bill()
        self.stream = []
        self._sorts = defaultdict(list)
        self._tokens = {}
        # For each item that range reads do not yet show, the keys of the transaction that put it.
        self._half_applied = {}
        self._writes = defaultdict(lambda: Allowance(write_units_per_s))
        self._reads = defaultdict(lambda: Allowance(read_units_per_s))

    def lift_limits(self):
        self._writes = self._reads = defaultdict(lambda: Allowance(inf))

    def get(self, key):
        allowance = self._reads[key[:2]]
        allowance.require()
        self.finish_applying(key)
        item = self.items.get(key)
        self._bill_read(allowance, billing.units_to_get(key, item))
        return item

    def range(self, table, partition, after, before, limit):
        assert after < before, "DynamoDB refuses a range that runs backwards"
        allowance = self._reads[table, partition]
        allowance.require()
        sorts = self._sorts.get((table, partition), [])
        start = bisect_right(sorts, after)
        found = sorts[start : min(start + limit, bisect_left(sorts, before))]
        shown = [sort for sort in found if (table, partition, sort) not in self._half_applied]
        items = [(sort, self.items[table, partition, sort]) for sort in shown]
        self._bill_read(allowance, billing.units_to_range(table, partition, items))
        # As in DynamoDB, a full page does not know whether it is the last.
        return Page(items, found[-1] if len(found) == limit else None)

    def write(self, write):
        return self._apply([write], factor=1)[0]

    def transact(self, writes, token):
        assert len({write.key for write in writes}) == len(writes) <= 100
        if true_ms() > self._tokens.get(token, 0):
            self._apply(writes, factor=billing.TRANSACTION_FACTOR)
            self._tokens[token] = true_ms() + 600_000

    def leave_half_applied(self, key, writes):
        """Range reads miss `key` until a get, which is isolated, reads any item of `writes`."""
        self._half_applied[key] = {write.key for write in writes}

    def finish_applying(self, key):
        for hidden in [each for each, keys in self._half_applied.items() if key in keys]:
            del self._half_applied[hidden]

    def put_blob(self, name, data):
        self.bill.s3_puts += 1
        self._blobs_written_s[name] = int(true_ms() / 1000)
        self.blobs[name] = data, true_ms() / 1000 + lifetimes.DAYS[name.split("/")[0]] * DAY_S

    def get_blob(self, name, start, end):
        self.bill.s3_gets += 1
        return self.blobs[name][0][start:end] if name in self.blobs else None

    def delete_blob(self, name):
        self.blobs.pop(name, None)

    def list_blobs(self, prefix, after, limit):
        self.bill.s3_puts += 1  # S3 bills a listing as it does a put.
        names = sorted(name for name in self.blobs if name.startswith(prefix) and name > after)
        return [Blob(name, self._blobs_written_s[name]) for name in names[:limit]]

    def scan_keys(self, table, after, limit):
        keys = sorted(key for key in self.items if key.table is table and key > (after or ()))
        keys = keys[:limit]
        size = sum(billing.item_bytes(key, self.items[key]) for key in keys)
        self.bill.read_units += billing.read_units(size)
        return KeyPage(keys, keys[-1] if len(keys) == limit else None)

    def upload_payload(self, key):
        self.payloads[key] = inf

    def list_payloads(self, after, limit):
        stored = (key for key, erased_ms in self.payloads.items() if erased_ms == inf)
        return sorted(key for key in stored if key > after)[:limit]

    def erase_payload(self, key):
        self.payloads[key] = min(self.payloads[key], true_ms())

    def expire(self, lateness_s):
        """Drop what has expired. `lateness_s` gives, for each thing, how long TTL overlooks it."""
        now_s = true_ms() / 1000
        for key, item in list(self.items.items()):
            if EXPIRES in item and item[EXPIRES] + lateness_s() < now_s:
                self._keep(key, item, None)
        for name, (_, expires_s) in list(self.blobs.items()):
            if expires_s + lateness_s() < now_s:
                del self.blobs[name]

    def rows(self):
        return {key: item for key, item in self.items.items() if key.table is Table.VISIBILITY}

    def _bill_read(self, allowance, units):
        allowance.spend(units)
        self.bill.read_units += units

    def _apply(self, writes, *, factor):
        for write in writes:
            self._writes[write.key[:2]].require()
        found = [self.items.get(write.key) for write in writes]
        for write, before in zip(writes, found, strict=True):
            units = factor * billing.units_to_write(write, before)
            assert units <= factor * billing.write_units(billing.MAX_ITEM_BYTES)
            self._writes[write.key[:2]].spend(units)
            self.bill.write_units += units
        for index, (write, before) in enumerate(zip(writes, found, strict=True)):
            if write.when and not write.when.holds(before or {}):
                raise ConditionFailed(before, index)
        for write, before in zip(writes, found, strict=True):
            if not isinstance(write, Check):
                self._keep(write.key, before, write.apply(before))
        return found

    def _keep(self, key: Key, before, after):
        sorts = self._sorts[key[:2]]
        if after is not None:
            self.items[key] = after
            if before is None:
                insort(sorts, key.sort)
        elif before is not None:
            del self.items[key]
            del sorts[bisect_left(sorts, key.sort)]
        is_head = key.table is Table.MESSAGES and key.sort == "head"
        if (key.table is Table.VISIBILITY or is_head) and before != after:
            self.stream.append(Change(key, before, after))
