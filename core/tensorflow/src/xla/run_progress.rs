//! How far a run has got. The batch sees a run as one attempt, so the run reports one stage and one failure for all its RPCs.

use allcall_batch::support::lock;
use allcall_batch::transport::{Attempt, Failure, Progress, Reply, Stage, StageWatch};
use allcall_batch::{Clock, Status};
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub(super) struct RunProgress {
    clock: Arc<dyn Clock>,
    timeout: Option<Duration>,
    previous_attempts: u32,
    rpcs: Mutex<RpcsSoFar>,
}

#[derive(Default)]
struct RpcsSoFar {
    latest_stage: StageWatch,
    first_reply_at: Option<Duration>,
    failures: Vec<Failure>,
}

impl RunProgress {
    /// `run` is the batch's attempt at the whole run.
    pub(super) fn new(clock: Arc<dyn Clock>, run: &Attempt) -> Self {
        Self { clock, timeout: run.timeout, previous_attempts: run.previous_attempts, rpcs: Mutex::default() }
    }

    /// Gives an attempt at one of the run's RPCs the run's remaining time and its count of retries.
    pub(super) fn begin_rpc(&self, attempt: &mut Attempt) {
        let mut rpcs = lock(&self.rpcs);
        rpcs.latest_stage = attempt.watch_stage();
        // Time is counted from the first reply, since the run's timeout may have been paused while that RPC was queued.
        let used = rpcs.first_reply_at.map_or(Duration::ZERO, |time| self.clock.now().saturating_sub(time));
        attempt.timeout = self.timeout.map(|timeout| timeout.saturating_sub(used));
        attempt.previous_attempts = self.previous_attempts;
    }

    pub(super) fn end_rpc(&self, result: &Result<Reply, Failure>) {
        let mut rpcs = lock(&self.rpcs);
        match result {
            Ok(_) => rpcs.first_reply_at = rpcs.first_reply_at.or(Some(self.clock.now())),
            Err(failure) => rpcs.failures.push(failure.clone()),
        }
    }

    /// The stage of the run: that of its first RPC, until the server has replied.
    pub(super) fn stage(&self) -> Stage {
        let rpcs = lock(&self.rpcs);
        if rpcs.first_reply_at.is_some() { Stage::Sent } else { rpcs.latest_stage.get() }
    }

    /// The failure of a run that ended with `status`.
    pub(super) fn failure(&self, status: Status) -> Failure {
        let mut rpcs = lock(&self.rpcs);
        let cause = rpcs.failures.drain(..).rfind(|failure| failure.status == status);
        let mut failure = cause.unwrap_or_else(|| Failure::new(status, Progress::Committed));
        // Even if the failed RPC was never sent, an earlier one of this run was.
        if rpcs.first_reply_at.is_some() && !failure.progress.may_have_run() {
            failure.progress = Progress::MaybeProcessed;
        }
        failure
    }
}
