//! Reading a batch's options.

use super::Options;
use crate::{Cancel, Code, Metadata};
use std::time::Duration;

impl Options {
    /// The value of [`concurrency`](Self::concurrency).
    pub fn get_concurrency(&self) -> usize {
        self.concurrency
    }

    /// The value of [`per_address`](Self::per_address).
    pub fn get_per_address(&self) -> Option<usize> {
        (self.per_address != usize::MAX).then_some(self.per_address)
    }

    /// The value of [`window`](Self::window).
    pub fn get_window(&self) -> usize {
        self.window.unwrap_or(self.concurrency.saturating_mul(16).max(1024))
    }

    /// The value of [`buffer_size`](Self::buffer_size).
    pub fn get_buffer_size(&self) -> usize {
        self.buffer_size
    }

    /// The value of [`timeout`](Self::timeout). The outer `None` leaves each call its default.
    pub fn get_timeout(&self) -> Option<Option<Duration>> {
        self.timeout
    }

    /// The value of [`deadline`](Self::deadline).
    pub fn get_deadline(&self) -> Option<Duration> {
        self.deadline
    }

    /// The value of [`max_reply_size`](Self::max_reply_size).
    pub fn get_max_reply_size(&self) -> usize {
        self.max_reply_size
    }

    /// The value of [`wait_for_ready`](Self::wait_for_ready).
    pub fn get_wait_for_ready(&self) -> bool {
        self.wait_for_ready
    }

    /// The value of [`stop_on_error`](Self::stop_on_error).
    pub fn get_stop_on_error(&self) -> bool {
        self.stop_on_error
    }

    /// The value of [`unordered`](Self::unordered).
    pub fn get_unordered(&self) -> bool {
        self.unordered
    }

    /// The value of [`finish_input`](Self::finish_input). `None` leaves it to the input.
    pub fn get_finish_input(&self) -> Option<bool> {
        self.finish_input
    }

    /// The value of [`gzip`](Self::gzip).
    pub fn get_gzip(&self) -> bool {
        self.gzip
    }

    /// The value of [`keep_metadata`](Self::keep_metadata).
    pub fn get_keep_metadata(&self) -> bool {
        self.keep_metadata
    }

    /// The value of [`metadata`](Self::metadata).
    pub fn get_metadata(&self) -> &Metadata {
        &self.metadata
    }

    /// The value of [`retries`](Self::retries).
    pub fn get_retries(&self) -> u32 {
        self.retries
    }

    /// The value of [`retry_on`](Self::retry_on).
    pub fn get_retry_on(&self) -> Vec<Code> {
        Code::ALL.into_iter().filter(|&code| self.retries_code(code)).collect()
    }

    /// The value of [`retry_throttle`](Self::retry_throttle).
    pub fn get_retry_throttle(&self) -> bool {
        self.retry_throttle
    }

    /// The value of [`rate`](Self::rate). Its interval is rounded to a nanosecond.
    pub fn get_rate(&self) -> Option<f64> {
        self.start_interval.map(|interval| 1.0 / interval.as_secs_f64())
    }

    /// The value of [`hedge`](Self::hedge).
    pub fn get_hedge(&self) -> Option<Duration> {
        self.hedge
    }

    /// The value of [`quorum`](Self::quorum).
    pub fn get_quorum(&self) -> Option<u64> {
        self.quorum
    }

    /// The value of [`cancel`](Self::cancel).
    pub fn get_cancel(&self) -> Option<&Cancel> {
        self.cancel.as_ref()
    }
}
