"""Reduces the ARN of an IAM role, user or session to names that can be compared.

The names are in lower case because IAM ignores case. They have no path because a session's ARN does
not include its role's path.
"""

import re
from typing import NamedTuple

ACCOUNT = re.compile(r"[0-9]{12}")

_NAME = r"[\w+=,.@-]{1,64}"
_ARN = re.compile(
    rf"arn:aws[a-z-]{{0,20}}:(?:iam|sts)::(?P<account>{ACCOUNT.pattern}):(?:root"
    rf"|(?P<kind>role|user)/(?:[!-)+->@-~]{{1,510}}/)?(?P<name>{_NAME})"
    rf"|assumed-role/(?P<role>{_NAME})/(?P<session>{_NAME}))",
    re.ASCII,
)


class Principal(NamedTuple):
    account: str
    # The role or the user. Empty for an account as a whole.
    identity: str = ""
    session: str = ""

    @classmethod
    def of(cls, arn: str) -> "Principal | None":
        match = _ARN.fullmatch(arn)
        if match is None:
            return None
        account = match["account"]
        if match["session"]:
            role = f"{account}:role/{match['role']}".lower()
            return cls(account, role, f"{role}/{match['session']}".lower())
        if match["kind"]:
            return cls(account, f"{account}:{match['kind']}/{match['name']}".lower())
        return cls(account)

    @property
    def name(self) -> str:
        return self.session or self.identity or self.account
