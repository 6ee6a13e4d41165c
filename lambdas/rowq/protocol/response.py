"""An HTTP response, independent of the server that sends it."""

from dataclasses import dataclass, field

from rowq.protocol.traffic import TopicTraffic, Traffic


@dataclass(slots=True)
class Response:
    status: int
    headers: dict[str, str]
    # Always UTF-8 text.
    body: bytes = field(repr=False)
    # These three are for logs and metrics. Each is None or a well-formed name, whatever the caller
    # sent.
    action: str | None = None
    queue: str | None = None
    error: str | None = None
    # Set after a send, a receive or a delete, unless the whole request failed.
    traffic: Traffic | None = None
    topic_traffic: TopicTraffic | None = None
