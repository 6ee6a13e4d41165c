"""ministack, corrected to enforce `LeadingKeys` and to give a function's session its role's id.

The emulator puts the role's name there, which no grant that is bound to the id would match.
"""

import leading_keys
from ministack.app import app
from ministack.services import sts

__all__ = ["app"]

_register_session = sts.register_session


def _register_with_role_id(access_key, session):
    owner, _, rest = session.get("Arn", "").partition(":assumed-role/")
    role, _, session_name = rest.partition("/")
    if role and session.get("UserId") == f"{role}:{session_name}":
        role_id = sts._role_id(f"{owner.replace(':sts:', ':iam:')}:role/{role}")
        session["UserId"] = f"{role_id}:{session_name}"
    _register_session(access_key, session)


sts.register_session = _register_with_role_id
leading_keys.install()
