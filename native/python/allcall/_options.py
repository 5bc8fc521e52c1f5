"""The keywords. Nearly all are the command's flags with `_` for `-`, and the command's own code reads them."""

from __future__ import annotations

import base64
import datetime
import difflib
import numbers
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, TypedDict

Seconds = float | datetime.timedelta
Size = int | str
File = str | os.PathLike[str]
Files = File | Sequence[File]
Texts = str | Sequence[str]
Headers = Mapping[str, str | bytes | Sequence[str]] | str | Sequence[str] | Sequence[tuple[str, str | bytes]]
Keywords = tuple[tuple[str, tuple[bool | float | str, ...]], ...]


class ConnectionOptions(TypedDict, total=False):
    """How servers are reached. These cannot differ between the batches of a client."""

    profile: str | None
    protocol: Literal["grpc", "grpc-tonic", "grpc-web", "connect"] | None
    plaintext: bool
    tls: bool
    cacert: File | None
    cert: File | None
    key: File | None
    passphrase: str | None
    servername: str | None
    insecure: bool
    authority: str | None
    proxy: str | None
    connect_timeout: Seconds | None
    connections: int | None
    keepalive: Seconds | None
    header_file: Files | None
    token_file: File | None
    token_command: str | None
    verbose: bool


class CallOptions(TypedDict, total=False):
    """What batches, tables and flows have in common."""

    # The schema.
    schema: object
    proto: Files | None
    import_path: Files | None
    protoset: Files | None
    reflect: bool
    reflect_header: Headers | None

    # Each call.
    header: Headers | None
    rpc_header: Headers | None
    timeout: Seconds | None
    wait_for_ready: bool
    retries: int | None
    retry_on: str | int | Sequence[str | int] | None
    no_retry_throttle: bool
    hedge: Seconds | None
    poll: Seconds | None
    gzip: bool
    max_reply_size: Size | None

    # All calls together.
    concurrency: int | Literal["auto"] | None
    per_address: int | None
    rate: float | None
    deadline: Seconds | None
    buffer_size: Size | None


class RunOptions(CallOptions, total=False):
    """The keywords of a flow's run. Each replaces the client's own, except that headers are merged by name."""

    fetch: Texts | None
    target: Texts | None


class JobOptions(CallOptions, total=False):
    """What batches and tables have in common."""

    # The whole job.
    spread: bool
    each_ip: bool
    exclude: Texts | None
    stop_on_error: bool
    max_failures: int | None
    progress: bool

    # Requests and replies.
    bytes: Literal["base64", "text", "hex"] | None
    proto_names: bool
    default_values: bool
    lenient: bool
    expect: Texts | None
    select: str | None
    each: str | None
    paginate: bool
    next: str | None
    max_messages: int | None


class BatchOptions(JobOptions, total=False):
    """The keywords of a batch. Each replaces the client's own, except that headers are merged by name."""

    cross: bool
    quorum: int | None
    shard: str | None
    waves: str | int | Sequence[str | int] | None
    pause: Seconds | None
    unordered: bool
    keep_open: bool
    copy_input: bool
    show_metadata: bool


class ClientOptions(ConnectionOptions, BatchOptions, total=False):
    """The keywords of a client: those of its connections, and defaults for its batches."""


class MapOptions(ConnectionOptions, JobOptions, total=False):
    """The keywords of a `Map`."""

    map: str | Callable[[Any], Any] | None
    data: Mapping[str, Any] | str | None
    batch: int | None
    batch_bytes: Size | None
    bisect: bool
    keep: Texts | None
    key_column: str | None
    ignore_unknown_columns: bool
    decimal_mark: Literal["point", "comma"] | None
    date_order: Literal["dmy", "mdy"] | None
    utc_offset: str | None
    response_type: object
    prefix: str
    raise_on_error: bool


# These are no flags.
_OF_PYTHON = {"schema", "progress", "response_type", "prefix", "raise_on_error"}
# For these, `None` lifts the limit. For any other it means the default.
_TIME_LIMITS = {"timeout", "deadline", "connect_timeout", "keepalive"}


def check_names(options: Mapping[str, object], known: Any, taker: str) -> None:
    """Refuses a keyword that the TypedDict `known` lacks."""
    for name in options:
        if name in known.__optional_keys__:
            continue
        if name in ConnectionOptions.__optional_keys__:
            raise TypeError(f"{name}= belongs to the connections; give it to the client")
        nearest = difflib.get_close_matches(name, known.__optional_keys__, n=1)
        advice = f"; did you mean {nearest[0]}=?" if nearest else ""
        raise TypeError(f"{taker} has no keyword {name}={advice}")


def merged(usual: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, Any]:
    """A client's options, changed by those of one batch."""
    options = {**usual, **own}
    if usual.get("header") and own.get("header"):
        pairs = header_pairs(own["header"])
        names = {name.lower() for name, _ in pairs}
        options["header"] = [pair for pair in header_pairs(usual["header"]) if pair[0].lower() not in names] + pairs
    return options


def keywords(options: Mapping[str, Any]) -> Keywords:
    """The options that are flags, in the form that the extension reads."""
    return tuple((name, _values(name, value)) for name, value in options.items() if name not in _OF_PYTHON)


def header_pairs(headers: Any) -> list[tuple[str, str]]:
    """Names and values. No error quotes a value, which may be a secret."""
    entries: Iterable[Any] = headers.items() if isinstance(headers, Mapping) else _each(headers)
    pairs = []
    for entry in entries:
        name, values = entry.partition(":")[::2] if isinstance(entry, str) and ":" in entry else _pair(entry)
        for value in _each(values):
            if isinstance(value, bytes) and name.lower().endswith("-bin"):
                value = base64.b64encode(value).decode()
            if not isinstance(value, str | int):
                raise TypeError("a header's value is a str, or bytes if its name ends in -bin")
            pairs.append((name.strip(), str(value).strip()))
    return pairs


def _pair(entry: object) -> tuple[str, Any]:
    if isinstance(entry, tuple) and len(entry) == 2 and isinstance(entry[0], str) and not entry[0].startswith("@"):
        return entry
    raise TypeError("headers are a dict, pairs, or strings as 'name: value'; a file of them goes with header_file=")


def _each(value: Any) -> Iterable[Any]:
    return value if isinstance(value, list | tuple | set | frozenset) else [value]


def _values(name: str, value: Any) -> tuple[bool | float | str, ...]:
    if value is None:
        return ("none",) if name in _TIME_LIMITS else ()
    if name in ("header", "reflect_header", "rpc_header"):
        return tuple(f"{header}: {text}" for header, text in header_pairs(value))
    return tuple(_value(name, one) for one in _each(value))


def _value(name: str, value: object) -> bool | float | str:
    if isinstance(value, bool | str):
        return value
    if getattr(value, "dtype", None) == "bool":
        return bool(value)
    if isinstance(value, numbers.Real):
        return float(value)
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    raise TypeError(f"{name}= cannot take a value of the type {type(value).__name__}")
