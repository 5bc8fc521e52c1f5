//! A job's results as Arrow and as Parquet, under the simulated clock.

mod columns;
mod files;
mod properties;
mod types;

use allcall_core::rows::{Expression, Job, JobOptions, ResultRow, ResultTypes, Row, WriteOptions, Writer};
use allcall_core::schema::prost_reflect::prost_types::FileDescriptorSet;
use allcall_core::schema::{BytesAs, Schema, parse_proto};
use allcall_core::sim::{Script, Sim};
use allcall_core::{Bytes, Status};
use allcall_tables::{ParquetResults, write_parquet};
use arrow_array::RecordBatch;
use arrow_schema::DataType;
use futures_util::{FutureExt, StreamExt, stream};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use prost::Message;
use serde_json::Value;
use std::fs::File;
use std::io::Cursor;
use std::sync::Mutex;

const ECHO: &str = "shop.Shop/Echo";

const MORE: &str = r#"
    syntax = "proto3";
    package more;
    import "shop.proto";
    message Nothing {}
    message Tensor { repeated float floats = 1; repeated double doubles = 2; bytes raw = 3; Nothing nothing = 4; }
    service More {
        rpc Infer(Nothing) returns (Tensor);
        rpc Watch(Nothing) returns (stream shop.Item);
        rpc Ping(Nothing) returns (Nothing);
    }
"#;

fn schema_with(source: &str) -> Schema {
    let fixture = |name: &str| {
        let path = format!("{}/../../tests/fixtures/schemas/{name}", env!("CARGO_MANIFEST_DIR"));
        parse_proto(name, &std::fs::read_to_string(path).unwrap()).unwrap()
    };
    let mut file = Vec::from(["shop.proto", "money.proto", "legacy.proto"].map(fixture));
    file.push(parse_proto("more.proto", source).unwrap());
    Schema::from_descriptor_set(&FileDescriptorSet { file }.encode_to_vec()).unwrap()
}

fn schema() -> Schema {
    static SCHEMA: std::sync::LazyLock<Schema> = std::sync::LazyLock::new(|| schema_with(MORE));
    SCHEMA.clone()
}

fn encode(message: &str, json: &str) -> Bytes {
    let schema = schema();
    schema.json().encode(&schema.message(message).unwrap(), json).now_or_never().unwrap().unwrap()
}

fn order(json: &str) -> Script {
    Script::reply(encode("shop.Order", json))
}

fn options(method: &str) -> JobOptions {
    JobOptions::new().addresses(["a:1"]).method(method).schema(schema())
}

fn jq(code: &str) -> Expression {
    Expression::jq(code).unwrap()
}

fn empty_rows(count: usize) -> Vec<Row> {
    (0..count).map(|_| Row::request("{}")).collect()
}

/// Runs a job whose calls get these replies in turn. `before` sees the job before it starts.
fn run<T>(
    options: JobOptions,
    rows: Vec<Row>,
    replies: Vec<Script>,
    before: impl AsyncFnOnce(&mut Job) -> Result<T, Status>,
) -> Result<(T, Vec<ResultRow>, ResultTypes), Status> {
    let (sim, replies) = (Sim::new(), Mutex::new(replies.into_iter()));
    let client = sim.dispatcher(move |_| replies.lock().unwrap().next().unwrap());
    sim.run(async {
        let mut job = Job::new(&client, options).await;
        let seen = before(&mut job).await?;
        let run = job.start(stream::iter(rows.into_iter().map(Ok))).await?;
        let types = run.preview().result_types();
        Ok((seen, run.collect().await, types))
    })
}

/// The columns of a job with Arrow responses.
fn columns(
    options: JobOptions,
    given: Option<DataType>,
    rows: usize,
    replies: Vec<Script>,
) -> Result<RecordBatch, Status> {
    let (mut columns, results, _) =
        run(options.arrow_responses(given), empty_rows(rows), replies, async |job| job.result_columns().await)?;
    results.iter().for_each(|row| columns.push(row));
    Ok(columns.finish().remove(0))
}

/// The JSON Lines of a job, and their types.
fn journal(options: JobOptions, rows: Vec<Row>, replies: Vec<Script>) -> (String, ResultTypes) {
    let ((), results, types) = run(options, rows, replies, async |_| Ok(())).unwrap();
    let (mut writer, mut out) = (Writer::json_lines(WriteOptions::new()), Vec::new());
    results.iter().for_each(|row| writer.write(row, &mut out));
    (String::from_utf8(out).unwrap(), types)
}

fn parquet(lines: &str, types: &ResultTypes) -> File {
    let mut file = tempfile::tempfile().unwrap();
    write_parquet(Cursor::new(lines), &mut file, types).unwrap();
    file
}

fn read(file: &File) -> RecordBatch {
    let reader = ParquetRecordBatchReaderBuilder::try_new(file.try_clone().unwrap()).unwrap();
    let empty = RecordBatch::new_empty(reader.schema().clone());
    reader.with_batch_size(1 << 20).build().unwrap().next().map_or(empty, Result::unwrap)
}

fn lines_of(file: &File, bytes: BytesAs) -> String {
    let mut out = Vec::new();
    ParquetResults::open(file.try_clone().unwrap()).unwrap().write_json_lines(bytes, &mut out).unwrap();
    String::from_utf8(out).unwrap()
}

/// The table in the Parquet file of these rows, after checking that its own rows make the same table.
fn table(lines: &str, types: &ResultTypes, bytes: BytesAs) -> RecordBatch {
    let file = parquet(lines, types);
    let (first, again) = (read(&file), read(&parquet(&lines_of(&file, bytes), types)));
    assert_eq!(first.columns(), again.columns(), "{lines}");
    first
}

/// One column, as JSON with bytes in base64.
fn values(batch: &RecordBatch, column: &str) -> Value {
    let mut lines = String::new();
    let only = batch.project(&[batch.schema().index_of(column).unwrap()]).unwrap();
    allcall_core::rows::write_json_lines(&only, BytesAs::Base64, &mut lines).unwrap();
    let value = |line| serde_json::from_str::<serde_json::Map<_, _>>(line).unwrap().values().next().cloned();
    lines.lines().map(|line| value(line).unwrap_or_default()).collect()
}

/// A column's type in short, as in `{a: [Int64], b: json}`.
fn type_of(batch: &RecordBatch, column: &str) -> String {
    fn short(field: &arrow_schema::Field) -> String {
        match field.data_type() {
            _ if field.metadata().get("allcall").is_some_and(|form| form == "json") => "json".to_owned(),
            DataType::List(items) => format!("[{}]", short(items)),
            DataType::FixedSizeList(items, length) => format!("[{}; {length}]", short(items)),
            DataType::Map(entries, _) => format!("map{}", short(entries)),
            DataType::Struct(members) => {
                let members = members.iter().map(|member| format!("{}: {}", member.name(), short(member)));
                format!("{{{}}}", Vec::from_iter(members).join(", "))
            }
            other => other.to_string(),
        }
    }
    short(batch.schema().field_with_name(column).unwrap())
}
