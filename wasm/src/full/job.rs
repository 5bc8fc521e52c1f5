//! A job from the bytes of a file.

use super::result_rows::{ResultRows, Wording};
use super::rows::cell_reading;
use super::stages::with_stages;
use super::values::{notes, object, promise};
use super::{Task, Types, with_drain};
use crate::Connections;
use crate::error::StatusError;
use crate::fields::Fields;
use allcall_core::rows::{
    IndexSet, InputFormat, Job, JobOptions, Layout, Notes, Pairing, ReadOptions, Reader, Row, Run,
};
use allcall_core::{Bytes, Cancel, Dispatcher, Status};
use futures_util::{Stream, stream};
use js_sys::{Array, Promise};
use std::cell::RefCell;
use std::{io::Cursor, iter, rc::Rc};
use wasm_bindgen::prelude::*;

#[wasm_bindgen(raw_module = "../full/text.js")]
extern "C" {
    #[wasm_bindgen(js_name = textIn)]
    fn text_in(encoding: &str, bytes: &[u8]) -> Option<String>;
}

/// Finds the method and goes through `settings.input`. The task resolves to a [`JobRun`] that has sent nothing yet.
#[wasm_bindgen(js_name = startJob)]
pub fn start_job(
    connections: &Connections,
    types: &Types,
    settings: Fields,
    wording: Wording,
) -> Result<Task, StatusError> {
    let cancel = Cancel::new();
    let dispatcher = connections.dispatcher(&settings)?.with(|options| options.cancel(cancel.clone()));
    let (dispatcher, drain) = with_drain(&dispatcher, &settings);
    let plan = JobPlan::new(types, &settings)?;
    Ok(Task::new(cancel.clone(), async move {
        let (run, all_calls) = plan.start(&dispatcher, IndexSet::default()).await?;
        let (notes, calls) = (run.notes().clone(), run.preview().calls().unwrap_or(all_calls));
        let rows = ResultRows::new(run, &settings, wording);
        let outline = object([
            ("calls", (calls as f64).into()),
            ("excluded", (all_calls.saturating_sub(calls) as f64).into()),
            ("csvHeader", rows.csv_header()),
        ]);
        Ok(JobRun { rows: Rc::new(Some(rows).into()), cancel, drain, notes, outline }.into())
    }))
}

/// A job's options and its input, as the settings give them.
pub(crate) struct JobPlan {
    pub(crate) options: JobOptions,
    reading: ReadOptions,
    input: Bytes,
    repeat: usize,
    /// Whether the rows are the messages of one stream for each address.
    is_one_stream: bool,
}

impl JobPlan {
    pub(crate) fn new(types: &Types, settings: &Fields) -> Result<Self, Status> {
        Ok(Self {
            options: job_options(types, settings)?,
            reading: read_options(settings)?,
            input: settings.bytes("input").unwrap_or_default().into(),
            repeat: settings.number("repeat").unwrap_or(1.0) as usize,
            is_one_stream: settings.is_set("isOneStream"),
        })
    }

    /// A run that has sent nothing yet and leaves out the calls that are `done`, and how many calls the input has.
    pub(crate) async fn start(self, dispatcher: &Dispatcher, done: IndexSet) -> Result<(Run, u64), Status> {
        let Self { options, reading, input, repeat, is_one_stream } = self;
        let mut job = Job::new(dispatcher, options).await;
        job.skip(done);
        // The first pass leaves the notes, so that the caller has them all before any call.
        let (reader, mut all_calls) = (job.reader(reading).await?, 0);
        let input = reader.to_utf8(input, decode)?;
        if cfg!(feature = "console") && is_one_stream {
            let run = job.start_stream(rows(&reader, &input, 1)).await?;
            let calls = run.preview().calls().unwrap_or(0);
            return Ok((run, calls));
        }
        job.survey(rows(&reader, &input, repeat), |row| all_calls += row.addresses.len().max(1) as u64).await;
        Ok((job.start(rows(&reader.with_own_notes(), &input, repeat)).await?, all_calls))
    }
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
        options = options.base(request);
    }
    Ok(with_stages(options.exclude(settings.list("exclude")), settings))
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

/// A job under way. Freeing it aborts its calls, once no `next` or `groups` is waiting.
#[wasm_bindgen]
pub struct JobRun {
    /// Empty while one of those is waiting.
    rows: Rc<RefCell<Option<ResultRows>>>,
    cancel: Cancel,
    drain: Cancel,
    notes: Notes,
    outline: JsValue,
}

#[wasm_bindgen]
impl JobRun {
    /// What is known before any call: how many there are, how many are excluded, and the header of the CSV.
    pub fn outline(&self) -> JsValue {
        self.outline.clone()
    }

    /// The notes since this was last called.
    #[wasm_bindgen(js_name = takeNotes)]
    pub fn take_notes(&self) -> Array {
        notes(self.notes.take())
    }

    /// Resolves to some rows, and to none at the end. It then rejects if the input could not be read to its end.
    pub fn next(&self) -> Promise {
        self.with_rows(ResultRows::next_chunk)
    }

    /// Runs the job to its end, and resolves to the groups of its rows. It rejects as `next` does.
    pub fn groups(&self) -> Promise {
        self.with_rows(ResultRows::groups)
    }

    /// Stops the job. Its unfinished calls still get their rows.
    pub fn cancel(&self) {
        self.cancel.cancel();
    }

    /// Starts no further call, and lets the running ones finish.
    pub fn drain(&self) {
        self.drain.cancel();
    }
}

impl JobRun {
    fn with_rows(&self, read: impl AsyncFnOnce(&mut ResultRows) -> Result<JsValue, Status> + 'static) -> Promise {
        let slot = self.rows.clone();
        promise(async move {
            let mut rows = slot.take().expect("JavaScript awaits each read");
            let items = read(&mut rows).await;
            slot.replace(Some(rows));
            items
        })
    }
}
