//! Reads the nested errors of hyper and tonic.

use allcall_core::{Code, Status};
use std::error::Error;

/// An error, and then each of its causes.
pub(super) fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&error| error.source())
}

/// The outer errors only name layers; the last says what happened.
pub(super) fn root_cause(error: &(dyn Error + 'static)) -> String {
    causes(error).last().unwrap_or(error).to_string()
}

pub(super) fn broken_connection(error: &(dyn Error + 'static)) -> Status {
    Status::new(Code::Unavailable, format!("the connection broke: {}", root_cause(error)))
}
