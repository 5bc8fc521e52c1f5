//! Statuses as exceptions, with their hints worded in Python's keywords.

use allcall::rows::Notes;
use allcall::{Hint, Status};
use pyo3::prelude::*;

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// What a function of this module raises.
pub(crate) enum Error {
    Status(Status),
    Python(PyErr),
}

impl From<Status> for Error {
    fn from(status: Status) -> Self {
        Self::Status(status)
    }
}

impl From<PyErr> for Error {
    fn from(error: PyErr) -> Self {
        Self::Python(error)
    }
}

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        match error {
            Error::Status(status) => Python::attach(|py| exception(py, "bad_batch", &status)),
            Error::Python(error) => error,
        }
    }
}

/// The exception for work that began and failed. Whatever its code, it is no `BadBatch`, since calls may have been made.
pub(crate) fn failure(py: Python<'_>, status: &Status) -> PyErr {
    exception(py, "StatusError", status)
}

/// Has `maker`, of the package's module of errors, make an exception.
fn exception(py: Python<'_>, maker: &str, status: &Status) -> PyErr {
    let fields = (status.code() as i32, status.code().name(), explained(status));
    let made = py.import("allcall._errors").and_then(|errors| errors.call_method1(maker, fields));
    made.map_or_else(|error| error, PyErr::from_value)
}

/// Hands a job's notes to Python's `warnings`.
pub(crate) fn warn(py: Python<'_>, notes: &Notes) -> PyResult<()> {
    for note in notes.take() {
        py.import("allcall._errors")?.call_method1("warn", (with_remedy(&note.message, note.hint),))?;
    }
    Ok(())
}

/// A status's message, followed by the remedy that its hint stands for.
pub(crate) fn explained(status: &Status) -> String {
    with_remedy(status.message(), status.hint())
}

fn with_remedy(message: &str, hint: Option<Hint>) -> String {
    allcall_core::support::with_remedy(message, hint.and_then(remedy))
}

fn remedy(hint: Hint) -> Option<&'static str> {
    Some(match hint {
        // Reaching a server.
        Hint::UsePlaintext => "try plaintext=True, or an http:// address",
        Hint::UseTls => "try tls=True, or an https:// address",
        Hint::UseGrpcWeb => {
            "if it is a gRPC-Web proxy, try protocol='grpc-web', or for a Connect server protocol='connect'"
        }
        Hint::UseTlsOrGrpc => "it may expect TLS (tls=True), or only speak gRPC (protocol='grpc')",
        Hint::RaiseConnectTimeout => "(connect_timeout=)",
        Hint::GiveIdentity => "give one with cert= and key=",
        Hint::CheckIdentity => "(cert=)",
        Hint::GiveCaCertificate => "give the authority's with cacert=, or skip the check with insecure=True",
        Hint::GiveServerName => "give a name that it has with servername=, or skip the check with insecure=True",
        Hint::CheckServerName => "(servername=)",
        Hint::ReplaceCertificate => "have it replaced, or skip the check with insecure=True",
        Hint::GivePassphrase => "give it with passphrase=",
        Hint::BypassProxy => "(proxy='none' connects directly)",
        Hint::CheckRoute => "check the method and the address; a proxy may route by authority=",
        Hint::ChooseProtocol => "(protocol='grpc', 'grpc-web' or 'connect')",

        // Policies.
        Hint::RetriesThrottled => {
            "(not retried, because most calls to this address fail; no_retry_throttle=True goes on retrying)"
        }

        // Schemas.
        Hint::GiveSchema => "give the schema with proto=, protoset=, or schema= and a _pb2 module",
        Hint::GiveImport => "name its folder with import_path=, or add it to a server's reflection with reflect=True",
        Hint::BytesAsText => "or give a bytes object, or use bytes='text'",

        // Reading rows.
        Hint::ChooseDecimalMark => "say which with decimal_mark='point' or decimal_mark='comma'",
        Hint::UseDecimalComma => "if so, say it with decimal_mark='comma'",
        Hint::ChooseDateOrder => "say which with date_order='dmy' or date_order='mdy'",
        Hint::GiveUtcOffset => "add one, or give it with utc_offset=, as in utc_offset='+00:00'",
        Hint::IgnoreUnknownColumns => "(ignore_unknown_columns=True or keep= passes over it, and map= can use it)",
        Hint::MapColumns => "map= makes requests from columns of other names",
        Hint::SendEmptyRequests => "for empty requests, give map='{}'",
        Hint::CrossOrSpread => {
            "add cross=True to send every request to every address, or spread=True to send each to one"
        }
        Hint::SendOneStream => "to send them as one stream, give allcall.RequestStream(requests)",

        // Replies.
        Hint::FollowPages => "paginate=True fetches them all",
        Hint::GiveNextPage => "next= says how to ask for the next page",
        Hint::RowForEach => "each= makes a row of each, and [ ] round it makes a list",
        Hint::ResponseType => "give it with response_type=, as a type of pyarrow or Polars",
        _ => return None,
    })
}
