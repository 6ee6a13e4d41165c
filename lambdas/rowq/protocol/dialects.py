"""What differs between SQS's and SNS's use of the Query protocol."""

from collections.abc import Callable
from typing import NamedTuple

from rowq.protocol.errors import Failure
from rowq.protocol.model import Members, Shape
from rowq.protocol.query_shapes import Tree, tree_from, wrapped_tree_from

SNS_VERSION = "2010-03-31"

# Any other error has the same code and status in SNS as its name has in SQS.
_SNS_ERRORS = {
    "AccessDenied": ("AuthorizationError", 403),
    "InternalFailure": ("InternalError", 500),
    "InvalidParameterValue": ("InvalidParameter", 400),
    "MissingParameter": ("ValidationError", 400),
    "RequestThrottled": ("Throttled", 429),
}


class Dialect(NamedTuple):
    namespace: str
    tree_from: Callable[[Members, Shape], Tree]
    # Gives an error's code and its HTTP status.
    describe_error: Callable[[Failure], tuple[str, int]]


SQS = Dialect(
    "http://queue.amazonaws.com/doc/2012-11-05/",
    tree_from,
    lambda failure: (failure.query_code, failure.status),
)
SNS = Dialect(
    f"http://sns.amazonaws.com/doc/{SNS_VERSION}/",
    wrapped_tree_from,
    lambda failure: _SNS_ERRORS.get(failure.name, (failure.name, failure.status)),
)
