"""Real servers on loopback, for the tests and the benchmark of tables. They come from `tests/tools tables`."""

import json
import os
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2

PROGRAMS = Path(os.environ["TABLES_PYTHON"]).parent
SECONDS_TO_START = 180


@dataclass
class Server:
    """A plaintext gRPC server without reflection."""

    address: str
    protoset: Path

    @property
    def url(self) -> str:
        return f"http://{self.address}"


@dataclass
class ModelServer(Server):
    """`model` is the scikit-learn classifier that it serves as `iris`."""

    model: Any


def free_ports(count: int) -> list[int]:
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [one.getsockname()[1] for one in sockets]
    for one in sockets:
        one.close()
    return ports


def write_protoset(path: Path, file: Any) -> Path:
    """Saves the descriptor of a generated module, with all that it imports."""
    files: dict[str, descriptor_pb2.FileDescriptorProto] = {}

    def add(file: Any) -> None:
        if file.name not in files:
            for imported in file.dependencies:
                add(imported)
            files[file.name] = descriptor_pb2.FileDescriptorProto.FromString(file.serialized_pb)

    add(file)
    path.write_bytes(descriptor_pb2.FileDescriptorSet(file=files.values()).SerializeToString())
    return path


@contextmanager
def running(command: Sequence[str | int | Path], port: int, folder: Path) -> Iterator[None]:
    """Runs a server in `folder`, from when it listens on `port`."""
    log, environment = folder / "server.log", {**os.environ, "OTEL_SDK_DISABLED": "true"}
    with log.open("wb") as output:
        process = subprocess.Popen(list(map(str, command)), cwd=folder, env=environment, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + SECONDS_TO_START
        while True:
            try:
                socket.create_connection(("127.0.0.1", port)).close()
                break
            except ConnectionRefusedError:
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"{command[0]} did not start:\n{log.read_text()}") from None
                time.sleep(0.1)
        yield
    finally:
        process.kill()
        process.wait()


@contextmanager
def mlserver(folder: Path) -> Iterator[ModelServer]:
    """MLServer, with a classifier of flowers by four measures."""
    import joblib
    from sklearn.datasets import load_iris
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(max_iter=1000).fit(*load_iris(return_X_y=True))
    joblib.dump(model, folder / "model.joblib")
    with serving_model(folder, "iris", "mlserver_sklearn.SKLearnModel", {"uri": "model.joblib"}) as server:
        yield ModelServer(server.address, server.protoset, model)


@contextmanager
def embedder(folder: Path) -> Iterator[Server]:
    """MLServer, with the model of `embedding_model.py` as `minilm`."""
    shutil.copy(Path(__file__).with_name("embedding_model.py"), folder)
    with serving_model(folder, "minilm", "embedding_model.Served", {}) as server:
        yield server


@contextmanager
def serving_model(folder: Path, name: str, implementation: str, parameters: dict[str, str]) -> Iterator[Server]:
    import grpc
    from mlserver.grpc import dataplane_pb2, dataplane_pb2_grpc

    port, http_port = free_ports(2)
    settings = {"host": "127.0.0.1", "grpc_port": port, "http_port": http_port, "metrics_endpoint": None}
    (folder / "settings.json").write_text(json.dumps({**settings, "parallel_workers": 0, "debug": False}))
    model_settings = {"name": name, "implementation": implementation, "parameters": parameters}
    (folder / "model-settings.json").write_text(json.dumps(model_settings))

    address = f"127.0.0.1:{port}"
    with running([PROGRAMS / "mlserver", "start", "."], port, folder):
        # It listens before it has loaded the model.
        with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
            ask = dataplane_pb2_grpc.GRPCInferenceServiceStub(channel).ModelReady
            deadline = time.monotonic() + SECONDS_TO_START
            while True:
                with suppress(grpc.RpcError):
                    if ask(dataplane_pb2.ModelReadyRequest(name=name)).ready:
                        break
                if time.monotonic() > deadline:
                    raise RuntimeError(f"MLServer did not load the model:\n{(folder / 'server.log').read_text()}")
                time.sleep(0.1)
        yield Server(address, write_protoset(folder / "kserve.pb", dataplane_pb2.DESCRIPTOR))


@contextmanager
def milvus(folder: Path) -> Iterator[Server]:
    """Milvus Lite, with no collection."""
    from pymilvus.grpc_gen import milvus_pb2

    (port,) = free_ports(1)
    command: list[str | int | Path] = [PROGRAMS / "milvus-lite", "server", "--host", "127.0.0.1", "--port", port]
    with running([*command, "--data-dir", folder / "data"], port, folder):
        yield Server(f"127.0.0.1:{port}", write_protoset(folder / "milvus.pb", milvus_pb2.DESCRIPTOR))
