"""The error with which the bridge ends a call."""

from grpc import StatusCode


class Refusal(Exception):
    """Ends a call with `code` and `message`."""

    def __init__(self, message: str, code: StatusCode = StatusCode.INVALID_ARGUMENT) -> None:
        super().__init__(message)
        self.code = code
