//! A limit on the memory that many holders share, such as all graphs, variables and tensors that wait to be received.

use allcall_batch::{Code, Status};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

/// A number of bytes that reservations share.
#[derive(Debug)]
pub struct MemoryBudget {
    holders: &'static str,
    limit: u64,
    used: AtomicU64,
}

/// Bytes that count against a [`MemoryBudget`] until this is dropped.
#[derive(Debug)]
pub struct Reservation {
    budget: Arc<MemoryBudget>,
    bytes: u64,
}

impl MemoryBudget {
    /// `holders` says what counts, for the error.
    pub fn new(holders: &'static str, limit: u64) -> Arc<Self> {
        Arc::new(Self { holders, limit, used: AtomicU64::new(0) })
    }

    pub(super) fn used(&self) -> u64 {
        self.used.load(Ordering::Relaxed)
    }

    /// Counts `bytes`, or fails as RESOURCE_EXHAUSTED.
    pub fn reserve(self: &Arc<Self>, bytes: usize) -> Result<Reservation, Status> {
        let mut reservation = Reservation { budget: self.clone(), bytes: 0 };
        reservation.resize(bytes)?;
        Ok(reservation)
    }
}

impl Reservation {
    /// Counts `bytes` in all, or fails as RESOURCE_EXHAUSTED and stays as it is.
    pub fn resize(&mut self, bytes: usize) -> Result<(), Status> {
        let (MemoryBudget { holders, limit, used }, bytes) = (&*self.budget, bytes as u64);
        let after = |used: u64| (used - self.bytes).checked_add(bytes).filter(|total| total <= limit);
        used.fetch_update(Ordering::Relaxed, Ordering::Relaxed, after).map_err(|used| {
            let more = bytes.saturating_sub(self.bytes);
            let message = format!("{holders} hold {used} bytes; {more} more would pass the limit of {limit}");
            Status::new(Code::ResourceExhausted, message)
        })?;
        self.bytes = bytes;
        Ok(())
    }

    pub(super) fn grow(&mut self, bytes: usize) -> Result<(), Status> {
        self.resize((self.bytes as usize).saturating_add(bytes))
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.budget.used.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}
