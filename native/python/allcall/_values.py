"""Python's less common values, in the forms that the extension reads."""

import datetime
import decimal
import enum
import uuid
from collections.abc import Mapping, Sequence
from typing import Any

from ._messages import is_message


def simplified(value: Any) -> object:
    """A value in a request that is none of JSON's types, bytes or a memoryview, as something nearer to those."""
    if hasattr(value, "__array__"):
        return _of_array(value.__array__())
    if isinstance(value, datetime.date):
        return value.isoformat()
    if isinstance(value, datetime.timedelta):
        return f"{decimal.Decimal(value // datetime.timedelta(microseconds=1)).scaleb(-6):f}s"
    if isinstance(value, decimal.Decimal | uuid.UUID):
        return str(value)
    if isinstance(value, enum.Enum):
        return value.name
    if isinstance(value, bytearray):
        return bytes(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Sequence):
        return list(value)
    if is_message(value):
        from google.protobuf.json_format import MessageToDict

        return MessageToDict(value, descriptor_pool=value.DESCRIPTOR.file.pool)
    raise TypeError(f"a request cannot hold a value of the type {type(value).__name__}")


def _of_array(array: Any) -> object:
    """A NumPy array of any shape is a flat list, in row-major order. Its numbers make no Python objects."""
    kind = array.dtype.kind
    if kind in "mM":
        # In nanoseconds they would come out as plain numbers.
        array = array.astype(f"{kind}8[us]")
    if array.ndim == 0:
        return array.item()
    if kind == "f":
        return memoryview(array.astype("d").tobytes()).cast("d")
    if kind == "i":
        return memoryview(array.astype("q").tobytes()).cast("q")
    return array.ravel().tolist()
