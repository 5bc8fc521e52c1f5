"""One cluster for all the tests: a TensorFlow master and worker in this process, and two allcall workers."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import pytest
import tensorflow as tf
from servers import Probe, Worker, new_address


@dataclass
class Cluster:
    master: str
    workers: list[Worker]

    def session(self, config: tf.compat.v1.ConfigProto | None = None) -> tf.compat.v1.Session:
        config = config or tf.compat.v1.ConfigProto()
        # So that a hang is a failure.
        config.operation_timeout_in_ms = 120_000
        return tf.compat.v1.Session(f"grpc://{self.master}", config=config)


def pytest_sessionstart() -> None:
    # TensorFlow's server listens on every interface, whatever address it is given.
    routes = Path("/proc/net/route").read_text().splitlines()[1:]
    assert not routes, "run these tests through tests/suites/tensorflow, which gives them only loopback"


@pytest.fixture(scope="session")
def cluster() -> Iterator[Cluster]:
    spec = {"chief": [new_address()], "allcall": [new_address(), new_address()]}
    workers = [Worker(spec, "allcall", task, "--devices", "2") for task in range(2)]
    server = tf.distribute.Server(spec, job_name="chief")
    yield Cluster(spec["chief"][0], workers)
    del server
    for worker in workers:
        worker.kill()


@pytest.fixture(scope="session")
def probe() -> Iterator[Probe]:
    probe = Probe()
    yield probe
    probe.process.kill()


@pytest.fixture
def lone_worker() -> Iterator[Callable[..., Worker]]:
    """Starts workers with the given flags, outside the cluster."""
    started: list[Worker] = []

    def start(*flags: str) -> Worker:
        started.append(Worker({"lone": [new_address()]}, "lone", 0, *flags))
        return started[-1]

    yield start
    for worker in started:
        worker.kill()


@pytest.fixture(autouse=True)
def graph() -> Iterator[tf.Graph]:
    with tf.Graph().as_default() as graph:
        yield graph
