//! Pings a server that has gone quiet while calls are open, after gRFC A8.

use std::time::Duration;

/// The wait for a ping's answer is the interval, within these bounds. The upper one is gRPC's default.
const TIMEOUT_BOUNDS: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(20));

pub(super) struct Keepalive {
    interval: Duration,
    state: State,
}

#[derive(Clone, Copy)]
enum State {
    /// No call is open, or something has arrived since the time was last known.
    Resting,
    Quiet {
        ping_at: Duration,
    },
    Pinged {
        give_up_at: Duration,
    },
}

/// What the connection must do.
pub(super) enum Action {
    Ping,
    /// The server has not answered within this time.
    GiveUp(Duration),
}

/// How long a ping may go unanswered.
pub fn ping_timeout(interval: Duration) -> Duration {
    interval.clamp(TIMEOUT_BOUNDS.0, TIMEOUT_BOUNDS.1)
}

impl Keepalive {
    pub(super) fn new(interval: Duration) -> Self {
        Self { interval, state: State::Resting }
    }

    /// Any bytes show that the server is there.
    pub(super) fn heard(&mut self) {
        self.state = State::Resting;
    }

    pub(super) fn advance(&mut self, now: Duration, has_calls: bool) -> Option<Action> {
        let timeout = ping_timeout(self.interval);
        match self.state {
            State::Pinged { give_up_at } if now >= give_up_at => return Some(Action::GiveUp(timeout)),
            State::Pinged { .. } => {}
            // Servers count a ping without calls as abuse.
            _ if !has_calls => self.state = State::Resting,
            State::Resting => self.state = State::Quiet { ping_at: now.saturating_add(self.interval) },
            State::Quiet { ping_at } if now >= ping_at => {
                self.state = State::Pinged { give_up_at: now + timeout };
                return Some(Action::Ping);
            }
            State::Quiet { .. } => {}
        }
        None
    }

    pub(super) fn next_wake(&self) -> Option<Duration> {
        match self.state {
            State::Resting => None,
            State::Quiet { ping_at: at } | State::Pinged { give_up_at: at } => Some(at),
        }
    }
}
