//! Turns a batch's events into rows.

use super::codec::Codec;
use super::plan::{Ledger, Note};
use crate::output::{Formatter, Kind, Progress, Row, Sink, Summary};
use crate::results::Job;
use allcall::{Event, Outcome, Status, StreamMessage};
use futures_util::{Stream, StreamExt};
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::pin::pin;
use std::rc::Rc;
use std::task::Poll;

const HAS_NOTE: &str = "a call is noted before it is admitted";

/// The writing half of a run.
pub(super) struct Printer {
    pub(super) codec: Rc<Codec>,
    pub(super) ledger: Rc<RefCell<Ledger>>,
    pub(super) formatter: Formatter,
    pub(super) sink: Sink,
    pub(super) job: Option<Job>,
    pub(super) progress: Progress,
    pub(super) summary: Summary,
    pub(super) shows_metadata: bool,
    /// The first error of each open stream that sent a message which does not decode.
    pub(super) garbled: FxHashMap<u64, Status>,
}

impl Printer {
    /// Writes a row for each event. Returns false if the output broke first.
    pub(super) async fn print(&mut self, events: &mut (impl Stream<Item = Event> + Unpin)) -> bool {
        let mut broken = pin!(self.sink.broken());
        let mut json = String::new();
        loop {
            let event = match futures_util::poll!(events.next()) {
                Poll::Ready(event) => event,
                Poll::Pending if !self.flush().await => return false,
                Poll::Pending => tokio::select! {
                    biased;
                    event = events.next() => event,
                    () = &mut broken => return false,
                },
            };
            json.clear();
            match event {
                Some(Event::Outcome(outcome)) => self.outcome(outcome, &mut json).await,
                Some(Event::Message(message)) => self.message(message, &mut json).await,
                Some(_) => {}
                None => return true,
            }
            if self.sink.is_full() && !self.flush().await {
                return false;
            }
        }
    }

    async fn flush(&mut self) -> bool {
        self.progress.update(&self.summary);
        self.sink.flush().await
    }

    async fn outcome(&mut self, mut outcome: Outcome, json: &mut String) {
        let note = self.ledger.borrow_mut().notes.remove(&outcome.index).expect(HAS_NOTE);
        let garbled = self.garbled.remove(&outcome.index);
        if let (Ok(response), Some(signature)) = (&outcome.result, &note.signature) {
            let error =
                if signature.is_stream { garbled } else { self.codec.decode(signature, response, json).await.err() };
            if let Some(error) = error {
                json.clear();
                outcome.result = Err(error);
            }
        }
        if !outcome.details().is_empty() {
            Box::pin(self.codec.details(outcome.details(), json)).await;
        }
        outcome.result =
            outcome.result.map_err(|status| status.clone().with_message(crate::advice::explained(&status)));
        self.summary.add(&outcome);
        let json = Some(json.as_str()).filter(|json| !json.is_empty());
        let (response, details) = if outcome.is_ok() { (json, None) } else { (None, json) };
        let kind = Kind::Outcome { outcome: &outcome, shows_metadata: self.shows_metadata };
        self.write(&note, outcome.address.as_str(), kind, response, details);
    }

    /// A message that does not decode keeps its place with no response, and fails its call at the end.
    async fn message(&mut self, message: StreamMessage, json: &mut String) {
        let note = self.ledger.borrow().notes.get(&message.index).expect(HAS_NOTE).clone();
        let signature = note.signature.as_ref().expect("a rejected call has no messages");
        let decoded = self.codec.decode(signature, &message.response, json).await;
        if let Err(error) = &decoded {
            let error = Status::new(error.code(), format!("message {}: {}", message.seq, error.message()));
            self.garbled.entry(message.index).or_insert(error);
        }
        self.summary.add_message();
        let response = decoded.is_ok().then_some(json.as_str());
        self.write(&note, message.address.as_str(), Kind::Message { seq: message.seq }, response, None);
    }

    fn write(&mut self, note: &Note, address: &str, kind: Kind<'_>, response: Option<&str>, details: Option<&str>) {
        let (input, job) = (note.input.as_deref(), self.job.as_mut().map(Job::stamp));
        self.formatter
            .write(&Row { index: note.index, address, kind, response, details, input, job }, &mut self.sink.buffer);
    }
}
