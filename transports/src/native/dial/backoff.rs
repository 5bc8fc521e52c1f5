//! The waits between failed dials, from gRPC's connection-backoff document.

use allcall_core::support::connection_backoff;
use std::time::Duration;

/// Counts an address's failed dials. Make a new one once it has connected.
#[derive(Clone, Copy, Debug, Default)]
pub struct Backoff {
    failures: u8,
}

impl Backoff {
    /// The wait after one more failure: 1 s, times 1.6 each time, up to 120 s, with 20% jitter.
    pub fn next_wait(&mut self) -> Duration {
        let wait = connection_backoff(self.failures.into(), fastrand::u64(..));
        self.failures = self.failures.saturating_add(1);
        wait
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_grow_from_a_second_to_two_minutes() {
        let mut backoff = Backoff::default();
        let waits: Vec<f64> = (0..300).map(|_| backoff.next_wait().as_secs_f64()).collect();
        for (failure, middle) in [(0, 1.0), (1, 1.6), (2, 2.56), (11, 120.0), (299, 120.0)] {
            assert!((0.8 * middle..=1.2 * middle).contains(&waits[failure]), "{failure}: {}", waits[failure]);
        }
    }
}
