"""Puts the service on a loopback port."""

import asyncio
import signal
from typing import Any

import grpc
from google.protobuf.message import DecodeError

from . import messages
from .refusal import Refusal
from .service import Service

# A computation can call into the process that runs it, so the bridge is never offered to other hosts.
HOST = "127.0.0.1"

# XLA's errors can quote a whole module, and clients refuse large trailers.
_MAX_ERROR_CHARACTERS = 1500
_SHUTDOWN_SECONDS = 1


async def serve(service: Service, port: int, max_message_bytes: int, max_calls: int) -> None:
    """Prints the address once it listens, and serves until SIGINT or SIGTERM."""
    options = [("grpc.max_receive_message_length", max_message_bytes), ("grpc.so_reuseport", 0)]
    server = grpc.aio.server(options=options, maximum_concurrent_rpcs=max_calls)
    for declared in messages.DESCRIPTOR.services_by_name.values():
        handlers = {method.name: _handler(service, method) for method in declared.methods}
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


def _handler(service: Service, method: Any) -> "grpc.RpcMethodHandler[bytes, bytes]":
    request_class, answer = getattr(messages, method.input_type.name), getattr(service, method.name)

    async def handle(request: bytes, context: "grpc.aio.ServicerContext[bytes, bytes]") -> bytes:
        try:
            response: bytes = (await answer(request_class.FromString(request))).SerializeToString()
            return response
        except DecodeError:
            await context.abort(grpc.StatusCode.INVALID_ARGUMENT, f"the request is not a {method.input_type.name}")
        except Refusal as refusal:
            await context.abort(refusal.code, str(refusal)[:_MAX_ERROR_CHARACTERS])

    return grpc.unary_unary_rpc_method_handler(handle)
