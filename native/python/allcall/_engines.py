"""How a `Map` runs on Dask, Ray and Spark.

Each engine is told the result's types, which come from the schema, so that it has no reason to try the map on any row.
Finding them here also puts what reflection tells into the map that the workers get.
"""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator
from types import FrameType
from typing import TYPE_CHECKING, Any

from ._frames import Kind, empty_pandas

if TYPE_CHECKING:
    from ._map import Map


def _dask(f: Map, frame: Any) -> Any:
    return frame.map_partitions(f, meta=empty_pandas(f, frame._meta), token="allcall")


def is_dask_guessing() -> bool:
    """Whether Dask is calling with rows that it made up, as `map_partitions(f)` does to learn the result's types.

    It gives no sign of that but where the call comes from.
    """
    frame: FrameType | None = sys._getframe() if "dask.dataframe" in sys.modules else None
    while frame:
        is_of_dask = frame.f_globals.get("__name__", "").startswith(("dask.dataframe", "dask_expr"))
        if is_of_dask and frame.f_code.co_name in ("emulate", "_emulate", "_meta"):
            return True
        frame = frame.f_back
    return False


def _ray(f: Map, dataset: Any) -> Any:
    # To ask a dataset for its columns could run the steps before this one.
    known = dataset.schema(fetch_if_missing=False)
    f._names(known.names if known else [])
    f._columns(None)
    return dataset.map_batches(f, batch_format="pyarrow", batch_size=None, zero_copy_batch=True)


def _spark(f: Map, frame: Any) -> Any:
    import pyarrow
    from pyspark.sql.pandas.types import from_arrow_type
    from pyspark.sql.types import StructField, StructType

    # Spark's names ignore case.
    names = f._names([*frame.columns, *map(str.lower, frame.columns)])
    types = [_of_spark(field.type) for field in pyarrow.table(f._columns(None)).schema]
    added = [StructField(name, from_arrow_type(type)) for name, type in zip(names, types, strict=True)]

    def call(batches: Iterable[Any]) -> Iterator[Any]:
        for batch in batches:
            done, width = f(batch), batch.num_columns
            columns = [column.cast(type, safe=False) for column, type in zip(done.columns[width:], types, strict=True)]
            yield pyarrow.record_batch([*batch.columns, *columns], names=done.schema.names)

    return frame.mapInArrow(call, StructType([*frame.schema.fields, *added]))


def _of_spark(type: Any) -> Any:
    """The nearest Arrow type that Spark has. Its integers are signed, and its times are in microseconds."""
    import pyarrow as pa

    if pa.types.is_struct(type):
        return pa.struct([field.with_type(_of_spark(field.type)) for field in type])
    if pa.types.is_map(type):
        return pa.map_(_of_spark(type.key_type), _of_spark(type.item_type))
    if pa.types.is_list(type) or pa.types.is_large_list(type) or pa.types.is_fixed_size_list(type):
        return pa.list_(_of_spark(type.value_type))
    if pa.types.is_timestamp(type):
        return pa.timestamp("us", type.tz)
    if pa.types.is_duration(type):
        return pa.duration("us")
    others = {
        pa.uint8(): pa.int16(),
        pa.uint16(): pa.int32(),
        pa.uint32(): pa.int64(),
        pa.uint64(): pa.decimal128(20, 0),
        pa.float16(): pa.float32(),
        pa.large_string(): pa.string(),
        pa.string_view(): pa.string(),
        pa.large_binary(): pa.binary(),
        pa.binary_view(): pa.binary(),
    }
    return others.get(type, type)


KINDS = (
    Kind("dask.dataframe", "DataFrame", _dask),
    Kind("ray.data", "Dataset", _ray),
    Kind("pyspark.sql", "DataFrame", _spark),
)
