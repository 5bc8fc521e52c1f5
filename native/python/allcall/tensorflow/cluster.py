"""Starts a TensorFlow master and three allcall workers on this machine, and runs a sharded batch on them.

TensorFlow's server listens on every network interface and checks nobody, so run this where others
cannot reach it.
"""

import argparse
import collections
import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence

import tensorflow as tf

from ._ops import try_rpc

_JOB = "allcall"
_STATUS_NAMES = {0: "OK", 4: "DEADLINE_EXCEEDED", 14: "UNAVAILABLE"}


def _free_addresses(count: int) -> list[str]:
    with contextlib.ExitStack() as held:
        sockets = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [f"127.0.0.1:{listener.getsockname()[1]}" for listener in sockets]


@contextlib.contextmanager
def _running(command: Sequence[str], **variables: str) -> Iterator["subprocess.Popen[str]"]:
    with subprocess.Popen(command, env=os.environ | variables, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


def _run_batch(target: str, workers: int, servers: Sequence[str], calls: int) -> None:
    with tf.Graph().as_default():
        addresses = tf.compat.v1.placeholder(tf.string, [None])
        codes = []
        for task in range(workers):
            shard = addresses[task::workers]
            with tf.device(f"/job:{_JOB}/task:{task}"):
                codes.append(try_rpc(shard, "/demo.Fleet/Status", b"", timeout_in_ms=10_000).status_code)
        with tf.compat.v1.Session(target) as session:
            began = time.monotonic()
            shards = session.run(codes, {addresses: [servers[call % len(servers)] for call in range(calls)]})
            elapsed = time.monotonic() - began
    print(f"{calls} calls to {len(servers)} demo servers, one slow and one down: {elapsed:.2f} s")
    for task, shard in enumerate(shards):
        counts = sorted(collections.Counter(shard.tolist()).items())
        print(f"/job:{_JOB}/task:{task}:", ", ".join(f"{n} {_STATUS_NAMES.get(code, code)}" for code, n in counts))


def main() -> None:
    """The `allcall-local-cluster` command."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--allcall", default="allcall", metavar="PATH", help="the allcall command (default: on PATH)")
    parser.add_argument("--workers", type=int, default=3, metavar="N", help="how many workers (default: 3)")
    parser.add_argument("--calls", type=int, default=3000, metavar="N", help="the size of the batch (default: 3000)")
    parser.add_argument("--keep", action="store_true", help="keep the cluster running until it is interrupted")
    args = parser.parse_args()
    allcall = shutil.which(args.allcall)
    if allcall is None:
        parser.error(f"cannot find the command `{args.allcall}`; put it on PATH, or give --allcall")
    if args.workers < 1 or args.calls < 0:
        parser.error("--workers must be at least 1, and --calls at least 0")

    # Turn SIGTERM into KeyboardInterrupt, so that the ExitStack below stops the workers.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    master, *workers = _free_addresses(1 + args.workers)
    cluster = {"chief": [master], _JOB: workers}
    with contextlib.suppress(KeyboardInterrupt), contextlib.ExitStack() as processes:
        fleet = processes.enter_context(_running([allcall, "demo", "--serve", "--port", "0"]))
        servers = fleet.stdout.readline().strip() if fleet.stdout else ""
        if not servers:
            sys.exit("the demo servers did not start")
        for task in range(args.workers):
            config = json.dumps({"cluster": cluster, "task": {"type": _JOB, "index": task}})
            processes.enter_context(
                _running([allcall, "worker", "--allow", servers, "--log", "warn"], TF_CONFIG=config)
            )
        print("warning: TensorFlow's master runs any graph for whoever can reach this machine", file=sys.stderr)
        server = tf.distribute.Server(cluster, job_name="chief")
        print(f"master: {master}\nworkers: {','.join(workers)}\nservers: {servers}")
        _run_batch(server.target, args.workers, servers.split(","), args.calls)
        if args.keep:
            print(f"try: allcall graph run FILE --master {master}", flush=True)
            fleet.wait()


if __name__ == "__main__":
    main()
