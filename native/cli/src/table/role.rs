//! The meaning of a column's name.

use super::Layout;
use allcall::schema::{FieldFinder, MessageDescriptor};

/// What a column is for.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Role {
    Address,
    Method,
    /// All headers, as a JSON object.
    Metadata,
    /// One header.
    Header(String),
    /// The whole request, as JSON or, for `--raw`, base64.
    Request,
    /// A path into the request.
    Field(String),
    Unnamed,
}

impl Role {
    pub(super) fn of(name: &str, layout: Layout, request: Option<&MessageDescriptor>) -> Self {
        let (head, rest) = name.split_once('.').map_or((name, None), |(head, rest)| (head, Some(rest.trim())));
        let is_field = || request.is_some_and(|message| FieldFinder::new(message).is_field(head));
        match (layout, head.trim().to_ascii_lowercase().as_str(), rest) {
            (_, "", None) => Self::Unnamed,
            (Layout::Requests, _, _) if is_field() => Self::Field(name.to_owned()),
            (_, "request", None) => Self::Request,
            (_, "request", Some(path)) => Self::Field(path.to_owned()),
            (Layout::Calls, "address", None) => Self::Address,
            (Layout::Calls, "method", None) => Self::Method,
            (Layout::Calls, "metadata", None) => Self::Metadata,
            (Layout::Calls, "metadata", Some(header)) => Self::Header(header.to_owned()),
            _ => Self::Field(name.to_owned()),
        }
    }

    /// Whether its cells may hold a token.
    pub(super) fn is_metadata(&self) -> bool {
        matches!(self, Self::Metadata | Self::Header(_))
    }
}
