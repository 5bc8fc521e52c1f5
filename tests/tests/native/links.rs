//! Links that break at any byte, or are long.

use crate::checks::*;
use allcall::{Client, Code};
use allcall_tests::echo::{Echo, Order, Proxy};
use std::time::Duration;

#[tokio::test]
async fn wherever_a_connection_is_cut_no_call_runs_twice_or_runs_unsent() {
    const CALLS: u32 = 3;
    for is_upstream in [true, false] {
        let (server, mut failures) = (Echo::healthy(), 0);
        let link = Proxy::cutting(&server, is_upstream);
        let mut outcomes = Vec::new();
        // Each connection lets one more byte through than the last, until a whole batch succeeds.
        for first in (0..).step_by(CALLS as usize) {
            let batch = Client::new().gather((first..first + CALLS).map(|id| Order::new(id).to(&link.address))).await;
            let is_whole = batch.iter().all(|outcome| outcome.is_ok());
            outcomes.extend(batch);
            if is_whole {
                break;
            }
            failures += 1;
        }
        server.until(|tally| tally.connections == tally.disconnections).await;
        for (id, outcome) in outcomes.iter().enumerate() {
            assert!(matches!(outcome.code(), Code::Ok | Code::Unavailable), "{outcome:?}");
            let allowed = u8::from(outcome.is_ok())..=u8::from(outcome.sent);
            assert!(allowed.contains(&server.tally().runs(id as u64)), "{id}: {outcome:?}");
        }
        assert!(failures > 100, "{failures}");
    }
}

#[tokio::test]
async fn large_and_small_calls_share_a_long_link_under_a_small_buffer() {
    let server = Echo::healthy();
    let link = Proxy::delayed(&server, Duration::from_millis(50));
    let size = |id: u32| [10, 9000, 300_000, 2_000_000][id as usize % 4];
    let order = |id| Order { reply_size: size(id), payload: vec![0; size(id + 1) as usize].into(), ..Order::new(id) };
    let client = Client::new().with(|options| options.buffer_size(4 << 20));
    let outcomes: Vec<_> =
        futures_util::StreamExt::collect(client.scatter((0..24).map(|id| order(id).to(&link.address)))).await;
    for outcome in &outcomes {
        assert_ok(outcome);
        assert_eq!(outcome.response().unwrap().len(), size(outcome.index as u32) as usize);
    }
}
