//! Parquet files of result rows.

use crate::{ECHO, empty_rows, encode, journal, jq, lines_of, options, order, parquet, read, table, type_of, values};
use allcall_core::Code;
use allcall_core::rows::{JobOptions, ResultTypes, Row};
use allcall_core::schema::BytesAs;
use allcall_core::sim::Script;
use allcall_tables::{ParquetResults, write_parquet};
use arrow_array::RecordBatch;
use serde_json::json;
use std::io::{Cursor, Seek, Write};

fn of_job(options: JobOptions, replies: Vec<Script>) -> RecordBatch {
    let (lines, types) = journal(options, empty_rows(replies.len()), replies);
    table(&lines, &types, BytesAs::Base64)
}

fn names(table: &RecordBatch) -> String {
    Vec::from_iter(table.schema().fields().iter().map(|field| field.name().as_str())).join(" ")
}

fn row(response: &str) -> String {
    format!("{{\"index\":0,\"code\":0,\"response\":{response}}}\n")
}

#[test]
fn a_rows_own_members_come_back_as_they_were() {
    let lines = concat!(
        r#"{"index":0,"address":"a:1","seq":0,"response":1.5,"time":"2030-01-31T09:30:00.250Z","input":{"id":"007"},"job":"2-ab"}"#,
        "\n",
        r#"{"index":0,"address":"a:1","method":"p.S/M","code":5,"status":"NOT_FOUND","message":"é\n","details":[{"@type":"t"}],"#,
        r#""attempts":2,"elapsed_ms":1.25,"sent":true,"headers":{"a":"b"},"trailers":{},"input":{"id":"8"},"digest":"f0","job":"2-ab"}"#,
        "\n",
    );
    let file = parquet(lines, &ResultTypes::default());
    assert_eq!(lines_of(&file, BytesAs::Base64), lines);
    let table = read(&file);
    let types = ["index", "code", "elapsed_ms", "time", "headers", "details"].map(|name| type_of(&table, name));
    assert_eq!(types, ["Int64", "Int32", "Float64", "Timestamp(ms, \"UTC\")", "map{key: Utf8, value: Utf8}", "json"]);
}

#[test]
fn the_columns_do_not_depend_on_which_calls_succeeded() {
    let select = || options(ECHO).select(jq("{big, ratio, tags}"));
    let tables =
        [vec![order("{}")], vec![Script::status(Code::Unavailable)], vec![]].map(|replies| of_job(select(), replies));
    assert_eq!(type_of(&tables[0], "response"), "{big: Int64, ratio: Float32, tags: [Utf8]}");
    assert_eq!(
        names(&tables[0]),
        "index address method code status message response reply details attempts elapsed_ms sent"
    );
    assert!(tables.iter().all(|table| table.schema().fields() == tables[0].schema().fields()));
}

#[test]
fn bytes_are_bytes_in_each_form() {
    for form in [BytesAs::Base64, BytesAs::Hex, BytesAs::Text] {
        let replies = || vec![order(r#"{"blob": "/wA="}"#), order(r#"{"blob": "YWJjZA=="}"#)];
        for (options, expected) in [
            (options(ECHO).select(jq(".blob")), json!(["/wA=", "YWJjZA=="])),
            (options(ECHO).select(jq(".blob")).select_bytes(true), json!(["/wA=", "YWJjZA=="])),
        ] {
            let (lines, types) = journal(options.bytes(form), empty_rows(2), replies());
            assert_eq!(values(&table(&lines, &types, form), "response"), expected, "{form:?}");
        }
    }
}

#[test]
fn the_whole_reply_of_a_failed_call_has_a_column_of_its_own() {
    let replies = || vec![order(r#"{"count": 1, "tags": ["a"]}"#), order(r#"{"tags": ["b", "c"]}"#)];
    let table = of_job(options(ECHO).select(jq(".tags[]")), replies());
    assert_eq!(values(&table, "response"), json!(["a", null]));
    assert_eq!(values(&table, "reply"), json!([null, {"tags": ["b", "c"]}]));

    let table = of_job(options(ECHO).select(jq("{inverse: (1 / .count)}")), replies());
    assert_eq!(type_of(&table, "response"), "{inverse: Int64}");
    assert_eq!(values(&table, "reply")[1], json!({"tags": ["b", "c"]}));

    let table = of_job(options(ECHO).expect(jq(".count == 1")).select(jq(".tags")), replies());
    assert_eq!(
        (values(&table, "response"), values(&table, "reply")),
        (json!([["a"], ["b", "c"]]), json!([null, null]))
    );
}

#[test]
fn what_the_schema_does_not_tell_is_inferred_from_all_the_rows() {
    let table =
        of_job(options(ECHO).select(jq("{big, half: (.count / 2)}")), vec![order("{}"), order(r#"{"count": 1}"#)]);
    assert_eq!(type_of(&table, "response"), "{big: Int64, half: Float64}");

    let cases = [
        ("1", "-2", "Int64"),
        ("1", "18446744073709551615", "UInt64"),
        ("1", "0.5", "Float64"),
        ("\"NaN\"", "2", "Float64"),
        ("\"NaN\"", "\"two\"", "Utf8"),
        ("9007199254740993", "0.5", "json"),
        ("-1", "18446744073709551615", "json"),
        ("1", "\"2\"", "json"),
        ("null", "true", "Boolean"),
        ("[]", "[[1], null, [0.5]]", "[[Float64]]"),
        (r#"{"a": 1, "b": null}"#, r#"{"c": {}, "a": "x"}"#, "{a: json, b: Utf8, c: json}"),
        (r#"{"a": 1}"#, r#"{"a": 1, "a": 2}"#, "json"),
        ("{}", "[]", "json"),
        ("\"a\"", r#""\ud800""#, "json"),
    ];
    for (early, late, expected) in cases {
        // The first guess does not see the late value.
        let padded = format!("{}{}\n{}", row(early).trim_end(), " ".repeat(300_000), row(late));
        for lines in [padded, row(late) + &row(early)] {
            let table = crate::table(&lines, &ResultTypes::default(), BytesAs::Base64);
            if lines.len() > 300_000 || !expected.starts_with('{') {
                assert_eq!(type_of(&table, "response"), expected, "{early} {late}");
            }
        }
    }
}

#[test]
fn values_that_no_struct_suits_are_json_text() {
    let deep = format!("{}1{}", "[".repeat(5000), "]".repeat(5000));
    let table = table(&row(&deep), &ResultTypes::default(), BytesAs::Base64);
    assert_eq!(type_of(&table, "response"), format!("{}json{}", "[".repeat(12), "]".repeat(12)));

    let keyed = String::from_iter((0..300).map(|key| row(&format!("{{\"{key}\": 1}}"))));
    assert_eq!(type_of(&crate::table(&keyed, &ResultTypes::default(), BytesAs::Base64), "response"), "json");
}

#[test]
fn a_value_outside_the_schemas_type_widens_its_column() {
    let time = |times: &[&str]| {
        let replies = times.iter().map(|time| order(&format!(r#"{{"time": "{time}"}}"#))).collect();
        let table = of_job(options(ECHO).select(jq(".time")), replies);
        assert_eq!(values(&table, "response"), json!(times));
        type_of(&table, "response")
    };
    assert_eq!(time(&["2030-01-31T09:30:00.000001Z", "0001-01-01T00:00:00Z"]), "Timestamp(µs, \"UTC\")");
    assert_eq!(time(&["2030-01-31T09:30:00.000000001Z", "9999-12-31T23:59:59Z"]), "Utf8");

    // A server with a newer schema.
    let (_, types) = journal(options(ECHO).select(jq(".item")), vec![], vec![]);
    let table = table(&(row("{}") + &row(r#"{"name": "a", "age": 3}"#)), &types, BytesAs::Base64);
    let expected = json!([{"name": "", "data": "", "age": null}, {"name": "a", "data": "", "age": 3}]);
    assert_eq!(values(&table, "response"), expected);
}

#[test]
fn the_replies_of_several_methods_are_json_text() {
    let call = |method| Row::call(format!(r#"{{"method": "{method}"}}"#));
    // A job looks at its first 256 rows.
    for same in [1, 300] {
        let rows = (0..same).map(|_| call("more.More/Infer")).chain([call(ECHO)]).collect();
        let replies =
            (0..same).map(|_| Script::reply(encode("more.Tensor", r#"{"floats": [1]}"#))).chain([order("{}")]);
        let (lines, types) = journal(options(ECHO), rows, replies.collect());
        let responses = values(&table(&lines, &types, BytesAs::Base64), "response");
        assert_eq!((&responses[0], &responses[same]), (&json!({"floats": [1]}), &json!({})));
    }
}

#[test]
fn a_run_without_a_schema_keeps_the_types_of_the_earlier_one() {
    let (lines, types) = journal(options(ECHO), empty_rows(1), vec![order(r#"{"blob": "/w==", "ratio": 0.1}"#)]);
    let first = parquet(&lines, &types);
    let earlier = ParquetResults::open(first.try_clone().unwrap()).unwrap().types();
    let again = parquet(&lines_of(&first, BytesAs::Base64), &ResultTypes::default().or(earlier));
    assert_eq!(read(&again).columns(), read(&first).columns());
}

#[test]
fn other_files_and_damaged_ones_are_refused() {
    let error =
        write_parquet(Cursor::new(row("1") + "[1]\n"), &mut tempfile::tempfile().unwrap(), &ResultTypes::default());
    assert!(error.unwrap_err().message().starts_with("line 2: it is not a result row"));

    let (mut ours, mut bytes) = (parquet(&row("[1, 2]"), &ResultTypes::default()), Vec::new());
    let other = tempfile::tempfile().unwrap();
    parquet::arrow::ArrowWriter::try_new(&other, read(&ours).schema(), None).unwrap().close().unwrap();
    assert!(ParquetResults::open(other).unwrap_err().message().ends_with("not one of allcall's results"));

    ours.rewind().and_then(|()| std::io::copy(&mut ours, &mut bytes)).unwrap();
    let (mut random, mut refused) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..200 {
        let (mut damaged, mut file) = (bytes.clone(), tempfile::tempfile().unwrap());
        damaged[random.usize(..bytes.len())] ^= 1 << random.u8(..8);
        file.write_all(&damaged).unwrap();
        let read = ParquetResults::open(file).and_then(|file| file.write_json_lines(BytesAs::Base64, std::io::sink()));
        refused += usize::from(read.is_err());
    }
    assert!(refused > 20, "{refused}");
}
