//! Jobs under the simulated clock, natively and in a browser. The command's tests run the table of cases for files.

mod batches;
mod jobs;
mod replies;
mod request_streams;
mod writing;

use allcall_core::rows::{Job, JobOptions, Report, ResultRow, Row};
use allcall_core::sim::Sim;
use allcall_core::{Code, Dispatcher, Status};
use futures_util::{StreamExt, stream};

#[cfg(target_arch = "wasm32")]
wasm_bindgen_test::wasm_bindgen_test_configure!(run_in_browser);

const CHECK: &str = "grpc.health.v1.Health/Check";
const WATCH: &str = "grpc.health.v1.Health/Watch";
const SERVING: &[u8] = b"\x08\x01";
/// A field that is cut short.
const GARBLED: &[u8] = b"\x0a\x05";

fn options(method: &str) -> JobOptions {
    JobOptions::new().addresses(["a:1"]).method(method)
}

fn empty_rows(count: usize) -> Vec<Row> {
    (0..count).map(|_| Row::request("{}")).collect()
}

fn run(
    sim: &Sim,
    client: &Dispatcher,
    options: JobOptions,
    rows: Vec<Row>,
) -> Result<(Vec<ResultRow>, Report), Status> {
    sim.run(async {
        let mut run = Job::new(client, options).await.start(stream::iter(rows.into_iter().map(Ok))).await?;
        Ok((run.by_ref().collect().await, run.report().clone()))
    })
}

/// The codes of the outcomes.
fn codes(rows: &[ResultRow]) -> Vec<Code> {
    rows.iter().filter_map(ResultRow::outcome).map(|outcome| outcome.code()).collect()
}
