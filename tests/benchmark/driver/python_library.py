"""The Python package beside grpc.aio. Each client is a process of `peers/python_clients.py`."""

import os
import struct
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from .clients import FOLDER, Load, checked, varint
from .processes import ROOT, Run, Server, run, scratch_file

VECTOR = struct.pack("<384f", *(number / 385 for number in range(384)))
VECTOR_REPLY = f"--reply={scratch_file(bytes([0x0A]) + varint(len(VECTOR)) + VECTOR)}"


@dataclass
class Package:
    python: Path
    schema: Path

    def client(self, name: str, load: Load, server: Server) -> Run:
        words = [name, server.addresses[0], str(load.calls), str(self.schema)]
        done = checked(load, run([self.python, FOLDER / "peers/python_clients.py", *words]))
        done.cpu_seconds = done.result["cpu_seconds"]
        return done


@contextmanager
def installed() -> Iterator[Package]:
    """The wheel as `pip install` builds it, in an environment that also has pandas and grpcio."""
    with tempfile.TemporaryDirectory() as folder:
        schema = Path(folder, "schema.binpb")
        protoc = [os.environ["GRPCIO_PYTHON"], "-m", "grpc_tools.protoc", f"-I{FOLDER}", "--include_imports"]
        run([*protoc, f"--descriptor_set_out={schema}", "echo.proto", "rows.proto"])
        build = ["env", "WHEEL_PROFILE=release", str(ROOT / "tests/python-venv"), folder, os.environ["TABLES_PYTHON"]]
        run(build, bare=True)
        yield Package(Path(folder, "bin/python"), schema)
