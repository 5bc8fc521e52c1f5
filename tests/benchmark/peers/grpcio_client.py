"""The benchmark's load through grpcio: grpcio_client.py ADDRESSES_FILE REQUEST_FILE CALLS."""

import json
import sys
import threading
from pathlib import Path

import grpc

IN_FLIGHT = 256


def main(addresses: str, request_file: str, calls: int) -> None:
    request = Path(request_file).read_bytes()
    channels = [grpc.insecure_channel(address) for address in Path(addresses).read_text().split()]
    methods = [channel.unary_unary("/echo.Echo/Say") for channel in channels]
    places = threading.Semaphore(IN_FLIGHT)
    right: list[bool] = []

    def finish(call: grpc.Future) -> None:
        right.append(call.exception() is None and len(call.result()) == len(request))
        places.release()

    for index in range(calls):
        places.acquire()
        methods[index % len(methods)].future(request).add_done_callback(finish)
    for _ in range(IN_FLIGHT):
        places.acquire()
    print(json.dumps({"ok": sum(right)}))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
