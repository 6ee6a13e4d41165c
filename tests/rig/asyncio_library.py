"""Lets a test that was written for the synchronous library run on `rowq.aio`.

The real asyncio objects live on a loop in another thread. The test gets proxies, which wait there
for each result. Handlers and a test's own transport run on threads, so they may block.
"""

import asyncio
import inspect
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from unittest import mock

import rowq
import rowq.aio
from rowq.client.aio.transports import Direct
from rowq.client.direct import DirectTransport
from rowq.client.loop_thread import LoopThread


class Proxy:
    def __init__(self, loop, target):
        vars(self).update(_loop=loop, _target=target)

    @property
    def __class__(self):
        return type(self._target)

    def __getattr__(self, name):
        return self._wrapped(getattr(self._target, name))

    def __call__(self, *arguments, **options):
        arguments, options = _unwrapped(arguments), _unwrapped(options)
        result = self._target(*arguments, **options)
        return self._wrapped(
            self._loop.run(lambda: result) if inspect.isawaitable(result) else result
        )

    def __enter__(self):
        return self.__aenter__()

    def __exit__(self, *error):
        return self.__aexit__(*error)

    def __iter__(self):
        return self._iterate(aiter(self._target))

    def __eq__(self, other):
        return self._target == _unwrapped(other)

    def __hash__(self):
        return hash(self._target)

    def __repr__(self):
        return repr(self._target)

    def _wrapped(self, value):
        if isinstance(value, AsyncIterator):
            return self._iterate(value)
        if type(value) is list:
            return [self._wrapped(each) for each in value]
        if isinstance(value, rowq.aio.Page):
            return value._replace(messages=self._wrapped(value.messages))
        is_method = inspect.ismethod(value) or isinstance(value, partial)
        if is_method or type(value).__module__.startswith("rowq.client.aio"):
            return Proxy(self._loop, value)
        return value

    def _iterate(self, items):
        try:
            while True:
                yield self._wrapped(self._loop.run(lambda: anext(items)))
        except StopAsyncIteration:
            return
        except GeneratorExit:
            self._loop.run(items.aclose)


def _unwrapped(value):
    if isinstance(value, Proxy):
        return value._target
    if type(value) in (list, tuple):
        return type(value)(map(_unwrapped, value))
    if type(value) is dict:
        return {_unwrapped(key): _unwrapped(each) for key, each in value.items()}
    return map(_unwrapped, value) if isinstance(value, Iterator) else value


class _OnThreads:
    def __init__(self, transport):
        self._transport = transport

    async def call(self, action, members):
        return await asyncio.to_thread(self._transport.call, action, members)


@contextmanager
def in_place_of_rowq():
    loop, clients = LoopThread(), []

    async def make_room_for_threads():
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(64))

    def connect(*arguments, **options):
        clients.append(Proxy(loop, rowq.aio.connect(*arguments, **options)).__enter__())
        return clients[-1]

    def client(transport):
        adapter = Direct if isinstance(transport, DirectTransport) else _OnThreads
        return Proxy(loop, rowq.aio.Client(adapter(transport)))

    def worker(function, queues, *, concurrency=1, **options):
        async def handle(message):
            return await asyncio.to_thread(function, Proxy(loop, message))

        handler = handle if callable(function) else function
        made = rowq.aio.Worker(handler, _unwrapped(queues), concurrency=concurrency, **options)
        return Proxy(loop, made)

    loop.run(make_room_for_threads)
    try:
        with mock.patch.dict(vars(rowq), connect=connect, Client=client, Worker=worker):
            yield
    finally:
        for each in clients:
            each.close()
        loop.close()
