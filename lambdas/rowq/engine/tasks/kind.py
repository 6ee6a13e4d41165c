"""What differs between the kinds of task: which messages they read, and what they do with them.

Everything else is written once. `step.py` applies the filter, the rate and the dry run, and
`service.py` commits each batch together with the task's progress.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, NamedTuple

from rowq.engine.base.limits import MAX_BATCH
from rowq.engine.core.context import EngineContext
from rowq.engine.core.queue_type import QueueType
from rowq.engine.core.stored_message import StoredMessage
from rowq.engine.core.transaction import Transaction
from rowq.engine.failures.listing import failures_of_all
from rowq.engine.model.contents import Content
from rowq.engine.model.failed_delivery import FailedDelivery
from rowq.engine.tasks.task import Task
from rowq.engine.tasks.unmoved import Cause


class Candidate(NamedTuple):
    message: StoredMessage
    content: Content
    # How far the task has come once it has dealt with this message.
    reached: str


class Candidates(NamedTuple):
    messages: list[Candidate]
    # How far the task has come after all of them. None at the end.
    reached: str | None


class TaskFailed(Exception):
    """The task can do nothing more. The text becomes its `FailureReason`."""


class TaskKind(ABC):
    """An instance lasts for the start of a task, or for one attempt at one step."""

    # The most messages in one transaction.
    BATCH: ClassVar[int] = MAX_BATCH

    def __init__(self, context: EngineContext, source: QueueType, task: Task) -> None:
        self._context = context
        self._source = source
        self._task = task

    @abstractmethod
    async def prepare(self) -> Task:
        """Check a new task's order, and return the task as it is to be stored."""

    @abstractmethod
    async def read(self, limit: int) -> Candidates:
        """The next messages after `task.reached`. There may be none before the end is reached."""

    async def failures(self, candidates: Sequence[Candidate]) -> list[list[FailedDelivery]]:
        """They are read only for a filter that names them."""
        messages = [each.message for each in candidates]
        return await failures_of_all(self._source, messages, [each.content for each in candidates])

    async def obstacle(self, candidate: Candidate) -> Cause | None:
        """Why a message that matches the filter must be left, if it must."""
        return None

    @abstractmethod
    async def apply(self, transaction: Transaction, batch: Sequence[Candidate]) -> None:
        """Add the work on a batch to the transaction that also records the task's progress."""
