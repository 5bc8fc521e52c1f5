"""Measures a request before it is parsed. Two bytes on the wire can take hundreds in memory."""

from typing import Any

import numpy as np
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import DecodeError
from grpc import StatusCode

from .refusal import Refusal

VARINT, DELIMITED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}

# The bytes in memory of each type that a packed list holds as varints.
INTEGER_SIZES = {
    FieldDescriptor.TYPE_INT32: 4,
    FieldDescriptor.TYPE_UINT32: 4,
    FieldDescriptor.TYPE_INT64: 8,
    FieldDescriptor.TYPE_UINT64: 8,
}

MAX_FIELDS = 1 << 20
_MAX_DEPTH = 100  # Protobuf's own limit.
_BYTES_AT_A_TIME = 1 << 20


def varint(number: int) -> bytes:
    """The encoding of a number that is not negative."""
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def check_size(request: bytes, descriptor: Any, max_bytes: int) -> None:
    """Refuses a message with too many fields, or whose packed integers would take more than `max_bytes`."""
    fields = size = 0

    def walk(data: memoryview, message: Any, depth: int) -> None:
        nonlocal fields, size
        if depth > _MAX_DEPTH:
            raise DecodeError("it is nested too deep")
        at = 0
        while at < len(data):
            fields += 1
            if fields > MAX_FIELDS:
                raise Refusal(f"the request has more than {MAX_FIELDS} fields", StatusCode.RESOURCE_EXHAUSTED)
            key, at = _read_varint(data, at)
            if key & 7 == VARINT:
                _, at = _read_varint(data, at)
            elif key & 7 != DELIMITED:
                at += _FIXED_SIZES.get(key & 7, 0)
            else:
                length, at = _read_varint(data, at)
                content, field = data[at : at + length], message.fields_by_number.get(key >> 3)
                at += length
                if field and field.message_type:
                    walk(content, field.message_type, depth + 1)
                elif field and field.type in INTEGER_SIZES:
                    size += _count_varints(content) * INTEGER_SIZES[field.type]

    walk(memoryview(request), descriptor, 0)
    # Shapes and handles are numbers too, but are not among the values that the limit is for.
    if size > max_bytes + MAX_FIELDS:
        cause = f"the request's numbers take {size} bytes, more than {max_bytes} (--max-memory)"
        raise Refusal(cause, StatusCode.RESOURCE_EXHAUSTED)


def _read_varint(data: memoryview, at: int) -> tuple[int, int]:
    """The number at `at`, and where it ends."""
    number = 0
    for index, byte in enumerate(data[at : at + 10]):
        number |= (byte & 127) << 7 * index
        if byte < 128:
            return number, at + index + 1
    raise DecodeError("a number is cut short")


def _count_varints(data: memoryview) -> int:
    parts = (data[start : start + _BYTES_AT_A_TIME] for start in range(0, len(data), _BYTES_AT_A_TIME))
    return sum(int(np.count_nonzero(np.frombuffer(part, np.uint8) < 128)) for part in parts)
