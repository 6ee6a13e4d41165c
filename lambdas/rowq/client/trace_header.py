"""A span's context as an AWSTraceHeader, which is not one of a message's ten attributes.

The format is X-Ray's, so that consumers in other languages can read it with the X-Ray propagator.
They ignore the fields `Flags` and `State`, which hold the rest of W3C's trace context.
"""

import re
from typing import NamedTuple
from urllib.parse import quote, unquote

from opentelemetry.trace import SpanContext, TraceFlags, TraceState

# W3C lets a longer state be dropped. Encoded, this much still fits the header's limit.
MAX_STATE_CHARACTERS = 512

_ROOT = re.compile(r"1-([0-9a-fA-F]{8})-([0-9a-fA-F]{24})")
_PARENT = re.compile(r"[0-9a-fA-F]{16}")
_FLAGS = re.compile(r"[0-9a-f]{2}")


class Sender(NamedTuple):
    context: SpanContext
    # Lambda marks every call of an untraced function as not sampled. As a parent, that context
    # would turn off the consumer's tracing, although nobody chose to.
    can_be_parent: bool


def write(context: SpanContext) -> str:
    trace_id, flags = f"{context.trace_id:032x}", context.trace_flags
    header = (
        f"Root=1-{trace_id[:8]}-{trace_id[8:]};Parent={context.span_id:016x};"
        f"Sampled={flags & TraceFlags.SAMPLED};Flags={flags:02x}"
    )
    state = context.trace_state.to_header()
    return f"{header};State={quote(state)}" if 0 < len(state) <= MAX_STATE_CHARACTERS else header


def read(header: object) -> Sender | None:
    """Return None unless the header names a span. Any sender can write any text in it."""
    parts = (each.strip().partition("=") for each in str(header).split(";"))
    fields = {name: value for name, _, value in parts}
    root, parent = _ROOT.fullmatch(fields.get("Root", "")), fields.get("Parent", "")
    if not (root and _PARENT.fullmatch(parent)):
        return None
    is_sampled, own_flags = fields.get("Sampled") == "1", _FLAGS.fullmatch(fields.get("Flags", ""))
    context = SpanContext(
        int(root[1] + root[2], 16),
        int(parent, 16),
        is_remote=True,
        trace_flags=TraceFlags(int(own_flags[0], 16) if own_flags else is_sampled),
        trace_state=TraceState.from_header([unquote(fields.get("State", ""))]),
    )
    return Sender(context, is_sampled or own_flags is not None) if context.is_valid else None
