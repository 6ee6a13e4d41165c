"""Scenarios in which consumers retry, defer and reject messages, and their mutants."""

import asyncio
from dataclasses import replace

from rowq.engine.failures.reports import write_report
from rowq.engine.model.lease import Lease, StoredLease
from tests.simulation.scenarios import BACKOFF, DEAD_LETTERS, MOVING
from tests.simulation.virtual_time import pass_ms

_CONSUMING = {"receive": 10, "release": 8, "receive_and_release": 12, "get": 6, "peek": 1}
RELEASING = replace(
    DEAD_LETTERS,
    name="releases",
    weights={**_CONSUMING, "send": 5, "delete": 1, "change_visibility": 3, "cancel": 1},
    second_weights={"receive_and_release": 2, "delete": 1, "get": 1, "peek": 3, **MOVING},
    second_share=0.25,
    max_receives=3,
    visibilities_s=(0, 0, 1, 5),
    delays_s=(0,),
)
LOCAL = replace(RELEASING, name="local releases", is_local=True, job_runs_per_burst=10)
RELEASES = [
    RELEASING,
    RELEASING.fifo(),
    LOCAL,
    LOCAL.fifo(attributes={**BACKOFF, "FifoQueue": "true"}),
]


async def _write_report_later(*arguments):
    async def later():
        await pass_ms(300)
        await write_report(*arguments)

    asyncio.ensure_future(later()).add_done_callback(
        lambda task: task.cancelled() or task.exception()
    )


async def _handles_own_leases(queue, handles):
    return [StoredLease(handle.lease, None) for handle in handles]


async def _without_failures(queue, message, content):
    return content


def _released_without_refund(lease, delay_s, *, failed, released=Lease.released):
    return released(lease, delay_s, failed=failed)._replace(receives=lease.receives)


def _released_at_once(lease, delay_s, *, failed, released=Lease.released):
    return released(lease, 0, failed=failed)


MUTANTS = {
    "a failure is recorded after its release": (
        "releases",
        "operations.release.write_report",
        _write_report_later,
    ),
    "a stale handle records a failure": (
        "releases",
        "standard.queue.StandardQueue.read_leases",
        _handles_own_leases,
    ),
    "a rejection needs no lease": (
        "fifo releases",
        "core.stored_message.StoredMessage.is_held_by",
        lambda *_: True,
    ),
    "a deferral spends a receive": (
        "releases",
        "model.lease.Lease.released",
        _released_without_refund,
    ),
    "a release does not wait": ("fifo releases", "model.lease.Lease.released", _released_at_once),
    "a dead letter leaves its failures behind": (
        "fifo releases",
        "operations.dead_letter.with_failures",
        _without_failures,
    ),
    "a new lease forgets the reports": ("local releases", "model.lease._HAS_REPORTS", 0),
}
