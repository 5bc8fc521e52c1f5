"""Batches for ordinary code."""

from __future__ import annotations

import json
from collections.abc import AsyncIterable, Generator, Iterable, Mapping
from contextlib import closing
from typing import TYPE_CHECKING, Any

from ._batch import BaseClient, Batch, in_order, only
from ._broadcast import END, Call, RequestStream
from ._flow import Flow, start
from ._messages import ProtobufMessage
from ._options import BatchOptions, RunOptions
from ._outcome import Message, Outcome

if TYPE_CHECKING:
    from typing_extensions import Unpack

Request = Mapping[str, Any] | ProtobufMessage | bytes | bytearray | memoryview
Addresses = str | Iterable[str] | Iterable[Call]
Methods = str | Iterable[str] | None
Requests = Request | Iterable[Request] | RequestStream[Request] | None


class Client(BaseClient):
    """Makes batches of gRPC calls, and keeps its connections between them.

    The keywords are the flags of `allcall call`, with `_` for `-` and times in seconds. Those that are not about the
    connections can also be given to a batch.

    It waits without the GIL, and Ctrl-C aborts the batch. Threads can share it, and so can the two sides of a fork.

    ```python
    client = allcall.Client(concurrency=64, timeout=5.0)
    for o in client.gather(addresses, "pkg.Users/Get", {"id": 7}):
        print(o.address, o.response if o.ok else o.status)
    ```
    """

    def gather(
        self,
        addresses: Addresses,
        method: Methods = None,
        requests: Requests = None,
        **options: Unpack[BatchOptions],
    ) -> list[Outcome[Any]]:
        """Makes every call, and returns its outcome, in input order.

        Each of the three arguments is one value for all calls, or an iterable with one for each. Without a method, the
        first is an iterable of `Call`s. The request defaults to `{}`.

        Raises:
            StatusError: If no call could succeed, as when lengths differ or the method does not exist.
        """
        return in_order(_all(self._batch("gather", addresses, method, requests, options)))

    def responses(
        self,
        addresses: Addresses,
        method: Methods = None,
        requests: Requests = None,
        **options: Unpack[BatchOptions],
    ) -> list[Any]:
        """As `gather`, but returns only the responses.

        Raises:
            StatusError: Also for the call that failed first. The others still finish, unless `stop_on_error` is set.
        """
        batch = self._batch("responses", addresses, method, requests, options)
        return batch.responses(_all(batch))

    def scatter(
        self,
        addresses: Addresses,
        method: Methods = None,
        requests: Requests = None,
        **options: Unpack[BatchOptions],
    ) -> Generator[Outcome[Any], None, None]:
        """Yields each call's outcome, in input order unless `unordered` is set.

        The iterables are read as their items are needed, so memory does not grow with the batch. Nothing is sent until
        the first outcome is asked for, and closing the generator aborts the calls.
        """
        return _each(self._batch("scatter", addresses, method, requests, options))

    def streams(
        self,
        addresses: Addresses,
        method: Methods = None,
        requests: Requests = None,
        **options: Unpack[BatchOptions],
    ) -> Generator[Message[Any] | Outcome[Any], None, None]:
        """As `scatter`, for server streams, pages and `each`: it yields a call's `Message`s, and then its `Outcome`.

        A consumer that falls behind slows the servers down.
        """
        return _each(self._batch("streams", addresses, method, requests, options))

    def call(
        self,
        address: str | Iterable[str],
        method: str,
        request: Request | RequestStream[Request] | None = None,
        **options: Unpack[BatchOptions],
    ) -> Outcome[Any]:
        """Makes one call, and returns its outcome. Several addresses are replicas, of which one is called."""
        return only(_all(self._batch("call", address, method, request, options)))

    def run(self, flow: Flow, feeds: Mapping[str, Any] | None = None, **options: Unpack[RunOptions]) -> dict[str, Any]:
        """Runs a flow once, and returns its outputs. `feeds` has the value of each input.

        Raises:
            BadBatch: If the flow is refused before any call, as for a missing input or an unknown field.
            StatusError: If the run fails. The message of a call that failed names its step, method and address.
        """
        running = start(self._session, flow, feeds, options)
        try:
            while (outputs := running.take()) is None:
                running.wait()
        finally:
            running.abort()
        return dict(json.loads(outputs))


def _chunks(batch: Batch) -> Generator[list[Any], None, None]:
    if isinstance(batch.rows.items, AsyncIterable):
        raise TypeError("an async iterable needs allcall.AsyncClient")
    rows = iter(batch.rows.items)
    batch.start(next(rows, END))
    try:
        has_more = True
        while True:
            has_more = has_more and batch.feed(rows)
            taken = batch.take()
            if taken is None:
                return
            if taken:
                yield taken
            else:
                batch.native.wait()
    finally:
        batch.stop()


def _each(batch: Batch) -> Generator[Any, None, None]:
    with closing(_chunks(batch)) as chunks:
        for chunk in chunks:
            yield from chunk


def _all(batch: Batch) -> list[Any]:
    outcomes: list[Any] = []
    with closing(_chunks(batch)) as chunks:
        for chunk in chunks:
            outcomes += chunk
    return outcomes
