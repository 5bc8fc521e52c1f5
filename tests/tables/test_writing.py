"""Results in Parquet, as pyarrow, Polars and DuckDB read them."""

import datetime
import io
import json
import subprocess
import time
from pathlib import Path

import duckdb
import polars
import pyarrow
import pyarrow.parquet
import pytest

SAMPLE = {
    "id": 1,
    "data": "/wA=",
    "unsigned": str(2**64 - 1),
    "values": [0.5, "NaN"],
    "time": "2030-01-02T09:30:00.250Z",
    "names": {"3": "c"},
    "numbers": {"values": [0.1]},
}


def write_rows(rows):
    Path("in.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return ["--requests", "in.jsonl"]


def test_a_response_is_a_struct_with_the_types_of_its_fields(lab):
    lab.run(*lab.echo, *write_rows([SAMPLE, {"fail": 5}]), "-o", "out.parquet", status=1)
    table = pyarrow.parquet.read_table("out.parquet")
    types = {field.name: field.type for field in table["response"].type}
    assert (types["id"], types["big"], types["unsigned"]) == (pyarrow.int32(), pyarrow.int64(), pyarrow.uint64())
    assert (types["data"], types["values"]) == (pyarrow.binary(), pyarrow.list_(pyarrow.float32()))
    first, second = table["response"].to_pylist()
    assert (first["data"], first["unsigned"], first["text"], second) == (b"\xff\0", 2**64 - 1, "", None)
    assert first["time"] == datetime.datetime(2030, 1, 2, 9, 30, 0, 250_000, datetime.UTC)
    assert (first["names"], first["numbers"]) == ([(3, "c")], {"values": [0.1]})
    assert polars.read_parquet("out.parquet")["response"].struct["id"].to_list() == [1, None]
    query = "select status, response.values[1], isnan(response.values[2]) from 'out.parquet'"
    assert duckdb.sql(query).fetchall() == [("OK", 0.5, True), ("NOT_FOUND", None, None)]


@pytest.mark.parametrize(
    ("select", "of_type", "values"),
    [
        (".id", pyarrow.int32(), [1, 0]),
        (".id / 2", pyarrow.float64(), [0.5, 0]),
        ("[[.big], [.id]] | transpose[][0]", pyarrow.int64(), [0, 0]),
        (".id == 1", pyarrow.bool_(), [True, False]),
        ("{n: .big, data}", pyarrow.struct({"n": pyarrow.int64(), "data": pyarrow.binary()}), None),
        ('if .id == 1 then "one" else [2] end', None, ['"one"', "[2]"]),
    ],
)
def test_a_selected_response_is_a_plain_value(lab, select, of_type, values):
    piped = lab.run(*lab.echo, *write_rows([SAMPLE, {}]), "--select", select, "--format", "parquet").stdout
    column = pyarrow.parquet.read_table(io.BytesIO(piped))["response"]
    assert of_type is None or column.type == of_type
    assert values is None or column.to_pylist() == values


def test_kept_columns_keep_their_types_also_through_a_resume(lab):
    kept = {
        "name": ["a", "b"],
        "small": pyarrow.array([1, None], pyarrow.int8()),
        "blob": [b"\xff", b""],
        "day": [datetime.date(2030, 1, 2), None],
        "seen": pyarrow.array([1, 2], pyarrow.timestamp("us", "UTC")),
        "vector": pyarrow.array([[0.1], []], pyarrow.list_(pyarrow.float32())),
    }
    command = [*lab.echo, "--requests", "in.parquet", "--keep", ",".join(kept), "--key", "name"]
    for fail, status in [(5, 1), (0, 0), (0, 0)]:
        pyarrow.parquet.write_table(pyarrow.table({**kept, "id": [1, 2], "fail": [0, fail]}), "in.parquet")
        lab.run(*command, "-o", "out.parquet", "--resume", status=status)
        back = pyarrow.Table.from_struct_array(pyarrow.parquet.read_table("out.parquet")["input"])
        assert back == pyarrow.table(kept)
    assert lab.seen() == [1, 2, 2]


@pytest.mark.parametrize("form", ["base64", "hex"])
def test_a_kill_loses_only_the_call_in_flight_and_a_resume_changes_no_value(lab, form):
    command = [*lab.echo, "--bytes", form, "--key", "id", "-o", "out.parquet", "--resume"]
    sample = {**SAMPLE, "values": [0.1], "data": "ff00"}

    def rows(count, slow=0):
        return write_rows({**sample, "id": id, "delay_ms": 600_000 if id == slow else 0} for id in range(1, count + 1))

    lab.run(*command, *rows(5))
    before = pyarrow.parquet.read_table("out.parquet")
    journal, deadline = Path("out.parquet.allcall-journal"), time.monotonic() + 60
    with subprocess.Popen([lab.program, *command, *rows(20, slow=6)]) as process:
        while not journal.exists() or journal.read_bytes().count(b"\n") < 19:
            assert process.poll() is None and time.monotonic() < deadline
            time.sleep(0.02)
        process.kill()
    assert pyarrow.parquet.read_table("out.parquet") == before

    lab.run(*command, *rows(20))
    after = pyarrow.parquet.read_table("out.parquet")
    assert after[:5] == before
    assert [response["id"] for response in after["response"].to_pylist()] == list(range(1, 21))
    assert lab.seen() == sorted([*range(1, 21), 6])
    assert sorted(path.name for path in Path().iterdir()) == ["in.jsonl", "out.parquet"]


def test_the_messages_of_a_stream_are_rows(lab):
    command = ["call", lab.address, "lab.Lab/Count", *write_rows([{"id": 2}]), "--select", ".id"]
    for _ in range(2):
        lab.run(*command, "-o", "out.parquet", "--resume")
        rows = polars.read_parquet("out.parquet").select("seq", "status", "response").rows()
        assert rows == [(0, None, 0), (1, None, 1), (None, "OK", None)]


def test_parquet_that_holds_no_results_is_left_alone(lab):
    polars.DataFrame({"id": [1]}).write_parquet("mine.parquet")
    before = Path("mine.parquet").read_bytes()
    assert "not one of allcall's results" in lab.refusal("-o", "mine.parquet", "--resume")
    assert [path.read_bytes() for path in Path().iterdir()] == [before]


def test_a_table_that_is_saved_again_as_csv_is_not_sent_again(lab):
    table = polars.DataFrame({"id": [1, 2, 3], "big": [7, None, 9], "text": ["a", "b", ""]})
    command = [*lab.echo, "--key", "id", "--keep", "big", "-o", "out.csv", "--resume", "--requests"]
    table.write_parquet("in.parquet")
    lab.run(*command, "in.parquet")
    assert (lab.seen(), polars.read_csv("out.csv")["input.big"].to_list()) == ([1, 2, 3], [7, None, 9])
    table.with_columns(polars.col.text.replace("", None)).write_parquet("in.parquet")
    lab.run(*command, "in.parquet")
    assert lab.seen() == [3]
    table.write_csv("in.csv")
    lab.run(*command, "in.csv")
    assert lab.seen() == []
