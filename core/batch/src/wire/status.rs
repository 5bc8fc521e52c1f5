//! A call's status: as the server gave it, or as HTTP implies it.

use super::error_body;
use super::fields::{self, Fields};
use crate::{Code, Detail, Hint, Metadata, Status};
use percent_encoding::percent_decode;
use prost::Message;

const DETAILS: &str = "grpc-status-details-bin";

/// How the server ended a call.
pub(super) struct Ending {
    /// `None` is OK.
    pub(super) error: Option<Status>,
    pub(super) trailers: Metadata,
}

impl Ending {
    /// Reads a block that has a `grpc-status`. That of a success is only copied if `keep_metadata`.
    pub(super) fn read(fields: &dyn Fields, keep_metadata: bool) -> Option<Self> {
        let value = fields.get("grpc-status")?;
        // `fetch` joins a header that a proxy has repeated.
        let number = value.split(|&byte| byte == b',').next().unwrap_or_default().trim_ascii();
        let code = str::from_utf8(number).ok().and_then(|text| Code::from_number(text.parse().ok()?));
        if code == Some(Code::Ok) {
            let trailers = if keep_metadata { fields::metadata(fields, "") } else { Metadata::new() };
            return Some(Self { error: None, trailers });
        }
        // PROTOCOL-HTTP2: a message that is badly encoded must neither be an error nor be thrown away.
        let encoded = fields.get("grpc-message").unwrap_or_default();
        let message = percent_decode(&encoded).collect::<Vec<u8>>();
        let message = String::from_utf8_lossy(&message);
        let status = match code {
            Some(code) => Status::new(code, message),
            None => {
                let colon = if message.is_empty() { "" } else { ": " };
                Status::new(Code::Unknown, format!("unknown grpc-status `{}`{colon}{message}", excerpt(number)))
            }
        };
        // Details that cannot be read stay among the trailers.
        let details = details(fields, status.code());
        let trailers = fields::metadata(fields, if details.is_some() { DETAILS } else { "" });
        Some(Self { error: Some(status.with_details(details.unwrap_or_default())), trailers })
    }
}

fn details(fields: &dyn Fields, code: Code) -> Option<Vec<Detail>> {
    /// `google.rpc.Status`, without the message that `grpc-message` already gave.
    #[derive(Message)]
    struct RichStatus {
        #[prost(int32, tag = "1")]
        code: i32,
        #[prost(message, repeated, tag = "3")]
        details: Vec<Detail>,
    }
    let encoded = crate::from_base64::decode(&fields.get(DETAILS)?)?;
    let rich = RichStatus::decode(bytes::Bytes::from(encoded)).ok()?;
    // PROTOCOL-HTTP2: details must not contradict the status.
    (rich.code == 0 || rich.code == code as i32).then_some(rich.details)
}

/// The status of a reply that is not in `protocol`, after gRPC's http-grpc-status-mapping, which is also Connect's.
pub(super) fn of_http(protocol: &str, http_status: u16, content_type: Option<&[u8]>, body: &[u8]) -> Status {
    let code = match http_status {
        400 => Code::Internal,
        401 => Code::Unauthenticated,
        403 => Code::PermissionDenied,
        404 => Code::Unimplemented,
        429 | 502..=504 => Code::Unavailable,
        _ => Code::Unknown,
    };
    let (remark, hint) = match http_status {
        300..=399 => ("; redirects are not followed", None),
        404 => ("", Some(Hint::CheckRoute)),
        200 | 405 | 415 | 505 => ("; check that this address speaks that protocol", Some(Hint::ChooseProtocol)),
        _ => ("", None),
    };
    let content = content_type.map(|name| format!(" ({})", excerpt(name))).unwrap_or_default();
    let text = error_body::text(body);
    let colon = if text.is_empty() { "" } else { ": " };
    let message =
        format!("the server answered HTTP {http_status}{content} without a {protocol} status{colon}{text}{remark}");
    Status::new(code, message).with_hint(hint)
}

pub(super) fn cut_short() -> Status {
    Status::new(Code::Internal, "the reply ended in the middle of a frame")
}

/// The status for an HTTP/2 stream that the peer reset with this error code, after PROTOCOL-HTTP2.
pub fn reset_status(error_code: u32) -> Status {
    let (code, name) = match error_code {
        0 => (Code::Internal, "NO_ERROR"),
        1 => (Code::Internal, "PROTOCOL_ERROR"),
        2 => (Code::Internal, "INTERNAL_ERROR"),
        3 => (Code::Internal, "FLOW_CONTROL_ERROR"),
        7 => (Code::Unavailable, "REFUSED_STREAM"),
        8 => (Code::Cancelled, "CANCEL"),
        11 => (Code::ResourceExhausted, "ENHANCE_YOUR_CALM"),
        12 => (Code::PermissionDenied, "INADEQUATE_SECURITY"),
        13 => (Code::Internal, "HTTP_1_1_REQUIRED"),
        _ => return Status::new(Code::Internal, format!("the server reset the stream with HTTP/2 error {error_code}")),
    };
    Status::new(code, format!("the server reset the stream with {name}"))
}

/// The start of a header's value, for a message.
pub(super) fn excerpt(value: &[u8]) -> String {
    String::from_utf8_lossy(&value[..value.len().min(64)]).into_owned()
}
