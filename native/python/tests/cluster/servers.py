"""The processes that the tests start: allcall workers, and a grpcio server for graphs to call."""

import json
import os
import socket
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Callable
from pathlib import Path

import grpc

ROOT = Path(__file__).parents[4]
ALLCALL = os.environ.get("ALLCALL", str(ROOT / "target/debug/allcall"))
ECHO, FAIL, SLEEP, WHO = (f"/probe.v1.Probe/{name}" for name in ("Echo", "Fail", "Sleep", "WhoAmI"))

# Below the ports that the kernel hands out. The network namespace is this run's own.
_ports = iter(range(20_000, 30_000))


def new_address() -> str:
    return f"127.0.0.1:{next(_ports)}"


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)


def is_listening(address: str) -> bool:
    host, port = address.split(":")
    with socket.socket() as probe:
        return probe.connect_ex((host, int(port))) == 0


def failure(code: int, message: str) -> bytes:
    """A request that makes the probe's Fail method fail so."""
    return bytes([8, code, 18, len(message)]) + message.encode()


def sleep_for(milliseconds: int) -> bytes:
    """A request for the probe's Sleep method, of less than 35 minutes."""
    return bytes([8, milliseconds & 127 | 128, milliseconds >> 7 & 127 | 128, milliseconds >> 14])


class Probe:
    def __init__(self) -> None:
        self.address = new_address()
        script = ROOT / "tests/fixtures/tensorflow/probe_server.py"
        command = [os.environ["GRPCIO_PYTHON"], str(script), "--port", self.address.split(":")[1], "--name", "A"]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        wait_until(lambda: is_listening(self.address), "the probe")
        self._stats = grpc.insecure_channel(self.address).unary_unary("/probe.v1.Probe/Stats")

    def take(self, counter: str) -> int:
        """A count below 128 since the last time that any was taken."""
        reply = self._stats(b"", timeout=30)
        tag = {"calls": 8, "sleeps_finished": 16, "sleeps_cancelled": 24}[counter]
        return int(dict(zip(reply[::2], reply[1::2], strict=False)).get(tag, 0))


class Worker:
    """An `allcall worker` that is configured by TF_CONFIG."""

    def __init__(self, cluster: dict[str, list[str]], job: str, task: int, *flags: str) -> None:
        self.address, self.metrics_address = cluster[job][task], new_address()
        self._command = [ALLCALL, "worker", "--metrics", self.metrics_address, *flags]
        self._config = json.dumps({"cluster": cluster, "task": {"type": job, "index": task}})
        self._log = tempfile.NamedTemporaryFile()
        self.start()

    def start(self) -> None:
        self.process = subprocess.Popen(self._command, env=os.environ | {"TF_CONFIG": self._config}, stderr=self._log)
        wait_until(lambda: self.process.poll() is not None or is_listening(self.metrics_address), "the worker")
        assert self.process.poll() is None, Path(self._log.name).read_text()

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def log(self) -> list[dict[str, object]]:
        return [json.loads(line) for line in Path(self._log.name).read_text().splitlines()]

    def metrics(self) -> str:
        with urllib.request.urlopen(f"http://{self.metrics_address}/metrics", timeout=30) as response:
            return str(response.read().decode())

    def metric(self, name: str) -> float:
        lines = self.metrics().splitlines()
        samples = dict(line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
        return float(samples.get(f"allcall_worker_{name}", 0))

    def holds_nothing(self) -> bool:
        return not any(self.metric(name) for name in ("sessions", "graphs", "steps", "held_bytes", "running_steps"))

    def resident_kib(self) -> int:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("RssAnon:")[1].split()[0])

    def peak_mib(self) -> int:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) >> 10
