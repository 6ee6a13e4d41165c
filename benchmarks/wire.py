"""Meters the requests that boto3 sends, knowing nothing of the store that makes them."""

import json
import threading
from collections.abc import Mapping
from typing import Any

import boto3

from rowq.store import PARTITION, SORT
from rowq.store.dynamodb import item_from_wire
from rowq_cli.cost import billing

Wire = Mapping[str, Any]


class WireMeter:
    """Adds to `bill` for each request of the clients that `session` makes from now on.

    An emulator's own figures for capacity are not AWS's, so sizes are found by reading each
    item before and after it is written. Writes to one item must therefore not overlap.
    """

    def __init__(self, session: boto3.Session) -> None:
        self.bill = billing.Bill()
        self._lock = threading.Lock()
        self._unmetered = session.client("dynamodb")
        session.events.register("before-call.dynamodb", self._before_dynamodb)
        session.events.register("after-call.dynamodb", self._after_dynamodb)
        session.events.register("after-call.s3", self._after_s3)

    def _before_dynamodb(self, model: Any, params: Wire, context: dict[str, Any], **_: Any) -> None:
        request = json.loads(params["body"])
        if model.name == "TransactWriteItems":
            writes = [write for action in request["TransactItems"] for write in action.values()]
        elif model.name in ("PutItem", "UpdateItem", "DeleteItem"):
            writes = [request]
        elif model.name in ("GetItem", "Query") and request["ConsistentRead"]:
            writes = []
        elif model.name == "Scan" and not request.get("ConsistentRead"):
            writes, context["table"] = [], request["TableName"]
        else:
            raise NotImplementedError(f"There is no billing rule for this {model.name}.")
        context["writes"] = [(write, self._stored_bytes(write)) for write in writes]

    def _after_dynamodb(self, model: Any, parsed: Wire, context: Wire, **_: Any) -> None:
        units = sum(
            billing.write_units(
                max(before_bytes, _size(write.get("Item", {})), self._stored_bytes(write))
            )
            for write, before_bytes in context["writes"]
        )
        with self._lock:
            self.bill.requests += 1
            if model.name == "TransactWriteItems":
                self.bill.write_units += billing.TRANSACTION_FACTOR * units
            elif context["writes"]:
                self.bill.write_units += units
            elif model.name == "Scan":
                keys = [{"TableName": context["table"], "Key": key} for key in parsed["Items"]]
                self.bill.read_units += billing.scan_units(sum(map(self._stored_bytes, keys)))
            else:
                read = parsed.get("Items", [parsed.get("Item", {})])
                self.bill.read_units += billing.read_units(sum(map(_size, read)))

    def _after_s3(self, model: Any, **_: Any) -> None:
        if model.name not in ("PutObject", "GetObject", "DeleteObject", "ListObjectsV2"):
            raise NotImplementedError(f"There is no billing rule for {model.name}.")
        with self._lock:
            self.bill.requests += 1
            self.bill.s3_puts += model.name == "PutObject"
            self.bill.s3_gets += model.name == "GetObject"
            self.bill.s3_lists += model.name == "ListObjectsV2"

    def _stored_bytes(self, write: Wire) -> int:
        key = write.get("Key") or {name: write["Item"][name] for name in (PARTITION, SORT)}
        found = self._unmetered.get_item(TableName=write["TableName"], Key=key, ConsistentRead=True)
        return _size(found.get("Item", {}))


def _size(attribute_values: Wire) -> int:
    if not attribute_values:
        return 0
    key = {name: attribute_values[name]["S"] for name in (PARTITION, SORT)}
    attributes = {**key, **item_from_wire(attribute_values)}
    return sum(map(billing.value_bytes, [*attributes, *attributes.values()]))
