"""The library's methods, over HTTP but for a transaction's."""

import itertools
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import rowq
from benchmarks.breadth import cron_and_webhooks, topics
from benchmarks.breadth.cases import FLAT, LINEAR, Case, Interface
from benchmarks.breadth.site import DEAD, DEEP, NO_MATCH, TEAM, Site
from rowq.client.direct import DirectTransport

Act = Callable[[], object]


def _listing(iterate: Callable[..., Iterable[Any]], *arguments: Any, **options: Any) -> Act:
    return lambda: list(iterate(*arguments, **options))


def _bulk(method: Callable[..., int], *arguments: Any) -> Callable[[Site], Act]:
    return lambda s: partial(method, *s.all_leased(), *arguments)


def _messages(s: Site) -> Act:
    messages, count = s.full_queue().messages(wait=0, batch=10), s.size.messages // 4 + 1
    return lambda: [message.delete() for message in itertools.islice(messages, count)]


def _reject_many(s: Site) -> Act:
    queue, messages = s.all_leased()
    policy = {"deadLetterTargetArn": s.arn(s.new_queue().name), "maxReceiveCount": 5}
    queue.configure(RedrivePolicy=policy)
    return partial(queue.reject_many, messages, "unreadable")


def _read_payload(s: Site) -> Act:
    message = s.holding_payload()

    def read() -> bytes:
        with message.open() as payload:
            return payload.read()

    return read


def _json_message(s: Site) -> rowq.Message:
    queue = s.new_queue()
    queue.send(str([1_000_000] * (s.size.body_bytes // 9)))
    return queue.receive()[0]


def _worker(s: Site) -> rowq.Worker:
    """It stops by itself once it has had enough messages."""
    handled, count = itertools.count(1), s.size.messages // 4 + 1

    def handle(message: rowq.Message) -> None:
        if next(handled) == count:
            worker.stop()

    # With messages to spare, no poll waits for a clock that nobody moves.
    worker = rowq.Worker(handle, s.new_queue(count + 50), concurrency=4)
    return worker


def _transaction(s: Site) -> rowq.Transaction:
    return rowq.Client(DirectTransport(s.engine)).transaction()


def _adding(method: Callable[..., Any], *arguments: Any, **options: Any) -> Callable[[Site], Act]:
    """To a transaction, again and again."""

    def prepare(s: Site) -> Act:
        transaction = _transaction(s)
        return lambda: [method(transaction, *arguments, **options) for _ in s.words]

    return prepare


def _acknowledge(s: Site) -> Act:
    transaction, messages = _transaction(s), s.all_leased()[1][: s.size.items]
    return lambda: [transaction.acknowledge(message) for message in messages]


def _commit(s: Site) -> Act:
    transaction = _transaction(s)
    for delay_s, word in enumerate(s.words):
        transaction.send(DEEP, word, delay=delay_s)
    return transaction.commit


def _access(s: Site) -> rowq.Access:
    return rowq.Access(s.client)


def _revoke(s: Site) -> Act:
    return partial(_access(s).revoke, _access(s).grant(s.role(), send=s.words).arn)


_KEY = {"Key": {"id": "order"}}
_CASES = [
    Case("Client.close", FLAT, lambda s: rowq.connect(s.endpoint).close),
    Case("Client.call", FLAT, lambda s: partial(s.client.call, "GetQueueUrl", QueueName=DEEP)),
    Case("Client.queue", FLAT, lambda s: lambda: [s.client.queue(DEEP) for _ in range(1_000)]),
    Case("Client.queues", LINEAR, lambda s: _listing(s.client.queues, TEAM)),
    Case(
        "Client.create_queue",
        LINEAR,
        lambda s: partial(s.client.create_queue, s.name(), tags=s.tags),
    ),
    Case("Client.transaction", FLAT, lambda s: partial(_transaction, s)),
    Case("Queue.call", FLAT, lambda s: partial(s.deep.call, "ListQueueTags")),
    Case("Queue.url", FLAT, lambda s: s.client.queue(DEEP).url),
    Case("Queue.attributes", FLAT, lambda s: s.deep.attributes),
    Case("Queue.counts", FLAT, lambda s: s.deep.counts),
    Case("Queue.stats", FLAT, lambda s: s.deep.stats),
    Case("Queue.configure", FLAT, lambda s: partial(s.deep.configure, VisibilityTimeout=60)),
    Case("Queue.pause", FLAT, lambda s: s.full_queue().pause),
    Case("Queue.resume", FLAT, lambda s: s.deep.resume),
    Case("Queue.tags", LINEAR, lambda s: s.new_queue(tags=True).tags),
    Case("Queue.tag", LINEAR, lambda s: partial(s.new_queue().tag, s.tags)),
    Case("Queue.untag", LINEAR, lambda s: partial(s.new_queue(tags=True).untag, *s.words)),
    Case("Queue.purge", FLAT, lambda s: s.full_queue().purge),
    Case("Queue.delete", FLAT, lambda s: s.full_queue().delete),
    Case("Queue.send", FLAT, lambda s: partial(s.deep.send, "x")),
    Case("Queue.send, a large body", LINEAR, lambda s: partial(s.deep.send, s.body)),
    Case("Queue.send_payload", LINEAR, lambda s: partial(s.deep.send_payload, s.file(s.body))),
    Case(
        "Queue.send_many",
        LINEAR,
        lambda s: partial(s.new_queue().send_many, ["x"] * s.size.messages),
    ),
    Case("Queue.receive", FLAT, lambda s: partial(s.deep.receive, 10, lease=0)),
    Case("Queue.receive, a large body", LINEAR, lambda s: s.holding_body().receive),
    Case("Queue.messages", LINEAR, _messages),
    Case("Queue.delete_many", LINEAR, _bulk(rowq.Queue.delete_many)),
    Case("Queue.release_many", LINEAR, _bulk(rowq.Queue.release_many)),
    Case("Queue.defer_many", LINEAR, _bulk(rowq.Queue.defer_many, 600)),
    Case("Queue.reject_many", LINEAR, _reject_many),
    Case("Queue.extend_many", LINEAR, _bulk(rowq.Queue.extend_many, 600)),
    Case("Queue.peek", LINEAR, lambda s: _listing(s.full_queue().peek)),
    Case(
        "Queue.peek, no match",
        LINEAR,
        lambda s: _listing(s.client.queue(DEAD).peek, filter=NO_MATCH),
    ),
    Case("Queue.peek_page", FLAT, lambda s: partial(s.deep.peek_page, limit=10)),
    Case("Queue.get", FLAT, lambda s: partial(s.deep.get, s.last_id())),
    Case("Queue.cancel", FLAT, lambda s: partial(s.deep.cancel, s.last_id())),
    Case("Queue.sources", LINEAR, lambda s: _listing(s.client.queue(DEAD).sources)),
    Case("Queue.redrive", LINEAR, lambda s: partial(s.dead_letters().redrive, to=s.new_queue())),
    Case("Queue.move", LINEAR, lambda s: partial(s.full_queue().move, s.new_queue())),
    Case(
        "Queue.cancel_matching",
        LINEAR,
        lambda s: partial(s.full_queue().cancel_matching, {"body": ["no match"]}),
    ),
    Case("Queue.moves", FLAT, lambda s: s.running_task().source.moves),
    Case("Message.delete", FLAT, lambda s: s.leased()[0].delete),
    Case("Message.release", FLAT, lambda s: s.leased()[0].release),
    Case("Message.defer", FLAT, lambda s: partial(s.leased()[0].defer, 600)),
    Case("Message.extend", FLAT, lambda s: partial(s.leased()[0].extend, 600)),
    Case("Message.open", LINEAR, _read_payload),
    Case("Message.json", LINEAR, lambda s: _json_message(s).json),
    Case("MoveTask.refresh", FLAT, lambda s: s.running_task().refresh),
    Case("MoveTask.cancel", FLAT, lambda s: s.running_task().cancel),
    Case("MoveTask.wait", FLAT, lambda s: s.dead_letters().redrive(to=s.new_queue()).wait),
    Case("Transaction.send", LINEAR, _adding(rowq.Transaction.send, DEEP, "x")),
    Case("Transaction.acknowledge", LINEAR, _acknowledge),
    Case(
        "Transaction.put_item",
        LINEAR,
        _adding(rowq.Transaction.put_item, "own", Item={"id": "order"}),
    ),
    Case(
        "Transaction.update_item",
        LINEAR,
        _adding(rowq.Transaction.update_item, "own", UpdateExpression="REMOVE a", **_KEY),
    ),
    Case("Transaction.delete_item", LINEAR, _adding(rowq.Transaction.delete_item, "own", **_KEY)),
    Case(
        "Transaction.condition_check",
        LINEAR,
        _adding(rowq.Transaction.condition_check, "own", ConditionExpression="a = b", **_KEY),
    ),
    Case("Transaction.commit", LINEAR, _commit),
    Case("Worker.run", LINEAR, lambda s: _worker(s).run),
    Case("Worker.drain", LINEAR, lambda s: _worker(s).drain),
    Case("Access.create_key", LINEAR, lambda s: partial(_access(s).create_key, "k", send=s.words)),
    Case("Access.list_keys", LINEAR, lambda s: _listing(_access(s).list_keys)),
    Case(
        "Access.revoke_key",
        FLAT,
        lambda s: partial(_access(s).revoke_key, _access(s).create_key("k", send="*").id),
    ),
    Case("Access.grant", LINEAR, lambda s: partial(_access(s).grant, s.role(), send=s.words)),
    Case("Access.list_grants", LINEAR, lambda s: _listing(_access(s).list_grants)),
    Case("Access.revoke", LINEAR, _revoke),
    *cron_and_webhooks.METHODS,
    *topics.METHODS,
]

LIBRARY = Interface("library", _CASES)
