"""The HTTP API: SQS's two protocols, and SNS's. Start reading at `Service.handle`."""

from rowq.access import Request
from rowq.protocol.errors import Failure
from rowq.protocol.response import Response
from rowq.protocol.service import MAX_REQUEST_BYTES, TOO_LARGE, Service, error_response
from rowq.protocol.traffic import TopicTraffic, Traffic
