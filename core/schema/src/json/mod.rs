//! ProtoJSON, straight to and from the wire format, with no message tree in between.

mod bytes_as;
mod decode;
mod encode;
mod fault;
mod field;
mod records;
mod scalar;
mod text;
mod well_known;

pub use bytes_as::BytesAs;
pub(super) use fault::excerpt;
pub(super) use text::{push_string, value};
pub(super) use well_known::camel_case;

use super::Schema;
use allcall_batch::{Code, Detail, Status};
use bytes::Bytes;
use decode::Decoder;
use encode::Encoder;
use prost_reflect::MessageDescriptor;
use std::collections::BTreeSet;

/// The most messages inside one another, as in protobuf's own parsers.
const DEEPEST: usize = 100;
/// Each round can reveal the types of `Any` messages one level further in.
const MOST_LOOKUP_ROUNDS: usize = 8;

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
}

impl Json {
    pub(super) fn new(schema: Schema) -> Self {
        Self { schema, proto_names: false, default_values: false, lenient: false, bytes: BytesAs::Base64 }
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

    /// Encodes one JSON value as a `message`. An error is INVALID_ARGUMENT, and names the field and the value.
    pub async fn encode(&self, message: &MessageDescriptor, json: &str) -> Result<Bytes, Status> {
        let encoded = self.with_lookups(|unknown| Encoder::new(self, unknown, json.len()).run(message, json)).await;
        encoded.map(Bytes::from).map_err(fault::Fault::into_status)
    }

    /// Appends an encoded `message` to `out`, as JSON on one line. An error is INTERNAL, and appends nothing.
    pub async fn decode(&self, message: &MessageDescriptor, encoded: &[u8], out: &mut String) -> Result<(), Status> {
        let start = out.len();
        let written = self.with_lookups(|unknown| {
            out.truncate(start);
            Decoder::new(self, unknown, out).message(message, &[encoded])
        });
        written.await.map_err(|fault| {
            out.truncate(start);
            Status::new(Code::Internal, format!("cannot decode the reply as {}: {fault}", message.full_name()))
        })
    }

    /// Appends a status's rich error details to `out`, as a JSON array of `Any` messages.
    pub async fn details(&self, details: &[Detail], out: &mut String) {
        let start = out.len();
        self.with_lookups(|unknown| {
            out.truncate(start);
            Decoder::new(self, unknown, out).details(details);
        })
        .await;
    }

    /// Runs `convert` again for as long as the types that it missed can be found.
    async fn with_lookups<T>(&self, mut convert: impl FnMut(&mut BTreeSet<String>) -> T) -> T {
        let mut rounds = 0;
        loop {
            let mut unknown = BTreeSet::new();
            let result = convert(&mut unknown);
            rounds += 1;
            if unknown.is_empty() || rounds > MOST_LOOKUP_ROUNDS || !self.schema.learn(Vec::from_iter(unknown)).await {
                return result;
            }
        }
    }

    /// The message that an `Any`'s URL names. If there is none yet, the name goes into `unknown`.
    fn payload_type(&self, url: &str, unknown: &mut BTreeSet<String>) -> Option<MessageDescriptor> {
        let name = type_name(url);
        let found = self.schema.payload_type(name);
        if found.is_none() {
            unknown.insert(name.to_owned());
        }
        found
    }
}

fn type_name(url: &str) -> &str {
    url.rsplit('/').next().unwrap_or(url)
}
