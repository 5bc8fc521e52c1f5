//! Protobuf's text format, inside JSON strings.

use super::{DEEPEST, Decoder, Encoder, Fault, Json, Missing, push_string};
use allcall_batch::{Code, Status};
use bytes::Bytes;
use prost::Message;
use prost_reflect::text_format::FormatOptions;
use prost_reflect::{DynamicMessage, MessageDescriptor, ReflectMessage};
use std::collections::BTreeSet;
use std::str::FromStr;

/// The notation of whole messages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum MessageFormat {
    /// ProtoJSON.
    #[default]
    Json,
    /// Protobuf's text format, as one JSON string. Input that is not a string is still read as ProtoJSON.
    Text,
}

impl FromStr for MessageFormat {
    type Err = Status;

    fn from_str(text: &str) -> Result<Self, Status> {
        match text {
            "json" => Ok(Self::Json),
            "text" => Ok(Self::Text),
            _ => Err(Status::invalid_argument(format!("`{text}` is not a format of messages; give json or text"))),
        }
    }
}

impl Json {
    pub(super) async fn encode_text(&self, message: &MessageDescriptor, json: &str) -> Result<Bytes, Status> {
        let text: String =
            serde_json::from_str(json).map_err(|error| Status::invalid_argument(format!("not valid JSON: {error}")))?;
        let refuse = |cause: &dyn std::fmt::Display| {
            Status::invalid_argument(format!("not {} in text format: {cause}", message.full_name()))
        };
        let mut types = payload_types(&text).ok_or_else(|| refuse(&Fault::too_deep()))?;
        types.retain(|name| self.schema.payload_type(name).is_none());
        if !types.is_empty() {
            self.schema.learn(&types).await;
        }
        let parsed = DynamicMessage::parse_text_format(self.with_latest_types(message), &text);
        let parsed = parsed.map_err(|error| refuse(&error))?;
        let (encoded, plans) = (parsed.encode_to_vec(), self.schema.plans(&parsed.descriptor()));
        // prost-reflect checks neither required fields nor closed enums. Reading the message back as JSON does.
        let (plan, strict) = (plans.of(&parsed.descriptor()), self.clone().lenient(false));
        let (mut json, mut missing) = (String::new(), Missing::default());
        Decoder::new(&strict, &mut missing, &mut json)
            .message(&plans, plan, &[&encoded])
            .map_err(Fault::into_status)?;
        Encoder::new(&strict, &mut missing, encoded.len()).run(&plans, plan, &json).map_err(Fault::into_status)?;
        Ok(encoded.into())
    }

    /// Writes a message that has been decoded as JSON, which met `missing`. Unknown fields appear by their numbers.
    pub(super) fn write_text(
        &self,
        message: &MessageDescriptor,
        encoded: &[u8],
        missing: &Missing,
        out: &mut String,
    ) -> Result<(), Status> {
        let decoded = DynamicMessage::decode(self.with_latest_types(message), encoded).map_err(|error| {
            Status::new(Code::Internal, format!("cannot decode the reply as {}: {error}", message.full_name()))
        })?;
        // prost-reflect would follow `Any` messages to any depth.
        let options = FormatOptions::new().pretty(true).skip_unknown_fields(false).expand_any(!missing.has_odd_payload);
        push_string(out, &decoded.to_text_format_with_options(&options));
        Ok(())
    }

    /// prost-reflect looks for the type inside an `Any` in its message's own pool, which may be older than the type.
    fn with_latest_types(&self, message: &MessageDescriptor) -> MessageDescriptor {
        let latest = self.schema.payload_type(message.full_name());
        let is_same = |latest: &MessageDescriptor| {
            latest == message || latest.parent_file_descriptor_proto() == message.parent_file_descriptor_proto()
        };
        latest.filter(is_same).unwrap_or_else(|| message.clone())
    }
}

/// The types that `text` names as in `[type.googleapis.com/pkg.Type]`. `None` if it nests too deep for the parser, which recurses.
fn payload_types(text: &str) -> Option<BTreeSet<String>> {
    let (mut types, mut depth, mut letters) = (BTreeSet::new(), 1_usize, text.chars());
    while let Some(letter) = letters.next() {
        match letter {
            '{' | '<' if depth == DEEPEST => return None,
            '{' | '<' => depth += 1,
            '}' | '>' => depth = depth.saturating_sub(1),
            '#' => drop(letters.find(|&letter| letter == '\n')),
            '"' | '\'' => {
                while letters.find(|&inner| inner == letter || inner == '\\') == Some('\\') {
                    letters.next();
                }
            }
            '/' => {
                let name = letters.as_str().split(|letter: char| !letter.is_alphanumeric() && !"._".contains(letter));
                types.extend(name.take(1).map(str::to_owned));
            }
            _ => {}
        }
    }
    Some(types)
}
