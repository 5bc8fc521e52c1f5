"""Turns the arguments of a batch into the addresses and the method of a job, and its rows."""

from __future__ import annotations

from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator, Mapping, Sized
from dataclasses import dataclass
from itertools import repeat
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from . import _native
from ._errors import invalid
from ._messages import is_message
from ._options import Headers

Q = TypeVar("Q", covariant=True)
Kind = Literal["dict", "message", "bytes"]

_NOUNS = ("addresses", "methods", "requests")
END: Any = object()


class Call(NamedTuple):
    """One call, for a batch whose calls have their own headers. Give an iterable of these as the only argument."""

    address: str
    method: str
    request: Any = {}
    header: Headers | None = None


@dataclass(frozen=True)
class RequestStream(Generic[Q]):
    """Stands for one request: the stream of `requests`, which every address gets.

    An iterator is sent as it is read, and is not retried.
    """

    requests: Iterable[Q] | AsyncIterable[Q]


@dataclass
class Rows:
    """A row is a request, or a tuple in the order of `Call`, in which `None` leaves a part to the job."""

    addresses: str | list[str] | None
    method: str | None
    items: Iterable[Any] | AsyncIterable[Any]
    length: int | None
    is_one_for_all: bool = False
    is_one_stream: bool = False


def kind_of(request: object) -> Kind | None:
    if isinstance(request, Mapping):
        return "dict"
    if isinstance(request, bytes | bytearray | memoryview):
        return "bytes"
    return "message" if is_message(request) else None


def not_a_request(value: object) -> TypeError:
    advice = "; a table goes through allcall.Map" if hasattr(value, "columns") else ""
    return TypeError(f"a request is a dict, a protobuf message or bytes, not {type(value).__name__}{advice}")


def rows_of(addresses: Any, methods: Any, requests: Any, options: Mapping[str, Any]) -> Rows:
    if methods is None:
        if isinstance(addresses, str) or requests is not None:
            raise TypeError("give addresses, a method and a request, or only an iterable of allcall.Call")
        return Rows(None, None, _calls(addresses), _length(addresses))
    requests = {} if requests is None else requests
    is_stream = isinstance(requests, RequestStream)
    parts = [addresses, methods, requests]
    are_vectors = [not isinstance(addresses, str), not isinstance(methods, str), not (is_stream or kind_of(requests))]
    for part, is_vector, noun in zip(parts, are_vectors, _NOUNS, strict=True):
        if is_vector and (isinstance(part, str | bytes) or hasattr(part, "columns") or not _is_iterable(part)):
            wrong = TypeError(f"{noun} are a str or an iterable of them, not {type(part).__name__}")
            raise not_a_request(part) if noun == "requests" else wrong

    # Addresses that do not pair with the rows belong to the job.
    if are_vectors[0] and (is_stream or options.get("cross") or options.get("spread")):
        addresses, are_vectors[0] = _listed(addresses), False
        if not addresses and options.get("spread"):
            raise invalid("the list of addresses is empty")
    lengths = [_length(part) if is_vector else None for part, is_vector in zip(parts, are_vectors, strict=True)]
    _native.check_lengths(lengths)
    # So does a list that pairs with an iterator: the job then counts the rows before it sends any.
    if (lengths[0] or 0) > 1 and any(are_vectors[1:]):
        addresses, are_vectors[0] = _listed(addresses), False

    if is_stream:
        if are_vectors[1]:
            raise TypeError("a RequestStream goes to one method")
        return Rows(addresses, methods, requests.requests, _length(requests.requests), True, True)
    if not any(are_vectors):
        return Rows(addresses, methods, [requests], 1, is_one_for_all=True)
    vectors = {noun: part for noun, part, is_vector in zip(_NOUNS, parts, are_vectors, strict=True) if is_vector}
    known = [_length(vector) for vector in vectors.values()]
    items = requests if list(vectors) == ["requests"] else _zipped(vectors, requests)
    length = None if None in known else known[0]
    return Rows(None if are_vectors[0] else addresses, None if are_vectors[1] else methods, items, length)


def _listed(addresses: Iterable[object]) -> list[object]:
    listed = list(addresses)
    for address in listed:
        if not isinstance(address, str):
            raise TypeError(f"an address is a str, not {type(address).__name__}")
    return listed


def _is_iterable(value: object) -> bool:
    return isinstance(value, Iterable | AsyncIterable)


def _length(vector: object) -> int | None:
    return len(vector) if isinstance(vector, Sized) else None


def _calls(calls: Any) -> Iterable[Call] | AsyncIterable[Call]:
    def checked(call: object) -> Call:
        if not isinstance(call, Call):
            raise TypeError(f"without a method, each item is an allcall.Call, not {type(call).__name__}")
        return call

    return (checked(call) async for call in calls) if isinstance(calls, AsyncIterable) else map(checked, calls)


def _zipped(vectors: dict[str, Any], request: object) -> Iterable[Any] | AsyncIterable[Any]:
    def row(values: list[Any]) -> tuple[Any, ...] | None:
        ended = [noun for noun, value in zip(vectors, values, strict=True) if value is END]
        if len(ended) == len(vectors):
            return None
        if ended:
            longer = next(noun for noun in vectors if noun not in ended)
            raise invalid(f"cannot broadcast: there are fewer {ended[0]} than {longer}")
        own = dict(zip(vectors, values, strict=True))
        return own.get("addresses"), own.get("methods"), own.get("requests", request), None

    def rows() -> Iterator[Any]:
        iterators = [iter(vector) for vector in vectors.values()]
        while made := row([next(one, END) for one in iterators]):
            yield made

    async def async_rows() -> AsyncIterator[Any]:
        iterators = [aiter(one) if isinstance(one, AsyncIterable) else iter(one) for one in vectors.values()]
        while made := row([next(it, END) if isinstance(it, Iterator) else await anext(it, END) for it in iterators]):
            yield made

    if any(isinstance(vector, AsyncIterable) for vector in vectors.values()):
        return async_rows()
    if list(vectors) == ["addresses"]:
        return zip(vectors["addresses"], repeat(None), repeat(request), repeat(None))
    return rows()
