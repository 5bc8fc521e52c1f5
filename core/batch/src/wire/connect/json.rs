//! Connect's two pieces of JSON: an error, and the end of a stream.

use crate::wire::fields::{self, Fields};
use crate::wire::status::Ending;
use crate::{Code, Detail, Status};
use base64::{Engine, engine::general_purpose::STANDARD_PAD_INDIFFERENT};
use serde_json::{Map, Value};
use std::borrow::Cow;

/// The error in the body of a unary reply, if that names one of Connect's codes.
pub(super) fn unary_error(body: &[u8]) -> Option<Status> {
    let error = serde_json::from_slice(body).ok()?;
    Some(status(code(&error)?, &error))
}

/// Reads the last frame of a stream.
pub(super) fn end_of_stream(frame: &[u8]) -> Result<Ending, Status> {
    let Ok(Value::Object(end)) = serde_json::from_slice(frame) else {
        return Err(Status::new(Code::Internal, "the last frame of the stream is not a JSON object"));
    };
    let error = end.get("error").filter(|error| !error.is_null());
    let trailers = end.get("metadata").and_then(Value::as_object).map(|all| fields::metadata(&Trailers(all), ""));
    Ok(Ending {
        error: error.map(|error| status(code(error).unwrap_or(Code::Unknown), error)),
        trailers: trailers.unwrap_or_default(),
    })
}

fn code(error: &Value) -> Option<Code> {
    let name = error.get("code")?.as_str().filter(|name| !name.bytes().any(|byte| byte.is_ascii_digit()))?;
    name.parse().ok().filter(|&code| code != Code::Ok)
}

fn status(code: Code, error: &Value) -> Status {
    let detail = |detail: &Value| {
        let (name, value) = (detail.get("type")?.as_str()?, detail.get("value")?.as_str()?);
        Some(Detail::new(format!("type.googleapis.com/{name}"), STANDARD_PAD_INDIFFERENT.decode(value).ok()?))
    };
    let details = error.get("details").and_then(Value::as_array).into_iter().flatten().filter_map(detail);
    Status::new(code, error.get("message").and_then(Value::as_str).unwrap_or_default()).with_details(details.collect())
}

/// Names, each with an array of values.
struct Trailers<'a>(&'a Map<String, Value>);

impl Fields for Trailers<'_> {
    fn get(&self, name: &str) -> Option<Cow<'_, [u8]>> {
        let (_, values) = self.0.iter().find(|(known, _)| known.eq_ignore_ascii_case(name))?;
        Some(values.get(0)?.as_str()?.as_bytes().into())
    }

    fn for_each(&self, visit: &mut dyn FnMut(&str, &[u8])) {
        for (name, values) in self.0 {
            for value in values.as_array().into_iter().flatten().filter_map(Value::as_str) {
                visit(name, value.as_bytes());
            }
        }
    }
}
