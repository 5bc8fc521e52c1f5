"""The values that clients hold on the bridge."""

import itertools
import secrets
from collections.abc import Sequence
from dataclasses import dataclass

from grpc import StatusCode

from .messages import ExecutionProfile, Handle
from .refusal import Refusal
from .shapes import Shape, byte_size
from .values import Value


@dataclass(frozen=True)
class DeviceValue:
    """A value on a device. The output of an execution also has that execution's profile."""

    value: Value
    device: int
    profile: ExecutionProfile | None = None


class Handles:
    """A bounded table of values by handle. Only the event loop's thread uses it."""

    def __init__(self, max_handles: int, max_bytes: int) -> None:
        self._max_handles, self._max_bytes = max_handles, max_bytes
        self._held: dict[int, DeviceValue] = {}
        # Start at random, so that a handle from before a restart does not name another client's value.
        self._numbers = itertools.count(secrets.randbits(48) + 1)
        self.bytes = 0

    def __len__(self) -> int:
        return len(self._held)

    def check_room(self, shapes: Sequence[Shape]) -> int:
        """Refuses values of these shapes if they would pass a limit, and otherwise gives their size."""
        size = sum(map(byte_size, shapes))
        if len(self) + len(shapes) > self._max_handles:
            message = f"the bridge would hold more than {self._max_handles} handles (--max-handles)"
            raise Refusal(message, StatusCode.RESOURCE_EXHAUSTED)
        if self.bytes + size > self._max_bytes:
            message = f"the bridge would hold more than {self._max_bytes} bytes (--max-memory)"
            raise Refusal(message, StatusCode.RESOURCE_EXHAUSTED)
        return size

    def add(self, values: Sequence[DeviceValue]) -> list[Handle]:
        """Gives a handle to all of `values`, or to none."""
        size = self.check_room([held.value.shape for held in values])
        added = {next(self._numbers): held for held in values}
        self._held.update(added)
        self.bytes += size
        return [Handle(handle=number) for number in added]

    def get(self, handle: Handle) -> DeviceValue:
        """The value behind `handle`."""
        if handle.handle not in self._held:
            raise _not_found(handle.handle)
        return self._held[handle.handle]

    def remove(self, numbers: Sequence[int]) -> None:
        """Releases all the known handles, and then refuses if one was unknown."""
        unknown = []
        for number in numbers:
            if held := self._held.pop(number, None):
                self.bytes -= byte_size(held.value.shape)
            else:
                unknown.append(number)
        if unknown:
            raise _not_found(unknown[0])

    def clear(self, device: int) -> None:
        """Releases every value on `device`."""
        self.remove([number for number, held in self._held.items() if held.device == device])


def _not_found(number: int) -> Refusal:
    return Refusal(f"no value has the handle {number}", StatusCode.NOT_FOUND)
