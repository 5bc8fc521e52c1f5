//! The batch engine of allcall: calls, their options, the call container and gRPC's wire rules.
//!
//! A **batch** has **calls**; a call makes **attempts** and ends in one **outcome**. A
//! [`Dispatcher`] runs batches over a [`Transport`], with the time from a [`Clock`]. It sees only
//! bytes, and knows nothing of schemas, files or a runtime.
//!
//! This crate is a part of `allcall`. Only what `allcall` re-exports is stable.

mod address;
mod attached;
mod backoff;
mod batch;
mod call;
mod cancel;
mod check;
mod clock;
mod container;
mod dispatcher;
mod from_base64;
mod hint;
mod metadata;
mod method;
mod options;
mod outcome;
mod platform;
mod registry;
mod request_stream;
mod sequel;
#[cfg(any(test, feature = "sim"))]
pub mod sim;
mod status;
mod token;
pub mod transport;
mod typed_method;
pub mod wire;

pub use address::Address;
pub use batch::{Batch, Broadcast, Calls};
pub use bytes::Bytes;
pub use call::{Call, CallKind, encode, encode_all};
pub use cancel::Cancel;
pub use check::{Check, Received, Verdict};
pub use clock::{Clock, Spawner};
pub use container::{Backlog, Events, Outcomes};
pub use dispatcher::Dispatcher;
pub use hint::Hint;
pub use metadata::Metadata;
pub use method::Method;
pub use options::{Options, Wave};
pub use outcome::{Event, Outcome, Stop, StreamMessage};
pub use platform::{BoxFuture, BoxStream, MaybeSend, MaybeSendSync};
pub use registry::Registry;
#[doc(hidden)]
pub use sequel::Sequel;
pub use status::{Code, Detail, Status};
pub use transport::Transport;
pub use typed_method::TypedMethod;

/// What allcall's other crates share with this one. It is not for other programs.
#[doc(hidden)]
pub mod support {
    pub use crate::backoff::connection_backoff;
    pub use crate::batch::common_len;
    pub use crate::clock::sleep_until;
    pub use crate::hint::with_remedy;
    pub use crate::metadata::received_metadata;
    pub use crate::platform::lock;
}
