//! A run of a job whose rows go into a [`ResultStore`].

use super::queued::OpeningStreams;
use super::result_store::{ResultStore, StoredRows};
use crate::Connections;
use crate::error::StatusError;
use crate::fields::Fields;
use crate::full::{JobPlan, Task, Types, notes, object, promise};
use crate::sink::millis;
use allcall_core::Cancel;
use allcall_core::rows::{Expression, IndexSet, Notes, ResultRow, Run};
use futures_util::{FutureExt, StreamExt};
use js_sys::{Array, Promise};
use std::cell::RefCell;
use std::rc::Rc;
use wasm_bindgen::prelude::*;

/// Most rows stored at a time. JavaScript looks at the store's size between chunks.
const CHUNK: usize = 16;

#[wasm_bindgen]
extern "C" {
    /// Is told of each row once it is in the store.
    pub type RowSink;

    #[wasm_bindgen(method)]
    #[allow(clippy::too_many_arguments, reason = "a row crosses the boundary in one call")]
    fn stored(
        this: &RowSink,
        id: f64,
        index: f64,
        line: Option<f64>,
        address: &str,
        seq: Option<f64>,
        code: Option<i32>,
        sent: bool,
        elapsed_ms: f64,
        time_ms: f64,
        size: usize,
    );
}

#[wasm_bindgen]
impl ResultStore {
    /// Finds the method and goes through `settings.input`. The task resolves to a [`StoredRun`] that has sent nothing
    /// yet, and that leaves out the calls whose indices are in `done`.
    pub fn start(
        &self,
        connections: &Connections,
        types: &Types,
        settings: &Fields,
        done: &[u32],
    ) -> Result<Task, StatusError> {
        let (cancel, opening, store) = (Cancel::new(), OpeningStreams::default(), self.rows.clone());
        let dispatcher =
            opening.watch(&connections.dispatcher(settings)?).with(|options| options.cancel(cancel.clone()));
        let mut plan = JobPlan::new(types, settings)?;
        if let Some(code) = settings.text("expectation") {
            plan.options = plan.options.expect(Expression::jq(&code).map_err(|error| error.within("the expectation"))?);
        }
        let mut skipped = IndexSet::default();
        for &index in done {
            skipped.insert(index.into());
        }
        Ok(Task::new(cancel.clone(), async move {
            let (run, all_calls) = plan.start(&dispatcher, skipped).await?;
            let preview = run.preview();
            let outline = object([
                ("calls", (preview.calls().unwrap_or(all_calls) as f64).into()),
                ("hasStreams", preview.has_streams().into()),
            ]);
            // A run that could not get the schema must not take it from the rows of an earlier one.
            if preview.has_schema() || !store.borrow().preview.has_schema() {
                store.borrow_mut().preview = preview.clone();
            }
            let notes = run.notes().clone();
            Ok(StoredRun { run: Rc::new(Some(run).into()), store, cancel, notes, opening, outline }.into())
        }))
    }
}

/// A job under way. Freeing it aborts its calls, once no `next` is waiting.
#[wasm_bindgen]
pub struct StoredRun {
    /// Empty while `next` is waiting.
    run: Rc<RefCell<Option<Run>>>,
    store: Rc<RefCell<StoredRows>>,
    cancel: Cancel,
    notes: Notes,
    opening: OpeningStreams,
    outline: JsValue,
}

#[wasm_bindgen]
impl StoredRun {
    /// What is known before any call: how many this run makes, and whether they have messages.
    pub fn outline(&self) -> JsValue {
        self.outline.clone()
    }

    /// The notes since this was last called.
    #[wasm_bindgen(js_name = takeNotes)]
    pub fn take_notes(&self) -> Array {
        notes(self.notes.take())
    }

    /// How many streams wait for a connection.
    #[wasm_bindgen(js_name = queuedStreams)]
    pub fn queued_streams(&self) -> usize {
        self.opening.queued()
    }

    /// Stores some rows, and resolves to whether there were any. At the end it rejects if the input was broken.
    pub fn next(&self, sink: RowSink) -> Promise {
        let (slot, store) = (self.run.clone(), self.store.clone());
        promise(async move {
            let mut run = slot.take().expect("JavaScript awaits each read");
            let first = run.next().await;
            let has_rows = first.is_some();
            let at_hand = std::iter::from_fn(|| has_rows.then(|| run.next().now_or_never())??);
            for row in first.into_iter().chain(at_hand).take(CHUNK) {
                keep(row, &store, &sink);
            }
            let error = run.report().error().filter(|_| !has_rows).cloned();
            slot.replace(Some(run));
            error.map_or(Ok(has_rows.into()), Err)
        })
    }

    /// Why it stopped starting calls, if it did. It is only known while no `next` is waiting.
    pub fn stopped(&self) -> Option<String> {
        Some(crate::run::stop_name(self.run.borrow().as_ref()?.stopped()?).to_owned())
    }

    /// Stops the job.
    pub fn cancel(&self) {
        self.cancel.cancel();
    }
}

fn keep(mut row: ResultRow, store: &RefCell<StoredRows>, sink: &RowSink) {
    let size = row.shrink();
    let (index, address, time) = (row.index() as f64, row.address().into_owned(), millis(row.time()));
    let [line, seq] = [row.input_line(), row.seq()].map(|number| number.map(|number| number as f64));
    let code = row.outcome().map(|outcome| outcome.code() as i32);
    let (sent, elapsed) = row.outcome().map_or((true, 0.0), |outcome| (outcome.sent, millis(outcome.elapsed)));
    let id = store.borrow_mut().add(row);
    sink.stored(id, index, line, &address, seq, code, sent, elapsed, time, size);
}
