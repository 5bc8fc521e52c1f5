//! Halves a batch that its server refuses, until the bad rows stand alone.
//!
//! The halves are parts of the same call, sent one after another, so the rows keep their order and the limits hold.

use super::encode::Encoded;
use super::methods::Signature;
use crate::tags::Shown;
use crate::{Notes, Row};
use allcall_batch::support::lock;
use allcall_batch::{Call, Code, MaybeSendSync, Outcome, Sequel, Status, Verdict};
use futures_util::FutureExt;
use std::ops::{ControlFlow, Range};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

/// Halving is given up when this many rows of a call have failed alone, and nothing in the job has succeeded meanwhile.
const MOST_LONE_FAILURES: u32 = 16;

/// What a bisected call ends with: the outcome of each run of its rows, in order.
pub(super) struct Parts(pub(super) Vec<(Range<usize>, Outcome)>);

/// The successes and failures of all the calls of a job, which tell whether halving is still worth while.
#[derive(Default)]
pub(super) struct BisectionTally {
    successes: AtomicU64,
    /// The rows that have failed alone since the last success.
    lone_failures: AtomicU64,
    /// Until the next success, no batch is halved.
    is_hopeless: AtomicBool,
    has_warned: AtomicBool,
}

/// The state of one call.
pub(super) struct Bisection<Make> {
    rows: Arc<[Row]>,
    signature: Arc<Signature>,
    /// Makes the call for so many rows.
    make: Make,
    bisection_tally: Arc<BisectionTally>,
    notes: Notes,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    running: Range<usize>,
    /// The attempts of the refused parts that held the running one.
    earlier_attempts: u32,
    /// The halves that are yet to be sent, last first, each with the refusal of the part that it was in.
    waiting: Vec<(Range<usize>, Outcome)>,
    ended: Vec<(Range<usize>, Outcome)>,
    /// How many of its rows have failed alone since the job's last success.
    lone_failures: u32,
    /// The job's successes when the last of those failed.
    successes_seen: u64,
}

impl<Make: Fn(&Encoded, usize) -> Call> Bisection<Make> {
    pub(super) fn new(
        rows: Arc<[Row]>,
        signature: Arc<Signature>,
        make: Make,
        bisection_tally: Arc<BisectionTally>,
        notes: Notes,
    ) -> Self {
        let state = Mutex::new(State { running: 0..rows.len(), ..State::default() });
        Self { rows, signature, make, bisection_tally, notes, state }
    }

    /// Takes note of how a part has ended, and returns whether it is worth halving.
    fn should_halve(&self, part: &Outcome, state: &mut State) -> bool {
        let BisectionTally { successes, lone_failures, is_hopeless, has_warned } = &*self.bisection_tally;
        if part.is_ok() {
            successes.fetch_add(1, Relaxed);
            lone_failures.store(0, Relaxed);
            is_hopeless.store(false, Relaxed);
        }
        if !is_refusal(part) {
            return false;
        }
        if state.running.len() > 1 {
            return !is_hopeless.load(Relaxed);
        }
        let successes = successes.load(Relaxed);
        if state.successes_seen != successes {
            (state.successes_seen, state.lone_failures) = (successes, 0);
        }
        state.lone_failures += 1;
        // Many calls may each start with a bad row, so the failures of other calls count only once all of this one's have.
        let is_enough = state.lone_failures >= MOST_LONE_FAILURES || state.lone_failures as usize == self.rows.len();
        if lone_failures.fetch_add(1, Relaxed) + 1 >= MOST_LONE_FAILURES.into() && is_enough {
            is_hopeless.store(true, Relaxed);
            if !has_warned.swap(true, Relaxed) {
                self.notes
                    .warn("every row fails alone too, so batches are not halved until one succeeds".to_owned(), None);
            }
        }
        false
    }

    fn call(&self, rows: Range<usize>) -> Result<Call, Status> {
        let rows = Vec::from_iter(&self.rows[rows]);
        // The whole batch has been encoded, so no type is left to be looked up.
        let encoded = self.signature.encode_batch(&rows).now_or_never();
        let encoded =
            encoded.unwrap_or_else(|| Err(Status::invalid_argument("a half of the batch needs other types")))?;
        Ok((self.make)(&encoded, rows.len()))
    }
}

impl<Make: Fn(&Encoded, usize) -> Call + MaybeSendSync> Sequel for Bisection<Make> {
    fn after(&self, mut part: Outcome, may_go_on: bool) -> ControlFlow<Verdict, Call> {
        let state = &mut *lock(&self.state);
        let Range { start, end } = state.running;
        part.attempts = part.attempts.saturating_add(state.earlier_attempts);
        part.sent |= state.earlier_attempts > 0;
        if self.should_halve(&part, state) {
            let middle = start.midpoint(end);
            state.waiting.extend([(middle..end, part.clone()), (start..middle, part)]);
        } else {
            state.ended.push((start..end, part));
        }
        while let Some((rows, refusal)) = state.waiting.pop() {
            // A half that cannot be sent keeps the refusal of the whole.
            if may_go_on && let Ok(call) = self.call(rows.clone()) {
                (state.running, state.earlier_attempts) = (rows, refusal.attempts);
                return ControlFlow::Continue(call);
            }
            state.ended.push((rows, refusal));
        }
        let ended = std::mem::take(&mut state.ended);
        let failure = ended.iter().find_map(|(_, part)| part.result.clone().err());
        let size = |part: &Outcome| {
            let reply = part.response().map_or(part.message().len(), |reply| reply.len());
            size_of::<Outcome>() + reply + part.value().map_or(0, Shown::size)
        };
        let size = ended.iter().map(|(_, part)| size(part)).sum();
        ControlFlow::Break(failure.map_or_else(Verdict::accept, Verdict::reject).with_value(Parts(ended), size))
    }
}

/// Whether a failure may be due to what the request held, and not to the server, the network or the caller.
fn is_refusal(part: &Outcome) -> bool {
    use Code::{Aborted, Cancelled, DeadlineExceeded, Ok, Unauthenticated, Unavailable, Unimplemented};
    part.sent
        && !matches!(
            part.code(),
            Ok | Aborted | Cancelled | DeadlineExceeded | Unauthenticated | Unavailable | Unimplemented
        )
}
