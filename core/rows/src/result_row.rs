//! One row of a job's results.

use crate::tags::{OfBatch, RowTag, Shown};
use allcall_batch::{Address, Bytes, Event, Metadata, Method, Outcome, Status};
use allcall_schema::{Json, Schema};
use base64::{Engine, engine::general_purpose::STANDARD};
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::time::Duration;

/// A longer list of replicas is shortened, since each call that reached none of them would repeat it.
const LONGEST_REPLICA_LIST: usize = 1024;

/// Which rows are wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Only {
    /// Those of the calls that succeeded, and all messages.
    Ok,
    /// Those of the calls that failed.
    Failed,
}

impl Only {
    /// Whether `row` is one of them.
    pub fn takes(self, row: &ResultRow) -> bool {
        row.outcome().is_some_and(|outcome| !outcome.is_ok()) == (self == Self::Failed)
    }
}

/// A response, as the writers take it.
pub(crate) enum Response<'a> {
    Json(&'a str),
    /// To be shown as a base64 string.
    Raw(&'a [u8]),
}

/// The end of one call, or one of its messages: a reply of a server stream, a page, or a result of
/// [`each`](crate::JobOptions::each).
#[derive(Clone, Debug)]
pub struct ResultRow {
    event: Event,
    /// Which of the event's rows it is, if its reply makes several.
    item: Option<usize>,
    /// The JSON of a response that no job's check has decoded.
    own_response: Option<String>,
    details: Option<String>,
    of_batch: Option<Box<OfBatch>>,
}

impl ResultRow {
    /// The row for an outcome of any batch. `decode` gives the JSON of a successful one, or fails the row.
    pub async fn of(mut outcome: Outcome, decode: impl FnOnce(&Outcome) -> Result<String, Status>) -> Self {
        let mut own_response = None;
        if outcome.is_ok() {
            match decode(&outcome) {
                Ok(json) => own_response = Some(json),
                Err(status) => outcome.result = Err(status),
            }
        }
        let row = Self { own_response, ..Self::new(Event::Outcome(outcome)) };
        if row.needs_details() { row.with_details(Schema::new().json()).await } else { row }
    }

    pub(crate) fn new(event: Event) -> Self {
        Self { event, item: None, own_response: None, details: None, of_batch: None }
    }

    pub(crate) fn of_batch(outcome: Outcome, row: OfBatch) -> Self {
        Self { of_batch: Some(Box::new(row)), ..Self::new(Event::Outcome(outcome)) }
    }

    /// How many rows its reply is split into, if it is split.
    pub(crate) fn items(&self) -> Option<usize> {
        if let Shown::Rows { responses, .. } = self.shown()? { Some(responses.len()) } else { None }
    }

    pub(crate) fn item(&self, item: usize) -> Self {
        Self { item: Some(item), ..self.clone() }
    }

    /// Whether it is the outcome of a call whose responses are in other rows.
    pub(crate) fn ends_messages(&self) -> bool {
        self.outcome().is_some() && self.tag().is_some_and(|tag| tag.has_messages)
    }

    pub(crate) fn needs_details(&self) -> bool {
        self.outcome().is_some_and(|outcome| !outcome.details().is_empty())
    }

    pub(crate) async fn with_details(self, json: Json) -> Self {
        let mut details = String::new();
        json.details(self.outcome().map_or(&[], Outcome::details), &mut details).await;
        Self { details: Some(details), ..self }
    }

    /// The call's position among the calls of the whole input, from 0.
    pub fn index(&self) -> u64 {
        match (self.tag(), self.outcome()) {
            (Some(tag), _) => tag.row.index,
            (None, outcome) => outcome.map_or(0, |outcome| outcome.index),
        }
    }

    /// The position of the input row that the call was made from, from 0.
    pub fn input_row(&self) -> u64 {
        self.tag().map_or_else(|| self.index(), |tag| tag.row.position)
    }

    /// The [line](crate::Row::line) that its input row starts on.
    #[doc(hidden)]
    pub fn input_line(&self) -> Option<u64> {
        self.tag()?.row.line.map(NonZeroU64::get)
    }

    /// With [`JobOptions::key`](crate::JobOptions::key), what identifies the call in a later run.
    #[cfg(feature = "jq")]
    pub fn key(&self) -> Option<crate::CallKey> {
        self.tag()?.row.key
    }

    /// Where the call went. For a spread call that went nowhere, its replicas.
    pub fn address(&self) -> Cow<'_, str> {
        match &self.event {
            Event::Message(message) => message.address.as_str().into(),
            Event::Outcome(outcome) => shortened(&outcome.address),
            _ => "".into(),
        }
    }

    /// What was called.
    #[doc(hidden)]
    pub fn method(&self) -> Option<&Method> {
        if let Event::Outcome(outcome) = &self.event { Some(&outcome.method) } else { self.tag()?.method.as_ref() }
    }

    /// How the call ended, unless this is a message.
    pub fn outcome(&self) -> Option<&Outcome> {
        if let (Event::Outcome(outcome), None) = (&self.event, self.item) { Some(outcome) } else { None }
    }

    /// For a message, its position among those of its call, from 0.
    pub fn seq(&self) -> Option<u64> {
        if let Some(item) = self.item
            && let Some(Shown::Rows { first_seq, .. }) = self.shown()
        {
            return Some(first_seq + item as u64);
        }
        if let Event::Message(message) = &self.event { Some(message.seq) } else { None }
    }

    /// When the message arrived or the call ended, on the dispatcher's [clock](allcall_batch::Clock).
    pub fn time(&self) -> Duration {
        match &self.event {
            Event::Message(message) => message.time,
            Event::Outcome(outcome) => outcome.time,
            _ => Duration::ZERO,
        }
    }

    /// The response of a raw job, or of one that [selects bytes](crate::JobOptions::select_bytes).
    pub fn bytes(&self) -> Option<&[u8]> {
        if let Response::Raw(bytes) = self.response_to_write()? { Some(bytes) } else { None }
    }

    /// The reply, or what was selected of it, as JSON on one line. Without a schema that is a base64 string.
    /// A call that failed has one if its reply was not as expected.
    pub fn response(&self) -> Option<Cow<'_, str>> {
        Some(match self.response_to_write()? {
            Response::Json(json) => json.into(),
            Response::Raw(bytes) => base64_string(bytes).into(),
        })
    }

    /// Whether its response is the whole reply in place of what the job selects, because the call failed before that.
    pub fn is_unselected(&self) -> bool {
        matches!(self.shown(), Some(Shown::Unselected(_)))
    }

    /// The rich details of a failure, as a JSON array.
    pub fn details(&self) -> Option<&str> {
        self.details.as_deref()
    }

    /// With [`JobOptions::copy_input`](crate::JobOptions::copy_input), the input row as JSON, without its secrets. With
    /// [`JobOptions::keep`](crate::JobOptions::keep), those of its columns.
    pub fn input(&self) -> Option<&str> {
        self.tag()?.row.kept.as_deref()
    }

    /// The server's headers and trailers, as two JSON objects. A name that repeats has its values joined by commas.
    pub fn metadata(&self) -> Option<[String; 2]> {
        self.outcome().map(|outcome| [&outcome.headers, &outcome.trailers].map(metadata_json))
    }

    /// Frees the encoded reply, unless the row shows it, and returns roughly the memory that the row then takes.
    #[doc(hidden)]
    pub fn shrink(&mut self) -> usize {
        let is_raw = self.tag().is_some_and(|tag| tag.is_raw);
        let encoded = match &mut self.event {
            Event::Message(message) => Some(&mut message.response),
            Event::Outcome(outcome) => outcome.result.as_mut().ok(),
            _ => None,
        };
        let encoded_size = encoded.map_or(0, |encoded| {
            if !is_raw {
                *encoded = Bytes::new();
            }
            encoded.len()
        });
        let ending_size = self.outcome().map_or(0, |outcome| {
            let metadata = outcome.headers.iter().chain(outcome.trailers.iter());
            let details = outcome.details().iter().map(|detail| detail.value.len());
            outcome.message().len()
                + metadata.map(|(name, value)| name.len() + value.len()).chain(details).sum::<usize>()
        });
        let texts = [self.input(), self.details(), self.own_response.as_deref()];
        let text_size: usize = texts.into_iter().flatten().map(str::len).sum();
        size_of::<Self>()
            + size_of::<RowTag>()
            + encoded_size
            + ending_size
            + text_size
            + self.shown().map_or(0, Shown::size)
    }

    /// Says that its call may have run, because an earlier run sent it.
    #[doc(hidden)]
    pub fn mark_sent(&mut self) {
        if let Event::Outcome(outcome) = &mut self.event {
            outcome.sent = true;
        }
    }

    pub(crate) fn response_to_write(&self) -> Option<Response<'_>> {
        if let Some(json) = &self.own_response {
            return Some(Response::Json(json));
        }
        match (self.own_shown(), &self.event, self.tag()?) {
            (Some(Shown::Json(json) | Shown::Unselected(json)), ..) => Some(Response::Json(json)),
            (Some(Shown::Bytes(bytes)), ..) => Some(Response::Raw(bytes)),
            (None, Event::Message(message), RowTag { is_raw: true, .. }) => Some(Response::Raw(&message.response)),
            (None, Event::Outcome(outcome), RowTag { is_raw: true, has_messages: false, .. }) => {
                outcome.response().map(|bytes| Response::Raw(bytes))
            }
            _ => None,
        }
    }

    #[cfg(feature = "arrow")]
    pub(crate) fn cell(&self) -> Option<&[u8]> {
        if let Shown::Cell(cell) = self.own_shown()? { Some(cell) } else { None }
    }

    /// Its own part of what the check made of its reply.
    fn own_shown(&self) -> Option<&Shown> {
        match (self.shown(), self.item) {
            (Some(Shown::Rows { responses, .. }), Some(item)) => responses.get(item),
            (shown, _) => shown,
        }
    }

    fn shown(&self) -> Option<&Shown> {
        if let Some(row) = self.of_batch.as_ref().filter(|row| row.response.is_some() || row.hides_response) {
            return row.response.as_ref();
        }
        match &self.event {
            Event::Message(message) => message.value(),
            Event::Outcome(outcome) => outcome.value(),
            _ => None,
        }
    }

    fn tag(&self) -> Option<&RowTag> {
        if let Some(row) = &self.of_batch {
            return Some(&row.tag);
        }
        match &self.event {
            Event::Message(message) => message.tag(),
            Event::Outcome(outcome) => outcome.tag(),
            _ => None,
        }
    }
}

/// `bytes` as a JSON string.
pub(crate) fn base64_string(bytes: &[u8]) -> String {
    format!("\"{}\"", STANDARD.encode(bytes))
}

fn shortened(address: &Address) -> Cow<'_, str> {
    match address.replicas() {
        [first, _, ..] if address.as_str().len() > LONGEST_REPLICA_LIST => {
            format!("{first} and {} more replicas", address.replicas().len() - 1).into()
        }
        _ => address.as_str().into(),
    }
}

fn metadata_json(metadata: &Metadata) -> String {
    let mut joined = BTreeMap::<&str, String>::new();
    for (name, value) in metadata.iter() {
        joined.entry(name).and_modify(|values| values.extend([",", value])).or_insert_with(|| value.to_owned());
    }
    serde_json::to_string(&joined).expect("a map of strings is JSON")
}
