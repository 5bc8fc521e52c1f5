//! A row that a program has made of its own values, with no JSON text between. The Python package gives these.

use super::row::Parts;
use crate::result_row::base64_string;
use allcall_batch::{Bytes, Cancel, Metadata, Status};
use allcall_schema::{CellOptions, Json, MessageDescriptor, Tree};

/// A request, with those parts of its call that are not the job's.
#[derive(Default)]
#[allow(missing_docs)]
pub struct Given {
    pub address: Option<String>,
    pub method: Option<String>,
    pub metadata: Metadata,
    pub request: GivenRequest,
    /// Why the call cannot be made.
    pub fault: Option<Status>,
    /// With these, the request's text is typed by the rules for a table's cells.
    pub cells: Option<CellOptions>,
    /// Ends this row's calls alone.
    pub cancel: Option<Cancel>,
}

/// The request of a [`Given`].
#[allow(missing_docs)]
pub enum GivenRequest {
    /// It is sent as it is. `message` is the full name of its type, which must then be that of the method's requests.
    Encoded { bytes: Bytes, message: Option<String> },
    /// It is encoded by the schema. `size` is roughly its memory.
    Tree { tree: Box<dyn Tree + Send + Sync>, size: usize },
}

impl Default for GivenRequest {
    fn default() -> Self {
        Self::Encoded { bytes: Bytes::new(), message: None }
    }
}

impl Given {
    pub(super) fn size(&self) -> usize {
        size_of::<Self>()
            + match &self.request {
                GivenRequest::Encoded { bytes, .. } => bytes.len(),
                GivenRequest::Tree { size, .. } => *size,
            }
    }

    pub(super) fn parts(&self) -> Parts<'_> {
        Parts {
            address: self.address.as_deref(),
            method: self.method.as_deref(),
            metadata: self.metadata.clone(),
            fault: self.fault.as_ref(),
            ..Parts::default()
        }
    }

    /// The request alone.
    pub(super) fn to_json(&self) -> String {
        match &self.request {
            GivenRequest::Encoded { bytes, .. } => base64_string(bytes),
            GivenRequest::Tree { tree, .. } => tree.json().into_owned(),
        }
    }

    /// A raw job has no `schema`.
    pub(crate) async fn encode(&self, schema: Option<(&Json, &MessageDescriptor)>) -> Result<Bytes, Status> {
        match (&self.request, schema) {
            (GivenRequest::Encoded { message: Some(own), .. }, Some((_, wanted))) if own != wanted.full_name() => {
                Err(Status::invalid_argument(format!(
                    "the request is a {own}, but the method takes {}",
                    wanted.full_name()
                )))
            }
            (GivenRequest::Encoded { bytes, .. }, _) => Ok(bytes.clone()),
            (GivenRequest::Tree { tree, .. }, Some((json, message))) => {
                Box::pin(json.encode_trees(message, |encoder| encoder.encode(&**tree, None, self.cells.as_ref()))).await
            }
            (GivenRequest::Tree { .. }, None) => Err(Status::invalid_argument("without a schema, a request is bytes")),
        }
    }
}
