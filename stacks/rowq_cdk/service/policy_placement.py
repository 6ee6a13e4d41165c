"""Giving a principal many statements without passing IAM's limits on the size of a policy."""

import json
import re
from typing import cast

import jsii
from aws_cdk import Aspects, IAspect, Names, Stack
from aws_cdk import aws_iam as iam
from constructs import IConstruct

# A managed policy may have 6,144 characters, and sizes are only estimated.
MANAGED_CHARACTERS = 5_800
# A role's inline policies may have 10,240 in all, so this leaves room for others. A user's may
# have only 2,048, so a user always gets managed policies.
INLINE_CHARACTERS = 8_000
_PSEUDO_PARAMETER = re.compile(r"\$\{Token\[AWS\.[^]]*\]\}")
_TOKEN = re.compile(r"\$\{Token\[[^]]*\]\}")


@jsii.implements(IAspect)
class PolicyPlacement:
    """Adds statements to a principal, and moves those that do not fit into managed policies.

    The CDK already does this for the roles that it creates. For other principals, statements are
    placed at synthesis, because a statement may still grow after it is added.
    """

    def __init__(self, principal: iam.IPrincipal, *, name: str) -> None:
        self._principal = principal
        self._name = name
        self._waiting: list[iam.PolicyStatement] = []
        self._is_deferred = hasattr(principal, "node") and not isinstance(principal, iam.Role)
        if self._is_deferred:
            Aspects.of(Stack.of(cast(IConstruct, principal))).add(self)

    def add(self, statement: iam.PolicyStatement) -> None:
        if self._is_deferred:
            self._waiting.append(statement)
        else:
            self._principal.add_to_principal_policy(statement)

    def visit(self, node: IConstruct) -> None:
        """The first node that is visited is the principal's stack."""
        statements, self._waiting = self._waiting, []
        if not statements:
            return
        identity = cast(iam.IIdentity, self._principal)
        is_role = hasattr(identity, "role_arn")
        if is_role and sum(map(_characters, statements)) <= INLINE_CHARACTERS:
            for statement in statements:
                identity.add_to_principal_policy(statement)
            return
        prefix = f"{self._name}{Names.node_unique_id(identity.node)}"
        for number, group in enumerate(_packed(statements)):
            policy = iam.ManagedPolicy(Stack.of(node), f"{prefix}{number}", statements=group)
            identity.add_managed_policy(policy)


def _packed(statements: list[iam.PolicyStatement]) -> list[list[iam.PolicyStatement]]:
    """Each statement goes into the first policy that has room for it."""
    groups: list[list[iam.PolicyStatement]] = []
    room: list[int] = []
    for statement in statements:
        size = _characters(statement)
        place = next((place for place, left in enumerate(room) if size <= left), len(room))
        if place == len(room):
            groups.append([])
            room.append(MANAGED_CHARACTERS)
        groups[place].append(statement)
        room[place] -= size
    return groups


def _characters(statement: iam.PolicyStatement) -> int:
    """A region or an account takes at most 16 characters, and a generated name about 80."""
    text = json.dumps(statement.to_statement_json(), separators=(",", ":"))
    return len(_TOKEN.sub(80 * "x", _PSEUDO_PARAMETER.sub(16 * "x", text)))
