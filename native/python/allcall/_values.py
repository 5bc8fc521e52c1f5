"""Python's less common values, in the forms that the extension reads."""

import datetime
import decimal
import enum
import sys
import uuid
from collections.abc import Mapping, Sequence
from typing import Any

from ._messages import is_message


def simplified(value: Any) -> object:
    """A value in a request that is none of JSON's types, bytes or a memoryview, as something nearer to those."""
    if hasattr(value, "__array__"):
        return _of_array(value.__array__())
    pandas = sys.modules.get("pandas")
    if pandas and (value is pandas.NA or value is pandas.NaT):
        return None
    if isinstance(value, datetime.date):
        return value.isoformat()
    if isinstance(value, datetime.timedelta):
        # That of pandas has nanoseconds too.
        nanoseconds = 1000 * (value // datetime.timedelta(microseconds=1)) + getattr(value, "nanoseconds", 0)
        return f"{decimal.Decimal(nanoseconds).scaleb(-9):f}s"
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
        return _of_message(value)
    raise TypeError(f"a request cannot hold a value of the type {type(value).__name__}")


def _of_message(message: Any) -> object:
    """Its fields by name. Bytes stay bytes, so that they mean the same under every `bytes=`."""
    from google.protobuf.json_format import MessageToDict

    if message.DESCRIPTOR.full_name == "google.protobuf.BytesValue":
        return message.value
    if message.DESCRIPTOR.file.package == "google.protobuf":
        return MessageToDict(message, descriptor_pool=message.DESCRIPTOR.file.pool)
    return {
        f"[{field.full_name}]" if field.is_extension else field.name: value for field, value in message.ListFields()
    }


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
