//! What many of these tests send and assert.

use allcall::{Address, Call, Client, Code, Hint, Outcome};
use allcall_tests::echo::{Echo, Order};
use std::time::Duration;

/// Longer than any test, in milliseconds.
pub(crate) const FOR_EVER: u32 = 3_600_000;
/// Long enough for a healthy call on a busy machine.
pub(crate) const AMPLE: Duration = Duration::from_secs(2);

/// Calls whose ids are their positions.
pub(crate) fn numbered(count: u32, address: &Address) -> impl Iterator<Item = Call> {
    (0..count).map(move |id| Order::new(id).to(address))
}

pub(crate) async fn call(client: &Client, address: impl Into<Address>) -> Outcome {
    client.call(Order::new(0).to(address)).await
}

#[track_caller]
pub(crate) fn assert_ok(outcome: &Outcome) {
    assert!(outcome.is_ok(), "{outcome:?}");
}

/// Each call got its own reply, and the server ran it exactly once.
#[track_caller]
pub(crate) fn assert_each_ran_once(outcomes: &[Outcome], count: usize, server: &Echo) {
    assert_eq!(outcomes.len(), count);
    for outcome in outcomes {
        assert_eq!(outcome.decode::<Order>().map(|reply| u64::from(reply.id)), Ok(outcome.index));
        assert_eq!(server.tally().runs(outcome.index), 1, "{outcome:?}");
    }
}

/// The call failed as UNAVAILABLE without being sent, and its message has `words`.
#[track_caller]
pub(crate) fn assert_unreached(outcome: &Outcome, words: &str) {
    assert_eq!((outcome.code(), outcome.sent), (Code::Unavailable, false), "{outcome:?}");
    assert!(outcome.message().contains(words), "`{words}` is not in: {}", outcome.message());
}

/// The call failed as UNAVAILABLE without being sent, and has `hint`.
#[track_caller]
pub(crate) fn assert_hinted(outcome: &Outcome, hint: Hint) {
    assert_eq!((outcome.code(), outcome.sent), (Code::Unavailable, false), "{outcome:?}");
    assert_eq!(outcome.result.as_ref().unwrap_err().hint(), Some(hint), "{outcome:?}");
}
