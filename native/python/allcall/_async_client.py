"""Batches for asyncio."""

from __future__ import annotations

import asyncio
import json
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Callable, Iterable, Iterator, Mapping
from contextlib import aclosing
from functools import partial
from typing import TYPE_CHECKING, Any

from ._batch import BaseClient, Batch, in_order, only
from ._broadcast import END, Call, RequestStream
from ._client import Request
from ._flow import Flow, start
from ._options import BatchOptions, RunOptions
from ._outcome import Message, Outcome

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

Addresses = str | Iterable[str] | AsyncIterable[str] | Iterable[Call] | AsyncIterable[Call]
Methods = str | Iterable[str] | AsyncIterable[str] | None
Requests = Request | Iterable[Request] | AsyncIterable[Request] | RequestStream[Request] | None


class AsyncClient(BaseClient):
    """A `Client` for asyncio, which also takes async iterables. Cancelling a task aborts its batch.

    It belongs to no event loop, so any number of them can use it.
    """

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()

    async def gather(
        self,
        addresses: Addresses,
        method: Methods = None,
        requests: Requests = None,
        **options: Unpack[BatchOptions],
    ) -> list[Outcome[Any]]:
        """As `Client.gather`."""
        return in_order(await _all(self._batch("gather", addresses, method, requests, options)))

    async def responses(
        self,
        addresses: Addresses,
        method: Methods = None,
        requests: Requests = None,
        **options: Unpack[BatchOptions],
    ) -> list[Any]:
        """As `Client.responses`."""
        batch = self._batch("responses", addresses, method, requests, options)
        return batch.responses(await _all(batch))

    def scatter(
        self,
        addresses: Addresses,
        method: Methods = None,
        requests: Requests = None,
        **options: Unpack[BatchOptions],
    ) -> AsyncGenerator[Outcome[Any], None]:
        """As `Client.scatter`."""
        return _each(self._batch("scatter", addresses, method, requests, options))

    def streams(
        self,
        addresses: Addresses,
        method: Methods = None,
        requests: Requests = None,
        **options: Unpack[BatchOptions],
    ) -> AsyncGenerator[Message[Any] | Outcome[Any], None]:
        """As `Client.streams`."""
        return _each(self._batch("streams", addresses, method, requests, options))

    async def call(
        self,
        address: str | Iterable[str],
        method: str,
        request: Request | RequestStream[Request] | None = None,
        **options: Unpack[BatchOptions],
    ) -> Outcome[Any]:
        """As `Client.call`."""
        return only(await _all(self._batch("call", address, method, request, options)))

    async def run(
        self, flow: Flow, feeds: Mapping[str, Any] | None = None, **options: Unpack[RunOptions]
    ) -> dict[str, Any]:
        """As `Client.run`."""
        running = start(self._session, flow, feeds, options)
        try:
            while (outputs := running.take()) is None:
                await _until(running.has_ended_or)
        finally:
            running.abort()
        return dict(json.loads(outputs))


async def _until(is_ready_or: Callable[[Callable[[], object]], bool]) -> None:
    """Waits for the extension, and in any case lets the loop's other tasks run."""
    ready = asyncio.Event()
    if is_ready_or(partial(asyncio.get_running_loop().call_soon_threadsafe, ready.set)):
        await asyncio.sleep(0)
    else:
        await ready.wait()


async def _feed(batch: Batch, rows: Iterator[Any]) -> None:
    while batch.feed(rows):
        await _until(batch.native.has_room_or)


async def _feed_async(batch: Batch, rows: AsyncIterator[Any]) -> None:
    try:
        count = 0
        async for row in rows:
            count += 1
            # An async generator need not await anything, and would then keep the loop to itself.
            if not batch.native.add(row) or count % 256 == 0:
                await _until(batch.native.has_room_or)
    except Exception as error:
        batch.break_input(error)
    except BaseException:
        # The iterable was cancelled, so the batch cannot be finished.
        batch.native.abort()
        raise
    else:
        batch.native.end_input(False)


async def _chunks(batch: Batch) -> AsyncGenerator[list[Any], None]:
    feeder = None
    if isinstance(batch.rows.items, AsyncIterable):
        async_rows = aiter(batch.rows.items)
        batch.start(await anext(async_rows, END))
        feeder = asyncio.create_task(_feed_async(batch, async_rows))
    else:
        rows = iter(batch.rows.items)
        batch.start(next(rows, END))
        if batch.feed(rows):
            feeder = asyncio.create_task(_feed(batch, rows))
    try:
        while (taken := batch.take()) is not None:
            yield taken
            await _until(batch.native.has_results_or)
    finally:
        batch.stop()
        if feeder:
            feeder.cancel()


async def _each(batch: Batch) -> AsyncGenerator[Any, None]:
    async with aclosing(_chunks(batch)) as chunks:
        async for chunk in chunks:
            for event in chunk:
                yield event


async def _all(batch: Batch) -> list[Any]:
    outcomes: list[Any] = []
    async with aclosing(_chunks(batch)) as chunks:
        async for chunk in chunks:
            outcomes += chunk
    return outcomes
