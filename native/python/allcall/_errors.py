"""What is raised, and what is warned of."""

from __future__ import annotations

import sys
import warnings
from types import FrameType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._outcome import Outcome


class StatusError(Exception):
    """A failure with a gRPC status.

    Attributes:
        code: The status's number.
        status: Its name, as `"UNAVAILABLE"`.
        message: What happened.
        outcome: The outcome of the call that failed, if `responses` raised it for one.
    """

    def __init__(self, code: int, status: str, message: str, outcome: Outcome[Any] | None = None) -> None:
        super().__init__(code, status, message, outcome)
        self.code = code
        self.status = status
        self.message = message
        self.outcome = outcome

    def __str__(self) -> str:
        return self.message


class BadBatch(StatusError, ValueError):
    """An option, a schema or an input with which no call could succeed. Its status is INVALID_ARGUMENT."""


class JobWarning(UserWarning):
    """The job goes on, but its results may not be what was meant."""


def bad_batch(code: int, status: str, message: str) -> StatusError:
    """The exception for a status that ends a whole job."""
    return (BadBatch if status == "INVALID_ARGUMENT" else StatusError)(code, status, message)


def invalid(message: str) -> StatusError:
    return BadBatch(3, "INVALID_ARGUMENT", message)


def warn(message: str) -> None:
    """Warns in the name of the first caller outside this package."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, JobWarning, stacklevel=level)
