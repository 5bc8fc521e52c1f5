"""`Map` on Ray."""

import os
from collections.abc import Iterator

import pytest
import ray
from conftest import ECHO, Iris, Lab

import allcall


@pytest.fixture(scope="module", autouse=True)
def cluster() -> Iterator[None]:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    ray.init(num_cpus=2, include_dashboard=False, _node_ip_address="127.0.0.1", object_store_memory=200 << 20)
    ray.data.DataContext.get_current().execution_options.preserve_order = True
    yield
    ray.shutdown()


def test_mlserver_gives_scikit_learns_predictions(iris: Iris) -> None:
    # Under pandas 3, Ray fails to split a frame by `override_num_blocks`.
    size = len(iris.flowers) // 5
    blocks = [iris.flowers.iloc[start : start + size] for start in range(0, len(iris.flowers), size)]
    done = iris.classifier()(ray.data.from_pandas(blocks))
    assert isinstance(done, ray.data.Dataset)
    assert [(row["id"], row["response"]) for row in done.take_all()] == list(enumerate(iris.predictions))


def test_it_is_lazy_sends_each_row_once_and_keeps_its_connections(lab: Lab) -> None:
    f = allcall.Map(lab.address, ECHO, map=lambda row: {"id": row["id"], "fail": 5 * (row["id"] < 10)}, select="{id}")
    done = f(ray.data.range(100, override_num_blocks=10))
    assert lab.seen().ids == []
    assert [row["response"] for row in done.take_all()] == [None] * 10 + [{"id": id} for id in range(10, 100)]
    seen = lab.seen()
    assert sorted(seen.ids) == list(range(100)) and seen.connections < 10


def test_a_pool_of_tasks_bounds_the_total_concurrency(lab: Lab) -> None:
    f = allcall.Map(lab.address, ECHO, data={"delay_ms": 100}, concurrency=3, select=".id")
    rows = ray.data.range(24, override_num_blocks=4)
    done = rows.map_batches(f, batch_format="pyarrow", batch_size=None, compute=ray.data.TaskPoolStrategy(size=1))
    assert [row["response"] for row in done.take_all()] == list(range(24))
    assert lab.seen().most_running == 3
