"""Adding a statement to a principal's IAM policy."""

from collections.abc import Sequence
from typing import Any

from aws_cdk import aws_iam as iam


def allow(grantee: iam.IGrantable, actions: Sequence[str], *arns: str, **options: Any) -> iam.Grant:
    return iam.Grant.add_to_principal(
        grantee=grantee, actions=actions, resource_arns=list(arns), **options
    )
