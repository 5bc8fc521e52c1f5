//! Between the JSON of rows and the bytes of calls, with a schema or without.

use super::args::CallArgs;
use crate::input::Request;
use crate::json;
use crate::output::Format;
use allcall::schema::{BytesAs, Json, MessageDescriptor, Schema};
use allcall::{Address, Bytes, Client, Code, Detail, Method, Status};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_PAD_INDIFFERENT, URL_SAFE_PAD_INDIFFERENT};
use rustc_hash::FxHashMap;
use std::cell::{OnceCell, RefCell};
use std::rc::Rc;
use std::time::Duration;
use tokio::time::{Instant, timeout_at};

/// What is known of a method. Under `--raw` that is only what the flags say.
pub(super) struct Signature {
    pub(super) request: Option<MessageDescriptor>,
    pub(super) response: Option<MessageDescriptor>,
    pub(super) is_stream: bool,
}

/// Finds methods, and converts their messages.
pub(super) struct Codec {
    /// `None` under `--raw`.
    schema: Option<Schema>,
    /// Under `--raw` it is only made if error details come.
    json: OnceCell<Json>,
    raw: Rc<Signature>,
    /// The run's. A search can be many calls, so the client's own deadline would not bound it.
    deadline: Option<Instant>,
    found: RefCell<FxHashMap<Method, Rc<Signature>>>,
}

impl Codec {
    /// Reads the schema's files. Reflection, over `client`, waits until a method is asked for.
    pub(super) fn new(
        args: &CallArgs,
        format: Format,
        client: &Client,
        addresses: &[Address],
        time_left: Option<Duration>,
    ) -> Result<Self, Status> {
        let deadline = time_left.and_then(|left| Instant::now().checked_add(left));
        let client = &client.with(|options| options.deadline(time_left));
        let flags = &args.messages;
        let schema = (!flags.raw).then(|| args.schema.load(client, addresses)).transpose()?;
        let json = schema.as_ref().map_or_else(OnceCell::new, |schema| {
            // In a spreadsheet an empty cell would not read as 0 or false.
            let default_values = flags.default_values || format == Format::Csv;
            let json = schema.json().proto_names(flags.proto_names).default_values(default_values);
            json.lenient(flags.lenient).bytes(flags.bytes.unwrap_or(BytesAs::Base64)).into()
        });
        let raw = Rc::new(Signature { request: None, response: None, is_stream: flags.stream });
        Ok(Self { schema, json, raw, deadline, found: RefCell::default() })
    }

    /// The signature of `method`, if that needs no search.
    pub(super) fn known(&self, method: &Method) -> Option<Rc<Signature>> {
        if self.schema.is_none() { Some(self.raw.clone()) } else { self.found.borrow().get(method).cloned() }
    }

    /// Looks for `method` in the schema's files, or else asks `addresses`.
    pub(super) async fn find(&self, method: &Method, addresses: &[Address]) -> Result<Rc<Signature>, Status> {
        let Some(schema) = &self.schema else { return Ok(self.raw.clone()) };
        let search = schema.method_at(method, addresses);
        let found = match self.deadline {
            Some(deadline) => timeout_at(deadline, search).await.unwrap_or_else(|_| {
                Err(Status::new(Code::DeadlineExceeded, "the deadline passed before a server gave the schema"))
            }),
            None => search.await,
        };
        crate::schema::print_warnings(schema);
        let found = found?;
        if found.is_client_streaming() && !found.is_server_streaming() {
            crate::terminal::warn(format_args!("{method} takes a stream of requests, but each call sends only one"));
        }
        let (request, response) = (Some(found.input()), Some(found.output()));
        let signature = Rc::new(Signature { request, response, is_stream: found.is_server_streaming() });
        self.found.borrow_mut().insert(method.clone(), signature.clone());
        Ok(signature)
    }

    /// Encodes `request`. Where a row has none, `fallback` stands in, and then the empty message.
    pub(super) async fn encode(
        &self,
        signature: &Signature,
        request: Option<Request<'_>>,
        fallback: Option<&str>,
    ) -> Result<Bytes, Status> {
        let from_cells;
        let text = match (request, &signature.request) {
            (None, _) => None,
            (Some(Request::Json(text)), _) => Some(text),
            (Some(Request::Cells(row)), message) => {
                from_cells = match message {
                    Some(message) => row.request(message)?,
                    None => row.raw_request().map(json::quoted),
                };
                from_cells.as_deref()
            }
        };
        match (text.or(fallback), &signature.request) {
            (None, _) => Ok(Bytes::new()),
            (Some(text), Some(message)) => self.json().encode(message, text).await,
            (Some(text), None) => from_base64(text),
        }
    }

    /// Appends a response as JSON.
    pub(super) async fn decode(&self, signature: &Signature, response: &[u8], out: &mut String) -> Result<(), Status> {
        let Some(message) = &signature.response else {
            out.push('"');
            STANDARD.encode_string(response, out);
            out.push('"');
            return Ok(());
        };
        self.json().decode(message, response, out).await
    }

    /// Appends error details as a JSON array.
    pub(super) async fn details(&self, details: &[Detail], out: &mut String) {
        self.json().details(details, out).await;
    }

    fn json(&self) -> &Json {
        self.json.get_or_init(|| Schema::new().json())
    }
}

/// Reads a JSON string of base64: either alphabet, padded or not, wrapped or not.
fn from_base64(json: &str) -> Result<Bytes, Status> {
    let refuse =
        |cause: String| Status::invalid_argument(format!("with --raw a request is a base64 string, but {cause}"));
    let text = json::string(json).ok_or_else(|| refuse("this is other JSON".into()))?;
    let bytes = STANDARD_PAD_INDIFFERENT.decode(&*text).or_else(|_| {
        let text: String = text.split_ascii_whitespace().collect();
        STANDARD_PAD_INDIFFERENT.decode(&text).or_else(|error| URL_SAFE_PAD_INDIFFERENT.decode(&text).or(Err(error)))
    });
    bytes
        .map(Bytes::from)
        .map_err(|error| refuse(format!("`{}` is not: {error}", String::from_iter(text.chars().take(40)))))
}
