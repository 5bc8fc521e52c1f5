//! What tonic's errors mean for a call.

use crate::native::errors::{broken_connection, causes, root_cause};
use allcall_core::transport::{Failure, Progress};
use allcall_core::{Code, Status, wire};
use std::{error::Error, fmt};

/// What a pooled channel's connector says when it is asked for a second connection.
#[derive(Debug)]
pub(super) struct NoSecondSocket;

impl fmt::Display for NoSecondSocket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the server closed it before the call")
    }
}

impl Error for NoSecondSocket {}

/// tonic's own mapping calls a timeout CANCELLED and a broken connection UNKNOWN, so the causes are read instead.
pub(super) fn failure(error: &(dyn Error + 'static)) -> Failure {
    fn find<'a, T: Error + 'static>(error: &'a (dyn Error + 'static)) -> Option<&'a T> {
        causes(error).find_map(|cause| cause.downcast_ref())
    }
    let from_peer = find::<h2::Error>(error).filter(|error| error.is_remote());
    // hyper cancels the requests that were still in its queue when the connection ended.
    if find::<NoSecondSocket>(error).is_some() || find(error).is_some_and(hyper::Error::is_canceled) {
        Failure::new(broken_connection(error), Progress::Unprocessed)
    } else if find::<tonic::ConnectError>(error).is_some() {
        let status = Status::new(Code::Unavailable, format!("cannot connect: {}", root_cause(error)));
        Failure::new(status, Progress::NotConnected)
    } else if find::<tonic::TimeoutExpired>(error).is_some() {
        Failure::new(Status::new(Code::DeadlineExceeded, "the call timed out"), Progress::MaybeProcessed)
    } else if from_peer.is_some_and(h2::Error::is_go_away) {
        // h2 only gives this error to streams above the GOAWAY's last.
        Failure::new(broken_connection(error), Progress::Unprocessed)
    } else if let Some(reason) = from_peer.and_then(h2::Error::reason) {
        let progress =
            if reason == h2::Reason::REFUSED_STREAM { Progress::Unprocessed } else { Progress::MaybeProcessed };
        Failure::new(wire::reset_status(reason.into()), progress)
    } else if find::<h2::Error>(error).is_some_and(h2::Error::is_reset) {
        let status = Status::new(Code::Internal, format!("the reply breaks HTTP/2's rules: {}", root_cause(error)));
        Failure::new(status, Progress::MaybeProcessed)
    } else if let Some(own) = find::<tonic::Status>(error).filter(|_| find::<hyper::Error>(error).is_none()) {
        let code = Code::from_number(own.code().into()).filter(|&code| code != Code::Ok).unwrap_or(Code::Unknown);
        Failure::new(Status::new(code, own.message()), Progress::MaybeProcessed)
    } else {
        Failure::new(broken_connection(error), Progress::MaybeProcessed)
    }
}
