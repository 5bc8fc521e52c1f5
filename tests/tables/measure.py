"""The jobs of `jobs.py` at full size, for the benchmark: measure.py COMMAND ROUNDS. It prints JSON."""

import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import jobs
import pyarrow.parquet
import servers
from pymilvus import MilvusClient

COMMAND, ROUNDS = sys.argv[1], int(sys.argv[2])


def seconds(who: int, work: Callable[[], object]) -> list[float]:
    """CPU and wall."""
    before, began = resource.getrusage(who), time.perf_counter()
    work()
    after = resource.getrusage(who)
    return [after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, time.perf_counter() - began]


def command(words: list[str]) -> list[float]:
    return seconds(
        resource.RUSAGE_CHILDREN, lambda: subprocess.run([COMMAND, *words], stdout=subprocess.DEVNULL, check=True)
    )


def predictions(folder: Path) -> list[float]:
    flowers, out = folder / "flowers.parquet", folder / "predictions.parquet"
    measures = jobs.write_flowers(flowers, 100_000)
    with servers.mlserver(folder) as server:
        taken = command(jobs.classify(server, flowers, out))
    if pyarrow.parquet.read_table(out)["response"].to_pylist() != server.model.predict(measures).tolist():
        raise SystemExit("the predictions are not scikit-learn's")
    return taken


def upserts(folder: Path) -> list[list[float]]:
    """The medians of the command, and of pymilvus."""
    path = folder / "vectors.parquet"
    jobs.write_vectors(path, 6400)
    with servers.milvus(folder) as server:
        client = MilvusClient(server.url)

        def loop(collection: str) -> None:
            for batch in pyarrow.parquet.ParquetFile(path).iter_batches(640):
                vectors = batch["vector"].flatten().to_numpy().reshape(-1, jobs.DIMENSIONS)
                rows = zip(batch["id"].to_pylist(), vectors, strict=True)
                client.upsert(collection, [{"id": id, "vector": vector} for id, vector in rows])

        def both(round: int) -> tuple[list[float], list[float]]:
            ours, theirs = f"ours{round}", f"theirs{round}"
            for name in (ours, theirs):
                client.create_collection(name, dimension=jobs.DIMENSIONS)
            return command(jobs.upsert(server, path, ours)), seconds(resource.RUSAGE_SELF, lambda: loop(theirs))

        sides = zip(*map(both, range(ROUNDS)), strict=True)
        return [[statistics.median(figures) for figures in zip(*side, strict=True)] for side in sides]


with tempfile.TemporaryDirectory() as scratch:
    print(json.dumps([predictions(Path(scratch)), *upserts(Path(scratch))]))
