"""A client's options, and the connections and schemas that each process makes from them."""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable, Mapping
from typing import Any, TypeVar

from . import _messages, _native, _options

T = TypeVar("T")

_OF_SCHEMA = ("proto", "import_path", "protoset", "reflect")
# How many sets of options, and how many schemas, a session remembers.
_MOST_REMEMBERED = 64


class Session:
    """It pickles as its options. It has no lock, so a fork cannot leave one held."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        # The caller may change a dict or a list later.
        own = {name: value.copy() if isinstance(value, dict | list) else value for name, value in options.items()}
        self.options = with_encoded_schema(own)
        self._local: _Local | None = None

    def __reduce__(self) -> tuple[type[Session], tuple[Mapping[str, Any]]]:
        return Session, (self.options,)

    def local(self) -> _Local:
        """What belongs to this process. Two threads may both make it at first, and then one copy is dropped."""
        local = self._local
        if local is None or local.process != os.getpid():
            local = self._local = _Local(self.options)
        return local

    def close(self) -> None:
        self._local = None


def with_encoded_schema(options: Mapping[str, Any]) -> dict[str, Any]:
    """`options`, with bytes in place of the modules of `schema=`, which do not pickle."""
    schema = options.get("schema")
    return {**options} if schema is None else {**options, "schema": _messages.descriptor_set(schema)}


class _Local:
    def __init__(self, options: Mapping[str, Any]) -> None:
        self.process = os.getpid()
        self._options = options
        self._settings: dict[Hashable, _native.Settings] = {}
        self._schemas: dict[Hashable, _native.Schema] = {}
        self._connections: _native.Connections | None = None

    def connections(self) -> _native.Connections:
        if self._connections is None:
            self._connections = _native.Connections(self.settings(self._options))
        return self._connections

    def settings(self, options: Mapping[str, Any]) -> _native.Settings:
        keywords = _options.keywords(options)
        # As keys, True and 1.0 would be the same.
        return _remembered(self._settings, repr(keywords), lambda: _native.Settings(keywords))

    def schema(self, options: Mapping[str, Any], message_files: tuple[Any, ...] = ()) -> _native.Schema:
        """The schema that `options` ask for, with the files of the protobuf messages that are sent."""
        given = options.get("schema") or b""

        def read() -> _native.Schema:
            of_messages = _messages.with_imports(message_files) if message_files else b""
            is_whole = bool(given) and not options.get("reflect")
            return _native.Schema(self.settings(options), given + of_messages, is_whole)

        files = _options.keywords({name: options[name] for name in _OF_SCHEMA if name in options})
        return _remembered(self._schemas, (files, given, message_files), read)


def _remembered(known: dict[Hashable, T], key: Hashable, make: Callable[[], T]) -> T:
    found = known.get(key)
    if found is None:
        if len(known) >= _MOST_REMEMBERED:
            known.clear()
        found = known[key] = make()
    return found
