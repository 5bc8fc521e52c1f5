"""A load, and each client's way of making it. A client returns its run once it has checked every call."""

import base64
import json
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from .processes import BENCHMARK, COMMAND, Run, Server, Words, run, scratch_file, serving

METHOD = "echo.Echo/Say"
FOLDER = Path(__file__).resolve().parents[1]
IN_FLIGHT = 256


def varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


@dataclass
class Load:
    name: str
    calls: int
    size: int
    ports: int = 1
    reply_size: int = 0
    server_flags: list[str] = field(default_factory=list)

    @cached_property
    def payload(self) -> str:
        """The text that makes an `Order` of `size` bytes."""
        return "x" * (self.size - 1 - len(varint(self.size)))

    @cached_property
    def request(self) -> bytes:
        asked_size = b"\x18" + varint(self.reply_size) if self.reply_size else b""
        return asked_size + b"\x2a" + varint(len(self.payload)) + self.payload.encode()

    def arguments(self, server: Server) -> Words:
        return [server.file, scratch_file(self.request), self.calls]

    def measure(self, client: "Client") -> list[float]:
        """CPU microseconds a call, wall seconds and peak megabytes, against a fresh server."""
        with serving(*self.server_flags, ports=self.ports) as server:
            done = client(self, server)
        done.output.unlink()
        return [done.cpu_seconds * 1e6 / self.calls, done.wall_seconds, done.peak_megabytes]


Client = Callable[[Load, Server], Run]


def checked(load: Load, done: Run, ok: int | None = None) -> Run:
    ok = done.result["ok"] if ok is None else ok
    if ok != load.calls:
        raise SystemExit(f"{load.name}: only {ok} of {load.calls} calls succeeded")
    return done


def rust(role: str, *flags: str | int) -> Client:
    def client(load: Load, server: Server) -> Run:
        tls = ["--cacert", server.ca] if server.ca else []
        reply_size = [f"--reply-size={load.reply_size}"] if load.reply_size else []
        return checked(load, run([BENCHMARK, role, *load.arguments(server), *tls, *reply_size, *flags]))

    return client


library = rust("library")
tonic = rust("tonic")


def h2load(load: Load, server: Server) -> Run:
    """h2load dials one address, so several addresses become as many connections to the first."""
    body = scratch_file(b"\0" + len(load.request).to_bytes(4, "big") + load.request)
    streams = -(-IN_FLIGHT // load.ports)
    url = f"{'https' if server.ca else 'http'}://{server.addresses[0]}/{METHOD}"
    headers = ["--header=content-type: application/grpc", "--header=te: trailers"]
    done = run(["h2load", "-n", load.calls, "-c", load.ports, "-m", streams, "-d", body, *headers, url])
    succeeded = re.search(r"(\d+) succeeded", done.output.read_text())
    return checked(load, done, int(succeeded[1]) if succeeded else 0)


def grpcio(load: Load, server: Server) -> Run:
    return checked(load, run([os.environ["GRPCIO_PYTHON"], FOLDER / "peers/grpcio_client.py", *load.arguments(server)]))


def grpc_js(load: Load, server: Server) -> Run:
    return checked(load, run(["node", FOLDER / "peers/grpc-js-client.cjs", *load.arguments(server)]))


def grpc_go(load: Load, server: Server) -> Run:
    return checked(load, run([os.environ["GRPC_GO_CLIENT"], *load.arguments(server)]))


def command_words(load: Load, server: Server, *, raw: bool) -> Words:
    """The command that sends the load from a file of rows, each row to every address."""
    row = json.dumps(base64.b64encode(load.request).decode() if raw else {"payload": load.payload})
    requests = scratch_file(f"{row}\n" * (load.calls // len(server.addresses)))
    schema: Words = ["--raw"] if raw else ["--proto", FOLDER / "echo.proto"]
    return [COMMAND, "call", f"@{server.file}", METHOD, "--requests", requests, "--cross", *schema]


def rows_checked(load: Load, done: Run) -> Run:
    with done.output.open("rb") as rows:
        return checked(load, done, sum(b'"status":"OK"' in row for row in rows))


def command_raw(load: Load, server: Server) -> Run:
    return rows_checked(load, run(command_words(load, server, raw=True)))


def command_with(flags: list[str], load: Load, server: Server) -> Run:
    return rows_checked(load, run([*command_words(load, server, raw=False), *flags]))


def command_json(load: Load, server: Server) -> Run:
    return rows_checked(load, run(command_words(load, server, raw=False)))
