//! Value parsers for amounts. Those that flows share are in the rows layer.

use allcall::rows::option_values;
pub(super) use allcall::rows::option_values::rate;
pub(crate) use allcall::rows::option_values::{count, duration, size};
use std::time::Duration;

/// A time limit, or `None` if it is lifted. clap would take a bare `Option` for a flag that was left out.
#[derive(Clone, Copy, Debug)]
pub(super) struct TimeLimit(pub(super) Option<Duration>);

pub(super) fn time_limit(text: &str) -> Result<TimeLimit, &'static str> {
    option_values::time_limit(text).map(TimeLimit)
}

/// A number of CPU devices.
pub(crate) fn devices(text: &str) -> Result<usize, &'static str> {
    count(text).ok().filter(|&count| count <= 1024).ok_or("write a whole number, from 1 to 1024")
}
