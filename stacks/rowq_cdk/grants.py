"""Giving a role or a user a right on a queue or a topic."""

from collections.abc import Sequence
from typing import Protocol, cast

from aws_cdk import Names, Stack
from aws_cdk import aws_iam as iam
from constructs import Construct, IConstruct

from rowq.access.scopes import Right
from rowq_cdk.base_service import BaseService


class Grantable(Protocol):
    @property
    def service(self) -> BaseService: ...

    @property
    def resources(self) -> Sequence[Construct]: ...


def grant_right(on: Grantable, name: str, grantee: iam.IGrantable, right: Right) -> iam.Grant:
    """IAM lets the role call the endpoint, and a grant stored in rowq says what it may do."""
    principal = grantee.grant_principal
    arns = principal.policy_fragment.principal_json.get("AWS", [])
    if not (hasattr(principal, "node") and len(arns) == 1):
        raise TypeError(
            "Rights go to a role or a user, or to something that has a role. "
            "For one that exists already, use Role.from_role_arn."
        )
    # The grant is a child of the role, so whatever depends on the role waits for it too.
    role = cast(IConstruct, principal)
    construct_id = f"Rowq{right}{Names.unique_id(cast(Construct, on))}"
    if isinstance(role, Construct):
        scope = role
    else:  # an imported role, which Python cannot use as a scope
        scope, construct_id = Stack.of(role), construct_id + Names.node_unique_id(role.node)
    if scope.node.try_find_child(construct_id) is None:
        settings = {"principal": arns[0], "right": right.value, "queue": name}
        grant = on.service.declare(scope, construct_id, kind="Grant", settings=settings)
        grant.node.add_dependency(*on.resources)
    return on.service.grant_call(grantee)
