//! The policies for checking and changing a fleet: polling, failure budgets, waves and automatic concurrency.

use super::Options;
use crate::{Cancel, Status};
use std::{fmt, str::FromStr, time::Duration};

/// Whether this build has these policies, and pages. The smallest WebAssembly build leaves their code out.
pub(crate) const HAS_FLEET: bool = cfg!(any(feature = "fleet", not(target_arch = "wasm32")));

/// State that only those policies use. Without [`HAS_FLEET`] it takes no space, needs no code to make or drop, and must
/// not be read.
#[derive(Clone, Copy)]
pub(crate) struct FleetOnly<T>([T; HAS_FLEET as usize]);

impl<T: Default> Default for FleetOnly<T> {
    fn default() -> Self {
        Self(std::array::from_fn(|_| T::default()))
    }
}

impl<T> std::ops::Deref for FleetOnly<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.first().expect("only the fleet policies read this")
    }
}

impl<T> std::ops::DerefMut for FleetOnly<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.0.first_mut().expect("only the fleet policies change this")
    }
}

#[derive(Clone, Default)]
pub(crate) struct Fleet {
    pub(crate) poll: Option<Duration>,
    /// The longest that a transport should refuse to dial a server again.
    pub(crate) longest_redial_wait: Option<Duration>,
    max_failures: Option<u64>,
    pub(crate) waves: Vec<Wave>,
    pub(crate) pause: Duration,
    pub(crate) drain: Option<Cancel>,
    pub(crate) auto_concurrency: bool,
}

impl Fleet {
    pub(crate) fn max_failures(&self) -> Option<u64> {
        self.max_failures.or((!self.waves.is_empty()).then_some(0))
    }
}

/// The size of one of a batch's [waves](Options::waves). It reads from text such as `1` or `25%`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Wave {
    /// This many calls, and at least one.
    Calls(u64),
    /// This share of all the batch's calls, rounded down, and at least one call. While the length of the input is not
    /// known, it is a share of the calls that have been read.
    Percent(f64),
}

impl Wave {
    pub(crate) fn size(self, total: u64) -> u64 {
        match self {
            Self::Calls(calls) => calls,
            // A share such as 0.7% is a little less as a float.
            Self::Percent(percent) => (total as f64 * percent / 100.0 + 1e-6) as u64,
        }
        .max(1)
    }
}

impl FromStr for Wave {
    type Err = Status;

    fn from_str(text: &str) -> Result<Self, Status> {
        let wave = match text.trim().strip_suffix('%') {
            Some(share) => share.trim().parse().ok().filter(|&share| share > 0.0 && share <= 100.0).map(Self::Percent),
            None => text.trim().parse().ok().filter(|&calls| calls > 0).map(Self::Calls),
        };
        wave.ok_or_else(|| Status::invalid_argument("a wave is a number of calls from 1, or a share up to 100%"))
    }
}

impl fmt::Display for Wave {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Calls(calls) => write!(f, "{calls}"),
            Self::Percent(percent) => write!(f, "{percent}%"),
        }
    }
}

/// On wasm32 these need the feature `fleet`, which `rows` turns on.
#[cfg(any(feature = "fleet", not(target_arch = "wasm32")))]
impl Options {
    /// Makes a failed call again after `interval`, until it succeeds or its timeout or the deadline ends. Its outcome
    /// is then its last answer. Defaults to none.
    ///
    /// With a [deadline](Self::deadline), calls have no timeout unless one is given. A call is not made again if it
    /// could never be sent, has live requests, or is a stream that has yielded a message.
    pub fn poll(self, interval: impl Into<Option<Duration>>) -> Self {
        let interval = interval.into().map(|interval| interval.max(Duration::from_millis(1)));
        self.with_fleet(|fleet| (fleet.poll, fleet.longest_redial_wait) = (interval, interval))
    }

    /// Once more than this many calls have failed, no other starts, and the running ones finish. The rest end as
    /// CANCELLED and unsent. Defaults to no limit, and to 0 with [`waves`](Self::waves).
    pub fn max_failures(self, failures: impl Into<Option<u64>>) -> Self {
        self.with_fleet(|fleet| fleet.max_failures = failures.into())
    }

    /// Makes the calls in input order, in waves of these sizes. The last size repeats. A wave starts when the one
    /// before has ended and the [`pause`](Self::pause) is over. Defaults to none.
    ///
    /// ```
    /// use allcall_core::{Options, Wave};
    ///
    /// let careful = Options::new().waves([Wave::Calls(1), Wave::Percent(25.0)]);
    /// assert_eq!(careful.get_max_failures(), Some(0));
    /// ```
    pub fn waves(self, sizes: impl IntoIterator<Item = Wave>) -> Self {
        self.with_fleet(|fleet| fleet.waves = sizes.into_iter().collect())
    }

    /// The wait between two [`waves`](Self::waves). Defaults to none.
    pub fn pause(self, pause: Duration) -> Self {
        self.with_fleet(|fleet| fleet.pause = pause)
    }

    /// When `signal` is given, no other call starts, and the running ones finish. The rest end as CANCELLED and unsent.
    pub fn drain(self, signal: Cancel) -> Self {
        self.with_fleet(|fleet| fleet.drain = Some(signal))
    }

    /// Whether each address's limit is found from its refusals and its latency. Defaults to false.
    ///
    /// An address starts with 4 attempts at once, and each replica of a spread call has a limit of its own. A call that is
    /// refused as overload is sent again, whatever [`retries`](Self::retries) says, and its timeout stands still while
    /// it waits. [`concurrency`](Self::concurrency) still bounds the whole batch, and defaults to 1,000.
    ///
    /// A refusal is RESOURCE_EXHAUSTED that is not about a message's size, HTTP 429 or 503, or UNAVAILABLE whose message
    /// speaks of overload.
    ///
    /// ```
    /// let options = allcall_core::Options::new().auto_concurrency(true);
    /// assert_eq!(options.get_concurrency(), 1000);
    /// ```
    pub fn auto_concurrency(self, auto: bool) -> Self {
        if auto == self.get_auto_concurrency() {
            return self;
        }
        // gRPC's C core starts to cancel calls once 1,000 wait for a handler.
        let usual = if auto { 1000 } else { Self::new().concurrency };
        self.usual_concurrency(usual).with_fleet(|fleet| fleet.auto_concurrency = auto)
    }

    /// The value of [`auto_concurrency`](Self::auto_concurrency).
    pub fn get_auto_concurrency(&self) -> bool {
        self.fleet().is_some_and(|fleet| fleet.auto_concurrency)
    }

    /// The value of [`poll`](Self::poll).
    pub fn get_poll(&self) -> Option<Duration> {
        self.fleet()?.poll
    }

    /// The value of [`max_failures`](Self::max_failures).
    pub fn get_max_failures(&self) -> Option<u64> {
        self.fleet()?.max_failures()
    }

    /// The value of [`waves`](Self::waves).
    pub fn get_waves(&self) -> &[Wave] {
        self.fleet().map_or(&[], |fleet| &fleet.waves)
    }

    /// The value of [`pause`](Self::pause).
    pub fn get_pause(&self) -> Duration {
        self.fleet().map_or(Duration::ZERO, |fleet| fleet.pause)
    }

    /// The value of [`drain`](Self::drain).
    pub fn get_drain(&self) -> Option<&Cancel> {
        self.fleet()?.drain.as_ref()
    }
}

impl Options {
    /// Without the policies by which one call holds up or stops another, for a batch that unrelated callers share.
    #[doc(hidden)]
    pub fn with_independent_calls(self) -> Self {
        let options = self.unordered(true).stop_on_error(false).quorum(None);
        match options.fleet() {
            Some(_) => options.with_fleet(|fleet| (fleet.max_failures, fleet.waves) = (None, Vec::new())),
            None => options,
        }
    }

    pub(crate) fn fleet(&self) -> Option<&Fleet> {
        self.fleet.as_deref().filter(|_| HAS_FLEET)
    }

    pub(super) fn with_fleet(mut self, change: impl FnOnce(&mut Fleet)) -> Self {
        change(std::sync::Arc::make_mut(self.fleet.get_or_insert_default()));
        self
    }
}
