//! ProtoJSON, straight to and from the wire format, with no message tree in between.

mod bytes_as;
mod decode;
mod encode;
mod encode_tree;
mod fault;
mod float;
mod missing;
mod output;
mod plan;
mod records;
mod reply;
mod scalar;
mod split;
mod text;
mod text_format;
mod tree;
mod walk;
mod well_known;

pub use bytes_as::BytesAs;
pub(super) use encode::Encoder;
pub use encode_tree::TreeEncoder;
pub(super) use fault::{Converted, Fault, excerpt};
pub(super) use missing::Missing;
pub(super) use plan::{MessagePlan, Plans, Shape, Type};
pub(super) use text::{push_string, value};
pub use text_format::MessageFormat;
pub use tree::{JsonTree, Node, Tree};
pub(super) use well_known::{Form, camel_case};

/// What other conversions of messages share with those to and from JSON.
#[doc(hidden)]
pub mod parts {
    pub use super::fault::Fault;
    pub use super::text::{Scanner, Token, push_string};
    pub use super::walk::{Items, Message, Part, Unusual, Walk, Walker};
}

use super::{Columns, Schema};
use allcall_batch::{Code, Detail, Status};
use bytes::Bytes;
use decode::Decoder;
use prost_reflect::MessageDescriptor;
use std::sync::Arc;

/// The most messages inside one another, as in protobuf's own parsers.
const DEEPEST: usize = 100;
/// Each round can reveal the types of `Any` messages one level further in.
const MOST_LOOKUP_ROUNDS: usize = 8;
/// Stands for the type of all error details, which share their warnings.
const DETAILS: &str = "";

/// Converts between JSON and encoded messages, by the ProtoJSON rules. From [`Schema::json`].
///
/// Its futures are ready at once, unless the type inside an `Any` has to be looked up by reflection.
/// An `Any` whose type stays unknown is written, and read, as `{"@type": URL, "@value": BASE64}`.
#[derive(Clone, Debug)]
#[must_use]
pub struct Json {
    schema: Schema,
    proto_names: bool,
    default_values: bool,
    lenient: bool,
    bytes: BytesAs,
    format: MessageFormat,
}

impl Json {
    pub(super) fn new(schema: Schema) -> Self {
        Self {
            schema,
            proto_names: false,
            default_values: false,
            lenient: false,
            bytes: BytesAs::Base64,
            format: MessageFormat::Json,
        }
    }

    /// Whether output spells fields as the `.proto` does, rather than in lowerCamelCase. Input
    /// takes both. Defaults to false.
    pub fn proto_names(self, proto_names: bool) -> Self {
        Self { proto_names, ..self }
    }

    /// Whether output has the fields that hold their default value. Fields that tell "unset" from
    /// "default" are still left out when unset. Defaults to false.
    pub fn default_values(self, default_values: bool) -> Self {
        Self { default_values, ..self }
    }

    /// Whether unknown fields and enum names in input are skipped, rather than refused. Defaults to false.
    pub fn lenient(self, lenient: bool) -> Self {
        Self { lenient, ..self }
    }

    /// How `bytes` fields are read and written, at any depth. Defaults to base64.
    pub fn bytes(self, bytes: BytesAs) -> Self {
        Self { bytes, ..self }
    }

    /// The notation of requests and replies. Error details are always ProtoJSON. Defaults to [`MessageFormat::Json`].
    pub fn message_format(self, format: MessageFormat) -> Self {
        Self { format, ..self }
    }

    /// What [`message_format`](Self::message_format) has set.
    pub fn get_message_format(&self) -> MessageFormat {
        self.format
    }

    /// Encodes one JSON value as a `message`. An error is INVALID_ARGUMENT, and names the field and the value.
    pub async fn encode(&self, message: &MessageDescriptor, json: &str) -> Result<Bytes, Status> {
        if self.format == MessageFormat::Text && json.trim_ascii_start().starts_with('"') {
            return Box::pin(self.encode_text(message, json)).await;
        }
        let plans = self.schema.plans(message);
        let convert =
            |missing: &mut Missing| Encoder::new(self, missing, json.len()).run(&plans, plans.of(message), json);
        self.with_lookups(convert).await.0.map(Bytes::from).map_err(Fault::into_status)
    }

    /// Encodes a table's row, with the same result as [`encode`](Self::encode) of [`Columns::to_json`], and at less cost.
    pub async fn encode_cells(&self, columns: &Columns, cells: &[impl AsRef<str>]) -> Result<Bytes, Status> {
        match columns.encode(self, &self.schema.plans(columns.message()), cells) {
            Some(encoded) => Ok(encoded.into()),
            // This way words the errors, and looks up the types inside an `Any`.
            None => self.encode(columns.message(), &columns.to_json(cells)?).await,
        }
    }

    /// Appends an encoded `message` to `out`, as JSON on one line. An error is INTERNAL, and appends nothing.
    ///
    /// Fields that the schema lacks are left out, with one [warning](Schema::take_warnings) for each type of message.
    pub async fn decode(&self, message: &MessageDescriptor, encoded: &[u8], out: &mut String) -> Result<(), Status> {
        let missing = self.decode_known(message, encoded, out).await?;
        self.warn_of(&missing, message.full_name(), "a reply", "");
        Ok(())
    }

    /// As [`decode`](Self::decode), and tells what the schema lacked.
    async fn decode_known(
        &self,
        message: &MessageDescriptor,
        encoded: &[u8],
        out: &mut String,
    ) -> Result<Missing, Status> {
        let (plans, start) = (self.schema.plans(message), out.len());
        let convert = |missing: &mut Missing| {
            out.truncate(start);
            out.reserve(encoded.len());
            Decoder::new(self, missing, out).message(&plans, plans.of(message), &[encoded])
        };
        let (written, missing) = self.with_lookups(convert).await;
        written.map_err(|fault| {
            out.truncate(start);
            Status::new(Code::Internal, format!("cannot decode the reply as {}: {fault}", message.full_name()))
        })?;
        if self.format == MessageFormat::Text {
            out.truncate(start);
            self.write_text(message, encoded, &missing, out)?;
        }
        Ok(missing)
    }

    /// Appends a status's rich error details to `out`, as a JSON array of `Any` messages.
    pub async fn details(&self, details: &[Detail], out: &mut String) {
        let start = out.len();
        let convert = |missing: &mut Missing| {
            out.truncate(start);
            Decoder::new(self, missing, out).details(details);
        };
        let ((), missing) = self.with_lookups(convert).await;
        self.warn_of(&missing, DETAILS, "an error's detail", "");
    }

    /// Runs `convert` again for as long as the types that it missed can be found.
    async fn with_lookups<T>(&self, mut convert: impl FnMut(&mut Missing) -> T) -> (T, Missing) {
        let mut rounds = 0;
        loop {
            let mut missing = Missing::default();
            let result = convert(&mut missing);
            rounds += 1;
            if missing.types.is_empty() || rounds > MOST_LOOKUP_ROUNDS || !self.schema.learn(&missing.types).await {
                return (result, missing);
            }
        }
    }

    /// The message that an `Any`'s URL names. If there is none yet, the name goes into `missing`.
    fn payload_type(&self, url: &str, missing: &mut Missing) -> Option<(Arc<Plans>, MessageDescriptor)> {
        let name = type_name(url);
        let Some(message) = self.schema.payload_type(name) else {
            missing.types.insert(name.to_owned());
            return None;
        };
        Some((self.schema.plans(&message), message))
    }
}

fn type_name(url: &str) -> &str {
    url.rsplit('/').next().unwrap_or(url)
}
