"""The servers: `lab.proto` on grpcio, and MLServer."""

import importlib
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import pytest

import allcall

ROOT = Path(__file__).parents[4]
LAB = ROOT / "tests/fixtures/lab"
ECHO = "lab.Lab/Echo"


@dataclass
class Lab:
    address: str
    second: str
    without_reflection: str
    dead: str
    protoset: Path
    client: allcall.Client

    def seen(self) -> SimpleNamespace:
        (seen,) = self.client.responses(self.address, "lab.Lab/Look", default_values=True, proto_names=True)
        return SimpleNamespace(**seen)

    def wait_until(self, is_so: Callable[[SimpleNamespace], object]) -> None:
        deadline = time.monotonic() + 30
        while not is_so(seen := self.seen()):
            assert time.monotonic() < deadline, seen
            time.sleep(0.02)


@pytest.fixture(scope="session")
def lab_server(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Lab]:
    folder = tmp_path_factory.mktemp("lab")
    command = [os.environ["GRPCIO_PYTHON"], str(LAB / "serve.py"), str(folder)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process, socket.socket() as dead:
        assert process.stdout
        dead.bind(("127.0.0.1", 0))
        ports = [*map(int, process.stdout.readline().split()), dead.getsockname()[1]]
        first, second, plain, down = (f"127.0.0.1:{port}" for port in ports)
        yield Lab(first, second, plain, down, folder / "lab.protoset", allcall.Client())
        process.kill()


@pytest.fixture
def lab(lab_server: Lab) -> Lab:
    lab_server.client.responses(lab_server.address, "lab.Lab/Reset")
    return lab_server


@pytest.fixture(scope="session")
def lab_pb2(lab_server: Lab) -> Any:
    """The module that protoc generated for the server."""
    sys.path.append(str(lab_server.protoset.parent))
    return importlib.import_module("lab_pb2")


@dataclass
class Iris:
    """The job that runs everywhere: flowers through MLServer, which has no reflection and ships no .proto file."""

    address: str
    flowers: Any
    predictions: list[int]

    def classifier(self, **options: Any) -> allcall.Map:
        from mlserver.grpc import dataplane_pb2

        job: Any = {
            "schema": dataplane_pb2,
            "batch": 64,
            "map": '{model_name: "iris", inputs: [{name: "x", datatype: "FP64", shape: [length, 4],'
            " contents: {fp64_contents: map(.a, .b, .c, .d)}}]}",
            "each": ".outputs[0].contents.int64_contents[]",
            "expect": '.model_name == "iris"',
            "concurrency": "auto",
            "timeout": 120,
        }
        return allcall.Map(self.address, "inference.GRPCInferenceService/ModelInfer", **job | options)


@pytest.fixture(scope="session")
def iris(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Iris]:
    import numpy
    import pandas

    sys.path.append(str(ROOT / "tests/tables"))
    import servers

    with servers.mlserver(tmp_path_factory.mktemp("mlserver")) as server:
        measures = numpy.random.default_rng(1).uniform([4, 2, 1, 0], [8, 4.5, 7, 2.5], (5000, 4))
        flowers = pandas.DataFrame(measures, columns=list("abcd")).assign(id=range(len(measures)))
        predictions = server.model.predict(measures).tolist()
        assert set(predictions) == {0, 1, 2}
        yield Iris(server.address, flowers, predictions)
