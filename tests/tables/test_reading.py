"""Input files, as pyarrow, Polars, DuckDB and openpyxl write them."""

import datetime
import decimal
import gzip
import random
import subprocess
from pathlib import Path

import duckdb
import openpyxl
import polars
import pyarrow
import pyarrow.dataset
import pyarrow.feather
import pyarrow.parquet
import pytest

PLAIN = pyarrow.table({"id": [1, 2, 3], "text": ["Zoë", "007", 'a,"b"\nc'], "fail": [0, 5, 0]})
ECHOED = [{"id": 1, "text": "Zoë"}, None, {"id": 3, "text": 'a,"b"\nc'}]


def write_workbook(table, path):
    book = openpyxl.Workbook()
    for row in [table.column_names, *(row.values() for row in table.to_pylist())]:
        book.active.append(list(row))
    book.save(path)


def read_workbook(path):
    names, *rows = openpyxl.load_workbook(path).active.values
    return [dict(zip(names, row, strict=True)) for row in rows]


def write_stream(table, path):
    with pyarrow.ipc.new_stream(path, table.schema) as writer:
        writer.write_table(table, max_chunksize=2)


def write_packed(codec, to_text):
    def write(table, path):
        with pyarrow.CompressedOutputStream(path, codec) as file:
            file.write(to_text(polars.DataFrame(table)).encode())

    return write


def read_parquet(path):
    return pyarrow.parquet.read_table(path).to_pylist()


def read_csv(path):
    return polars.read_csv(path, schema=polars.DataFrame(PLAIN).schema).to_dicts()


def parquet_with(**options):
    return lambda table, path: pyarrow.parquet.write_table(table, path, **options), read_parquet


# Each file, with what writes it and what reads its rows.
FILES = {
    "snappy.parquet": parquet_with(row_group_size=2),
    "gzip.parquet": parquet_with(compression="gzip", data_page_version="2.0"),
    "lz4.parquet": parquet_with(compression="lz4", use_dictionary=False, write_page_checksum=True),
    "polars.parquet": (lambda table, path: polars.DataFrame(table).write_parquet(path), read_parquet),
    "duckdb.parquet": (lambda table, path: duckdb.from_arrow(table).write_parquet(path), read_parquet),
    "lz4.feather": (pyarrow.feather.write_feather, lambda path: pyarrow.feather.read_table(path).to_pylist()),
    "polars.arrow": (
        lambda table, path: polars.DataFrame(table).write_ipc(path),
        lambda path: polars.read_ipc(path).to_dicts(),
    ),
    "stream.arrows": (write_stream, lambda path: pyarrow.ipc.open_stream(path).read_all().to_pylist()),
    "book.xlsx": (write_workbook, read_workbook),
    "rows.csv.gz": (write_packed("gzip", polars.DataFrame.write_csv), read_csv),
    "rows.jsonl.zst": (
        write_packed("zstd", polars.DataFrame.write_ndjson),
        lambda path: polars.read_ndjson(path).to_dicts(),
    ),
}


@pytest.mark.parametrize("name", FILES)
def test_each_format_gives_the_same_calls_and_its_failed_rows_in_that_format(lab, name):
    write, read = FILES[name]
    write(PLAIN, name)
    assert lab.responses("--requests", name, "--failed", f"failed.{name}", status=1) == ECHOED
    assert read(f"failed.{name}") == [{"id": 2, "text": "007", "fail": 5}]
    assert lab.responses("--requests", f"failed.{name}", "--map", "{id, text}") == [{"id": 2, "text": "007"}]
    if ".csv" not in name:
        assert lab.responses("--requests", "-", stdin=Path(name).read_bytes(), status=1) == ECHOED


@pytest.mark.parametrize("name", FILES)
def test_a_damaged_file_is_an_error_and_never_a_crash(lab, name):
    FILES[name][0](PLAIN, name)
    whole, chance = Path(name).read_bytes(), random.Random(1)
    Path(name).write_bytes(whole[: len(whole) * 2 // 3])
    assert name in lab.refusal("--requests", name)
    for _ in range(8):
        damaged = bytearray(whole)
        for _ in range(3):
            damaged[chance.randrange(8, len(whole))] = chance.choice([0, 0x7F, 0xFF])
        Path(name).write_bytes(damaged)
        done = subprocess.run(
            [lab.program, *lab.echo, "--requests", name], capture_output=True, timeout=60, check=False
        )
        assert done.returncode in (0, 1, 2) and b"panicked" not in done.stderr, done.stderr


def test_typed_cells_reach_their_fields(lab):
    columns = {
        "id": pyarrow.array([decimal.Decimal("7.00")]),
        "text": pyarrow.array(["a"]).dictionary_encode(),
        "data": [b"\xff\x00"],
        "big": [2**63 - 1],
        "unsigned": pyarrow.array([2**64 - 1], pyarrow.uint64()),
        "values": pyarrow.array([[0.1, -2]], pyarrow.list_(pyarrow.float32(), 2)),
        "time": pyarrow.array([1_893_456_000_000_000_001], pyarrow.timestamp("ns", "Europe/Oslo")),
        "span": [datetime.timedelta(seconds=-1.5)],
        "names": pyarrow.array([[(3, "c")]], pyarrow.map_(pyarrow.int8(), pyarrow.string())),
        "numbers": [{"values": [0.25]}],
        "delay_ms": pyarrow.array([None], pyarrow.int32()),
    }
    pyarrow.parquet.write_table(pyarrow.table(columns), "in.parquet")
    expected = {
        "id": 7,
        "text": "a",
        "data": "/wA=",
        "big": str(2**63 - 1),
        "unsigned": str(2**64 - 1),
        "values": [0.1, -2],
        "time": "2030-01-01T00:00:00.000000001Z",
        "span": "-1.500s",
        "names": {"3": "c"},
        "numbers": {"values": [0.25]},
    }
    assert lab.responses("--requests", "in.parquet") == lab.responses("--requests", "in.parquet", "--map", ".")
    assert lab.responses("--requests", "in.parquet") == [expected]


def test_a_cell_that_does_not_fit_fails_its_row_alone(lab):
    polars.DataFrame({"id": [1.0, 2.5, 2.0**40, 4.0]}).write_parquet("in.parquet")
    rows = lab.rows(*lab.echo, "--requests", "in.parquet", status=1)
    assert [row["status"] for row in rows] == ["OK", "INVALID_ARGUMENT", "INVALID_ARGUMENT", "OK"]
    assert "row 2" in rows[1]["message"] and "2.5" in rows[1]["message"]
    assert lab.seen() == [1, 4]


def test_a_workbook_gives_its_dates_and_the_sheet_that_is_named(lab):
    book = openpyxl.Workbook()
    for row in [["Orders of March"], [], ["ID", "Text", "Time"], [1.0, 12, datetime.datetime(2030, 1, 2, 9, 30)]]:
        book.active.append(row)
    other = book.create_sheet("Late")
    for row in [["id"], [8]]:
        other.append(row)
    book.save("in.xlsx")
    assert "--utc-offset" in lab.rows(*lab.echo, "--requests", "in.xlsx", status=1)[0]["message"]
    flags = ["--requests", "in.xlsx", "--utc-offset", "+01:00"]
    assert lab.responses(*flags) == [{"id": 1, "text": "12", "time": "2030-01-02T08:30:00Z"}]
    assert "--sheet" in lab.run(*lab.echo, *flags).stderr
    assert lab.responses(*flags, "--sheet", "late") == [{"id": 8}]
    assert "Late" in lab.refusal(*flags, "--sheet", "Early")


def test_a_folder_or_several_files_are_one_input(lab):
    table = pyarrow.table({"id": [1, 2, 3], "text": ["a", "b c", "a"]})
    pyarrow.dataset.write_dataset(table, "parts", format="parquet", partitioning=["text"], partitioning_flavor="hive")
    Path("parts/_SUCCESS").touch()
    assert lab.responses("--requests", "parts") == table.take([0, 2, 1]).to_pylist()
    assert "input" in lab.refusal("--requests", "parts", "-o", "parts/out.parquet")

    Path("a.csv").write_text("id,text\n1,a\n")
    Path("b.csv").write_text("text,id\nb,2")
    Path("c.jsonl.gz").write_bytes(gzip.compress(b'{"id": 3}'))
    both = [{"id": 1, "text": "a"}, {"id": 2, "text": "b"}]
    assert lab.responses("--requests", "a.csv", "b.csv") == lab.responses("--requests", "*.csv") == both
    assert lab.responses("--requests", "*.csv", "--requests", "c.jsonl.gz") == [*both, {"id": 3}]

    lab.seen()
    Path("d.csv").write_text("id,txet\n4,d\n")
    assert "d.csv" in lab.refusal("--requests", "*.csv")
    assert lab.seen() == []


def test_a_file_of_another_type_is_named_for_what_it_is(lab):
    pyarrow.parquet.write_table(PLAIN, "parquet.csv")
    Path("text.parquet").write_text("id\n1\n")
    Path("page.csv").write_text("<!DOCTYPE html><html>Sign in</html>")
    Path("old.xls").write_bytes(b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600))
    named = {"parquet.csv": "is Parquet", "text.parquet": "is not Parquet", "page.csv": "HTML", "old.xls": ".xls,"}
    for name, words in named.items():
        assert words in lab.refusal("--requests", name)


def test_cells_are_read_as_duckdb_exports_them(lab):
    duckdb.sql(
        """copy (select null::int as id, [0.5, 2] as "values", timestamptz '2030-01-02 09:30:00.5+01' as time,
            interval '1 day 2 hours 3 seconds' as span) to 'in.csv' (nullstr '\\N')"""
    )
    expected = {"values": [0.5, 2], "time": "2030-01-02T08:30:00.500Z", "span": "93603s"}
    assert lab.responses("--requests", "in.csv") == [expected]


def test_each_file_of_a_batched_job_keeps_its_own_rules_for_cells(lab):
    Path("a.csv").write_text("id,x\n1,0.5\n")
    Path("b.csv").write_text("id;x\n2;1.234\n3;0,5\n")
    flags = ["--requests", "*.csv", "--batch", 9, "--map", "{values: map(.x)}", "--each", ".values[]"]
    assert [row.get("response") for row in lab.rows("call", lab.address, "lab.Lab/Double", *flags, status=1)] == [
        1,
        None,
        1,
    ]


def test_slips_in_a_map_are_named(lab):
    Path("in.jsonl").write_text('{"id": 1}\n{"body": "x"}\n')
    command = [*lab.echo, "--requests", "in.jsonl", "--map"]
    assert lab.run(*command, "{id, text: .body}").stderr == ""
    assert "`bdy`; did you mean `body`" in lab.run(*command, "{text: .bdy}").stderr
    assert "without batches it gets one row" in lab.run(*command, "{shape: map(.id)}", status=1).stderr
    assert "with batches it gets an array" in lab.run(*command, "{id}", "--batch", 2, status=1).stderr
