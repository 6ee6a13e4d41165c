"""Converts between the model's members and the Query protocol's flattened lists and maps.

Both directions use a tree of nested dicts. In a request, the parameter `A.B=c` becomes `{"A": {"B":
{VALUE: "c"}}}`. In a response, a list stands for an XML element that repeats.
"""

import functools
import re
from collections.abc import Callable
from typing import Any

from rowq.engine import MissingParameter
from rowq.protocol.errors import MalformedQueryString
from rowq.protocol.model import Members, Shape

Tree = dict[str, Any]

VALUE = "."

_KEY_NAMES = ("Name", "Key", "name", "key")
# The members that SQS spells differently when it answers a Query request in JSON.
_JSON_NAMES = {"Messages": "messages", "QueueUrls": "queueUrls"}
_INDEX = re.compile(r"[0-9]{1,9}")
_INTEGER = re.compile(r"[-+]?[0-9]{1,20}")


def members_from(tree: Tree, shape: Shape) -> Members:
    """A value of the wrong type is passed on unchanged, and `read_input` rejects it."""
    members: Members = {}
    for name, member in shape.members.items():
        if member.type not in ("list", "map"):
            if name in tree:
                members[name] = _value_from(tree[name], member, name)
        elif spellings := [each for each in _spellings(name, member) if each in tree]:
            items = [item for each in spellings for item in _items(tree[each], each)]
            members[name] = _collection_from(items, member, spellings[0])
        elif member.type == "list" and name in shape.required:
            members[name] = []  # The protocol cannot tell an empty list from none.
    return members


def tree_from(members: Members, shape: Shape) -> Tree:
    return {
        _flat_name(name, member): _node_from(members[name], member, tree_from)
        for name, member in shape.members.items()
        if name in members
    }


def wrapped_tree_from(members: Members, shape: Shape) -> Tree:
    """SNS does not flatten a collection, but wraps each item in `member` or `entry`."""
    return {name: _wrapped_node(value, shape.members[name]) for name, value in members.items()}


def _wrapped_node(value: Any, shape: Shape) -> Any:
    if shape.type == "map":
        return {"entry": [{"key": key, "value": item} for key, item in value.items()]}
    node = _node_from(value, shape, wrapped_tree_from)
    return {"member": node} if shape.type == "list" else node


def json_tree_from(members: Members, shape: Shape) -> Tree:
    """Used for `Accept: application/json`. SQS includes absent members there, usually as null."""
    tree: Tree = {}
    for name, member in shape.members.items():
        if name in members:
            tree[_JSON_NAMES.get(name, name)] = _node_from(members[name], member, json_tree_from)
        elif not member.is_extension:
            tree[_JSON_NAMES.get(name, name)] = [] if name in shape.required else None
    return tree


def _flat_name(name: str, shape: Shape) -> str:
    """Return the Query name of a member. A collection is named after one of its items."""
    if shape.type not in ("list", "map"):
        return name
    if name in ("Entries", "Successful", "Failed"):
        return shape.members["member"].name
    irregular = {"Actions": "ActionName", "Results": "ListMessageMoveTasksResultEntry"}
    return irregular.get(name) or name[0].upper() + name[1:].removesuffix("s")


@functools.cache
def _spellings(name: str, shape: Shape) -> tuple[str, ...]:
    """Some SDKs name a collection in the singular (`Tag`), and others in the plural (`Tags`)."""
    return tuple(dict.fromkeys((_flat_name(name, shape), name, name[0].upper() + name[1:])))


def _key_name(shape: Shape) -> str:
    return "Key" if shape.name == "TagMap" else "Name"


def _value_from(node: Tree, shape: Shape, parameter: str) -> Any:
    match shape.type:
        case "structure":
            return members_from(node, shape)
        case "integer" | "long" if _INTEGER.fullmatch(node.get(VALUE, "")):
            return int(node[VALUE])
        case "boolean" if node.get(VALUE) in ("true", "false"):
            return node[VALUE] == "true"
    return node.get(VALUE, node)


def _collection_from(items: list[Tree], shape: Shape, parameter: str) -> Any:
    if shape.type == "map":
        return dict(_entry_from(item, shape, parameter) for item in items)
    return [_value_from(item, shape.members["member"], parameter) for item in items]


def _items(node: Tree, parameter: str) -> list[Tree]:
    if node.keys() in ({"member"}, {"entry"}):
        # Other AWS services number items as `Tags.member.1`, and some SDKs do so for SQS too.
        (node,) = node.values()
    if node == {VALUE: ""}:
        return []
    indexes = [name for name in node if _INDEX.fullmatch(name)]
    if not indexes:
        # A single item needs no number, as in `AttributeName=All`.
        return [node]
    if len(indexes) < len(node):
        raise MalformedQueryString(f"Number every {parameter}, as in {parameter}.1.")
    return [node[index] for index in sorted(indexes, key=int)]


def _entry_from(item: Tree, shape: Shape, parameter: str) -> tuple[str, Any]:
    key: Tree = next((item[name] for name in (_key_name(shape), *_KEY_NAMES) if name in item), {})
    if VALUE not in key:
        raise MissingParameter(f"{parameter}.N.{_key_name(shape)}")
    value = item.get("Value") or item.get("value") or {VALUE: ""}
    return key[VALUE], _value_from(value, shape.members["value"], parameter)


def _node_from(value: Any, shape: Shape, structure: Callable[[Members, Shape], Tree]) -> Any:
    match shape.type:
        case "structure":
            return structure(value, shape)
        case "list":
            return [_node_from(item, shape.members["member"], structure) for item in value]
        case "map":
            value_shape = shape.members["value"]
            return [
                {_key_name(shape): key, "Value": _node_from(item, value_shape, structure)}
                for key, item in value.items()
            ]
    return value
