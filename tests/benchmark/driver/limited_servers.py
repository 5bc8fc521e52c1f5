"""Servers that take only so much, and the command's run against each with `-c auto`."""

import json
import os
import subprocess
from dataclasses import dataclass

from .processes import COMMAND, ROOT, run, scratch_file

SERVER = ROOT / "tests/fixtures/limited_server.py"


@dataclass
class Case:
    name: str
    calls: int
    work_ms: int
    server_flags: list[str]
    ideal_seconds: float

    def measure(self) -> list[float]:
        """The seconds taken, the ideal seconds, and the attempts a call. It fails if a call does."""
        words = [os.environ["GRPCIO_PYTHON"], str(SERVER), f"--work-ms={self.work_ms}", *self.server_flags]
        with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout
                address = server.stdout.readline().split()[1]
                requests = scratch_file('""\n' * self.calls)
                done = run(
                    [COMMAND, "call", address, "limited.Limited/Work", "--raw", "--requests", requests, "-c", "auto"]
                )
            finally:
                server.terminate()
        attempts = [json.loads(row)["attempts"] for row in done.output.read_text().splitlines()]
        if len(attempts) != self.calls:
            raise SystemExit(f"{self.name}: {len(attempts)} rows for {self.calls} calls")
        return [done.wall_seconds, self.ideal_seconds, sum(attempts) / self.calls]


CASES = [
    Case("16 calls at once, 50 ms each", 2000, 50, ["--at-once=16"], 2000 / 16 * 0.05),
    Case("300 calls a second, in bursts of 30", 2000, 20, ["--rate=300", "--burst=30"], (2000 - 30) / 300 + 0.02),
    Case("A queue for 8 workers, 25 ms each", 2000, 25, ["--workers=8"], 2000 / 8 * 0.025),
]
