"""Storage for large payloads. The implementations are not imported here."""

from rowq.store.payloads.interface import DAYS, LINK_S, TAG, UNSENT_DAYS, Link, Payloads
from rowq.store.payloads.names import MAX_PAYLOAD_BYTES, PREFIX, Payload, Pointer
