"""Values, to and from literals."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from grpc import StatusCode
from numpy.typing import NDArray

from .messages import LiteralProto, LiteralResponse, ShapeProto
from .refusal import Refusal
from .shapes import ArrayShape, Shape, TupleShape, leaves, read_shape, write_shape
from .wire import DELIMITED, INTEGER_SIZES, varint

Array = NDArray[Any]
Piece = bytes | memoryview

_FIELDS = LiteralProto.DESCRIPTOR.fields_by_name
_RESPONSE_LITERAL = LiteralResponse.DESCRIPTOR.fields_by_name["literal"].number
_NUMBERS_IN_A_RUN = 1 << 16
# Protobuf's limit, less the bytes that go before the literal.
_MAX_MESSAGE_BYTES = (1 << 31) - 16

# jaxlib takes an empty array of booleans where a program takes a token.
TOKEN: Array = np.zeros(0, np.bool_)


@dataclass(frozen=True)
class Value:
    """A shape, with an array for each of its leaves. jaxlib takes and gives tuples in this flat form."""

    shape: Shape
    arrays: tuple[Array, ...]

    def elements(self) -> list[Value]:
        """The elements of a tuple, which share its arrays."""
        if not isinstance(self.shape, TupleShape):
            raise Refusal(f"a value of the shape {self.shape} is not a tuple")
        arrays = iter(self.arrays)
        return [Value(shape, tuple(next(arrays) for _ in leaves(shape))) for shape in self.shape.elements]

    def laid_out(self, wanted: ShapeProto) -> Value:
        """The same value, to be written in the layouts of `wanted`."""
        shape = read_shape(wanted)
        if shape != self.shape:
            raise Refusal(f"the shape {shape} was asked for, but the value has the shape {self.shape}")
        return Value(shape, self.arrays)


def read_literal(proto: LiteralProto) -> Value:
    """The value of `proto`. Memory follows its data, never what its shape claims."""
    shape = read_shape(proto.shape)
    return Value(shape, tuple(_read_arrays(proto, shape)))


def _read_arrays(proto: LiteralProto, shape: Shape) -> Iterator[Array]:
    own_field = _field(shape)
    for filled, _ in proto.ListFields():
        if filled.name not in ("shape", own_field):
            raise Refusal(f"a literal of the shape {shape} has values in `{filled.name}`")
    if isinstance(shape, TupleShape):
        if len(proto.tuple_literals) != len(shape.elements):
            raise Refusal(f"a literal of the shape {shape} has {len(proto.tuple_literals)} elements")
        for element, declared in zip(proto.tuple_literals, shape.elements, strict=True):
            own = read_shape(element.shape)
            if own != declared:
                raise Refusal(f"a tuple's element has the shape {own}, but the tuple says {declared}")
            yield from _read_arrays(element, own)
    elif isinstance(shape, ArrayShape):
        yield _read_array(getattr(proto, own_field), shape)
    else:
        yield TOKEN


def _read_array(data: Any, shape: ArrayShape) -> Array:
    stored = np.frombuffer(data, np.uint8) if isinstance(data, bytes) else np.fromiter(data, _unit(shape), len(data))
    count, dtype = math.prod(shape.dimensions), shape.element.dtype
    if stored.nbytes != count * dtype.itemsize:
        found = f"{stored.nbytes / dtype.itemsize:.15g}"
        raise Refusal(f"the shape {shape} holds {count} values, but the literal has {found}")
    major_to_minor = shape.minor_to_major[::-1]
    in_layout = stored.view(dtype).reshape([shape.dimensions[axis] for axis in major_to_minor])
    return np.asarray(in_layout.transpose(np.argsort(major_to_minor)), order="C")


def write_literal_response(value: Value) -> bytes:
    """A serialised `LiteralResponse` for `value`, in the layouts of its shape.

    It is joined from views of the arrays. Filling a message would take a Python object for each number.
    """
    return b"".join(_delimited(_RESPONSE_LITERAL, _literal_pieces(value)))


def _literal_pieces(value: Value) -> Iterator[Piece]:
    shape = value.shape
    yield LiteralProto(shape=write_shape(shape)).SerializeToString()
    if isinstance(shape, TupleShape):
        for element in value.elements():
            yield from _delimited(_FIELDS["tuple_literals"].number, _literal_pieces(element))
    elif isinstance(shape, ArrayShape) and value.arrays[0].size:
        field, stored = _FIELDS[_field(shape)], value.arrays[0].transpose(shape.minor_to_major[::-1]).ravel()
        if field.type in INTEGER_SIZES:
            # These are varints. A packed field may come in several runs.
            for start in range(0, stored.size, _NUMBERS_IN_A_RUN):
                run = LiteralProto()
                getattr(run, field.name).extend(stored[start : start + _NUMBERS_IN_A_RUN].tolist())
                yield run.SerializeToString()
        else:
            little_endian = stored if sys.byteorder == "little" else stored.byteswap()
            yield from _delimited(field.number, [little_endian.view(np.uint8).data])


def _delimited(number: int, content: Iterable[Piece]) -> list[Piece]:
    """The pieces of a length-delimited field."""
    pieces, size = [], 0
    for piece in content:
        pieces.append(piece)
        size += len(piece)
        if size > _MAX_MESSAGE_BYTES:
            raise Refusal("the value takes 2 GiB or more, which no message holds", StatusCode.RESOURCE_EXHAUSTED)
    return [varint(number << 3 | DELIMITED) + varint(size), *pieces]


def _field(shape: Shape) -> str:
    """The field of a literal that holds its data; none for a token."""
    if isinstance(shape, ArrayShape):
        return f"{shape.element.name}s"
    return "tuple_literals" if isinstance(shape, TupleShape) else ""


def _unit(shape: ArrayShape) -> np.dtype[Any]:
    """The type of one entry in a repeated field. A complex number takes two."""
    return np.empty(0, shape.element.dtype).real.dtype
