"""Scatter-gather gRPC: many addresses, many requests, one outcome for each call.

`Client` and `AsyncClient` make batches of calls, and run a `Flow`. `Map` puts a table through a service, on one machine
or on Dask, Ray or Spark.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._async_client import AsyncClient
    from ._broadcast import Call, RequestStream
    from ._client import Client
    from ._errors import BadBatch, JobWarning, StatusError
    from ._flow import Flow
    from ._map import Map
    from ._options import BatchOptions, ClientOptions, MapOptions, RunOptions
    from ._outcome import Message, Outcome

__all__ = [
    "AsyncClient",
    "BadBatch",
    "BatchOptions",
    "Call",
    "Client",
    "ClientOptions",
    "Flow",
    "JobWarning",
    "Map",
    "MapOptions",
    "Message",
    "Outcome",
    "RequestStream",
    "RunOptions",
    "StatusError",
]

# A module is imported when one of its names is first used. So the command starts quickly, and `allcall.tensorflow` and
# `allcall.xla` run from a checkout, where the extension has not been built.
_MODULES = {
    "AsyncClient": "_async_client",
    "BadBatch": "_errors",
    "BatchOptions": "_options",
    "Call": "_broadcast",
    "Client": "_client",
    "ClientOptions": "_options",
    "Flow": "_flow",
    "JobWarning": "_errors",
    "Map": "_map",
    "MapOptions": "_options",
    "Message": "_outcome",
    "Outcome": "_outcome",
    "RequestStream": "_broadcast",
    "RunOptions": "_options",
    "StatusError": "_errors",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name == "__version__":
            return import_module("importlib.metadata").version(__name__)
        if name not in _MODULES:
            raise AttributeError(f"module 'allcall' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f".{_MODULES[name]}", __name__), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__


__version__: str
