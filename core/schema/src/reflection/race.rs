//! Takes the first answer from a list of servers, without asking them all or waiting for a silent one.

use allcall_batch::{Clock, Code, Status};
use futures_util::future::{self, Either};
use futures_util::stream::{FuturesUnordered, StreamExt};
use std::time::Duration;

/// After each such wait, twice as many servers are being asked.
const STAGGER: Duration = Duration::from_millis(150);
const MOST_AT_ONCE: usize = 256;
/// Once one server has said no, how long the others have to say yes.
const SECOND_OPINION: Duration = Duration::from_secs(2);

/// Asks servers `0..count`. If none succeeds, gives the failure of each that ended.
pub(super) async fn race<T, Asking>(
    clock: &dyn Clock,
    count: usize,
    ask: impl Fn(usize) -> Asking,
) -> Result<(usize, T), Vec<(usize, Status)>>
where
    Asking: Future<Output = Result<T, Status>>,
{
    let start = |index| {
        let asking = ask(index);
        async move { (index, asking.await) }
    };
    let mut waiting = 0..count;
    let mut running = FuturesUnordered::new();
    let mut failures = Vec::new();
    let mut width = 1;
    let mut widen_at = clock.now() + STAGGER;
    let mut give_up_at = None;
    loop {
        running.extend(waiting.by_ref().take(width - running.len()).map(start));
        let can_widen = !waiting.is_empty() && width < MOST_AT_ONCE;
        let alarm = match can_widen.then_some(widen_at).into_iter().chain(give_up_at).min() {
            Some(time) => Either::Left(clock.sleep_until(time)),
            None => Either::Right(future::pending()),
        };
        match future::select(running.next(), alarm).await {
            Either::Left((Some((index, Ok(answer))), _)) => return Ok((index, answer)),
            Either::Left((Some((index, Err(status))), _)) => {
                if is_refusal(&status) {
                    give_up_at.get_or_insert(clock.now() + SECOND_OPINION);
                }
                failures.push((index, status));
            }
            Either::Left((None, _)) => return Err(failures),
            Either::Right(_) => {}
        }
        let now = clock.now();
        if give_up_at.is_some_and(|time| now >= time) {
            return Err(failures);
        }
        if can_widen && now >= widen_at {
            width *= 2;
            widen_at = now + STAGGER;
        }
    }
}

/// Whether a lookup failed for the name or for want of reflection, rather than because no server could be asked.
pub fn is_refusal(status: &Status) -> bool {
    matches!(status.code(), Code::InvalidArgument | Code::Unimplemented)
}

/// The failure that says most: that of a server with reflection, or else of one that was reached.
pub(super) fn most_telling<'a>(failures: impl IntoIterator<Item = &'a Status>) -> Status {
    let rank = |status: &&Status| {
        (status.code() != Code::InvalidArgument, !is_refusal(status), super::server::is_outage(status))
    };
    let failures: Vec<&Status> = failures.into_iter().collect();
    match failures.iter().copied().min_by_key(rank) {
        None => Status::invalid_argument("there is no address to ask for the schema"),
        Some(best) if failures.len() == 1 || is_refusal(best) => best.clone(),
        // This becomes the failure of calls to the other addresses too.
        Some(best) => best.clone().with_message(format!("all {} addresses failed; {}", failures.len(), best.message())),
    }
}
