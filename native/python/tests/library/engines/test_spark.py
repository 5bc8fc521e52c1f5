"""`Map` on Spark."""

import datetime
import os
import sys
from collections.abc import Iterator
from typing import Any

import pytest
from conftest import ECHO, Iris, Lab
from pyspark.sql import DataFrame, SparkSession

import allcall


@pytest.fixture(scope="module")
def spark() -> Iterator[Any]:
    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    with SparkSession.builder.master("local[2]").config("spark.ui.enabled", "false").getOrCreate() as session:
        yield session


def test_mlserver_gives_scikit_learns_predictions(spark: Any, iris: Iris) -> None:
    done = iris.classifier()(spark.createDataFrame(iris.flowers))
    assert isinstance(done, DataFrame)
    assert [(row.id, row.response) for row in done.collect()] == list(enumerate(iris.predictions))


def test_it_is_lazy_sends_each_row_once_and_keeps_its_connections(spark: Any, lab: Lab) -> None:
    f = allcall.Map(lab.address, ECHO, map=lambda row: {"id": row["id"], "fail": 5 * (row["id"] < 10)}, select=".id")
    done = f(spark.range(100, numPartitions=10))
    assert done.schema.simpleString() == "struct<id:bigint,status:string,message:string,response:int>"
    assert lab.seen().ids == []
    assert [row.response for row in done.collect()] == [None] * 10 + list(range(10, 100))
    seen = lab.seen()
    assert sorted(seen.ids) == list(range(100)) and seen.connections < 10


def test_types_that_spark_lacks_become_the_nearest_that_it_has(spark: Any, lab: Lab) -> None:
    base = {"unsigned": 2**64 - 1, "time": "2030-01-02T00:00:00.000001999Z", "span": "1.5s", "names": {1: "one"}}
    (row,) = allcall.Map(lab.address, ECHO, data=base)(spark.range(1)).collect()
    assert (row.response.unsigned, row.response.names, row.response.numbers) == (2**64 - 1, {1: "one"}, None)
    assert (row.response.time.microsecond, row.response.span) == (1, datetime.timedelta(seconds=1.5))
