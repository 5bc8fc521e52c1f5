"""Starts servers, and measures clients as whole processes."""

import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[3]
PROGRAMS = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")) / "release"
BENCHMARK = PROGRAMS / "allcall-benchmark"
COMMAND = PROGRAMS / "allcall"
MOST_SECONDS = 300

Words = Sequence[str | int | Path]

_scratch = tempfile.TemporaryDirectory()


def scratch_file(content: str | bytes) -> Path:
    """A file that lasts as long as this process."""
    with tempfile.NamedTemporaryFile(dir=_scratch.name, delete=False) as file:
        file.write(content.encode() if isinstance(content, str) else content)
    return Path(file.name)


def with_open_files(limit: int, command: Words) -> Words:
    return ["sh", "-c", f'ulimit -n {limit} && exec "$@"', "sh", *command]


@dataclass
class Server:
    addresses: list[str]
    ca: str | None

    @property
    def file(self) -> Path:
        return scratch_file("\n".join(self.addresses))


@contextmanager
def serving(*flags: str | int, ports: int = 1) -> Iterator[Server]:
    command = with_open_files(ports + 1024, [BENCHMARK, "serve", "--ports", ports, *flags])
    with subprocess.Popen(list(map(str, command)), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout
        yield Server(**json.loads(process.stdout.readline()))


@dataclass
class Run:
    cpu_seconds: float
    wall_seconds: float
    peak_megabytes: float
    output: Path

    @property
    def result(self) -> Any:
        return json.loads(self.output.read_text())


def run(command: Words, *, bare: bool = False) -> Run:
    """Runs a client to its end, and fails if it does. A bare run has no wrappers, and no figure for memory."""
    output, peak = scratch_file(""), scratch_file("0")
    # A child of this process would inherit its peak memory, so a small program stands between.
    wrappers: Words = [] if bare else ["timeout", MOST_SECONDS, "/usr/bin/time", "--format=%M", f"--output={peak}"]
    words = list(map(str, [*wrappers, *command]))
    with output.open("wb") as file:
        started = time.perf_counter()
        child = os.posix_spawnp(words[0], words, os.environ, file_actions=[(os.POSIX_SPAWN_DUP2, file.fileno(), 1)])
        _, status, usage = os.wait4(child, 0)
    wall = time.perf_counter() - started
    if status:
        raise SystemExit(f"failed: {' '.join(words)}\n{output.read_text()[-1000:]}")
    return Run(usage.ru_utime + usage.ru_stime, wall, int(peak.read_text()) * 1024 / 1e6, output)


def medians(rounds: int, trials: Mapping[str, Callable[[], Sequence[float]]]) -> dict[str, list[float]]:
    """The median of each figure of each trial. The trials take turns, so that a noisy minute falls on them all."""
    table = [{name: trial() for name, trial in trials.items()} for _ in range(rounds)]
    return {
        name: [statistics.median(figures) for figures in zip(*(row[name] for row in table), strict=True)]
        for name in trials
    }
