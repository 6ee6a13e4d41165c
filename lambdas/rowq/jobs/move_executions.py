"""The job that gives each move task a Step Functions execution, a new one every day.

A single execution could not finish a long task, because it is limited to 25,000 events and one
year. An execution's name is derived from the task and the day, so starting one is idempotent and
nothing has to be stored to find it.
"""

import asyncio
import json
from contextlib import suppress

import boto3
from botocore.exceptions import BotoCoreError, ClientError

from rowq.access.aws_secrets import SHORT_TIMEOUTS
from rowq.engine import NO_QUEUE, Engine, ResourceNotFoundException, Task
from rowq.store.lazy_client import LazyClient

# How long one execution runs a task, and how long each of its invocations lasts.
EXECUTION_MS = 86_400_000
STEP_MS = 300_000
# A task fails if its execution cannot be started for this long.
START_TIMEOUT_MS = 300_000

_FAILED_STATUSES = ("FAILED", "TIMED_OUT", "ABORTED")


class MoveExecutions:
    def __init__(self, engine: Engine, session: boto3.Session, machine_arn: str) -> None:
        self._moves = engine.moves
        self._clock = engine.clock
        self._errors = engine.errors
        self._states = LazyClient(lambda: session.client("stepfunctions", config=SHORT_TIMEOUTS))
        self._machine_arn = machine_arn

    async def start(self, task: Task) -> None:
        """A failure is reported and not raised, because the task exists and `watch` will retry."""
        try:
            await asyncio.to_thread(self._start, task)
        except (BotoCoreError, ClientError) as error:
            self._errors.report(task.source, "start a move task's execution", error)
            if self._clock.now_ms() - self._current_execution(task)[1] >= START_TIMEOUT_MS:
                await self._moves.fail(task.source, task.id, "Its execution could not be started.")

    async def watch(self, source: str, task_id: str) -> None:
        """Start a task's execution if it is missing. Fail the task if its execution has failed."""
        try:
            task = await self._moves.get(source, task_id)
        except ResourceNotFoundException:
            await self._moves.fail(source, task_id, NO_QUEUE)
            return
        status = await asyncio.to_thread(self._status, task)
        if status is None:
            await self.start(task)
        elif status in _FAILED_STATUSES:
            await self._moves.fail(source, task_id, f"Its execution ended as {status}.")

    def _current_execution(self, task: Task) -> tuple[str, int]:
        """The name of the execution for the task's current day, and when that day began."""
        day = max(0, self._clock.now_ms() - task.started_ms) // EXECUTION_MS
        return f"{task.id}-{day}", task.started_ms + day * EXECUTION_MS

    def _start(self, task: Task) -> None:
        name, began_ms = self._current_execution(task)
        step_input = {"source": task.source, "task": task.id, "until_ms": began_ms + EXECUTION_MS}
        with suppress(self._states().exceptions.ExecutionAlreadyExists):
            self._states().start_execution(
                stateMachineArn=self._machine_arn, name=name, input=json.dumps(step_input)
            )

    def _status(self, task: Task) -> str | None:
        executions = self._machine_arn.replace(":stateMachine:", ":execution:")
        arn = f"{executions}:{self._current_execution(task)[0]}"
        try:
            return self._states().describe_execution(executionArn=arn)["status"]
        except self._states().exceptions.ExecutionDoesNotExist:
            return None
