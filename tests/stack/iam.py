"""Judging a direct client's requests by a policy, as IAM would."""

from fnmatch import fnmatchcase

from tests.rig import direct, loopback
from tests.stack.templates import listed

WANTS_A_MATCH = {"ForAllValues:StringLike": True, "ForAllValues:StringNotLike": False}


def allows(statements, action, resource, keys=()):
    """As IAM's ForAllValues does: one statement must cover all the keys."""
    for statement in statements:
        if not (matches(action, statement["Action"]) and matches(resource, statement["Resource"])):
            continue
        if all(
            matches(key, condition["dynamodb:LeadingKeys"]) == WANTS_A_MATCH[test]
            for test, condition in statement.get("Condition", {}).items()
            for key in keys
        ):
            return True
    return False


def matches(value, patterns):
    return any(fnmatchcase(value, each) for each in listed(patterns))


def table_arn(name):
    return f"arn:aws:dynamodb:us-east-1:000000000000:table/{name}"


def needs(service, operation, parameters):
    """The partition keys of a request, by action and resource."""
    if service == "s3":
        return {(f"s3:{operation}", "arn:aws:s3:::{Bucket}/{Key}".format(**parameters)): []}
    parts = [(operation, parameters)]
    if operation == "TransactWriteItems":
        items = parameters["TransactItems"]
        parts = [(f"{kind}Item", part) for item in items for kind, part in item.items()]
    found = {}
    for action, part in parts:
        key = (part.get("Key") or part.get("Item") or {}).get("p")
        partition = (key or part["ExpressionAttributeValues"][":0"])["S"]
        found.setdefault((f"dynamodb:{action}", table_arn(part["TableName"])), []).append(partition)
    return found


class Role:
    """A direct client whose requests are refused unless the statements allow them."""

    def __init__(self, site, statements):
        self.statements = statements
        self.used, self.denied = set(), []
        self.session = loopback.Session(site.endpoint)
        self.session.events.register("before-parameter-build", self._judge)
        self.session.events.register("before-call", lambda context, **_: context["verdict"])
        self.client = site.connect(self.session)

    def _judge(self, params, model, context, **_):
        asked = needs(model.service_model.service_name, model.name, params)
        denied = [need for need, keys in asked.items() if not allows(self.statements, *need, keys)]
        self.used.update(asked)
        self.denied += denied
        context["verdict"] = direct.denial() if denied else None

    def unused(self):
        return {
            (action, resource.rpartition("-")[2])
            for statement in self.statements
            for action in listed(statement["Action"])
            for resource in listed(statement["Resource"])
            if action.startswith("dynamodb") and (action, resource) not in self.used
        }
