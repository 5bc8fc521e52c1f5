//! Headers and trailers of a call.

use crate::{Status, from_base64};
use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};
use std::{fmt, sync::Arc};

/// Names that gRPC or HTTP sets, and that a caller's value would corrupt.
const RESERVED: [&str; 17] = [
    "connection",
    "content-length",
    "content-type",
    "grpc-accept-encoding",
    "grpc-encoding",
    "grpc-message",
    "grpc-previous-rpc-attempts",
    "grpc-retry-pushback-ms",
    "grpc-status",
    "grpc-status-details-bin",
    "grpc-timeout",
    "host",
    "keep-alive",
    "proxy-connection",
    "te",
    "transfer-encoding",
    "upgrade",
];

/// An ordered list of names and values, in which a name may repeat. It is cheap to clone.
///
/// Values are held as they travel, so that of a `-bin` name is base64. They are often secrets:
/// neither `Debug` nor any error shows one.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Metadata(Option<Arc<Vec<(String, String)>>>);

impl Metadata {
    /// An empty list.
    pub const fn new() -> Self {
        Self(None)
    }

    /// Adds an entry. The name is lower-cased and the value trimmed.
    ///
    /// Fails for a name that is malformed or reserved, and for a value that is not printable ASCII
    /// or, under a `-bin` name, not base64.
    pub fn append(&mut self, name: &str, value: &str) -> Result<(), Status> {
        let (name, value) = (checked_name(name)?, value.trim_ascii());
        let refuse = |rule| Err(Status::invalid_argument(format!("the value of header `{name}` must be {rule}")));
        if name.ends_with("-bin") {
            if from_base64::decode(value.as_bytes()).is_none() {
                return refuse("base64");
            }
            self.push(name, value.trim_end_matches('=').to_owned());
        } else if value.bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
            self.push(name, value.to_owned());
        } else {
            return refuse("printable ASCII; other bytes go, as base64, under a name that ends in -bin");
        }
        Ok(())
    }

    /// Adds any bytes, under a name that ends in `-bin`.
    pub fn append_bin(&mut self, name: &str, value: &[u8]) -> Result<(), Status> {
        let name = checked_name(name)?;
        if !name.ends_with("-bin") {
            return Err(Status::invalid_argument(format!("header `{name}` holds bytes, so its name must end in -bin")));
        }
        self.push(name, STANDARD_NO_PAD.encode(value));
        Ok(())
    }

    /// The first value of a name, in any letter case.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    }

    /// The first value of a `-bin` name, decoded.
    pub fn get_bin(&self, name: &str) -> Option<Vec<u8>> {
        from_base64::decode(self.get(name)?.as_bytes())
    }

    /// The names and values, in order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().flat_map(|entries| entries.iter()).map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// Whether there are no entries.
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Roughly the memory that the entries take.
    pub(crate) fn size(&self) -> usize {
        let entry_size = |(name, value): &(String, String)| name.len() + value.len() + size_of::<(String, String)>();
        self.0.as_ref().map_or(0, |entries| entries.iter().map(entry_size).sum())
    }

    /// Adds an entry without checks, as it came from a server.
    pub(crate) fn push(&mut self, name: String, value: String) {
        Arc::make_mut(self.0.get_or_insert_default()).push((name, value));
    }

    /// These entries, except those whose names `over` also has, and then all of `over`.
    pub(crate) fn overlaid(&self, over: &Metadata) -> Metadata {
        match (self.is_empty(), over.is_empty()) {
            (_, true) => self.clone(),
            (true, _) => over.clone(),
            _ => {
                let entries = self.iter().filter(|(name, _)| over.get(name).is_none()).chain(over.iter());
                Self(Some(Arc::new(entries.map(|(name, value)| (name.to_owned(), value.to_owned())).collect())))
            }
        }
    }
}

/// Headers or trailers as they came from a server, which may use the names that a caller may not.
pub fn received_metadata(entries: impl IntoIterator<Item = (String, String)>) -> Metadata {
    let mut metadata = Metadata::new();
    for (name, value) in entries {
        metadata.push(name, value);
    }
    metadata
}

fn checked_name(name: &str) -> Result<String, Status> {
    let name = name.trim_ascii().to_ascii_lowercase();
    if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte)) {
        // A line that was split in the wrong place puts the secret in the name, so it is not shown.
        return Err(Status::invalid_argument("a header's name must be made of letters, digits, `_`, `-` and `.`"));
    }
    if RESERVED.contains(&name.as_str()) {
        return Err(Status::invalid_argument(format!("header `{name}` is set by the protocol and cannot be given")));
    }
    Ok(name)
}

impl fmt::Debug for Metadata {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter().map(|(name, _)| name)).finish()
    }
}
