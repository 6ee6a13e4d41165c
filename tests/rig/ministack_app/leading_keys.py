"""Gives ministack's IAM the condition key `dynamodb:LeadingKeys`, which it leaves out."""

import json

from ministack.core import iam_actions, iam_evaluator

_REQUEST = "rowq:request"
_service_context = iam_actions.dynamodb_service_context
_enforce = iam_evaluator.enforce


def install():
    iam_actions.dynamodb_service_context = lambda body: _service_context(body) | {_REQUEST: body}
    iam_evaluator.enforce = _enforce_with_keys


def _enforce_with_keys(key_id, action, service, region, resource_arn="*", service_context=None):
    context = dict(service_context or {})
    request = json.loads(context.pop(_REQUEST, None) or "{}")
    if keys := list(_partitions(request, action, resource_arn)):
        context["dynamodb:LeadingKeys"] = keys
    return _enforce(key_id, action, service, region, resource_arn, context)


def _partitions(request, action, table_arn):
    """A transaction shows the keys of all its parts that have the same action and table."""
    parts = [
        part
        for item in request.get("TransactItems", [])
        for kind, part in item.items()
        if action == f"dynamodb:{kind}Item" and table_arn.endswith(f"/{part['TableName']}")
    ]
    for part in parts or [request]:
        if "KeyConditionExpression" in part:
            key = part["ExpressionAttributeValues"].get(":0")
        else:
            key = (part.get("Key") or part.get("Item") or {}).get("p")
        if key:
            yield key["S"]
