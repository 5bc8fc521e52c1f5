"""Reads a device's outfeed without losing values or jamming the device.

XLA's read cannot be interrupted. A read of the wrong size fails the program and never returns, so a read starts only
once a running program has an outfeed of that shape. If a read's caller is cancelled, its value goes to the next caller.
"""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from grpc import StatusCode

from .refusal import Refusal
from .shapes import Shape
from .values import Value


class Outfeed:
    """One device's outfeed. Only the event loop's thread uses it."""

    def __init__(self, read: Callable[[Shape], Value]) -> None:
        self._read = read
        self._thread = ThreadPoolExecutor(1)
        self._offered: list[Shape] = []
        self._changed = asyncio.Event()
        self._reader_lock = asyncio.Lock()
        self._pending: tuple[Shape, asyncio.Future[Value]] | None = None

    @contextmanager
    def offering(self, shapes: Sequence[Shape]) -> Iterator[None]:
        """Surrounds the run of a program whose outfeed instructions have these shapes."""
        self._offered.extend(shapes)
        self._changed.set()
        try:
            yield
        finally:
            for shape in shapes:
                self._offered.remove(shape)

    async def take(self, shape: Shape) -> Value:
        """The next value, in the layouts of `shape`."""
        async with self._reader_lock:
            if self._pending is None:
                await self._wait_for_program(shape)
                self._pending = shape, asyncio.wrap_future(self._thread.submit(self._read, shape))
            pending_shape, reading = self._pending
            if pending_shape != shape:
                message = f"the shape {shape} was asked for, but an earlier read of {pending_shape} comes first"
                raise Refusal(message, StatusCode.FAILED_PRECONDITION)
            # Unlike a plain await, this leaves the read alone when the caller is cancelled.
            await asyncio.wait([reading])
            self._pending = None
            return Value(shape, reading.result().arrays)

    async def _wait_for_program(self, shape: Shape) -> None:
        while not self._offered:
            self._changed.clear()
            await self._changed.wait()
        if shape not in self._offered:
            offered = " or ".join(sorted(set(map(str, self._offered))))
            raise Refusal(f"the shape {shape} was asked for, but the outfeed has the shape {offered}")
