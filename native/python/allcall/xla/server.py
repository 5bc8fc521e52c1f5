"""Puts the service on a loopback port."""

import asyncio
import signal
from typing import Any

import grpc
from google.protobuf.message import DecodeError, Message

from . import messages
from .refusal import Refusal
from .service import Service
from .shapes import byte_size
from .values import Value, write_literal_response
from .wire import check_size

# A computation can call into the process that runs it, so the bridge is never offered to other hosts.
HOST = "127.0.0.1"

# XLA's errors can quote a whole module, and clients refuse large trailers.
_MAX_ERROR_CHARACTERS = 1500
_SHUTDOWN_SECONDS = 1
# A request up to this size takes little memory whatever it holds, so it is not measured.
_SMALL_REQUEST_BYTES = 1 << 16

_Context = grpc.aio.ServicerContext[bytes, bytes]


async def serve(service: Service, port: int, max_message_bytes: int, max_calls: int, max_memory: int) -> None:
    """Prints the address once it listens, and serves until SIGINT or SIGTERM."""
    options = [("grpc.max_receive_message_length", max_message_bytes), ("grpc.so_reuseport", 0)]
    server = grpc.aio.server(options=options, maximum_concurrent_rpcs=max_calls)
    codec = _Codec(max_memory)
    for declared in messages.DESCRIPTOR.services_by_name.values():
        handlers = {method.name: _handler(service, codec, method) for method in declared.methods}
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(declared.full_name, handlers)])
    try:
        port = server.add_insecure_port(f"{HOST}:{port}")
    except RuntimeError as error:
        raise SystemExit(f"cannot listen on {HOST}:{port}; choose another with --port") from error

    stop, loop = asyncio.Event(), asyncio.get_running_loop()
    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, stop.set)
    await server.start()
    print(f"{HOST}:{port}", flush=True)
    await stop.wait()
    await server.stop(_SHUTDOWN_SECONDS)


class _Codec:
    """Reads requests and writes responses, within the bridge's memory. Only the event loop's thread uses it."""

    def __init__(self, max_memory: int) -> None:
        self._max_memory, self._sending = max_memory, 0

    async def read(self, request: bytes, request_class: Any) -> Any:
        if len(request) > _SMALL_REQUEST_BYTES:
            await asyncio.to_thread(check_size, request, request_class.DESCRIPTOR, self._max_memory)
        return request_class.FromString(request)

    async def write(self, response: Message | Value, context: _Context) -> bytes:
        if not isinstance(response, Value):
            return response.SerializeToString()
        # Twice, since a reply may still count for a moment after its client has it.
        size, limit = byte_size(response.shape), 2 * self._max_memory
        if self._sending + size > limit:
            message = f"the values being sent would take more than {limit} bytes (twice --max-memory)"
            raise Refusal(message, grpc.StatusCode.RESOURCE_EXHAUSTED)

        def sent(_: object) -> None:
            self._sending -= size

        self._sending += size
        callback: Any = sent
        context.add_done_callback(callback)
        return await asyncio.to_thread(write_literal_response, response)


def _handler(service: Service, codec: _Codec, method: Any) -> "grpc.RpcMethodHandler[bytes, bytes]":
    request_class, answer = getattr(messages, method.input_type.name), getattr(service, method.name)

    async def handle(request: bytes, context: _Context) -> bytes:
        try:
            return await codec.write(await answer(await codec.read(request, request_class)), context)
        except MemoryError:
            await context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, "the bridge has run out of memory")
        except DecodeError:
            await context.abort(grpc.StatusCode.INVALID_ARGUMENT, f"the request is not a {method.input_type.name}")
        except Refusal as refusal:
            await context.abort(refusal.code, str(refusal)[:_MAX_ERROR_CHARACTERS])

    return grpc.unary_unary_rpc_method_handler(handle)
