//! The wire rules in the types of the `http` crate.

use super::{Fields, Protocol, request};
use crate::transport::{Attempt, Failure, Progress};
use crate::{Code, Status};
use http::{HeaderMap, HeaderName, HeaderValue};
use std::borrow::Cow;

/// As [`request_headers`](super::request_headers), in a map.
///
/// Fails if there are more headers, or longer names, than the map can hold.
pub fn request_header_map(protocol: Protocol, attempt: &Attempt) -> Result<HeaderMap, Failure> {
    fill(protocol, attempt).map_err(|error| {
        let status = Status::new(Code::Internal, format!("cannot send the call's headers: {error}"));
        Failure::new(status, Progress::Rejected)
    })
}

fn fill(protocol: Protocol, attempt: &Attempt) -> Result<HeaderMap, http::Error> {
    let mut map = HeaderMap::with_capacity(6);
    for (name, value) in request::fixed_headers(protocol, attempt) {
        map.try_append(HeaderName::from_static(name), HeaderValue::from_static(value))?;
    }
    for (name, value) in request::counted_headers(protocol, attempt) {
        map.try_append(HeaderName::from_static(name), HeaderValue::from_str(&value)?)?;
    }
    for (name, value) in attempt.metadata.iter() {
        map.try_append(HeaderName::try_from(name)?, HeaderValue::from_str(value)?)?;
    }
    Ok(map)
}

impl Fields for HeaderMap {
    fn get(&self, name: &str) -> Option<Cow<'_, [u8]>> {
        // A reply has a handful of headers, so comparing names is cheaper than parsing and hashing one.
        self.iter().find(|(known, _)| known.as_str() == name).map(|(_, value)| value.as_bytes().into())
    }

    fn for_each(&self, visit: &mut dyn FnMut(&str, &[u8])) {
        self.iter().for_each(|(name, value)| visit(name.as_str(), value.as_bytes()));
    }
}
