"""What `Client` and `AsyncClient` have in common: everything but waiting."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Literal

from . import _messages, _native, _options
from ._broadcast import END, RequestStream, kind_of, not_a_request, rows_of
from ._errors import StatusError, invalid, warn
from ._outcome import Outcome
from ._progress import Bar
from ._session import Session, with_encoded_schema

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

Verb = Literal["gather", "responses", "scatter", "streams", "call"]


@dataclass
class Plan:
    """The extension's `Plan`."""

    is_gathered: bool
    takes_messages: bool
    length: int | None
    is_one_stream: bool


class BaseClient:
    def __init__(self, **options: Unpack[_options.ClientOptions]) -> None:
        """Reads the certificates and the schema's files, and gets the first token, but does not connect."""
        _options.check_names(options, _options.ClientOptions, type(self).__name__)
        self._session = Session(options)
        self._session.local().schema(self._session.options)
        self._session.local().connections()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Closes the connections once no batch uses them, as dropping the client does. A later batch connects again."""
        self._session.close()

    def _batch(self, verb: Verb, addresses: Any, methods: Any, requests: Any, options: Mapping[str, Any]) -> Batch:
        return Batch(self._session, verb, addresses, methods, requests, options)


class Batch:
    """The arguments are checked when it is made, and nothing is read or sent until it starts."""

    native: _native.Batch

    def __init__(
        self, session: Session, verb: Verb, addresses: Any, methods: Any, requests: Any, options: Mapping[str, Any]
    ) -> None:
        _options.check_names(options, _options.BatchOptions, verb)
        self._options = _options.merged(session.options, with_encoded_schema(options))
        if verb == "call":
            if not (requests is None or kind_of(requests) or isinstance(requests, RequestStream)):
                raise not_a_request(requests)
            if not isinstance(methods, str):
                raise TypeError(f"the method of a call is a str, not {type(methods).__name__}")
            self._options |= {"spread": True, "cross": False}
        session.local().settings(self._options)
        self._session, self._verb = session, verb
        self.rows = rows_of(addresses, methods, requests, self._options)
        self._input_error: Exception | None = None
        self._bar = Bar("calls") if self._options.get("progress") else None
        self._done = self._failed = 0

    def start(self, first: Any) -> None:
        """Starts the job. Its first row, which is `END` if there is none, tells the kind of all."""
        rows, local = self.rows, self._session.local()
        is_call = isinstance(first, tuple) and len(first) == 4
        method, request = (first[1] or rows.method, first[2]) if is_call else (rows.method, first)
        kind = "bytes" if first is END else kind_of(request)
        if kind is None:
            raise not_a_request(request)
        schema = local.schema(self._options, _messages.files_of(request, method) if kind == "message" else ())
        is_proto_json = self._options.get("bytes") in (None, "base64")
        decode = _messages.Decoder(request.DESCRIPTOR.file.pool, schema, is_proto_json) if kind == "message" else None
        settings = local.settings(self._options)
        job = _native.Job(local.connections(), settings, schema, rows.addresses, rows.method, rows.is_one_for_all)
        is_gathered = self._verb not in ("scatter", "streams")
        plan = Plan(is_gathered, self._verb == "streams", rows.length, rows.is_one_stream)
        self.native = _native.Batch(job, plan, kind, decode)
        if first is not END:
            self.native.add(first)

    def feed(self, rows: Iterator[Any]) -> bool:
        """Reads rows while there is room, and returns whether there may be more."""
        try:
            return self.native.feed(rows)
        except Exception as error:
            self.break_input(error)
            return False

    def break_input(self, error: Exception) -> None:
        """The calls that were read still finish, and then `take` raises `error`."""
        self._input_error = error
        self.native.end_input(True)

    def take(self) -> list[Any] | None:
        """The outcomes and messages that are ready, which may be none. `None` once the batch has ended."""
        try:
            taken = self.native.take()
        except StatusError:
            if self._input_error is None:
                raise
            taken = None
        if taken is None and self._input_error is not None:
            raise self._input_error
        if taken is None and self._verb != "responses" and not self.native.is_whole():
            warn("the batch stopped before the end of its iterator, and the rest have no outcomes; a list gets all")
        if self._bar and taken is not None:
            self._done += sum(event.seq is None for event in taken)
            self._failed += sum(not event.ok for event in taken)
            self._bar.show(self._done, self._failed, self.native.calls())
        return taken

    def stop(self) -> None:
        self.native.abort()
        if self._bar:
            self._bar.finish()

    def responses(self, as_they_ended: list[Outcome[Any]]) -> list[Any]:
        for o in as_they_ended:
            if not o.ok:
                message = f"call {o.index} to {o.address} failed: {o.status}: {o.message}"
                raise StatusError(o.code, o.status, message, o)
        if not self.native.is_whole():
            raise StatusError(1, "CANCELLED", "the batch stopped before it had read all of its requests")
        return [outcome.response for outcome in in_order(as_they_ended)]


def in_order(outcomes: list[Outcome[Any]]) -> list[Outcome[Any]]:
    outcomes.sort(key=attrgetter("index"))
    return outcomes


def only(outcomes: list[Outcome[Any]]) -> Outcome[Any]:
    if not outcomes:
        raise invalid("no call was made, since exclude= or shard= leaves it out")
    return outcomes[0]
