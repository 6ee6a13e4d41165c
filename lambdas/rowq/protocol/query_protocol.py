"""The Query protocol, which older SDKs use. Requests are form parameters, and responses XML."""

import binascii
import re
from typing import Any

from rowq.access import Request
from rowq.protocol.actions import BY_NAME, Action
from rowq.protocol.addresses import queue_name_in_path
from rowq.protocol.errors import Failure, InvalidAction, MalformedQueryString, UnknownOperation
from rowq.protocol.json_protocol import to_json
from rowq.protocol.model import Members, Operation
from rowq.protocol.query_shapes import VALUE, Tree, json_tree_from, members_from, tree_from
from rowq.protocol.response import Response

# The fullest batch that SQS accepts has about 400 parameters, none with more than 6 parts.
MAX_PARAMETERS = 2_000
MAX_NAME_PARTS = 10

_STRAY_PERCENT = re.compile(rb"%(?![0-9A-Fa-f]{2})")
_NAMESPACE = "http://queue.amazonaws.com/doc/2012-11-05/"
_NOT_ON_A_QUEUE_PATH = ("CreateQueue", "ListQueues")


class QueryProtocol:
    def __init__(self, request: Request) -> None:
        self._request = request
        self._in_json = request.headers.get("accept", "").startswith("application/json")

    def decode_request(self) -> tuple[Action, Members]:
        tree = _parameters(self._request)
        name = tree.get("Action", {}).get(VALUE)
        if not name:
            raise UnknownOperation
        queue = queue_name_in_path(self._request.path)
        action = BY_NAME.get(name)
        if action is None or (queue and name in _NOT_ON_A_QUEUE_PATH):
            raise InvalidAction(name)
        if queue:
            tree.setdefault("QueueUrl", {VALUE: queue})
        return action, members_from(tree, action.operation.input)

    def encode_result(self, operation: Operation, result: Members, request_id: str) -> Response:
        tree: Tree = {}
        if operation.output:
            write = json_tree_from if self._in_json else tree_from
            tree[f"{operation.name}Result"] = write(result, operation.output)
        tree["ResponseMetadata"] = {"RequestId": request_id}
        root = f"{operation.name}Response"
        return _json(200, {root: tree}) if self._in_json else _xml(200, root, tree)

    def encode_error(self, failure: Failure, request_id: str) -> Response:
        message = failure.message
        if failure.name == "UnknownOperation":
            body = b"<UnknownOperationException/>"
            return Response(failure.status, {"content-type": "text/xml"}, body)
        if failure.name == "QueueDoesNotExist":
            message = "The specified queue does not exist for this wsdl version."
        error = {"Type": failure.fault, "Code": failure.query_code, "Message": message}
        if self._in_json:
            return _json(failure.status, {"Error": error, "RequestId": request_id})
        tree = {"Error": error | {"Detail": ""}, "RequestId": request_id}
        return _xml(failure.status, "ErrorResponse", tree)


def _json(status: int, tree: Tree) -> Response:
    return Response(status, {"content-type": "application/json"}, to_json(tree).encode())


def _xml(status: int, root: str, tree: Tree) -> Response:
    body = f'<?xml version="1.0"?><{root} xmlns="{_NAMESPACE}">{_content(tree)}</{root}>'
    return Response(status, {"content-type": "text/xml"}, body.encode())


def _parameters(request: Request) -> Tree:
    form = request.query.encode(errors="surrogateescape") + b"&" + request.body
    if form.count(b"&") > MAX_PARAMETERS:
        raise MalformedQueryString(f"A request has at most {MAX_PARAMETERS} parameters.")
    if _STRAY_PERCENT.search(form):
        raise MalformedQueryString("A % must be followed by two hex digits. Write it as %25.")
    tree: Tree = {}
    for field in filter(None, form.split(b"&")):
        name, value = map(_unquoted, field.partition(b"=")[::2])
        parts = name.split(".", MAX_NAME_PARTS)
        if len(parts) > MAX_NAME_PARTS:
            raise MalformedQueryString(f"A parameter's name has at most {MAX_NAME_PARTS} parts.")
        node = tree
        for part in parts:
            node = node.setdefault(part, {})
        # A signature does not cover the order of a query string, so reordering must not be able to
        # change which value is used.
        if node.setdefault(VALUE, value) != value:
            raise MalformedQueryString(f"The parameter {name} is given two values.")
    return tree


def _unquoted(text: bytes) -> str:
    """Decode percent-encoding as quoted-printable, because urllib takes seconds on a large body."""
    data = binascii.a2b_qp(text.replace(b"+", b" ").replace(b"=", b"=3D").replace(b"%", b"="))
    # Invalid UTF-8 becomes surrogates, which validation later rejects with the parameter's name.
    return data.decode(errors="surrogateescape")


def _element(name: str, node: Any) -> str:
    if type(node) is list:
        return "".join([_element(name, item) for item in node])
    content = _content(node)
    return f"<{name}>{content}</{name}>" if content else f"<{name}/>"


def _content(node: Any) -> str:
    if type(node) is dict:
        return "".join([_element(name, child) for name, child in node.items()])
    if type(node) is not str:
        return to_json(node)
    # CR is escaped because an XML parser would turn it into LF. Quotes are not, because `&quot;`
    # could make a body six times as large.
    text = node.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return text.replace("\r", "&#xD;")
