"""Webhooks' pumps and their endpoints, on the virtual time of the pump's tests."""

import asyncio
from dataclasses import dataclass
from functools import partial

from rowq.access.issued_keys import fixed_root
from rowq.protocol import Traffic
from rowq.pump.webhooks.reply import NoReply, Reply
from rowq.pump.webhooks.run import WebhookPumps
from rowq.webhooks import AddressPolicy, Webhooks, WebhookSettings
from tests.pump.lambdas import PUMP_MS, Platform
from tests.simulation.virtual_time import SkewedClock, pass_ms, true_ms

OK = Reply(200, {})


@dataclass
class Post:
    at_ms: float
    target: str
    headers: dict
    body: str
    ended_ms: float | None = None
    reply: Reply | None = None

    @property
    def receives(self):
        return int(self.headers["rowq-receive-count"])


class Endpoint:
    """`respond` is given each post as it ends. It returns a `Reply`, or None for no reply."""

    def __init__(self, respond, takes_ms):
        self.respond = respond
        self.takes_ms = takes_ms
        self.posts = []
        self.running = self.most_running = 0

    @property
    def accepted(self):
        return [post.body for post in self.posts if post.reply == OK]

    async def handle(self, post):
        self.posts.append(post)
        self.running += 1
        self.most_running = max(self.most_running, self.running)
        await pass_ms(self.takes_ms() if callable(self.takes_ms) else self.takes_ms)
        post.ended_ms, post.reply = true_ms(), self.respond(post)
        self.running -= 1
        return post.reply


class _Connection:
    def __init__(self, endpoints, link, url, policy):
        self._endpoints, self._link, self._url = endpoints, link, url

    async def post(self, headers, body, timeout_s):
        if self._link.crashed.done():
            await asyncio.Future()
        post = Post(true_ms(), self._url.target, headers, body.decode())
        if reply := await self._endpoints[headers["rowq-queue"]].handle(post):
            return reply
        raise NoReply("No reply.")

    async def close(self):
        pass


class WebhookPlatform(Platform):
    def __init__(self, world=None, *, mishaps=0):
        super().__init__(world, mishaps=mishaps)
        self.endpoints = {}
        self.root = "r" * 32

    @property
    def webhooks(self):
        return Webhooks(self.engine, fixed_root(self.root), AddressPolicy(), self.consumers)

    async def webhook(self, queue="jobs", respond=None, *, takes_ms=20, attributes=None, **more):
        await self.create_queue(queue, attributes)
        self.endpoints[queue] = Endpoint(respond or (lambda post: OK), takes_ms)
        await self.put(queue, **more)
        return self.endpoints[queue]

    async def put(self, queue="jobs", path="/hook", **settings):
        await self.webhooks.put(queue, WebhookSettings(url=f"https://app.test{path}", **settings))

    async def drained(self, queue="jobs", *, within_ms=600_000):
        give_up_ms = true_ms() + within_ms
        while await self.left(queue):
            assert true_ms() < give_up_ms
            await pass_ms(2_000)

    async def _handle(self, start, engine, link):
        pumps = WebhookPumps(
            engine,
            self.webhooks,
            None,
            connect=partial(_Connection, self.endpoints, link),
            wall_clock=SkewedClock(),
            rng=self.rng,
        )
        await pumps.run(start, Traffic(), for_ms=PUMP_MS)
