//! A bounded set of recent ids, for recognising a request that arrives twice.

use allcall_core::{Code, Status};
use std::collections::{HashSet, VecDeque};

const REMEMBERED: usize = 8192;

#[derive(Default)]
pub(super) struct RecentIds {
    seen: HashSet<i64>,
    order: VecDeque<i64>,
}

impl RecentIds {
    pub(super) fn contains(&self, id: i64) -> bool {
        self.seen.contains(&id)
    }

    /// Adds an id, and returns whether it is new.
    pub(super) fn insert(&mut self, id: i64) -> bool {
        if !self.seen.insert(id) {
            return false;
        }
        if self.order.len() == REMEMBERED
            && let Some(oldest) = self.order.pop_front()
        {
            self.seen.remove(&oldest);
        }
        self.order.push_back(id);
        true
    }

    /// Refuses a request that has arrived before, so that it cannot take effect twice. A request whose id is 0 is
    /// always accepted.
    pub(super) fn admit(&mut self, method: &str, request_id: i64) -> Result<(), Status> {
        if request_id == 0 || self.insert(request_id) {
            return Ok(());
        }
        Err(Status::new(Code::Aborted, format!("The same {method} request was received twice: {request_id}")))
    }
}
