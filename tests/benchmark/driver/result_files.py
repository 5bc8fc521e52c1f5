"""The memory of long jobs that write a result file."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

from .clients import FOLDER, METHOD
from .processes import COMMAND, Words, run, serving


def write_rows(path: Path, numbers: Iterable[int]) -> None:
    with path.open("w") as file:
        file.write("payload\n")
        file.writelines(f"customer-{number:012}\n" for number in numbers)


def peaks(ending: str, count: int, *, has_key: bool) -> list[float]:
    """Peak MB of a run of `count` rows, and of resuming it.

    With a key, the second run has one more row, and all in reverse order. Without a key, it finds every row done.
    """
    with tempfile.TemporaryDirectory() as folder, serving() as server:
        rows = Path(folder, "rows.csv")
        call: Words = [COMMAND, "call", server.addresses[0], METHOD, "--proto", FOLDER / "echo.proto"]
        files: Words = ["--requests", rows, "--output", Path(folder, f"results.{ending}"), "--resume"]
        command: Words = [*call, *files, *(["--key", "payload"] if has_key else [])]
        write_rows(rows, range(count))
        first = run(command)
        if has_key:
            write_rows(rows, range(count, -1, -1))
        return [first.peak_megabytes, run(command).peak_megabytes]
