//! One attempt's stream, and what its errors mean for the call.

use super::intake::Intake;
use super::link::{Kind, Link};
use allcall_core::transport::{Failure, Progress};
use allcall_core::{Code, Status, wire};
use h2::client::ResponseFuture;
use h2::{Reason, RecvStream};
use std::io::ErrorKind;
use std::sync::Arc;
use std::sync::atomic::Ordering;

/// How a stream was opened.
#[derive(Clone, Copy, Debug)]
pub(super) struct Ticket {
    /// Its position among the connection's streams, from 1.
    pub(super) number: u64,
    /// The socket's count of writes just before.
    pub(super) writes: u64,
    pub(super) kind: Kind,
}

/// A stream and its place on the connection. Dropping it frees the place, and cancels the stream.
pub(super) struct Lease {
    link: Arc<Link>,
    ticket: Ticket,
    unanswered: Option<ResponseFuture>,
    is_let_in: bool,
}

impl Lease {
    pub(super) fn new(link: Arc<Link>, ticket: Ticket, response: ResponseFuture) -> Self {
        link.intake.opened();
        Self { link, ticket, unanswered: Some(response), is_let_in: false }
    }

    /// Notes that its reply is large, and will be read as it comes.
    pub(super) fn let_in(&mut self) {
        if !std::mem::replace(&mut self.is_let_in, true) {
            self.link.intake.let_in();
        }
    }

    pub(super) fn intake(&self) -> &Intake {
        &self.link.intake
    }

    /// Waits for the server's headers. Call it once.
    pub(super) async fn response(&mut self) -> Result<http::Response<RecvStream>, Failure> {
        let response = self.unanswered.as_mut().expect("the response is only awaited once").await;
        self.unanswered = None;
        let response = response.map_err(|error| Failure::new(self.status(&error), self.progress(&error)))?;
        self.link.answered(self.ticket);
        Ok(response)
    }

    /// How far a stream got that failed before its headers.
    fn progress(&self, error: &h2::Error) -> Progress {
        // RFC 9113, section 8.7. h2 gives a server's GOAWAY only to the streams above its last id.
        let is_declined = error.is_remote() && (error.is_go_away() || error.reason() == Some(Reason::REFUSED_STREAM));
        // A socket that has failed is never written to again, so the count is final.
        let never_left = error.is_io() && self.link.writes.load(Ordering::SeqCst) == self.ticket.writes;
        if is_declined || never_left { Progress::Unprocessed } else { Progress::MaybeProcessed }
    }

    pub(super) fn status(&self, error: &h2::Error) -> Status {
        match error.reason() {
            Some(reason) if error.is_remote() && error.is_reset() => wire::reset_status(reason.into()),
            Some(_) if error.is_library() => {
                Status::new(Code::Internal, format!("{} broke HTTP/2's rules or limits: {error}", self.link.address))
            }
            _ => lost_connection(&self.link, Some(error)),
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.link.intake.closed(self.is_let_in);
        self.link.release(self.ticket, self.unanswered.take());
    }
}

/// The status for a connection that ended, with or without an error.
pub(super) fn lost_connection(link: &Link, error: Option<&h2::Error>) -> Status {
    // These are h2's and rustls's words for the end of the input.
    let is_end = |error: &std::io::Error| matches!(error.kind(), ErrorKind::BrokenPipe | ErrorKind::UnexpectedEof);
    let cause = match error {
        Some(error) if error.is_go_away() && error.is_remote() => format!("the server is going away ({error})"),
        Some(error) if !error.get_io().is_some_and(is_end) => error.to_string(),
        _ => "the server closed it".to_owned(),
    };
    Status::new(Code::Unavailable, format!("lost the connection to {}: {cause}", link.address))
}
