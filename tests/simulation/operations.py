"""What a simulated caller may do. To add an operation, write it here and give it to a scenario."""

import re
from dataclasses import replace

from rowq.engine import Attribute, Order, Outgoing, Release, ReleaseOutcome
from rowq.engine.base.errors import QueueError
from rowq.engine.tasks.task import Kind
from rowq.store import Key, Table, Update
from rowq.store.payloads import Payload, Pointer
from rowq.store.payloads.names import seal_digest
from tests.simulation.virtual_time import pass_ms, true_ms

COUNTS = [f"ApproximateNumberOfMessages{state}" for state in ("", "NotVisible", "Delayed")]
BUCKET = "bucket"
# Each body but a payload's pointer begins with its queue's name and its number.
LABEL = re.compile(r"jobs[\w.-]*/\d+/")
LEDGER = "#ledger"
LATEST_LEASE_ONLY_SHARE = 0.3
NUMBERED = '{"messageAttributes": {"number": {"dataType": [{"exists": true}]}}}'
DRY_RUN_SHARE = 0.15


class Caller:
    """Callers pass handles around and keep old ones, as careless programs do."""

    def __init__(self, world, scenario, queue, attributes, settings):
        self.world = world
        self.rng = world.rng
        self.scenario = scenario
        self.queue = queue
        self.attributes = attributes
        self.settings = settings
        self.received = []
        self.tasks = []
        self._messages = []
        self._ids = []

    async def send(self, instance, messages=None):
        messages = messages or [
            self.message() for _ in range(self.rng.choice(self.scenario.batches))
        ]
        if self._in_transaction():
            call = self._send_with_entries(instance.engine, messages)
        else:
            call = self._send_plainly(instance.engine, messages)
        send = await self._record(instance, "send", call, messages=messages)
        self._ids += [sent.message_id for sent in send.answer or ()]
        return send

    async def send_again(self, instance):
        if self._messages:
            await self.send(instance, [self._recent(self._messages) for _ in range(2)])

    async def send_one_again(self, instance):
        """It is refused if its payload has been erased."""
        if self._messages:
            await self.send(instance, [self._recent(self._messages)])

    async def send_replacing(self, instance):
        identities = self.rng.sample("abc", self.rng.choice([1, 1, 2]))
        await self.send(instance, [self.message(deduplication_id=each) for each in identities])

    async def receive(self, instance, **fixed):
        asked = {
            "limit": self.rng.choice(self.scenario.batches),
            "visibility_s": self.rng.choice(self.scenario.visibilities_s),
            "wait_s": self.rng.choice(self.scenario.waits_s),
            **fixed,
        }
        call = instance.engine.receive(self.queue, **asked)
        receive = await self._record(instance, "receive", call, **asked)
        if receive.answer:
            self.received.append(receive.answer)
            self._ids += [delivery.message_id for delivery in receive.answer]
        return receive

    async def receive_and_repeat(self, instance):
        attempt_id = str(self.rng.getrandbits(64))
        first = await self.receive(instance, attempt_id=attempt_id)
        if not instance.link.crashed.done():
            await self.receive(instance, **first.asked)

    async def delete(self, instance, deliveries=None):
        if deliveries := deliveries or self._some_deliveries():
            handles = [delivery.receipt_handle for delivery in deliveries]
            if self._in_transaction():
                call, latest_only = self._delete_with_entries(instance.engine, deliveries), True
            else:
                latest_only = self.rng.random() < LATEST_LEASE_ONLY_SHARE
                call = instance.engine.delete(self.queue, handles, latest_lease_only=latest_only)
            await self._record(instance, "delete", call, handles=handles, latest_only=latest_only)

    async def consume(self, instance, **fixed):
        """Receive and delete, as a careful program does."""
        receive = await self.receive(instance, **fixed)
        if receive.answer:
            await self.delete(instance, receive.answer)
        return receive

    async def change_visibility(self, instance, deliveries=None, visibility_s=None):
        visibilities_s = [visibility_s] if visibility_s else self.scenario.visibilities_s
        deliveries = deliveries or self._some_deliveries()
        if changes := [
            (each.receipt_handle, self.rng.choice(visibilities_s)) for each in deliveries
        ]:
            call = instance.engine.change_visibility(self.queue, changes)
            await self._record(instance, "change", call, changes=changes)

    async def release(self, instance, deliveries=None):
        """Sometimes it is repeated, as after a lost response."""
        if releases := [self._release(each) for each in deliveries or self._some_deliveries()]:
            for _ in range(self.rng.choice([1, 1, 2])):
                if not instance.link.crashed.done():
                    call = instance.engine.release(self.queue, releases)
                    await self._record(instance, "release", call, releases=releases)

    async def receive_and_release(self, instance):
        receive = await self.receive(instance)
        if receive.answer:
            await self.release(instance, receive.answer)

    def _release(self, delivery):
        outcome = ReleaseOutcome(self.rng.choice(["RETRY"] * 4 + ["DEFER"] * 3 + ["REJECT"]))
        count = delivery.system_attributes["ApproximateReceiveCount"]
        # The error has the message's label, so that the checks of erasure cover it.
        error = f"{delivery.body.rstrip('é')} {delivery.message_id} {count}"
        delay_s = 0 if outcome == "REJECT" else self.rng.choice([0, 0, 2])
        return Release(delivery.receipt_handle, outcome, error, delay_s)

    async def count(self, instance):
        return await self._record(
            instance, "count", instance.engine.get_attributes(self.queue, COUNTS, arn="")
        )

    async def peek(self, instance):
        await self._record(instance, "peek", instance.engine.peek(self.queue, limit=1_000))

    async def export(self, instance, page_size=None):
        """Peek at the whole queue, a page at a time."""
        call = self._all_pages(instance.engine, page_size or self.rng.choice([2, 5, 20]))
        return await self._record(instance, "export", call)

    async def get(self, instance):
        await self._by_id(instance, "get", instance.engine.get_message)

    async def cancel(self, instance, message_id=None):
        await self._by_id(instance, "cancel", instance.engine.cancel_message, message_id)

    async def create(self, instance):
        attributes = {**self.attributes, **self._settings()}
        call = instance.engine.create_queue(self.queue, attributes, {})
        await self._record(instance, "create", call, **attributes)

    async def configure(self, instance, attributes=None):
        attributes = attributes or self._settings()
        call = instance.engine.set_attributes(self.queue, attributes)
        await self._record(instance, "configure", call, **attributes)

    async def limit_group(self, instance, group=None, **override):
        """Replace all of a group's override."""
        if group is None:
            group = self.rng.choice([each for each in self.scenario.groups if each])
            choices = [{}, {}, {"paused": True}, {"rate": '{"limit": 1, "periodSeconds": 2}'}]
            choices += [{"max_in_flight": 2}] * ("FifoQueue" not in self.attributes)
            override = self.rng.choice(choices)
        call = instance.engine.set_group_limits(self.queue, group, reset=True, **override)
        await self._record(instance, "limit_group", call, group=group, **override)

    async def reset_groups(self, instance):
        changes = self.world.history.of(self.queue, "limit_group")
        for group in sorted({each.asked["group"] for each in changes}):
            await self.limit_group(instance, group)

    async def list_groups(self, instance):
        await self._record(instance, "list_groups", instance.engine.list_groups(self.queue))

    async def tag(self, instance):
        call = instance.engine.tag(self.queue, {"at": str(len(self._messages))})
        await self._record(instance, "tag", call)

    async def purge(self, instance):
        await self._record(instance, "purge", instance.engine.purge(self.queue))

    async def delete_queue(self, instance):
        await self._record(instance, "delete_queue", instance.engine.delete_queue(self.queue))

    async def start_move(self, instance):
        order = Order(
            per_second=self.rng.choice([None, 2]),
            pattern=self.rng.choice([None, None, NUMBERED]),
            message_ids=self.rng.choice([None, None, self._ids[-20:] or None]),
            dry_run=self.rng.random() < DRY_RUN_SHARE,
        )
        await self._record(instance, "start_move", instance.engine.moves.start(self.queue, order))

    async def start_move_out(self, instance):
        order = Order(self.queue.replace("jobs", "jobs-2"), pattern=NUMBERED, kind=Kind.MOVE)
        call = instance.engine.moves.start(self.queue, order)
        await self._record(instance, "start_move", call, takes_numbered=True)

    async def start_cancel(self, instance):
        call = instance.engine.moves.start(self.queue, Order(pattern=NUMBERED, kind=Kind.CANCEL))
        await self._record(instance, "start_cancel", call, takes_numbered=True)

    async def advance_moves(self, instance, for_ms=100):
        """As the state machine does, but with no care that only one runs."""
        listing = await self._record(
            instance, "list_moves", instance.engine.moves.latest(self.queue, 10)
        )
        self.tasks = [task for task in listing.answer or () if task.is_under_way]
        for task in self.tasks:
            call = instance.engine.moves.advance(self.queue, task.id, for_ms=for_ms)
            await self._record(instance, "advance_move", call, task=task.id)

    async def cancel_move(self, instance):
        for task in self.tasks:
            call = instance.engine.moves.cancel(self.queue, task.id)
            await self._record(instance, "cancel_move", call, task=task.id)

    async def _send_plainly(self, engine, messages):
        results = await engine.send(self.queue, messages, sender_id="caller")
        refusals = [each for each in results if isinstance(each, QueueError)]
        if len(refusals) == len(results):
            raise refusals[0]
        assert not refusals, refusals
        return results

    async def _send_with_entries(self, engine, messages):
        entries = [_entry(message.body, "sent") for message in messages if self.scenario.ledger]
        sent = await engine.transact(
            sends={self.queue: messages}, deletes={}, writes=entries, sender_id="caller"
        )
        return sent[self.queue]

    async def _delete_with_entries(self, engine, deliveries):
        handles = [delivery.receipt_handle for delivery in deliveries]
        entries = [_entry(delivery.body, "done") for delivery in deliveries if self.scenario.ledger]
        await engine.transact(sends={}, deletes={self.queue: handles}, writes=entries, sender_id="")
        return [None] * len(handles)

    async def _all_pages(self, engine, page_size):
        messages, token = await engine.peek(self.queue, limit=page_size)
        while token:
            await pass_ms(self.rng.uniform(0, 100))
            page, token = await engine.peek(self.queue, limit=page_size, token=token)
            messages += page
        return messages

    async def _by_id(self, instance, kind, method, message_id=None):
        if self._ids:
            message_id = message_id or self._recent(self._ids)
            await self._record(instance, kind, method(self.queue, message_id), id=message_id)

    def _in_transaction(self):
        share = 1 if self.scenario.ledger else self.scenario.transactions
        return share == 1 or (share and self.rng.random() < share)

    def _record(self, instance, kind, call, **asked):
        return self.world.record(instance, kind, self.queue, call, **asked)

    def message(self, **fixed):
        rng, scenario, number = self.rng, self.scenario, len(self._messages)
        name = f"{self.queue}/{number}/"
        attributes = {"number": Attribute("Binary", b"%d" % number)} if number % 5 else {}
        if "PriorityLevels" in self.attributes:
            attributes["rowq.priority"] = Attribute("Number", str(rng.randrange(3)))
        deduplicated = {"FifoQueue", "DeduplicationWindowSeconds"} & self.attributes.keys()
        message = Outgoing(
            name.ljust(rng.choice(scenario.sizes), "é"),
            attributes,
            delay_s=rng.choice(scenario.delays_s),
            group_id=rng.choice(scenario.groups),
            deduplication_id=name if deduplicated else None,
            payload_seal=None if number % 7 else f"seal {number}",
        )
        if scenario.payloads and rng.random() < scenario.payloads:
            message = self._with_payload(message, seal=f"seal of {name}")
        self._messages.append(replace(message, **fixed))
        return self._messages[-1]

    def _with_payload(self, message, *, seal):
        payload = Payload(
            self.queue, int(true_ms() / 1000), 1, "0" * 64, seal_digest(self.queue, seal)
        )
        self.world.cloud.upload_payload(payload.key)
        return replace(message, body=Pointer(BUCKET, payload.key).body(), payload_seal=seal)

    def _settings(self):
        return {name: str(self.rng.choice(values)) for name, values in self.settings.items()}

    def _some_deliveries(self):
        """Mostly those of a recent receive, whole or in part."""
        if not self.received:
            return []
        deliveries = self._recent(self.received)
        return self.rng.choice([deliveries, self.rng.sample(deliveries, 1), deliveries[::2]])

    def _recent(self, things):
        return things[-1 - min(int(self.rng.expovariate(0.4)), len(things) - 1)]


def _entry(body, column):
    return Update(Key(Table.QUEUES, LEDGER, body.rstrip("é")), add={column: 1})
