"""The cases of cron jobs and webhooks, for the protocols, the library and the command line."""

from collections.abc import Callable
from functools import cache, partial

import rowq
from benchmarks.breadth.cases import FLAT, LINEAR, Case
from benchmarks.breadth.site import Site
from rowq.engine import CronJob
from rowq.protocol.model import Members

# Nothing is ever posted to this, because the queues that have it stay empty.
URL = "https://app.test/hook"
# It next falls on a day that a benchmark's clock is unlikely to reach.
RARELY = "0 0 29 2 *"


@cache
def _with_jobs(s: Site) -> rowq.Queue:
    """A queue that the cases share, with as many jobs as a bulk operation has messages."""
    queue = s.new_queue()
    for number in range(s.size.messages):
        s.wait(s.engine.cron.put(queue.name, CronJob(f"job-{number}", RARELY, "x")))
    return queue


def _job(s: Site, *, paused: bool = False) -> str:
    return _with_jobs(s).cron.put(s.name(), RARELY, "x", paused=paused).name


def _with_webhook(s: Site) -> rowq.Queue:
    queue = s.new_queue()
    queue.put_webhook(s.endpoint)
    return queue


def _of_jobs(s: Site, **members: object) -> Members:
    return {"QueueUrl": _with_jobs(s).name, **members}


def _put(body: Callable[[Site], str]) -> Callable[[Site], Members]:
    return lambda s: _of_jobs(s, Name=s.name(), Expression=RARELY, MessageBody=body(s))


def _of_webhook(s: Site) -> Members:
    return {"QueueUrl": _with_webhook(s).name}


# RotateWebhookSecret is left to the library, because the API function has another root secret.
ACTIONS = [
    Case("PutCronJob", FLAT, _put(lambda s: "x")),
    Case("PutCronJob, a large body", LINEAR, _put(lambda s: s.body[: len(s.body) // 5])),
    Case("ListCronJobs, a page", FLAT, lambda s: _of_jobs(s, MaxResults=10)),
    Case("PauseCronJob", FLAT, lambda s: _of_jobs(s, Name=_job(s))),
    Case("ResumeCronJob", FLAT, lambda s: _of_jobs(s, Name=_job(s, paused=True))),
    Case("DeleteCronJob", FLAT, lambda s: _of_jobs(s, Name=_job(s))),
    Case("PutWebhook", FLAT, lambda s: {"QueueUrl": s.new_queue().name, "Url": URL}),
    Case("GetWebhook", FLAT, _of_webhook),
    Case("DeleteWebhook", FLAT, _of_webhook),
]

METHODS = [
    Case("CronJobs.put", FLAT, lambda s: partial(_with_jobs(s).cron.put, s.name(), RARELY, "x")),
    Case("CronJobs.get", FLAT, lambda s: partial(_with_jobs(s).cron.get, _job(s))),
    Case("CronJobs.pause", FLAT, lambda s: partial(_with_jobs(s).cron.pause, _job(s))),
    Case("CronJobs.delete", FLAT, lambda s: partial(_with_jobs(s).cron.delete, _job(s))),
    Case("CronJobs.__iter__", LINEAR, lambda s: partial(list, _with_jobs(s).cron)),
    Case("Queue.put_webhook", FLAT, lambda s: partial(s.new_queue().put_webhook, URL)),
    Case("Queue.webhook", FLAT, lambda s: _with_webhook(s).webhook),
    Case("Queue.rotate_webhook_secret", FLAT, lambda s: _with_webhook(s).rotate_webhook_secret),
    Case("Queue.delete_webhook", FLAT, lambda s: _with_webhook(s).delete_webhook),
]

COMMANDS = [
    Case("cron put", FLAT, lambda s: f"{_with_jobs(s).name} {s.name()} '{RARELY}' x"),
    Case("cron list", LINEAR, lambda s: _with_jobs(s).name),
    Case("cron pause", FLAT, lambda s: f"{_with_jobs(s).name} {_job(s)}"),
    Case("cron delete", FLAT, lambda s: f"{_with_jobs(s).name} {_job(s)}"),
    Case("webhook put", FLAT, lambda s: f"{s.new_queue().name} {URL}"),
    Case("webhook show", FLAT, lambda s: _with_webhook(s).name),
    Case("webhook rotate", FLAT, lambda s: _with_webhook(s).name),
    Case("webhook delete", FLAT, lambda s: _with_webhook(s).name),
]
