//! Simulated servers with a limit: on the calls that run at once, on their rate, or on the workers that serve a queue.

use allcall_core::transport::{Attempt, Failure, Progress, Reply, async_trait};
use allcall_core::{Clock, Code, Dispatcher, Status, Transport, sim::Sim};
use fastrand::Rng;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Limit {
    /// Refuses a call while this many run.
    Running(usize),
    /// Refuses a call unless it has a token. It gains this many a second, and holds at most `burst`.
    Bucket { rate: f64, burst: f64 },
    /// Takes this many calls in each second of the clock.
    EachSecond(usize),
    /// Refuses nothing. Calls wait for one of this many workers.
    Workers(usize),
}

/// How the time for a call varies round its mean.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Spread {
    Fixed,
    /// Between a half and one and a half times the mean.
    Even,
    Exponential,
    /// One call in ten takes 20 times as long as the others.
    Outliers,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Server {
    pub(super) limit: Limit,
    /// From this second on, the limit is another.
    pub(super) change: Option<(f64, Limit)>,
    /// The mean time for a call, in seconds.
    pub(super) work: f64,
    pub(super) spread: Spread,
    pub(super) round_trip: f64,
    /// For up to how long a call still counts as running after its reply has left, as in grpcio.
    pub(super) linger: f64,
    /// The share of attempts that it refuses whatever the load.
    pub(super) flakiness: f64,
}

impl Server {
    pub(super) fn new(limit: Limit, work: f64) -> Self {
        Self { limit, change: None, work, spread: Spread::Fixed, round_trip: 0.0002, linger: 0.0, flakiness: 0.0 }
    }

    /// The calls a second of a client that knows the limit, and keeps to it.
    pub(super) fn throughput(&self) -> f64 {
        match self.limit {
            Limit::Running(most) => most as f64 / (self.work + self.round_trip),
            Limit::Bucket { rate, .. } => rate,
            Limit::EachSecond(most) => most as f64,
            Limit::Workers(workers) => workers as f64 / self.work,
        }
    }

    /// The seconds that `calls` take for that client, which also has to wait for the slowest of its last calls.
    pub(super) fn ideal_time(&self, calls: u64) -> f64 {
        let burst = if let Limit::Bucket { burst, .. } = self.limit { burst } else { 0.0 };
        let slowest = match self.spread {
            Spread::Fixed => 1.0,
            Spread::Even => 1.5,
            Spread::Exponential => 3.0,
            Spread::Outliers => 20.0 / 2.9,
        };
        (calls as f64 - burst) / self.throughput() + slowest * self.work + self.round_trip
    }
}

#[derive(Default)]
struct State {
    /// When each call that has been taken ends.
    ends: Vec<f64>,
    /// The tokens that the bucket lacks, and when that was.
    spent: (f64, f64),
}

struct Fleet {
    clock: Arc<dyn Clock>,
    servers: HashMap<&'static str, (Server, Mutex<State>)>,
    random: Mutex<Rng>,
}

/// A dispatcher whose addresses are the names of `servers`.
pub(super) fn dispatcher(sim: &Sim, seed: u64, servers: &[(&'static str, Server)]) -> Dispatcher {
    let servers = servers.iter().map(|&(name, server)| (name, (server, Mutex::default()))).collect();
    sim.dispatcher_over(Arc::new(Fleet { clock: sim.clock(), servers, random: Mutex::new(Rng::with_seed(seed)) }))
}

impl Fleet {
    /// Whether a call that arrives at `now` is taken, and when its answer leaves.
    fn serve(&self, server: &Server, state: &mut State, now: f64) -> (bool, f64) {
        let mut random = self.random.lock().unwrap();
        let work = match server.spread {
            Spread::Fixed => server.work,
            Spread::Even => server.work * (0.5 + random.f64()),
            Spread::Exponential => server.work * -(1.0 - random.f64()).ln(),
            Spread::Outliers => server.work / 2.9 * if random.u8(..10) == 0 { 20.0 } else { 1.0 },
        };
        if random.f64() < server.flakiness {
            return (false, now);
        }
        state.ends.drain(..state.ends.partition_point(|&end| end <= now));
        let mut start = now;
        let is_taken = match server.change.filter(|&(at, _)| now >= at).map_or(server.limit, |(_, limit)| limit) {
            Limit::Running(most) => state.ends.len() < most,
            Limit::Bucket { rate, burst } => {
                let spent = (state.spent.0 - (now - state.spent.1) * rate).max(0.0);
                let has_token = spent + 1.0 <= burst;
                state.spent = (spent + f64::from(has_token), now);
                has_token
            }
            Limit::EachSecond(most) => {
                state.spent = (if now.floor() == state.spent.1 { state.spent.0 + 1.0 } else { 1.0 }, now.floor());
                state.spent.0 <= most as f64
            }
            Limit::Workers(workers) => {
                start = state.ends.len().checked_sub(workers).map_or(now, |next_free| state.ends[next_free]);
                true
            }
        };
        if !is_taken {
            return (false, now);
        }
        let freed = start + work + server.linger * random.f64();
        state.ends.insert(state.ends.partition_point(|&end| end <= freed), freed);
        (true, start + work)
    }
}

#[cfg_attr(not(target_arch = "wasm32"), async_trait)]
#[cfg_attr(target_arch = "wasm32", async_trait(?Send))]
impl Transport for Fleet {
    async fn unary(&self, attempt: Attempt) -> Result<Reply, Failure> {
        let (server, state) = &self.servers[attempt.address.as_str()];
        let arrival = self.clock.now().as_secs_f64() + server.round_trip / 2.0;
        let (is_taken, end) = self.serve(server, &mut state.lock().unwrap(), arrival);
        self.clock.sleep_until(Duration::from_secs_f64(end + server.round_trip / 2.0)).await;
        if is_taken {
            return Ok(Reply::new(attempt.request));
        }
        let mut refusal = Failure::new(Status::new(Code::ResourceExhausted, "busy"), Progress::MaybeProcessed);
        refusal.from_server = true;
        Err(refusal)
    }
}
