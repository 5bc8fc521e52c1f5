"""How a `Map` takes and gives the tables of pandas, Polars and pyarrow. Each library is imported only for its own."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from . import _conversions

if TYPE_CHECKING:
    from ._map import Map


class Kind(NamedTuple):
    """A class of tables, and what applies a map to one."""

    module: str
    name: str
    apply: Callable[[Map, Any], Any]


def is_instance(value: object, module: str, name: str) -> bool:
    """Whether `value` is of a library's class. If the library has not been imported, it cannot be."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def without_rows(table: Any) -> Any:
    return table.iloc[:0] if is_instance(table, "pandas", "DataFrame") else table.slice(0, 0)


def arrow_type(given: Any) -> Any:
    """`response_type=` as something with `__arrow_c_schema__`: a schema whose only field has that type."""
    if given is None:
        return None
    if is_instance(given, "pyarrow", "DataType"):
        import pyarrow

        return pyarrow.schema({"response": given})
    if type(given).__module__.startswith("polars.datatypes"):
        import polars

        return polars.Schema({"response": given})
    raise TypeError(f"response_type= is a type of pyarrow or Polars, not {type(given).__name__}")


def _arrow_table(f: Map, table: Any) -> Any:
    import pyarrow

    names = f._names(table.column_names)
    for name, column in zip(names, pyarrow.table(f._columns(table, len(table))).columns, strict=True):
        table = table.append_column(name, column)
    return table


def _arrow_batch(f: Map, batch: Any) -> Any:
    import pyarrow

    names = f._names(batch.schema.names)
    added = pyarrow.table(f._columns(pyarrow.table(batch), len(batch))).columns
    for name, column in zip(names, added, strict=True):
        batch = batch.append_column(name, column.combine_chunks())
    return batch


def _pandas(f: Map, frame: Any) -> Any:
    names = f._names(frame.columns)
    return _with_columns(frame, names, f._columns(_conversions.of_pandas(frame, f._to_json), len(frame)))


def empty_pandas(f: Map, frame: Any) -> Any:
    """The columns and types of `f(frame)`, with no row."""
    return _with_columns(frame.iloc[:0], f._names(frame.columns), f._columns(None))


def _with_columns(frame: Any, names: list[str], columns: object) -> Any:
    import pandas
    import pyarrow

    arrays = map(pandas.arrays.ArrowExtensionArray, pyarrow.table(columns).columns)
    return frame.assign(**dict(zip(names, arrays, strict=True)))


def _polars(f: Map, frame: Any) -> Any:
    names = f._names(frame.columns)
    return frame.hstack(_polars_columns(names, f._columns(_conversions.of_polars(frame), len(frame))))


def _lazy_polars(f: Map, frame: Any) -> Any:
    schema = frame.collect_schema()
    added = _polars_columns(f._names(schema), f._columns(None)).schema
    # The map may read any column, and a later filter or slice may be about its results.
    barriers = {"predicate_pushdown": False, "projection_pushdown": False, "slice_pushdown": False}
    return frame.map_batches(f, schema={**schema, **added}, **barriers)


def _polars_columns(names: list[str], columns: object) -> Any:
    import polars

    added = polars.DataFrame(columns)
    added.columns = names
    return added


KINDS = (
    Kind("pandas", "DataFrame", _pandas),
    Kind("polars", "DataFrame", _polars),
    Kind("polars", "LazyFrame", _lazy_polars),
    Kind("pyarrow", "Table", _arrow_table),
    Kind("pyarrow", "RecordBatch", _arrow_batch),
)
