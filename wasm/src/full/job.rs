//! A job from the bytes of a file, whose result rows JavaScript takes as text.

use super::rows::cell_reading;
use super::values::{object, promise};
use super::{Task, Types};
use crate::error::StatusError;
use crate::fields::Fields;
use crate::{Connections, hints, run};
use allcall_core::rows::{
    InputFormat, Job, JobOptions, Layout, Notes, Pairing, ReadOptions, Reader, ResultRow, Row, Run, WriteOptions,
    Writer,
};
use allcall_core::{Bytes, Cancel, Status};
use futures_util::{FutureExt, Stream, StreamExt, stream};
use js_sys::{Array, Promise};
use std::cell::RefCell;
use std::{io::Cursor, iter, rc::Rc};
use wasm_bindgen::prelude::*;

/// Most rows handed over at a time. They leave the container's budget, so this bounds the excess.
const CHUNK: usize = 16;

#[wasm_bindgen]
extern "C" {
    /// Words the hints in a job's rows.
    pub type Wording;

    #[wasm_bindgen(method)]
    fn message(this: &Wording, problem: &str, hint: &str) -> String;
}

#[wasm_bindgen(raw_module = "../full/text.js")]
extern "C" {
    #[wasm_bindgen(js_name = textIn)]
    fn text_in(encoding: &str, bytes: &[u8]) -> Option<String>;
}

thread_local! {
    /// The message of the row that is being written. A writer takes a plain function, which cannot hold a `Wording`.
    static MESSAGE: RefCell<String> = const { RefCell::new(String::new()) };
}

/// Finds the method and goes through `settings.input`. The task resolves to a [`JobRun`] that has sent nothing yet.
#[wasm_bindgen(js_name = startJob)]
pub fn start_job(
    connections: &Connections,
    types: &Types,
    settings: &Fields,
    wording: Wording,
) -> Result<Task, StatusError> {
    let cancel = Cancel::new();
    let dispatcher = connections.dispatcher(settings)?.with(|options| options.cancel(cancel.clone()));
    let (options, reading) = (job_options(types, settings)?, read_options(settings)?);
    let input = Bytes::from(settings.bytes("input").unwrap_or_default());
    let repeat = settings.number("repeat").unwrap_or(1.0) as usize;
    let writing = WriteOptions::new()
        .metadata(settings.is_set("keepMetadata"))
        .formula_guard(settings.flag("formulaGuard").unwrap_or(true))
        .wording(|_| MESSAGE.with_borrow(String::clone));
    let has_csv = settings.is_set("csv");
    Ok(Task::new(cancel.clone(), async move {
        let mut job = Job::new(&dispatcher, options).await;
        // The first pass leaves the notes, so that the caller has them all before any call.
        let (reader, mut calls) = (job.reader(reading).await?, 0);
        let input = reader.to_utf8(input, decode)?;
        job.survey(rows(&reader, &input, repeat), |row| calls += row.addresses.len().max(1)).await;
        let run = job.start(rows(&reader.with_own_notes(), &input, repeat)).await?;

        let (notes, writing) = (run.notes().clone(), writing.notes(run.notes()));
        let csv = has_csv.then(|| Writer::csv(run.preview(), writing.clone()));
        let csv_header = text(csv.as_ref().map_or(&[], Writer::header));
        let rows = ResultRows { run, json_lines: Writer::json_lines(writing), csv, wording };
        Ok(JobRun { rows: Rc::new(Some(rows).into()), cancel, notes, calls, csv_header }.into())
    }))
}

/// The host's decoders spare this entry the tables of the East Asian encodings.
fn decode(encoding: &str, bytes: &[u8]) -> Result<String, Status> {
    text_in(encoding, bytes).ok_or_else(|| Status::invalid_argument(format!("this host cannot decode {encoding}")))
}

fn job_options(types: &Types, settings: &Fields) -> Result<JobOptions, Status> {
    let pairing = match (settings.is_set("cross"), settings.is_set("spread")) {
        (true, _) => Pairing::Cross,
        (_, true) => Pairing::Spread,
        _ => Pairing::InOrder,
    };
    let mut options = types.job_options(settings)?.pairing(pairing).copy_input(settings.is_set("copyInput"));
    if let Some(addresses) = settings.texts("addresses") {
        options = options.addresses(addresses);
    }
    if let Some(method) = settings.text("method") {
        options = options.method(method);
    }
    if let Some(request) = settings.text("request") {
        options = options.request(request);
    }
    Ok(options)
}

fn read_options(settings: &Fields) -> Result<ReadOptions, Status> {
    let name = settings.text("name").unwrap_or_default();
    let format = match settings.text("format").as_deref() {
        Some("csv") => InputFormat::Csv,
        Some("tsv") => InputFormat::Tsv,
        Some(_) => InputFormat::Json,
        None => InputFormat::of_name(&name),
    };
    let (mark, order, offset) = cell_reading(settings);
    Ok(ReadOptions::new(name, format)
        .layout(if settings.is_set("hasCalls") { Layout::Calls } else { Layout::Requests })
        .encoding(settings.text("encoding").map(|name| name.parse()).transpose()?)
        .all_rows(settings.is_set("allRows"))
        .quotes(settings.flag("quotes").unwrap_or(true))
        .ignore_unknown_columns(settings.is_set("ignoreUnknownColumns"))
        .decimal_mark(mark)
        .date_order(order)
        .utc_offset(offset))
}

/// The rows of `input`, `times` times over. Only the first time leaves notes.
fn rows(reader: &Reader, input: &Bytes, times: usize) -> impl Stream<Item = Result<Row, Status>> + use<> {
    let readers = iter::once(reader.clone()).chain(iter::repeat(reader.with_own_notes()));
    let input = input.clone();
    stream::iter(readers.take(times).flat_map(move |reader| reader.utf8_rows(Cursor::new(input.clone()))))
}

fn text(utf8: &[u8]) -> JsValue {
    String::from_utf8_lossy(utf8).as_ref().into()
}

/// A job under way. Freeing it aborts its calls, once no `next` is waiting.
#[wasm_bindgen]
pub struct JobRun {
    /// Empty while a `next` is waiting.
    rows: Rc<RefCell<Option<ResultRows>>>,
    cancel: Cancel,
    notes: Notes,
    calls: usize,
    csv_header: JsValue,
}

#[wasm_bindgen]
impl JobRun {
    /// How many calls the input makes.
    pub fn calls(&self) -> usize {
        self.calls
    }

    /// The header line of the CSV, if that was asked for.
    #[wasm_bindgen(js_name = csvHeader)]
    pub fn csv_header(&self) -> JsValue {
        self.csv_header.clone()
    }

    /// The notes since this was last called.
    #[wasm_bindgen(js_name = takeNotes)]
    pub fn take_notes(&self) -> Array {
        let notes = self.notes.take().into_iter().map(|note| {
            let hint = hints::name(note.hint).into();
            object([("problem", note.message.into()), ("hint", hint), ("isWarning", note.is_warning.into())])
        });
        notes.collect()
    }

    /// Resolves to some rows, and to none at the end. It then rejects if the input could not be read to its end.
    pub fn next(&self) -> Promise {
        let slot = self.rows.clone();
        promise(async move {
            let mut rows = slot.take().expect("JavaScript awaits each `next`");
            let chunk = rows.next_chunk().await;
            slot.replace(Some(rows));
            chunk
        })
    }

    /// Stops the job. Its unfinished calls still get their rows.
    pub fn cancel(&self) {
        self.cancel.cancel();
    }
}

struct ResultRows {
    run: Run,
    json_lines: Writer,
    csv: Option<Writer>,
    wording: Wording,
}

impl ResultRows {
    async fn next_chunk(&mut self) -> Result<JsValue, Status> {
        let chunk = Array::new();
        let mut next = self.run.next().await;
        if let (None, Some(error)) = (&next, self.run.report().error()) {
            return Err(error.clone());
        }
        while let Some(row) = next.take() {
            if (chunk.push(&self.write(&row)) as usize) < CHUNK {
                next = self.run.next().now_or_never().flatten();
            }
        }
        let (stopped, ok) = (self.run.stopped().map(run::stop_name), self.run.report().is_success());
        Ok(object([("rows", chunk.into()), ("stopped", stopped.into()), ("ok", ok.into())]))
    }

    fn write(&mut self, row: &ResultRow) -> JsValue {
        let failure = row.outcome().and_then(|outcome| outcome.result.as_ref().err());
        let hinted = failure.filter(|status| status.hint().is_some());
        let (problem, hint) = (hinted.map_or("", Status::message), hinted.map_or("", hints::name_of));
        if hinted.is_some() {
            MESSAGE.set(self.wording.message(problem, hint));
        }
        let line = |writer: &mut Writer| {
            let mut line = Vec::new();
            writer.write(row, &mut line);
            text(&line)
        };
        let (jsonl, csv) = (line(&mut self.json_lines), self.csv.as_mut().map(line).into());
        object([("jsonl", jsonl), ("csv", csv), ("problem", problem.into()), ("hint", hint.into())])
    }
}
