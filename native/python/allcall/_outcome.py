"""What a batch yields. The extension makes these by position, so the order of the fields is fixed."""

from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

R = TypeVar("R")


@dataclass(slots=True)
class Outcome(Generic[R]):
    """How one call ended, with the fields of the command's rows. A failed call is data.

    Attributes:
        index: The call's position in its batch, from 0.
        address: Where it went. Of replicas, the one that answered.
        method: What it called.
        ok: Whether it succeeded.
        code: The number of its status.
        status: The name of its status, as `"OK"` or `"UNAVAILABLE"`.
        message: What went wrong. It is empty for a success.
        response: The reply, of the same kind as the request. It is `None` for a call that failed, unless its reply was
            not as `expect` asked, and for one whose replies were yielded as `Message`s.
        attempts: The attempts that were made, with retries and hedges.
        elapsed_ms: The milliseconds from leaving the queue to ending.
        sent: False only if the call surely never ran, so that making it again is safe.
        details: The rich details of a failure, if the server sent any.
        headers: With `show_metadata=True`, the server's headers.
        trailers: With `show_metadata=True`, the server's trailers.
        input: With `copy_input=True`, the request as JSON would give it. A message or bytes are in base64.
    """

    index: int
    address: str
    method: str
    ok: bool
    code: int
    status: str
    message: str
    response: R | None
    attempts: int
    elapsed_ms: float
    sent: bool
    details: list[dict[str, Any]] | None = None
    headers: dict[str, str] | None = None
    trailers: dict[str, str] | None = None
    input: Any = None

    seq: ClassVar[None] = None


@dataclass(slots=True)
class Message(Generic[R]):
    """One reply of a server stream, one page, or one result of `each`. Its call's `Outcome` follows the last.

    Attributes:
        index: Its call's position in the batch, from 0.
        address: The server that sent it.
        seq: Its position among the messages of its call, from 0. That of an `Outcome` is `None`.
        response: The reply, of the same kind as the request.
        input: With `copy_input=True`, the request as JSON would give it. A message or bytes are in base64.
    """

    index: int
    address: str
    seq: int
    response: R
    input: Any = None

    ok: ClassVar[bool] = True
    status: ClassVar[None] = None
