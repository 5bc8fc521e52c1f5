//! A job's result rows as JavaScript takes them: as text, or counted in groups.

use super::values::object;
use crate::fields::Fields;
use crate::hints;
use allcall_core::Status;
use allcall_core::rows::{Group, Groups, ResultRow, Run, WriteOptions, Writer};
use futures_util::{FutureExt, StreamExt};
use js_sys::Array;
use std::cell::RefCell;
use wasm_bindgen::prelude::*;

/// Most rows handed over at a time. They leave the container's budget, so this bounds the excess.
const CHUNK: u32 = 16;

#[wasm_bindgen]
extern "C" {
    /// Words the hints in a job's rows.
    pub type Wording;

    #[wasm_bindgen(method)]
    fn message(this: &Wording, problem: &str, hint: &str) -> String;
}

thread_local! {
    /// The message of the row that is being written. A writer takes a plain function, which cannot hold a `Wording`.
    static MESSAGE: RefCell<String> = const { RefCell::new(String::new()) };
}

pub(super) struct ResultRows {
    run: Run,
    json_lines: Writer,
    csv: Option<Writer>,
    /// The rows that wait for the response that settles the columns of the CSV.
    waiting: Vec<ResultRow>,
    wording: Wording,
}

impl ResultRows {
    pub(super) fn new(run: Run, settings: &Fields, wording: Wording) -> Self {
        let writing = WriteOptions::new()
            .metadata(settings.is_set("keepMetadata"))
            .formula_guard(settings.flag("formulaGuard").unwrap_or(true))
            .wording(|_| MESSAGE.with_borrow(String::clone))
            .notes(run.notes());
        let csv = settings.is_set("csv").then(|| Writer::csv(run.preview(), writing.clone()));
        Self { run, json_lines: Writer::json_lines(writing), csv, waiting: Vec::new(), wording }
    }

    /// The header line of the CSV. It is empty without a CSV, and until the columns are settled.
    pub(super) fn csv_header(&self) -> JsValue {
        text(self.csv.as_ref().map_or(&[], Writer::header))
    }

    /// Some rows, and none at the end. It then fails if the input could not be read to its end.
    pub(super) async fn next_chunk(&mut self) -> Result<JsValue, Status> {
        let chunk = Array::new();
        while chunk.length() < CHUNK {
            let next = if chunk.length() == 0 { Some(self.run.next().await) } else { self.run.next().now_or_never() };
            match next {
                Some(Some(row)) => self.add(row, &chunk),
                Some(None) => {
                    self.finish_csv(&chunk);
                    break;
                }
                None => break,
            }
        }
        if chunk.length() == 0 {
            self.check_input()?;
        }
        Ok(self.progress(chunk))
    }

    /// The groups of all the rows, the largest first.
    pub(super) async fn groups(&mut self) -> Result<JsValue, Status> {
        let mut groups = Groups::new();
        while let Some(row) = self.run.next().await {
            groups.add(&row);
        }
        self.check_input()?;
        Ok(self.progress(groups.sorted().into_iter().map(group).collect()))
    }

    fn check_input(&self) -> Result<(), Status> {
        self.run.report().error().cloned().map_or(Ok(()), Err)
    }

    fn progress(&self, items: Array) -> JsValue {
        let (stopped, ok) = (self.run.stopped().map(crate::run::stop_name), self.run.report().is_success());
        object([("items", items.into()), ("stopped", stopped.into()), ("ok", ok.into())])
    }

    fn add(&mut self, row: ResultRow, chunk: &Array) {
        let Some(unsettled) = self.csv.as_mut().filter(|csv| csv.header().is_empty()) else {
            chunk.push(&self.write(&row, Vec::new()));
            return;
        };
        // The writer gives the rows that it held back as one text. They are written again, so that each has its own.
        unsettled.write(&row, &mut Vec::new());
        self.waiting.push(row);
        if !unsettled.header().is_empty() {
            self.finish_csv(chunk);
        }
    }

    /// Settles the columns, and adds the rows that waited for them. The first comes with the header.
    fn finish_csv(&mut self, chunk: &Array) {
        let Some(csv) = &mut self.csv else { return };
        csv.finish(&mut Vec::new());
        let mut header = csv.header().to_vec();
        for row in std::mem::take(&mut self.waiting) {
            chunk.push(&self.write(&row, std::mem::take(&mut header)));
        }
    }

    fn write(&mut self, row: &ResultRow, csv_header: Vec<u8>) -> JsValue {
        let failure = row.outcome().and_then(|outcome| outcome.result.as_ref().err());
        let hinted = failure.filter(|status| status.hint().is_some());
        let (problem, hint) = (hinted.map_or("", Status::message), hinted.map_or("", hints::name_of));
        if hinted.is_some() {
            MESSAGE.set(self.wording.message(problem, hint));
        }
        let line = |writer: &mut Writer, mut line: Vec<u8>| {
            writer.write(row, &mut line);
            text(&line)
        };
        let jsonl = line(&mut self.json_lines, Vec::new());
        let csv = self.csv.as_mut().map(|csv| line(csv, csv_header));
        object([("jsonl", jsonl), ("csv", csv.into()), ("problem", problem.into()), ("hint", hint.into())])
    }
}

fn group(group: &Group) -> JsValue {
    object([
        ("code", (group.code() as i32).into()),
        ("value", group.value.as_deref().into()),
        ("problem", group.failure.as_ref().map_or("", Status::message).into()),
        ("hint", group.failure.as_ref().map_or("", hints::name_of).into()),
        ("count", (group.count as f64).into()),
        ("addresses", group.addresses.iter().map(JsValue::from).collect::<Array>().into()),
    ])
}

fn text(utf8: &[u8]) -> JsValue {
    String::from_utf8_lossy(utf8).as_ref().into()
}
