"""The Query protocol, of SNS and of older SQS clients: form parameters in, XML out."""

import binascii
import re
from typing import Any

from rowq.access import Request
from rowq.protocol.actions import BY_NAME, SNS_ACTIONS, Action
from rowq.protocol.addresses import queue_name_in_path
from rowq.protocol.dialects import SNS, SNS_VERSION, SQS
from rowq.protocol.errors import (
    Failure,
    InvalidAction,
    MalformedQueryString,
    UnknownOperation,
    representable_in_xml,
)
from rowq.protocol.json_protocol import to_json
from rowq.protocol.model import Members, Operation
from rowq.protocol.query_shapes import VALUE, Tree, json_tree_from, members_from
from rowq.protocol.response import Response

# The fullest batch that SQS accepts has about 400 parameters, none with more than 6 parts.
MAX_PARAMETERS = 2_000
MAX_NAME_PARTS = 10

_STRAY_PERCENT = re.compile(rb"%(?![0-9A-Fa-f]{2})")
_NOT_ON_A_QUEUE_PATH = ("CreateQueue", "ListQueues")


class QueryProtocol:
    def __init__(self, request: Request) -> None:
        self._request = request
        self._in_json = request.headers.get("accept", "").startswith("application/json")
        # Until the body has been read, only the signature can say which service is being called.
        is_for_sns = "/sns/aws4_request" in request.headers.get("authorization", "")
        self._dialect = SNS if is_for_sns else SQS

    def decode_request(self) -> tuple[Action, Members]:
        tree = _parameters(self._request)
        name = tree.get("Action", {}).get(VALUE)
        if not name:
            raise UnknownOperation
        queue = queue_name_in_path(self._request.path)
        is_for_sns = name in SNS_ACTIONS or tree.get("Version", {}).get(VALUE) == SNS_VERSION
        self._dialect = SNS if is_for_sns else SQS
        # Both services have an AddPermission, and only SQS's is served.
        action = BY_NAME.get(name) if is_for_sns == (name in SNS_ACTIONS) else None
        if action is None or (queue and name in _NOT_ON_A_QUEUE_PATH):
            raise InvalidAction(name)
        if queue:
            tree.setdefault("QueueUrl", {VALUE: queue})
        return action, members_from(tree, action.operation.input)

    def encode_result(self, operation: Operation, result: Members, request_id: str) -> Response:
        tree: Tree = {}
        if operation.output:
            write = json_tree_from if self._in_json else self._dialect.tree_from
            tree[f"{operation.name}Result"] = write(result, operation.output)
        tree["ResponseMetadata"] = {"RequestId": request_id}
        root = f"{operation.name}Response"
        return _json(200, {root: tree}) if self._in_json else self._xml(200, root, tree)

    def encode_error(self, failure: Failure, request_id: str) -> Response:
        message = failure.message
        if failure.name == "UnknownOperation":
            body = b"<UnknownOperationException/>"
            return Response(failure.status, {"content-type": "text/xml"}, body)
        if failure.name == "QueueDoesNotExist":
            message = "The specified queue does not exist for this wsdl version."
        code, status = self._dialect.describe_error(failure)
        error = {"Type": failure.fault, "Code": code, "Message": message}
        if self._in_json:
            return _json(status, {"Error": error, "RequestId": request_id})
        tree = {"Error": error | {"Detail": ""}, "RequestId": request_id}
        return self._xml(status, "ErrorResponse", tree)

    def _xml(self, status: int, root: str, tree: Tree) -> Response:
        namespace = self._dialect.namespace
        # Bodies are validated, but a consumer's error may hold anything, such as colour codes.
        content = representable_in_xml(_content(tree))
        body = f'<?xml version="1.0"?><{root} xmlns="{namespace}">{content}</{root}>'
        return Response(status, {"content-type": "text/xml"}, body.encode())


def _json(status: int, tree: Tree) -> Response:
    return Response(status, {"content-type": "application/json"}, to_json(tree).encode())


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
