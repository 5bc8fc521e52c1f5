//! How long to wait before trying again.

use fastrand::Rng;
use std::time::Duration;

/// Waits that grow by a factor, with 20% of jitter either way.
pub(crate) struct Backoff {
    first_ms: u64,
    factor_in_tenths: u64,
    most_ms: u64,
}

/// Between the attempts of a call, by the formula of gRFC A6.
pub(crate) const RETRY: Backoff = Backoff { first_ms: 100, factor_in_tenths: 20, most_ms: 10_000 };
/// Between tries at a server that is down, by gRPC's connection-backoff document.
pub(crate) const CONNECT: Backoff = Backoff { first_ms: 1000, factor_in_tenths: 16, most_ms: 120_000 };
/// Between resends to a server that keeps refusing streams, or one call as overload.
pub(crate) const RESEND: Backoff = Backoff { first_ms: 5, factor_in_tenths: 20, most_ms: 1000 };

impl Backoff {
    /// The wait that follows `earlier` waits, in nanoseconds.
    pub(crate) fn delay(&self, earlier: u32, random: &mut Rng) -> u64 {
        let grow = |micros: u64, _| (micros * self.factor_in_tenths / 10).min(self.most_ms * 1000);
        (0..earlier.min(32)).fold(self.first_ms * 1000, grow) * random.u64(800..=1200)
    }
}

/// The wait before dialling a server again, when `earlier` dials had failed before the last one. `seed` picks the jitter.
pub fn connection_backoff(earlier: u32, seed: u64) -> Duration {
    Duration::from_nanos(CONNECT.delay(earlier, &mut Rng::with_seed(seed)))
}
