"""Times steps beside TensorFlow, in interleaved rounds, and prints the medians. Run it with tests/bench-graphs."""

import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import tensorflow as tf
from servers import ALLCALL, Worker, new_address
from tensorflow.core.protobuf import config_pb2

from allcall.tensorflow import try_rpc

tf1 = tf.compat.v1
ROUNDS = 7
A, B = np.array([1, 2], np.float32), np.array([3, 4], np.float32)


def micros(step: Callable[[], object], steps: int) -> float:
    step()
    began = time.perf_counter()
    for _ in range(steps):
        step()
    return (time.perf_counter() - began) / steps * 1e6


def compare(title: str, theirs: Callable[[], float], ours: Callable[[], float]) -> None:
    tensorflow, allcall = map(statistics.median, zip(*[(theirs(), ours()) for _ in range(ROUNDS)], strict=True))
    print(f"| {title} | {tensorflow:.1f} µs | {allcall:.1f} µs | {tensorflow / allcall:.2f} |", flush=True)


def chain(length: int, device: str = "") -> None:
    """Builds c = a + b + b + ..."""
    total, b = (tf1.placeholder(tf.float32, [None], name=name) for name in "ab")
    with tf.device(device):
        for position in range(length, 0, -1):
            total = tf.raw_ops.Add(x=total, y=b, name="c" if position == 1 else None)


def bare_callable(target: str = "", threads: int = 0) -> Callable[..., list[np.ndarray]]:
    """TensorFlow's fastest way to run the default graph, with optimisation off."""
    config = tf1.ConfigProto(inter_op_parallelism_threads=threads)
    config.graph_options.optimizer_options.opt_level = tf1.OptimizerOptions.L0
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    options = config_pb2.CallableOptions(feed=["a:0", "b:0"], fetch=["c:0"])
    return tf1.Session(target, config=config)._make_callable_from_options(options)


def local_steps(length: int, steps: int) -> None:
    with tf.Graph().as_default() as graph, tempfile.NamedTemporaryFile() as file:
        chain(length)
        Path(file.name).write_bytes(graph.as_graph_def().SerializeToString())
        # The better of TensorFlow's thread pool and running on the caller's thread.
        callables = [partial(bare_callable(threads=threads), A, B) for threads in (0, -1)]

        def ours() -> float:
            result = json.loads(
                subprocess.check_output([Path(ALLCALL).with_name("graph-steps"), file.name, str(steps)])
            )
            assert result["c"]["values"] == callables[0]()[0].tolist()
            return float(result["micros"])

        compare(f"{length} Add", lambda: min(micros(step, steps) for step in callables), ours)


def steps() -> None:
    local_steps(1, 10_000)
    local_steps(1000, 300)


@contextlib.contextmanager
def cluster() -> Iterator[tuple[str, Worker, int]]:
    """A master in this process, and a TensorFlow worker and an allcall worker, each in a process of its own.

    It gives the master, allcall's worker, and the process id of TensorFlow's.
    """
    spec = {job: [new_address()] for job in ("chief", "tensorflow", "allcall")}
    theirs = subprocess.Popen(
        [sys.executable, "-c", f"import tensorflow as tf; tf.distribute.Server({spec}, 'tensorflow').join()"]
    )
    ours = Worker(spec, "allcall", 0)
    try:
        server = tf.distribute.Server(spec, job_name="chief")
        yield server.target, ours, theirs.pid
    finally:
        theirs.kill()
        ours.kill()


def cpu_micros(pid: int) -> float:
    times = Path(f"/proc/{pid}/stat").read_text().split()[13:15]
    return sum(map(int, times)) / os.sysconf("SC_CLK_TCK") * 1e6


def worker() -> None:
    with cluster() as (master, ours, their_pid):
        pids = (their_pid, ours.process.pid)
        for length, size, count in [(1, 2, 300), (1000, 2, 200), (1, 2 << 20, 5)]:
            timers = []
            for job in ("tensorflow", "allcall"):
                with tf.Graph().as_default():
                    chain(length, f"/job:{job}")
                    step = partial(bare_callable(master), np.resize(A, size), np.resize(B, size))
                assert step()[0][1] == 2 + 4 * length
                timers.append(partial(micros, step, count))
            before = [cpu_micros(pid) for pid in pids]
            compare(f"{length} Add on a worker, {size * 4} bytes a tensor", *timers)
            cpu = [(cpu_micros(pid) - start) / ROUNDS / (count + 1) for pid, start in zip(pids, before, strict=True)]
            print(f"| The worker's CPU in that step | {cpu[0]:.1f} µs | {cpu[1]:.1f} µs | {cpu[0] / cpu[1]:.2f} |")


def calls() -> None:
    batch = 100_000
    fleet = subprocess.Popen([ALLCALL, "demo", "--serve", "--port", "0"], stdout=subprocess.PIPE, text=True)
    with fleet, cluster() as (master, ours, _), tf.Graph().as_default(), contextlib.ExitStack() as stack:
        stack.callback(fleet.kill)
        assert fleet.stdout
        requests = tf1.placeholder(tf.string, [None])
        with tf.device("/job:allcall"):
            result = try_rpc(fleet.stdout.readline().split(",")[0], "/grpc.health.v1.Health/Check", requests)
        session, feeds = stack.enter_context(tf1.Session(master)), {requests: np.full(batch, b"", object)}
        assert not session.run(result, feeds).status_code.any()

        before, own_before = cpu_micros(ours.process.pid), time.process_time()
        elapsed = micros(lambda: session.run(result, feeds), 4)
        cpu, own = (
            (cpu_micros(ours.process.pid) - before) / 5 / batch,
            (time.process_time() - own_before) * 1e6 / 5 / batch,
        )
        peak = Path(f"/proc/{ours.process.pid}/status").read_text().split("VmHWM:")[1].split()[0]
        print(f"\nSteps of {batch} calls: {batch / elapsed * 1e6:.0f} calls/s")
        print(f"CPU for each call: {cpu:.1f} µs on the worker, {own:.2f} µs on the master")
        print(f"The worker's peak memory: {int(peak) >> 10} MiB")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (steps, worker, calls)}
    print(f"| Step | TensorFlow {tf.__version__} | allcall | Ratio |\n|---|---|---|---|")
    for name in sys.argv[1:] or parts:
        parts[name]()
