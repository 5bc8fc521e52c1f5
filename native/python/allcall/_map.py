"""`Map`: a table through a service."""

from __future__ import annotations

import uuid
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar, cast

from . import _engines, _frames, _native, _options
from ._errors import StatusError, invalid
from ._progress import Bar
from ._session import Session

if TYPE_CHECKING:
    from typing_extensions import Unpack

Table = TypeVar("Table")

_ADDED = ("status", "message", "response")
# A worker keeps the sessions of the maps that it has unpickled last, so that their connections outlast a task.
_MOST_KEPT = 16
_kept: dict[str, Session] = {}


class Map:
    """A function that puts each row of a table through a gRPC method.

    It takes a pandas, Polars or pyarrow table, and returns one of the same kind: the same rows in the same order, with
    the columns `status`, `message` and `response` added. For a Dask DataFrame, a Ray Dataset, a Spark DataFrame or a
    Polars LazyFrame, the calls are made when the result is computed.

    ```python
    classify = allcall.Map(address, "demo.Model/Classify", map="{text: .review}", select=".label")
    labelled = classify(frame)
    ```

    It pickles with its schema, and connects when it is first used in each process.
    """

    def __init__(self, address: str | Iterable[str], method: str, **options: Unpack[_options.MapOptions]) -> None:
        """Checks the options and reads the schema's files, but does not connect.

        Args:
            address: A server, or several replicas, over which the calls are spread.
            method: As `pkg.Service/Method`.
            options: The flags of `allcall call`, with `_` for `-` and times in seconds, and these:
                `map` may be a function, from a row as a dict, or with `batch` a list of them, to a request.
                `response_type` is the pyarrow or Polars type of `response`, where the schema cannot tell it.
                `prefix` goes before the names of the added columns.
                `raise_on_error` stops at the first row that fails, and raises `StatusError`.
        """
        _options.check_names(options, _options.MapOptions, "Map")
        own: dict[str, Any] = {"spread": True, "stop_on_error": bool(options.get("raise_on_error")), **options}
        self._function = own.pop("map") if callable(own.get("map")) else None
        if isinstance(own.get("data"), Mapping):
            own["data"] = _native.to_json(own["data"], _native.Settings(_options.keywords({"bytes": own.get("bytes")})))
        # As in the command, the key is a column unless there is a certificate.
        if own.get("key") and not own.get("cert"):
            own["key_column"] = own.pop("key")
        self._addresses = _native.addresses(address) if isinstance(address, str) else list(address)
        if not self._addresses:
            raise invalid("the list of addresses is empty")
        self._method = method
        self._id = uuid.uuid4().hex
        self._session = Session(own)
        self._session.local().schema(self._session.options)

    def __call__(self, table: Table) -> Table:
        """Makes the calls for `table`.

        Raises:
            StatusError: If no row could succeed, as when a column names no field or the schema cannot be had.
        """
        for kind in (*_frames.KINDS, *_engines.KINDS):
            if _frames.is_instance(table, kind.module, kind.name):
                is_made_up = kind in _frames.KINDS and _engines.is_dask_guessing()
                return cast(Table, kind.apply(self, _frames.without_rows(table) if is_made_up else table))
        raise TypeError(
            "a Map takes a table of pandas, Polars or pyarrow, a Dask or Spark DataFrame or a Ray Dataset, "
            f"not {type(table).__name__}"
        )

    def __repr__(self) -> str:
        # The options may hold secrets.
        return f"<allcall.Map {self._method}>"

    def __dask_tokenize__(self) -> str:
        return self._id

    def __getstate__(self) -> dict[str, Any]:
        """The schema travels in place of its files, with what reflection has told by now."""
        options = self._session.options
        schema = self._session.local().schema(options)
        options = {name: value for name, value in options.items() if name not in ("proto", "import_path", "protoset")}
        options |= {"schema": schema.descriptor_set(), "reflect": schema.uses_reflection}
        return {**vars(self), "_session": Session(options)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._session = _kept.setdefault(self._id, self._session)
        for old in list(_kept)[:-_MOST_KEPT]:
            _kept.pop(old, None)

    def _names(self, columns: Iterable[object]) -> list[str]:
        """The names of the added columns, for a table that has `columns`."""
        names = [(self._session.options.get("prefix") or "") + name for name in _ADDED]
        for column in columns:
            if column in names:
                raise invalid(f"the table already has a column `{column}`; give a prefix= for the added ones")
        return names

    def _to_json(self, value: object) -> str:
        return _native.to_json(value, self._session.local().settings(self._session.options))

    def _columns(self, table: object | None, rows: int = 0) -> _native.Columns:
        """The added columns for an Arrow table. Without one they are empty, and no call but reflection is made."""
        options, local = self._session.options, self._session.local()
        settings, schema = local.settings(options), local.schema(options)
        job = _native.Job(local.connections(), settings, schema, self._addresses, self._method, False)
        response_type = _frames.arrow_type(options.get("response_type"))
        bar = Bar("rows") if options.get("progress") and table is not None else None
        try:
            show = (lambda done, failed: bar.show(done, failed, rows)) if bar else None
            columns = _native.Columns(job, table, response_type, self._function, show)
        finally:
            if bar:
                bar.finish()
        if options.get("raise_on_error") and columns.first_failure:
            row, code, status, message = columns.first_failure
            raise StatusError(code, status, f"row {row + 1} of the table failed: {status}: {message}")
        return columns
