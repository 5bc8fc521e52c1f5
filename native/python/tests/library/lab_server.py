"""Serves `lab.proto` with grpcio until stdin ends: lab_server.py FOLDER.

It writes `lab.protoset` into the folder, and prints two ports with reflection, and one without.
"""

import asyncio
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any

import grpc
from google.protobuf.empty_pb2 import Empty
from grpc_reflection.v1alpha import reflection
from grpc_tools import protoc

FOLDER = sys.argv[1]
assert not protoc.main(
    [
        "protoc",
        f"-I{Path(__file__).parent}",
        f"-I{files('grpc_tools') / '_proto'}",
        f"--python_out={FOLDER}",
        f"--grpc_python_out={FOLDER}",
        f"--descriptor_set_out={FOLDER}/lab.protoset",
        "lab.proto",
    ]
)
sys.path.append(FOLDER)
lab, lab_grpc = __import__("lab_pb2"), __import__("lab_pb2_grpc")
CODES = {code.value[0]: code for code in grpc.StatusCode}


class Lab:
    def __init__(self) -> None:
        self.seen = lab.Seen()
        self.peers: set[str] = set()

    @contextmanager
    def running(self, context: Any) -> Iterator[None]:
        seen = self.seen
        self.peers.add(context.peer())
        seen.running += 1
        seen.most_running = max(seen.most_running, seen.running)
        try:
            yield
        finally:
            seen.running -= 1

    async def Echo(self, request: Any, context: Any) -> Any:
        self.seen.ids.append(request.id)
        with self.running(context):
            await asyncio.sleep(request.delay_ms / 1000)
        if request.fail:
            await context.abort(CODES[request.fail], f"{request.id} is refused")
        request.tag = ",".join(value for name, value in context.invocation_metadata() if name.startswith("x-tag"))
        context.set_trailing_metadata([("x-cost", "3")])
        return request

    async def Count(self, request: Any, context: Any) -> AsyncIterator[Any]:
        with self.running(context):
            number = 0
            while number < request.id or not request.id:
                yield lab.Sample(id=number)
                number += 1
                await asyncio.sleep(request.delay_ms / 1000)

    async def Sum(self, requests: AsyncIterator[Any], _: Any) -> Any:
        total = sum([request.id async for request in requests])
        return lab.Sample(id=total)

    async def Double(self, request: Any, context: Any) -> Any:
        self.seen.sizes.append(len(request.values))
        if min(request.values, default=0) < 0:
            await context.abort(grpc.StatusCode.INVALID_ARGUMENT, "a value is negative")
        return lab.Numbers(values=[2 * value for value in request.values])

    async def List(self, request: Any, _: Any) -> Any:
        start = int(request.page_token or 0)
        return lab.Page(items=range(5)[start : start + 2], next_page_token=str(start + 2) if start < 3 else "")

    async def Look(self, *_: Any) -> Any:
        self.seen.connections = len(self.peers)
        return self.seen

    async def Reset(self, *_: Any) -> Any:
        self.seen, self.peers = lab.Seen(), set()
        return Empty()


async def main() -> None:
    service, servers = Lab(), [grpc.aio.server(), grpc.aio.server()]
    reflection.enable_server_reflection(["lab.Lab"], servers[0])
    ports = [server.add_insecure_port("127.0.0.1:0") for server in (servers[0], *servers)]
    for server in servers:
        lab_grpc.add_LabServicer_to_server(service, server)
        await server.start()
    print(*ports, flush=True)
    await asyncio.to_thread(sys.stdin.read)
    await asyncio.gather(*(server.stop(0) for server in servers))


asyncio.run(main())
