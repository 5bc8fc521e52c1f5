"""One load from Python: python_clients.py CLIENT ADDRESS CALLS DESCRIPTOR_SET.

It prints how many calls succeeded, and the CPU seconds from the input in memory to the results in memory. Imports do
not count, since those of pandas take longer than a small job.
"""

import asyncio
import json
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import allcall
import grpc
import numpy
import pandas
from google.protobuf import descriptor_pb2, message_factory

IN_FLIGHT = 256
SAY, EMBED = "/echo.Echo/Say", "/rows.Rows/Embed"
TEXT = "x" * 30
REQUEST = b"\x2a\x1e" + TEXT.encode()

client_name, address, calls = sys.argv[1], sys.argv[2], int(sys.argv[3])
schema = Path(sys.argv[4]).read_bytes()
classes: Any = message_factory.GetMessages(list(descriptor_pb2.FileDescriptorSet.FromString(schema).file))


def with_aio(method: str, requests: Iterable[Any], reply_class: Any = None) -> list[Any]:
    """The replies in order, from a pool of tasks."""
    replies, pending = [None] * calls, enumerate(requests)

    async def main() -> None:
        async with grpc.aio.insecure_channel(address) as channel:
            codec = (lambda request: request.SerializeToString(), reply_class.FromString) if reply_class else ()
            call = channel.unary_unary(method, *codec)

            async def work() -> None:
                for index, request in pending:
                    replies[index] = await call(request)

            await asyncio.gather(*(work() for _ in range(IN_FLIGHT)))

    asyncio.run(main())
    return replies


def allcall_bytes(_: Any) -> int:
    responses: list[bytes] = allcall.Client().responses(address, SAY, [REQUEST] * calls)
    return responses.count(REQUEST)


def aio_bytes(_: Any) -> int:
    return with_aio(SAY, [REQUEST] * calls).count(REQUEST)


def allcall_frame(frame: Any) -> int:
    done = allcall.Map(address, SAY, schema=schema, select=".payload")(frame)
    return int((done.response == TEXT).sum())


def aio_frame(frame: Any) -> int:
    order = classes["echo.Order"]
    replies = with_aio(SAY, (order(payload=text) for text in frame.payload.tolist()), order)
    return int((frame.assign(response=[reply.payload for reply in replies]).response == TEXT).sum())


def allcall_vectors(frame: Any) -> int:
    done = allcall.Map(address, EMBED, schema=schema, select=".values")(frame.rename(columns={"payload": "text"}))
    return int((done.response.list.len() == 384).sum())


def aio_vectors(frame: Any) -> int:
    requests = (classes["rows.Passage"](text=text) for text in frame.payload.tolist())
    replies = with_aio(EMBED, requests, classes["rows.Embedding"])
    done = frame.assign(response=[numpy.array(reply.values, dtype=numpy.float32) for reply in replies])
    return int((done.response.map(len) == 384).sum())


def allcall_scatter(_: Any) -> int:
    return sum(o.ok for o in allcall.Client().scatter(address, SAY, (REQUEST for _ in range(calls))))


def main(client: Callable[[Any], int]) -> None:
    frame = None if client is allcall_scatter else pandas.DataFrame({"payload": [TEXT] * calls})
    # The package imports its parts when they are first used.
    assert allcall.Client and allcall.Map
    began = time.process_time()
    ok = client(frame)
    print(json.dumps({"ok": ok, "cpu_seconds": time.process_time() - began}))


main(globals()[client_name])
