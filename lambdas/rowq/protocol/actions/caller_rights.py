"""GetCallerRights, with which a tool can offer only what its user may do."""

from rowq.protocol.actions.call import Call
from rowq.protocol.model import Members


async def get_caller_rights(call: Call) -> Members:
    allowed = await call.permissions.allowed_on(call.queue) if call.queue else None
    return {"Scope": call.caller.scope.by_right(), "AllowedActions": allowed}
