//! One row of a job's results.

use allcall_batch::{Address, Event, Metadata, Outcome, Status};
use allcall_schema::{Json, Schema};
use base64::{Engine, engine::general_purpose::STANDARD};
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

/// A longer list of replicas is shortened, since each call that reached none of them would repeat it.
const LONGEST_REPLICA_LIST: usize = 1024;

/// The tag of a job's call: what its rows need besides the call's events.
pub(crate) struct RowTag {
    /// The call's position among all the calls of the input, also those that this run leaves out.
    pub(crate) index: u64,
    pub(crate) input_row: u64,
    pub(crate) input: Option<Arc<str>>,
    /// Whether its replies are shown as base64, for want of a schema.
    pub(crate) is_raw: bool,
    pub(crate) is_stream: bool,
}

/// The value that a job's check makes of a reply.
pub(crate) struct Decoded(pub(crate) String);

/// A response, as the writers take it.
pub(crate) enum Response<'a> {
    Json(&'a str),
    /// To be shown as a base64 string.
    Raw(&'a [u8]),
}

/// The end of one call, or one message of a server stream.
#[derive(Clone, Debug)]
pub struct ResultRow {
    event: Event,
    /// The JSON of a response that no job's check has decoded.
    own_response: Option<String>,
    details: Option<String>,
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
        Self { event, own_response: None, details: None }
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
            (Some(tag), _) => tag.index,
            (None, outcome) => outcome.map_or(0, |outcome| outcome.index),
        }
    }

    /// The position of the input row that the call was made from, from 0.
    pub fn input_row(&self) -> u64 {
        self.tag().map_or_else(|| self.index(), |tag| tag.input_row)
    }

    /// Where the call went. For a spread call that went nowhere, its replicas.
    pub fn address(&self) -> Cow<'_, str> {
        match &self.event {
            Event::Message(message) => message.address.as_str().into(),
            Event::Outcome(outcome) => shortened(&outcome.address),
            _ => "".into(),
        }
    }

    /// How the call ended, unless this is a message of a stream.
    pub fn outcome(&self) -> Option<&Outcome> {
        if let Event::Outcome(outcome) = &self.event { Some(outcome) } else { None }
    }

    /// For a message of a stream, its position there, from 0.
    pub fn seq(&self) -> Option<u64> {
        if let Event::Message(message) = &self.event { Some(message.seq) } else { None }
    }

    /// The reply as JSON on one line. Without a schema that is a base64 string.
    pub fn response(&self) -> Option<Cow<'_, str>> {
        Some(match self.response_to_write()? {
            Response::Json(json) => json.into(),
            Response::Raw(bytes) => format!("\"{}\"", STANDARD.encode(bytes)).into(),
        })
    }

    /// The rich details of a failure, as a JSON array.
    pub fn details(&self) -> Option<&str> {
        self.details.as_deref()
    }

    /// With [`JobOptions::copy_input`](crate::JobOptions::copy_input), the input row as JSON, without its secrets.
    pub fn input(&self) -> Option<&str> {
        self.tag()?.input.as_deref()
    }

    /// The server's headers and trailers, as two JSON objects. A name that repeats has its values joined by commas.
    pub fn metadata(&self) -> Option<[String; 2]> {
        self.outcome().map(|outcome| [&outcome.headers, &outcome.trailers].map(metadata_json))
    }

    pub(crate) fn response_to_write(&self) -> Option<Response<'_>> {
        if let Some(json) = &self.own_response {
            return Some(Response::Json(json));
        }
        let tag = self.tag()?;
        let (bytes, decoded) = match &self.event {
            Event::Message(message) => (Some(&message.response), message.value::<Decoded>()),
            Event::Outcome(outcome) if !tag.is_stream => (outcome.response(), outcome.value()),
            _ => return None,
        };
        if tag.is_raw { Some(Response::Raw(bytes?)) } else { Some(Response::Json(&decoded?.0)) }
    }

    fn tag(&self) -> Option<&RowTag> {
        match &self.event {
            Event::Message(message) => message.tag(),
            Event::Outcome(outcome) => outcome.tag(),
            _ => None,
        }
    }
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
