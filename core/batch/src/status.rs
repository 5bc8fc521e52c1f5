//! gRPC's status codes, and the one error type of this library.

use crate::Hint;
use bytes::Bytes;
use prost::Message;
use std::{fmt, str::FromStr, time::Duration};

macro_rules! codes {
    ($($(#[$doc:meta])* $variant:ident = $number:literal, $name:literal;)*) => {
        /// A gRPC status code. `code as i32` is its number.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Code {
            $($(#[$doc])* $variant = $number,)*
        }

        impl Code {
            /// Every code, in numeric order.
            pub const ALL: [Code; 17] = [$(Code::$variant,)*];

            /// The name in gRPC's specification, such as `NOT_FOUND`.
            pub fn name(self) -> &'static str {
                match self {
                    $(Code::$variant => $name,)*
                }
            }
        }
    };
}

codes! {
    /// The call succeeded.
    Ok = 0, "OK";
    /// The caller gave up.
    Cancelled = 1, "CANCELLED";
    /// No other code fits.
    Unknown = 2, "UNKNOWN";
    /// The input is wrong, whatever the server's state.
    InvalidArgument = 3, "INVALID_ARGUMENT";
    /// Time ran out. The call may still have run.
    DeadlineExceeded = 4, "DEADLINE_EXCEEDED";
    /// The thing asked for does not exist.
    NotFound = 5, "NOT_FOUND";
    /// The thing to be created exists.
    AlreadyExists = 6, "ALREADY_EXISTS";
    /// The caller is known, but may not do this.
    PermissionDenied = 7, "PERMISSION_DENIED";
    /// A quota or a size limit was passed.
    ResourceExhausted = 8, "RESOURCE_EXHAUSTED";
    /// The server's state does not allow the call.
    FailedPrecondition = 9, "FAILED_PRECONDITION";
    /// The call lost to a concurrent change.
    Aborted = 10, "ABORTED";
    /// A position lies past the valid range.
    OutOfRange = 11, "OUT_OF_RANGE";
    /// The server has no such method, or does not keep to its signature.
    Unimplemented = 12, "UNIMPLEMENTED";
    /// An invariant of the server or the protocol was broken.
    Internal = 13, "INTERNAL";
    /// The server cannot be reached or cannot serve now. The call may still have run.
    Unavailable = 14, "UNAVAILABLE";
    /// Data is lost or corrupt.
    DataLoss = 15, "DATA_LOSS";
    /// The caller's credentials are missing or invalid.
    Unauthenticated = 16, "UNAUTHENTICATED";
}

impl Code {
    /// The code with this number, if gRPC defines one.
    pub fn from_number(number: i32) -> Option<Code> {
        Code::ALL.get(usize::try_from(number).ok()?).copied()
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// Reads a number, or a name in any common spelling: `NOT_FOUND`, `not-found`, `NotFound`.
impl FromStr for Code {
    type Err = Status;

    fn from_str(text: &str) -> Result<Code, Status> {
        fn letters(name: &str) -> impl Iterator<Item = u8> {
            name.bytes().filter(|byte| !b"_- ".contains(byte)).map(|byte| byte.to_ascii_uppercase())
        }
        let text = text.trim_ascii();
        let by_name = || Code::ALL.into_iter().find(|code| letters(code.name()).eq(letters(text)));
        // Go and Connect spell it with one l.
        let american = || text.eq_ignore_ascii_case("canceled").then_some(Code::Cancelled);
        text.parse().ok().and_then(Code::from_number).or_else(by_name).or_else(american).ok_or_else(|| {
            Status::invalid_argument(format!(
                "`{text}` is not a gRPC status; give a name such as UNAVAILABLE, or a number from 0 to 16"
            ))
        })
    }
}

/// A code with a message and, from some servers, rich details.
///
/// It says why a call failed, and is also the error of a batch that cannot start.
#[derive(Clone, PartialEq, Eq)]
pub struct Status(Box<Parts>);

#[derive(Clone, PartialEq, Eq)]
struct Parts {
    code: Code,
    message: String,
    details: Vec<Detail>,
    hint: Option<Hint>,
}

impl Status {
    /// A status without details.
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self(Box::new(Parts { code, message: message.into(), details: Vec::new(), hint: None }))
    }

    /// Shorthand for a status with [`Code::InvalidArgument`].
    pub fn invalid_argument(message: impl Into<String>) -> Self {
        Self::new(Code::InvalidArgument, message)
    }

    /// Replaces the details.
    #[must_use]
    pub fn with_details(mut self, details: Vec<Detail>) -> Self {
        self.0.details = details;
        self
    }

    /// Adds the likely remedy. `None` takes it away.
    #[must_use]
    pub fn with_hint(mut self, hint: impl Into<Option<Hint>>) -> Self {
        self.0.hint = hint.into();
        self
    }

    /// Replaces the message, and keeps the code, the details and the hint.
    #[must_use]
    pub fn with_message(mut self, message: impl Into<String>) -> Self {
        self.0.message = message.into();
        self
    }

    /// Puts `context` and a colon before the message, as in `users.csv, line 7: …`.
    #[must_use]
    pub fn within(self, context: impl fmt::Display) -> Self {
        let message = format!("{context}: {}", self.message());
        self.with_message(message)
    }

    /// The likely remedy, if one is known. Match on this, and never on the message.
    pub fn hint(&self) -> Option<Hint> {
        self.0.hint
    }

    /// The status code.
    pub fn code(&self) -> Code {
        self.0.code
    }

    /// The text for people. It may come from a server, so escape it as any other input.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The rich error details that the server attached.
    pub fn details(&self) -> &[Detail] {
        &self.0.details
    }

    /// Roughly the memory that it takes.
    pub(crate) fn size(&self) -> usize {
        let detail_size = |detail: &Detail| size_of::<Detail>() + detail.type_url.len() + detail.value.len();
        self.message().len() + self.details().iter().map(detail_size).sum::<usize>()
    }

    /// The wait that a `google.rpc.RetryInfo` detail asks for.
    pub(crate) fn retry_delay(&self) -> Option<Duration> {
        #[derive(Message)]
        struct RetryInfo {
            #[prost(message, optional, tag = "1")]
            retry_delay: Option<Span>,
        }
        #[derive(Message)]
        struct Span {
            #[prost(int64, tag = "1")]
            seconds: i64,
            #[prost(int32, tag = "2")]
            nanos: i32,
        }
        let detail = self.details().iter().find(|detail| detail.type_name() == "google.rpc.RetryInfo")?;
        let span = RetryInfo::decode(detail.value.clone()).ok()?.retry_delay?;
        let nanos = Duration::from_nanos(span.nanos.try_into().ok()?);
        Some(Duration::from_secs(span.seconds.try_into().ok()?).saturating_add(nanos))
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.message() {
            "" => self.code().fmt(f),
            message => write!(f, "{}: {message}", self.code()),
        }
    }
}

impl fmt::Debug for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Parts { code, message, details, hint } = &*self.0;
        let mut fields = f.debug_struct("Status");
        fields.field("code", code).field("message", message).field("details", details).field("hint", hint).finish()
    }
}

impl std::error::Error for Status {}

/// One rich error detail: a `google.protobuf.Any`.
#[derive(Clone, PartialEq, Eq, Message)]
#[non_exhaustive]
pub struct Detail {
    /// Ends in the message's full name, as in `type.googleapis.com/google.rpc.ErrorInfo`.
    #[prost(string, tag = "1")]
    pub type_url: String,
    /// The encoded message.
    #[prost(bytes = "bytes", tag = "2")]
    pub value: Bytes,
}

impl Detail {
    /// A detail of the given type.
    pub fn new(type_url: impl Into<String>, value: impl Into<Bytes>) -> Self {
        Self { type_url: type_url.into(), value: value.into() }
    }

    /// The message's full name, such as `google.rpc.ErrorInfo`.
    pub fn type_name(&self) -> &str {
        self.type_url.rsplit('/').next().unwrap_or_default()
    }
}
