"""Direct access to many queues, for each kind of grantee, within IAM's limits."""

import json

import pytest
from aws_cdk import App, Stack
from aws_cdk import aws_iam as iam
from aws_cdk.assertions import Template

from rowq.store import lifetimes
from rowq_cdk import Queue, Service
from tests.stack.iam import allows
from tests.stack.test_consumers import worker

ENVIRONMENT = {"account": "123456789012", "region": "ap-southeast-2"}
NAMES = [f"shop-production-orders-{number}{'.fifo' * (number % 2)}" for number in range(30)]


def imported_role(stack):
    return iam.Role.from_role_name(stack, "Role", "worker")


GRANTEES = {
    "role": lambda stack: iam.Role(stack, "Role", assumed_by=iam.AccountRootPrincipal()),
    "function": worker,
    "imported role": imported_role,
    "function with an imported role": lambda stack: worker(stack, role=imported_role(stack)),
    "user": lambda stack: iam.User(stack, "User"),
}


def generated(export):
    """A name as long as those that CloudFormation makes."""
    return export.rpartition(":")[2].ljust(63, "x")


def resolve(node):
    match node:
        case {"Fn::Join": [separator, parts]} if all(isinstance(part, str) for part in parts):
            return separator.join(parts)
        case {"Fn::ImportValue": name}:
            return generated(name)
        case {"Ref": "AWS::Partition"}:
            return "aws"
    return node


def characters(document):
    return len(json.dumps(document, separators=(",", ":")))


@pytest.mark.parametrize("count", [2, 30])
@pytest.mark.parametrize("kind", GRANTEES)
def test_one_transaction_can_span_every_queue_and_the_policies_fit(kind, count):
    stack, names = Stack(App(), "app", env=ENVIRONMENT), NAMES[:count]
    service, grantee = Service.from_deployment(stack, "Rowq", "rowq"), GRANTEES[kind](stack)
    for name in names:
        queue = Queue.from_queue_name(stack, name, service=service, queue_name=name)
        queue.grant_direct_access(grantee, send=True, consume=True)
    resources = json.loads(json.dumps(Template.from_stack(stack).to_json()), object_hook=resolve)
    inline, managed = (
        [each["Properties"] for each in resources["Resources"].values() if each["Type"] == wanted]
        for wanted in ("AWS::IAM::Policy", "AWS::IAM::ManagedPolicy")
    )

    inline_limit = 2_048 if kind == "user" else 10_240
    assert sum(characters(each["PolicyDocument"]) for each in inline) <= inline_limit
    assert all(characters(each["PolicyDocument"]) <= 6_144 for each in managed)
    # The function's own role also has Lambda's basic policy.
    assert len(managed) <= 9
    if kind != "user":  # A user lists its policies itself.
        assert all(each["Roles"] for each in managed)

    statements = [s for each in inline + managed for s in each["PolicyDocument"]["Statement"]]
    table = "arn:aws:dynamodb:{region}:{account}:table/".format(**ENVIRONMENT)
    table += generated("VisibilityTable")
    keys = [f"{name}#1#0" for name in names]
    for action in ("dynamodb:PutItem", "dynamodb:DeleteItem"):
        assert allows(statements, action, table, keys)
        assert not allows(statements, action, table, [*keys, "other#1#0"])
    bucket = f"arn:aws:s3:::{generated('Bucket')}"
    for folder in (*lifetimes.DAYS, "payloads"):
        for action in ("s3:GetObject", "s3:PutObject"):
            assert all(allows(statements, action, f"{bucket}/{folder}/{name}/a") for name in names)
            assert not allows(statements, action, f"{bucket}/{folder}/d/{names[0]}/a")


def test_one_transaction_can_replace_in_one_queue_and_acknowledge_in_another():
    stack = Stack(App(), "app", env=ENVIRONMENT)
    service, role = Service.from_deployment(stack, "Rowq", "rowq"), GRANTEES["role"](stack)
    debounced = Queue(stack, "A", service=service, queue_name="a", deduplication_mode="replace")
    debounced.grant_direct_access(role, send=True)
    Queue(stack, "B", service=service, queue_name="b").grant_direct_access(role, consume=True)
    policies = Template.from_stack(stack).find_resources("AWS::IAM::Policy")
    [policy] = json.loads(json.dumps(policies), object_hook=resolve).values()
    table = "arn:aws:dynamodb:{region}:{account}:table/".format(**ENVIRONMENT)
    statements = policy["Properties"]["PolicyDocument"]["Statement"]
    table += generated("VisibilityTable")
    assert allows(statements, "dynamodb:DeleteItem", table, ["a#1#0", "b#1#0"])
