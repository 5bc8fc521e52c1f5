//! Headers and trailers as they arrive, and the metadata in them.

use crate::Metadata;
use std::borrow::Cow;

/// Names that belong to HTTP or to gRPC's framing and status, and are no part of a call's metadata.
const NOT_METADATA: [&str; 10] = [
    "connection",
    "content-length",
    "content-type",
    "grpc-accept-encoding",
    "grpc-encoding",
    "grpc-message",
    "grpc-status",
    "keep-alive",
    "trailer",
    "transfer-encoding",
];

/// A block of headers or trailers, in whatever form the HTTP client holds it.
///
/// With the `http` feature, `http::HeaderMap` is one.
pub trait Fields {
    /// The first value of a name, which is given in lower case.
    fn get(&self, name: &str) -> Option<Cow<'_, [u8]>>;

    /// Visits each name and value. The values of one name must keep their order.
    fn for_each(&self, visit: &mut dyn FnMut(&str, &[u8]));
}

/// [`Fields`] written as lines of `name: value`, as in gRPC-Web's trailer frame.
///
/// Servers differ, so the space, the carriage return and the last line end are optional, and names
/// have any letter case. A line that is not a field is skipped.
#[derive(Clone, Copy)]
pub struct HeaderLines<'a>(&'a [u8]);

impl<'a> HeaderLines<'a> {
    /// Reads `text` when it is asked for a field.
    pub fn new(text: &'a [u8]) -> Self {
        Self(text)
    }

    fn iter(self) -> impl Iterator<Item = (&'a str, &'a [u8])> {
        self.0.split(|&byte| byte == b'\n').filter_map(|line| {
            let colon = line.iter().position(|&byte| byte == b':')?;
            let name = str::from_utf8(line[..colon].trim_ascii()).ok().filter(|name| !name.is_empty())?;
            Some((name, line[colon + 1..].trim_ascii()))
        })
    }
}

impl Fields for HeaderLines<'_> {
    fn get(&self, name: &str) -> Option<Cow<'_, [u8]>> {
        self.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, value)| value.into())
    }

    fn for_each(&self, visit: &mut dyn FnMut(&str, &[u8])) {
        self.iter().for_each(|(name, value)| visit(name, value));
    }
}

/// Copies the metadata out of `fields`, leaving out any entry called `except`.
pub(super) fn metadata(fields: &dyn Fields, except: &str) -> Metadata {
    let mut metadata = Metadata::new();
    fields.for_each(&mut |name, value| {
        let name = name.to_ascii_lowercase();
        if name == except || NOT_METADATA.contains(&name.as_str()) {
            return;
        }
        // Proxies join repeated fields with commas. Only base64 is sure to have none of its own.
        let binary = name.ends_with("-bin");
        for value in value.split(|&byte| binary && byte == b',') {
            metadata.push(name.clone(), String::from_utf8_lossy(value.trim_ascii()).into_owned());
        }
    });
    metadata
}
