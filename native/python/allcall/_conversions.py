"""The tables of pandas and Polars as Arrow. A column that Arrow cannot hold only fails the rows that use it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

# The rows layer reads each cell of such a column as JSON, or after a `!` as the reason why it has no value.
_ANY_VALUE = {"ARROW:extension:name": "allcall.value"}


def of_pandas(frame: Any, to_json: Callable[[object], str]) -> Any:
    import pyarrow

    fields, arrays = [], []
    for name, column in frame.items():
        try:
            array, metadata = _array(column), None
        except (pyarrow.ArrowException, OverflowError, TypeError, ValueError):
            cells = zip(column, column.isna(), strict=True)
            texts = [None if is_missing else _cell(value, to_json) for value, is_missing in cells]
            array, metadata = pyarrow.array(texts, pyarrow.large_string()), _ANY_VALUE
        fields.append(pyarrow.field(str(name), array.type, metadata=metadata))
        arrays.append(array)
    if not arrays:
        # A table without columns has no rows, and a column without a name is passed over.
        return pyarrow.table({"": pyarrow.nulls(len(frame))})
    return pyarrow.Table.from_arrays(arrays, schema=pyarrow.schema(fields))


def _array(column: Any) -> Any:
    """A NaN that is a whole cell is pandas' mark for a missing value. One inside a cell is a number."""
    import pandas
    import pyarrow

    if isinstance(column.dtype, pandas.PeriodDtype):
        column = column.astype("string")
    if isinstance(column.dtype, pandas.SparseDtype):
        column = column.sparse.to_dense()
    if column.dtype == object:
        return pyarrow.array(column.to_numpy(), mask=column.isna().to_numpy(), from_pandas=False)
    return pyarrow.array(column)


def _cell(value: object, to_json: Callable[[object], str]) -> str:
    try:
        return to_json(value)
    except (OverflowError, TypeError, ValueError) as error:
        return f"!{error}"


def of_polars(frame: Any) -> Any:
    import polars

    def exportable(column: Any) -> Any:
        # Polars would export the addresses of the objects.
        if column.dtype == polars.Object:
            error = {"error": "a column of Python objects cannot be sent"}
            return polars.Series(column.name, [error]).new_from_index(0, len(column))
        return column.cast(_exportable_type(column.dtype))

    return polars.DataFrame([exportable(column) for column in frame]) if frame.width else frame


def _exportable_type(dtype: Any) -> Any:
    """Polars exports nulls and 128-bit integers in ways of its own. The schema types text, so digits serve as well."""
    import polars

    if isinstance(dtype, polars.Struct):
        return polars.Struct({field.name: _exportable_type(field.dtype) for field in dtype.fields})
    if isinstance(dtype, polars.List):
        return polars.List(_exportable_type(dtype.inner))
    if isinstance(dtype, polars.Array):
        return polars.Array(_exportable_type(dtype.inner), dtype.size)
    return polars.String if str(dtype) in ("Null", "Int128", "UInt128") else dtype
