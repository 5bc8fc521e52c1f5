//! The request for a reply's next page. Requests are changed in their encoded form, so all their other fields stay.

use crate::json;
use allcall_batch::{Bytes, Hint, Status};
use allcall_schema::prost_reflect::{FieldDescriptor, Kind};
use allcall_schema::{Json, MessageDescriptor, MethodDescriptor};
use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, encode_key, encode_varint, skip_field};

/// AIP-158's name in a reply, which Temporal's is too.
const REPLY_TOKEN: &str = "next_page_token";
/// AIP-158's name in a request, and Temporal's.
const REQUEST_TOKENS: [&str; 2] = ["page_token", "next_page_token"];
/// Flags by which replies without a token say that they are not the last, such as etcd's.
const MORE_FLAGS: [&str; 2] = ["more", "has_more"];

/// The numbers of a method's fields for page tokens.
#[derive(Clone, Copy)]
pub(super) struct Tokens {
    in_reply: u32,
    in_request: u32,
}

impl Tokens {
    pub(super) fn of(method: &MethodDescriptor) -> Result<Self, Status> {
        let is_token = |field: &FieldDescriptor| !field.is_list() && matches!(field.kind(), Kind::String | Kind::Bytes);
        let find = |message: MessageDescriptor, names: &[&str]| {
            let found = names.iter().filter_map(|name| field_named(&message, name)).find(is_token);
            found.map(|field| field.number()).ok_or_else(|| {
                let cause = format!("{} has no field `{}` to follow pages by", message.full_name(), names[0]);
                Status::invalid_argument(cause).with_hint(Hint::GiveNextPage)
            })
        };
        Ok(Self {
            in_reply: find(method.output(), &[REPLY_TOKEN])?,
            in_request: find(method.input(), &REQUEST_TOKENS)?,
        })
    }

    /// `request` with the token of its `reply`, unless that is the last page.
    pub(super) fn next_request(self, request: &[u8], reply: &[u8]) -> Option<Bytes> {
        let token = last_value(reply, self.in_reply).filter(|token| !token.is_empty())?;
        let others = fields(request).filter(|field| field.number != self.in_request);
        let mut next = others.map(|field| field.whole).collect::<Vec<_>>().concat();
        push_field(&mut next, self.in_request, token);
        Some(next.into())
    }
}

/// The field by which a method's replies show that more pages follow.
#[derive(Clone, Copy)]
pub(super) struct SignOfMore {
    number: u32,
    /// How to get those pages.
    pub(super) hint: Hint,
}

impl SignOfMore {
    pub(super) fn of(method: &MethodDescriptor) -> Option<Self> {
        if let Ok(tokens) = Tokens::of(method) {
            return Some(Self { number: tokens.in_reply, hint: Hint::FollowPages });
        }
        let flags = MORE_FLAGS.iter().filter_map(|name| field_named(&method.output(), name));
        let flag = flags
            .filter(|field| field.kind() == Kind::Bool)
            .chain(field_named(&method.output(), REPLY_TOKEN))
            .next()?;
        Some(Self { number: flag.number(), hint: Hint::GiveNextPage })
    }

    pub(super) fn is_in(self, reply: &[u8]) -> bool {
        last_value(reply, self.number).is_some_and(|value| !value.is_empty() && value != [0])
    }
}

/// `request` with the fields of the JSON object `changes`. A nested message keeps the fields that are not named.
pub(super) async fn changed(
    request: &[u8],
    changes: &str,
    (json, message): (&Json, &MessageDescriptor),
) -> Result<Bytes, Status> {
    let encoded = json.encode(message, changes).await.map_err(|error| error.within("the request for the next page"))?;
    // Protobuf merges two messages that follow each other.
    Ok([without(request, changes, message).as_slice(), &encoded].concat().into())
}

/// `encoded` without the fields that `changes` replaces. Its depth is bounded, since `changes` has been encoded.
fn without(encoded: &[u8], changes: &str, message: &MessageDescriptor) -> Vec<u8> {
    let members = json::members(changes).unwrap_or_default();
    let named = Vec::from_iter(members.iter().filter_map(|(name, value)| Some((field_named(message, name)?, *value))));
    let mut kept = Vec::new();
    for field in fields(encoded) {
        let Some((changed, value)) = named.iter().find(|(changed, _)| changed.number() == field.number) else {
            kept.extend_from_slice(field.whole);
            continue;
        };
        // The well-known types have JSON forms of their own, and are replaced whole.
        if let Kind::Message(inner) = changed.kind()
            && !(changed.is_list()
                || changed.is_map()
                || changed.is_group()
                || inner.package_name() == "google.protobuf")
            && value.starts_with('{')
        {
            let rest = without(field.value, value, &inner);
            if !rest.is_empty() {
                push_field(&mut kept, field.number, &rest);
            }
        }
    }
    kept
}

/// The field that has `name` in either spelling. `name` may be the snake case of a field that is named in camel case.
fn field_named(message: &MessageDescriptor, name: &str) -> Option<FieldDescriptor> {
    let plain = |name: &str| name.replace('_', "").to_ascii_lowercase();
    (message.get_field_by_name(name).or_else(|| message.get_field_by_json_name(name)))
        .or_else(|| message.fields().find(|field| plain(field.name()) == plain(name)))
}

/// One field of an encoded message.
struct Field<'a> {
    number: u32,
    /// With its key.
    whole: &'a [u8],
    /// Without its key and its length.
    value: &'a [u8],
}

/// The fields of a message that is known to decode.
fn fields(mut rest: &[u8]) -> impl Iterator<Item = Field<'_>> {
    std::iter::from_fn(move || {
        let start = Some(rest).filter(|rest| !rest.is_empty())?;
        let (number, wire_type) = decode_key(&mut rest).ok()?;
        let mut value = rest;
        skip_field(wire_type, number, &mut rest, DecodeContext::default()).ok()?;
        if wire_type == WireType::LengthDelimited {
            decode_varint(&mut value).ok()?;
        }
        Some(Field { number, whole: &start[..start.len() - rest.len()], value: &value[..value.len() - rest.len()] })
    })
}

fn last_value(message: &[u8], number: u32) -> Option<&[u8]> {
    fields(message).filter(|field| field.number == number).last().map(|field| field.value)
}

fn push_field(out: &mut Vec<u8>, number: u32, value: &[u8]) {
    encode_key(number, WireType::LengthDelimited, out);
    encode_varint(value.len() as u64, out);
    out.extend_from_slice(value);
}
