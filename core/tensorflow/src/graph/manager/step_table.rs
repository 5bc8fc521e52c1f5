//! The step ids in use, each with its rendezvous.

use crate::graph::options::Host;
use crate::graph::rendezvous::{Rendezvous, StepState};
use allcall_batch::{Code, Status};
use std::collections::HashMap;
use std::{sync::Arc, time::Duration};

#[derive(Default)]
pub(super) struct StepTable(HashMap<i64, StepEntry>);

struct StepEntry {
    rendezvous: Arc<Rendezvous>,
    touched: Duration,
}

impl StepTable {
    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    /// The step's rendezvous, which the first request with its id creates.
    pub(super) fn open(&mut self, id: i64, host: &Host) -> Result<Arc<Rendezvous>, Status> {
        let (now, limit) = (host.now(), host.options.max_steps);
        if self.0.len() >= limit && !self.0.contains_key(&id) {
            self.expire(host);
            self.0.retain(|_, entry| entry.rendezvous.step_state() != StepState::Ended);
            if self.0.len() >= limit {
                return Err(Status::new(Code::ResourceExhausted, format!("the limit of {limit} steps is reached")));
            }
        }
        let new = || StepEntry { rendezvous: Arc::new(Rendezvous::new(host.budget.clone())), touched: now };
        let entry = self.0.entry(id).or_insert_with(new);
        entry.touched = now;
        Ok(entry.rendezvous.clone())
    }

    pub(super) fn touch(&mut self, id: i64, now: Duration) {
        self.0.entry(id).and_modify(|entry| entry.touched = now);
    }

    /// When the step will expire if nothing happens.
    pub(super) fn expiry(&self, id: i64, host: &Host) -> Duration {
        let waiting = self.0.get(&id).filter(|entry| entry.rendezvous.step_state() != StepState::Running);
        waiting.map_or_else(|| host.now(), |entry| entry.touched).saturating_add(host.options.step_expiry)
    }

    /// Forgets a step that never ran and holds nothing, such as one whose only receiver gave up.
    pub(super) fn forget_if_unused(&mut self, id: i64) {
        // Anyone else who holds the rendezvous is about to use it.
        let unused = |entry: &StepEntry| {
            Arc::strong_count(&entry.rendezvous) == 1 && entry.rendezvous.step_state() == StepState::Unused
        };
        if self.0.get(&id).is_some_and(unused) {
            self.0.remove(&id);
        }
    }

    pub(super) fn refuse(&self, id: i64, status: &Status) {
        if let Some(entry) = self.0.get(&id) {
            entry.rendezvous.refuse(status);
        }
    }

    pub(super) fn clean_up(&mut self, id: i64) {
        if let Some(entry) = self.0.remove(&id) {
            entry.rendezvous.fail(Status::new(Code::Aborted, format!("Cleanup {id}")));
        }
    }

    pub(super) fn abort_all(&mut self, status: &Status) {
        self.0.drain().for_each(|(_, entry)| entry.rendezvous.fail(status.clone()));
    }

    /// Drops the steps that are not running and that no request has used for too long.
    pub(super) fn expire(&mut self, host: &Host) {
        let (now, idle) = (host.now(), host.options.step_expiry);
        let abandoned = |_: &i64, entry: &mut StepEntry| {
            now >= entry.touched.saturating_add(idle) && entry.rendezvous.step_state() != StepState::Running
        };
        for (id, entry) in self.0.extract_if(abandoned) {
            let message = format!("step {id} expired: nothing happened to it for {idle:?}");
            entry.rendezvous.fail(Status::new(Code::DeadlineExceeded, message));
        }
    }
}
