"""`Map` on one machine."""

import datetime
import pickle
import shutil
from pathlib import Path
from typing import Any

import numpy
import pandas
import polars
import pyarrow
import pyarrow.parquet
import pytest
from conftest import ECHO, LAB, Iris, Lab

import allcall

pytestmark = pytest.mark.filterwarnings("error::allcall.JobWarning")

DOUBLE = "lab.Lab/Double"
ADDED = ["status", "message", "response"]
KINDS = {
    "pandas": pandas.DataFrame,
    "polars": polars.DataFrame,
    "table": pyarrow.table,
    "batch": pyarrow.record_batch,
}


@pytest.mark.parametrize("kind", KINDS)
def test_mlserver_with_only_its_module_gives_scikit_learns_predictions(iris: Iris, kind: str) -> None:
    flowers = KINDS[kind](iris.flowers)
    done = iris.classifier()(flowers)
    assert type(done) is type(flowers)
    table = pyarrow.table(done)
    assert table.column_names == [*"abcd", "id", *ADDED]
    assert table["response"].type == pyarrow.int64()
    assert table["response"].to_pylist() == iris.predictions
    assert table["id"].to_pylist() == list(range(len(flowers)))


def test_mlserver_takes_numpy_from_a_function_and_generated_messages_from_a_client(iris: Iris) -> None:
    from mlserver.grpc import dataplane_pb2

    def request(rows: list[dict[str, float]]) -> dict[str, Any]:
        x = numpy.array([[row[name] for name in "abcd"] for row in rows])
        return {
            "model_name": "iris",
            "inputs": [dict(name="x", datatype="FP64", shape=x.shape, contents={"fp64_contents": x})],
        }

    assert iris.classifier(map=request)(iris.flowers[:200]).response.tolist() == iris.predictions[:200]
    ask = dataplane_pb2.ModelReadyRequest(name="iris")
    ready = allcall.Client().call(iris.address, "inference.GRPCInferenceService/ModelReady", ask).response
    assert ready == dataplane_pb2.ModelReadyResponse(ready=True)


@pytest.mark.parametrize("kind", KINDS)
def test_a_failed_row_is_data_and_the_rows_keep_their_order(lab: Lab, kind: str) -> None:
    columns = {"id": [1, 2, 3], "text": ["a", "b", "c"], "delay_ms": [300, 0, 0], "fail": [0, 5, 0]}
    done = pyarrow.table(allcall.Map(lab.address, ECHO, select="{id, text}")(KINDS[kind](columns)))
    assert done.to_pydict() == columns | {
        "status": ["OK", "NOT_FOUND", "OK"],
        "message": ["", "2 is refused", ""],
        "response": [{"id": 1, "text": "a"}, None, {"id": 3, "text": "c"}],
    }


def test_pandas_keeps_its_index_and_its_types_and_is_not_changed(lab: Lab) -> None:
    frame = pandas.DataFrame({"id": [1, 2, 3], "text": pandas.Categorical(["a", None, "a"])}, index=[9, 4, 9])
    before = frame.copy()
    done = allcall.Map(lab.address, ECHO, select=".text")(frame)
    pandas.testing.assert_frame_equal(frame, before)
    pandas.testing.assert_frame_equal(done[["id", "text"]], before)
    assert done[done.status == "OK"].response.tolist() == ["a", "", "a"]


def test_typed_columns_reach_their_fields(lab: Lab) -> None:
    row = {
        "data": b"\xff",
        "big": 2**62 + 1,
        "values": [0.5, 2.0],
        "time": datetime.datetime(2030, 1, 2, tzinfo=datetime.timezone.utc),
        "numbers": {"values": [0.1]},
    }
    f = allcall.Map(lab.address, ECHO, select="{data, big, values, time, numbers}")
    assert f(polars.DataFrame([row]))["response"].to_list() == [row]


def test_the_type_of_response_does_not_depend_on_the_rows(lab: Lab) -> None:
    def type_of(address: str, table: Any) -> Any:
        f = allcall.Map(address, ECHO, protoset=lab.protoset, select="{vector: .values, big}")
        return f(table)["response"].type

    good = pyarrow.table({"fail": [0]})
    expected = pyarrow.struct({"vector": pyarrow.list_(pyarrow.float32()), "big": pyarrow.int64()})
    assert type_of(lab.address, good) == type_of(lab.dead, good) == expected
    assert type_of(lab.address, pyarrow.table({"fail": [5]})) == type_of(lab.address, good[:0]) == expected


def test_a_computed_response_needs_response_type(lab: Lab) -> None:
    table = pyarrow.table({"id": [1, 300]})
    with pytest.raises(allcall.BadBatch, match="response_type="):
        allcall.Map(lab.address, ECHO, select=".id + 1")(table)
    assert lab.seen().ids == []
    done = allcall.Map(lab.address, ECHO, select=".id + 1", response_type=pyarrow.int8())(table)
    assert (done["response"].type, done["response"].to_pylist()) == (pyarrow.int8(), [2, None])
    assert done["status"][1].as_py() != "OK"
    f = allcall.Map(lab.address, ECHO, select="[.id | tostring]", response_type=polars.List(polars.String))
    assert f(polars.DataFrame(table))["response"].to_list() == [["1"], ["300"]]


def test_batches_are_split_into_rows_again_and_bisected(lab: Lab) -> None:
    frame = polars.DataFrame({"x": [1.0, 2, 3, -4, 5, 6, 7, 8, 9]})
    options: Any = {"batch": 4, "map": "{values: map(.x)}", "each": ".values[]"}
    assert allcall.Map(lab.address, DOUBLE, **options)(frame)["response"].to_list() == [*[None] * 4, 10, 12, 14, 16, 18]
    assert sorted(lab.seen().sizes) == [1, 4, 4]
    done = allcall.Map(lab.address, DOUBLE, bisect=True, **options)(frame)
    assert done["response"].to_list() == [2, 4, 6, None, 10, 12, 14, 16, 18]


def test_a_function_makes_requests_and_its_exception_fails_its_row(lab: Lab, lab_pb2: Any) -> None:
    table = pyarrow.table({"n": [2, 0, 3], "blob": [b"\xff", b"", None]})
    f = allcall.Map(lab.address, ECHO, map=lambda row: {"id": 6 // row["n"], "data": row["blob"]}, select="{id, data}")
    done = f(table)
    assert done["response"].to_pylist() == [{"id": 3, "data": b"\xff"}, None, {"id": 2, "data": b""}]
    assert "ZeroDivisionError" in done["message"][1].as_py()
    f = allcall.Map(lab.address, ECHO, map=lambda row: lab_pb2.Sample(id=row["n"]), select=".id")
    assert f(table)["response"].to_pylist() == [2, 0, 3]

    def interrupted(_: object) -> None:
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        allcall.Map(lab.address, ECHO, map=interrupted)(table)


def test_other_columns_must_be_named_and_a_base_fills_the_rest(lab: Lab) -> None:
    table = pyarrow.table({"id": [1, 1], "note": ["x", "y"]})
    with pytest.raises(allcall.BadBatch, match="note.*ignore_unknown_columns=True"):
        allcall.Map(lab.address, ECHO)(table)
    with pytest.raises(allcall.BadBatch, match="`1`|key"):
        allcall.Map(lab.address, ECHO, keep="note", key="id")(table)
    assert lab.seen().ids == []
    f = allcall.Map(lab.address, ECHO, keep=["note"], data={"text": "base"}, select=".text")
    assert f(table)["response"].to_pylist() == ["base", "base"]


def test_a_clash_needs_a_prefix_and_a_failure_raises_if_asked(lab: Lab) -> None:
    once = allcall.Map(lab.address, ECHO, select=".id")(polars.DataFrame({"id": [1, 2], "fail": [0, 5]}))
    with pytest.raises(ValueError, match="already has a column `status`; give a prefix="):
        allcall.Map(lab.address, ECHO, map="{id}")(once)
    twice = allcall.Map(lab.address, ECHO, map="{id}", prefix="again_")(once)
    assert twice.columns == [*once.columns, *(f"again_{name}" for name in ADDED)]
    with pytest.raises(allcall.StatusError, match="row 2 of the table failed: NOT_FOUND: 2 is refused"):
        allcall.Map(lab.address, ECHO, map="{id, fail}", prefix="again_", raise_on_error=True)(once)


def test_a_job_that_stops_early_still_gives_every_row(lab: Lab, capsys: pytest.CaptureFixture[str]) -> None:
    f = allcall.Map([lab.address, lab.dead], ECHO, stop_on_error=True, concurrency=1, progress=True)
    done = f(pyarrow.table({"fail": [0, 5] + [0] * 30_000}))
    assert done["status"].to_pylist() == ["OK", "NOT_FOUND"] + ["CANCELLED"] * 30_000
    assert "30,002/30,002 rows, 30,001 failed" in capsys.readouterr().err


def test_a_server_stream_is_a_list_and_a_lazy_frame_stays_lazy(lab: Lab) -> None:
    done = allcall.Map(lab.address, "lab.Lab/Count", select=".id")(polars.LazyFrame({"id": [1, 3]}))
    assert done.collect_schema()["response"] == polars.List(polars.Int32)
    assert lab.seen().most_running == 0
    assert done.select("response").collect()["response"].to_list() == [[0], [0, 1, 2]]


def test_it_pickles_with_its_schema_and_its_copies_share_connections(lab: Lab, tmp_path: Path) -> None:
    proto = Path(shutil.copy(LAB / "lab.proto", tmp_path))
    f = allcall.Map(lab.without_reflection, ECHO, proto=proto, select=".tag", header={"x-tag": "SECRET"})
    pickled = pickle.dumps(f)
    proto.unlink()
    for _ in range(3):
        assert pickle.loads(pickled)(pyarrow.table({"id": [1]}))["response"].to_pylist() == ["SECRET"]
    assert lab.seen().connections == 1
    assert "SECRET" not in repr(f)


ODD_CELLS = [[1, "a"], [object(), None], [numpy.eye(2)] * 2, [1j, 2j], [2**70, 1], ["\ud800", ""], [{1: "a"}, {}]]


def test_a_column_that_arrow_cannot_hold_only_matters_where_it_is_used(lab: Lab) -> None:
    f = allcall.Map(lab.address, ECHO, map="{id}", select=".id")
    for cells in ODD_CELLS:
        assert f(pandas.DataFrame({"id": [1, 2], "x": pandas.Series(cells, dtype=object)})).response.tolist() == [1, 2]
    odd = {"none": None, "empty": [], "wide": polars.lit(1, polars.Int128), "object": polars.Series([object()])}
    assert f(polars.DataFrame({"id": [1]}).with_columns(**odd))["response"].to_list() == [1]
    assert allcall.Map(lab.address, ECHO, map="{id: 7}", select=".id")(pandas.DataFrame(index=[4])).response[4] == 7

    used = {"id": [1, "2", object()], "values": [numpy.eye(2), [numpy.inf], []], "names": [{1: "a"}, None, None]}
    done = allcall.Map(lab.address, ECHO, select="{id, values, names}")(pandas.DataFrame(used))
    assert done.status.tolist() == ["OK", "OK", "INVALID_ARGUMENT"]
    assert done.response[:2].tolist() == [
        {"id": 1, "values": [1, 0, 0, 1], "names": [(1, "a")]},
        {"id": 2, "values": [numpy.inf], "names": []},
    ]
    objects = polars.DataFrame({"data": polars.Series([object()])})
    assert allcall.Map(lab.address, ECHO)(objects)["status"].to_list() == ["INVALID_ARGUMENT"]


def test_nan_is_missing_as_a_cell_and_a_number_inside_one(lab: Lab, tmp_path: Path) -> None:
    months = pandas.period_range("2020-01", periods=2, freq="M")
    frame = pandas.DataFrame({"id": [numpy.nan, 2], "values": [numpy.array([numpy.nan]), numpy.nan], "text": months})
    done = allcall.Map(lab.address, ECHO, select="{id, text, nan: (.values | length)}")(frame)
    assert done.response.tolist() == [{"id": 0, "text": "2020-01", "nan": 1}, {"id": 2, "text": "2020-02", "nan": 0}]
    done[["response"]].to_parquet(tmp_path / "done")
    saved = pyarrow.parquet.read_table(tmp_path / "done").to_pandas(ignore_metadata=True)
    assert saved.response.tolist() == done.response.tolist()


@pytest.mark.parametrize("form", ["base64", "text", "hex"])
def test_bytes_objects_are_sent_as_they_are_in_every_form(lab: Lab, lab_pb2: Any, form: Any) -> None:
    message = lab_pb2.Sample(data=b"ab\xff", names={1: "a"}, time={"seconds": 1}, numbers={"values": [0.5]})
    for options in [{"data": {"data": b"ab\xff"}}, {"map": lambda _: message}]:
        f = allcall.Map(lab.address, ECHO, bytes=form, select=".data", **options)
        assert f(pyarrow.table({"id": [1]}))["response"].to_pylist() == [b"ab\xff"]
