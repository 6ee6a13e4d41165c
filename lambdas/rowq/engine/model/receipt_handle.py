"""Receipt handles. They contain no hyphen, because AWS's extended client splits on hyphens."""

import re
import zlib
from dataclasses import dataclass

from rowq.engine.base.errors import InvalidParameterValue, ReceiptHandleIsInvalid
from rowq.engine.model import lease as leases
from rowq.engine.model.ids import GROUP_DIGITS

_PATTERN = re.compile(
    rf"(\h{{1,12}}+)_((?:\h{{12}}\.)?\h{{31}})_(\h{{1,14}}+)_(\h{{1,17}}+)_({leases.ENCODED_PATTERN})(?:_(1\h{{16}}))?".replace(
        r"\h", "[0-9a-f]"
    )
)


@dataclass(slots=True, unsafe_hash=True)
class ReceiptHandle:
    epoch: int
    # The sort key that the row or the FIFO pointer had when the message was received.
    sort: str
    # The slot, or in a FIFO queue the sequence number.
    position: int
    # The row's occupied slots at that time, as digits, or in a FIFO queue the group's digest.
    row_slots_or_group: str
    lease: str
    # The lane of the message's group, if a standard queue limits its groups.
    group_lane: int = 0

    def encode(self, queue_name: str) -> str:
        text = (
            f"{self.epoch:x}_{self.sort}_{self.position:x}_{self.row_slots_or_group}_{self.lease}"
        )
        text += f"_{self.group_lane:x}" if self.group_lane else ""
        return f"{text}_{_checksum(queue_name, text)}"

    @classmethod
    def decode(cls, queue_name: str, text: str) -> "ReceiptHandle":
        stem, _, checksum = text.rpartition("_")
        if (match := _PATTERN.fullmatch(stem)) and _checksum(queue_name, stem) == checksum:
            epoch, sort, position, row_slots_or_group, lease, lane = match.groups("0")
            handle = cls(
                int(epoch, 16), sort, int(position, 16), row_slots_or_group, lease, int(lane, 16)
            )
            if handle._has_form_of(is_fifo=queue_name.endswith(".fifo")):
                return handle
        raise ReceiptHandleIsInvalid(text)

    def _has_form_of(self, *, is_fifo: bool) -> bool:
        """The checksum is no secret, so it does not show that the fields make a message id."""
        if is_fifo:
            return len(self.row_slots_or_group) == GROUP_DIGITS
        return self.position < 10 and self.row_slots_or_group.isdigit()


def _checksum(queue_name: str, text: str) -> str:
    """Detects a handle that is corrupted or belongs to another queue."""
    return zlib.crc32(f"{queue_name}#{text}".encode()).to_bytes(4).hex()


def not_in_flight(text: str) -> InvalidParameterValue:
    return InvalidParameterValue.of(
        "ReceiptHandle",
        text,
        "Message does not exist or is not available for visibility timeout change.",
    )


def has_expired(text: str) -> InvalidParameterValue:
    return InvalidParameterValue.of("ReceiptHandle", text, "The receipt handle has expired.")
