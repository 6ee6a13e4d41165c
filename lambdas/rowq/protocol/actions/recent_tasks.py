"""ListRecentTasks, which lists the tasks of every queue."""

from rowq.access.errors import AccessDenied
from rowq.engine import ResourceNotFoundException, Task, gather_all
from rowq.protocol.actions.call import Call
from rowq.protocol.actions.move_tasks import task_members
from rowq.protocol.model import Members

MAX_RESULTS = 20


async def list_recent_tasks(call: Call) -> Members:
    scope, listed = call.caller.scope, await call.engine.moves.recent()
    in_scope = [each for each in listed if scope.covers(each[0])][:MAX_RESULTS]
    found = await gather_all([_if_visible(call, *each) for each in in_scope])
    tasks = [task for task in found if task and not task.order.dry_run]
    tasks.sort(key=lambda task: task.started_ms, reverse=True)
    return {"Tasks": [task_members(call, task) for task in tasks]}


async def _if_visible(call: Call, source: str, task_id: str) -> Task | None:
    try:
        await call.permissions.require("GetMessageMoveTask", source)
        return await call.engine.moves.get(source, task_id)
    except (AccessDenied, ResourceNotFoundException):  # The second means that its queue is gone.
        return None
