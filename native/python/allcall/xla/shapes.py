"""Shapes, checked as they come off the wire."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import ml_dtypes
import numpy as np
from grpc import StatusCode

from .messages import LayoutProto, ShapeProto
from .refusal import Refusal

MAX_DEPTH = 32
MAX_RANK = 32  # NumPy's limit before version 2.
MAX_EXTENT = 1 << 48

_TUPLE, _TOKEN = 13, 17
_DENSE, _SPARSE = 1, 2


@dataclass(frozen=True)
class Element:
    """An element type: XLA's number and name for it, and how NumPy holds it."""

    number: int
    name: str
    dtype: np.dtype[Any]


ELEMENTS = {
    number: Element(number, name, np.dtype(dtype))
    for number, name, dtype in [
        (1, "pred", "bool"),
        (2, "s8", "int8"),
        (3, "s16", "int16"),
        (4, "s32", "int32"),
        (5, "s64", "int64"),
        (6, "u8", "uint8"),
        (7, "u16", "uint16"),
        (8, "u32", "uint32"),
        (9, "u64", "uint64"),
        (10, "f16", "float16"),
        (11, "f32", "float32"),
        (12, "f64", "float64"),
        (15, "c64", "complex64"),
        (16, "bf16", np.dtype(ml_dtypes.bfloat16).name),
        (18, "c128", "complex128"),
    ]
}


@dataclass(frozen=True)
class ArrayShape:
    """An array's shape. Two that differ only in their layout are equal."""

    element: Element
    dimensions: tuple[int, ...]
    minor_to_major: tuple[int, ...] = field(compare=False)

    def __str__(self) -> str:
        return f"{self.element.name}[{','.join(map(str, self.dimensions))}]"


@dataclass(frozen=True)
class TokenShape:
    """The shape of a token, which orders side effects and has no data."""

    def __str__(self) -> str:
        return "token[]"


@dataclass(frozen=True)
class TupleShape:
    """A tuple's shape."""

    elements: tuple[Shape, ...]

    def __str__(self) -> str:
        return f"({', '.join(map(str, self.elements))})"


Shape = ArrayShape | TokenShape | TupleShape


def leaves(shape: Shape) -> Iterator[ArrayShape | TokenShape]:
    """The arrays and tokens in `shape`, depth first."""
    if isinstance(shape, TupleShape):
        for element in shape.elements:
            yield from leaves(element)
    else:
        yield shape


def byte_size(shape: Shape) -> int:
    """The bytes that a value of this shape takes."""
    arrays = (leaf for leaf in leaves(shape) if isinstance(leaf, ArrayShape))
    return sum(math.prod(array.dimensions) * array.element.dtype.itemsize for array in arrays)


def read_shape(proto: ShapeProto, depth: int = 0) -> Shape:
    """Checks `proto`, and refuses a shape that the bridge cannot hold."""
    if proto.element_type == _TUPLE:
        if depth == MAX_DEPTH:
            raise Refusal(f"tuples are nested more than {MAX_DEPTH} deep", StatusCode.RESOURCE_EXHAUSTED)
        return TupleShape(tuple(read_shape(element, depth + 1) for element in proto.tuple_shapes))
    if proto.element_type == _TOKEN:
        return TokenShape()
    if proto.element_type == 0:
        raise Refusal("a shape is missing, or has no element type")
    if proto.element_type not in ELEMENTS:
        raise Refusal(f"the element type {proto.element_type} is not supported", StatusCode.UNIMPLEMENTED)
    if any(proto.is_dynamic_dimension):
        raise Refusal("dynamic dimensions are not supported", StatusCode.UNIMPLEMENTED)
    if len(proto.dimensions) > MAX_RANK:
        raise Refusal(f"an array has at most {MAX_RANK} dimensions, not {len(proto.dimensions)}")
    dimensions = tuple(proto.dimensions)
    if any(size < 0 for size in dimensions) or math.prod(max(size, 1) for size in dimensions) > MAX_EXTENT:
        raise Refusal(f"no array has the dimensions {list(dimensions)}")
    return ArrayShape(ELEMENTS[proto.element_type], dimensions, read_layout(proto.layout, dimensions))


def read_layout(proto: LayoutProto, dimensions: Sequence[int]) -> tuple[int, ...]:
    """The order of the dimensions from minor to major. A missing layout is row order."""
    if proto.format == _SPARSE or (proto.padded_dimensions and list(proto.padded_dimensions) != list(dimensions)):
        raise Refusal("sparse and padded layouts are not supported", StatusCode.UNIMPLEMENTED)
    order = tuple(proto.minor_to_major) or tuple(reversed(range(len(dimensions))))
    if sorted(order) != list(range(len(dimensions))):
        raise Refusal(f"the layout {list(order[:MAX_RANK])} does not order {len(dimensions)} dimensions")
    return order


def write_shape(shape: Shape) -> ShapeProto:
    """The message for `shape`."""
    if isinstance(shape, TupleShape):
        return ShapeProto(element_type=_TUPLE, tuple_shapes=map(write_shape, shape.elements))
    if isinstance(shape, TokenShape):
        return ShapeProto(element_type=_TOKEN)
    layout = LayoutProto(minor_to_major=shape.minor_to_major, format=_DENSE)
    return ShapeProto(element_type=shape.element.number, dimensions=shape.dimensions, layout=layout)
