"""`Map` on a Dask cluster of several processes."""

import os
import signal
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import dask.dataframe
import distributed
import pandas
import pyarrow
import pytest
from conftest import ECHO, Iris, Lab

import allcall


@pytest.fixture(scope="module")
def cluster() -> Iterator[Any]:
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(**options) as local, distributed.Client(local) as client:
        yield client


@pytest.mark.usefixtures("cluster")
def test_it_is_lazy_sends_each_row_once_and_keeps_a_connection_in_each_worker(lab: Lab) -> None:
    rows = dask.dataframe.from_pandas(pandas.DataFrame({"id": range(100, 200)}), npartitions=10)
    done = allcall.Map(lab.address, ECHO, select="{id, values}")(rows)
    assert isinstance(done, dask.dataframe.DataFrame)
    good = done[done.status == "OK"][["id", "response"]]
    assert lab.seen().ids == []
    computed = good.compute()
    assert computed.response.tolist() == [{"id": id, "values": []} for id in range(100, 200)]
    assert computed.dtypes.to_dict() == good.dtypes.to_dict()
    seen = lab.seen()
    assert sorted(seen.ids) == list(range(100, 200)) and seen.connections <= 2


@pytest.mark.usefixtures("cluster")
def test_the_rows_that_dask_makes_up_for_map_partitions_are_not_sent(lab: Lab) -> None:
    rows = dask.dataframe.from_pandas(pandas.DataFrame({"id": [7, 8]}), npartitions=2)
    f = allcall.Map(lab.address, ECHO, map=lambda row: {"id": row["id"]}, select=".id")
    done = rows.map_partitions(lambda part: f(part)[["response"]])
    by_arrow = rows.map_partitions(lambda part: f(pyarrow.table(part)).to_pandas())
    assert lab.seen().ids == []
    assert done.compute().response.tolist() == by_arrow.compute().response.tolist() == [7, 8]


def test_every_row_is_right_after_a_worker_is_killed_half_way(cluster: Any, iris: Iris, tmp_path: Path) -> None:
    killed = tmp_path / "killed"

    def kill_once(part: Any) -> Any:
        if 2500 in part.id.values and not killed.exists():
            killed.write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        return part

    done = iris.classifier()(dask.dataframe.from_pandas(iris.flowers, npartitions=10))
    computed = done.map_partitions(kill_once, meta=done._meta).compute()
    assert int(killed.read_text()) not in cluster.run(os.getpid).values()
    assert computed.id.tolist() == iris.flowers.id.tolist()
    assert computed.response.tolist() == iris.predictions
