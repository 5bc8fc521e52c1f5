//! A call with a [`Sequel`] ends only when that has no further part for it.

use super::{Container, Next};
use crate::container::{NEVER, Time};
use crate::sequel::Sequel;
use crate::transport::{Failure, Progress, Reply};
use bytes::Bytes;
use std::{ops::ControlFlow, sync::Arc};

impl Container {
    pub(super) fn end_part(&mut self, slot: usize, sequel: Arc<dyn Sequel>, result: Result<Reply, Failure>, now: Time) {
        let is_auto = self.is_auto();
        let state = &mut self.calls[slot];
        let part = state.outcome(result, is_auto, now);
        let may_go_on = self.stopped.is_none() && state.started.is_some();
        match sequel.after(part, may_go_on) {
            ControlFlow::Continue(next) => {
                let tag = state.call.tag.take();
                state.call = next.sequel(sequel);
                state.call.tag = tag;
                // As with a page, its timeout starts anew with its first attempt.
                let pages = state.pages.get_or_insert_default();
                (pages.is_due, pages.earlier_time) = (true, 0);
                (state.attempts, state.recovery, state.sent) = (0, None, false);
                (state.started, state.deadline, state.move_at) = (Some(now), NEVER, NEVER);
                self.set_next(slot, Next::Queued, now);
            }
            ControlFlow::Break(verdict) => {
                state.value = verdict.value;
                let failure = verdict.rejection.map(|status| Failure::new(status, Progress::Rejected));
                self.end_call(slot, failure.map_or(Ok(Reply::new(Bytes::new())), Err), now);
            }
        }
    }
}
