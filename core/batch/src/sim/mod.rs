//! A simulated clock and scripted servers, for tests that must not sleep.
//!
//! A [`Sim`] gives a dispatcher whose servers do what a [`Script`] says for each attempt: reply, fail, stream or hang.
//! Every limit and policy applies as it does over a network. No socket is opened, and no runtime is needed.
//!
//! Time jumps to the next timer whenever nothing can run, so a test of a 30 s timeout ends at once. Code that runs under
//! [`Sim::run`] must therefore wait with [`Sim::sleep`], and not with a runtime's own timers or I/O.
//!
//! ```
//! use allcall_core::{Call, sim::{Script, Sim}};
//!
//! let sim = Sim::new();
//! let dispatcher = sim.dispatcher(|_| Script::reply("pong").after(250));
//! let outcome = sim.run(dispatcher.call(Call::new("a", "pkg.Service/Ping", "ping")));
//! assert_eq!((outcome.elapsed.as_millis(), sim.now_ms()), (250, 250));
//! ```

mod host;
mod servers;

pub use servers::{Record, Script};

use crate::platform::lock;
use crate::transport::Attempt;
use crate::{BoxFuture, Clock, Dispatcher, MaybeSendSync, Registry, Transport};
use host::Host;
use servers::{Log, Servers};
use std::{fmt, sync::Arc, time::Duration};

/// A simulation: one clock, and the record of all attempts. Clones share both.
#[derive(Clone, Default)]
pub struct Sim {
    host: Arc<Host>,
    log: Log,
}

impl fmt::Debug for Sim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sim").field("now", &self.now()).finish_non_exhaustive()
    }
}

impl Sim {
    /// A simulation at time zero.
    pub fn new() -> Self {
        Self::default()
    }

    /// A simulation whose random jitter, as between retries, follows `seed`.
    pub fn seeded(seed: u64) -> Self {
        Self { host: Arc::new(Host::seeded(seed)), log: Log::default() }
    }

    /// A dispatcher whose `grpc` protocol answers each attempt as `script` says.
    pub fn dispatcher(&self, script: impl Fn(&Attempt) -> Script + MaybeSendSync + 'static) -> Dispatcher {
        self.dispatcher_over(Arc::new(Servers { host: self.host.clone(), log: self.log.clone(), script }))
    }

    /// A dispatcher on the simulated clock, whose `grpc` protocol is `transport`.
    pub fn dispatcher_over(&self, transport: Arc<dyn Transport>) -> Dispatcher {
        let mut registry = Registry::new();
        registry.register("grpc", move || Ok(transport.clone()));
        let dispatcher = Dispatcher::new(registry, "grpc", self.clock()).expect("the protocol was just registered");
        dispatcher.with_spawner(self.host.clone())
    }

    /// Runs `future`, and the background tasks, until it finishes.
    ///
    /// # Panics
    /// When everything waits and no timer is set, which in real time would be a hang.
    pub fn run<T>(&self, future: impl Future<Output = T>) -> T {
        self.host.run(future)
    }

    /// The simulated clock.
    pub fn clock(&self) -> Arc<dyn Clock> {
        self.host.clone()
    }

    /// Finishes after `ms` simulated milliseconds.
    pub fn sleep(&self, ms: u64) -> BoxFuture<'static, ()> {
        self.host.sleep(ms)
    }

    /// The simulated time.
    pub fn now(&self) -> Duration {
        self.host.now()
    }

    /// The simulated time, in whole milliseconds.
    pub fn now_ms(&self) -> u64 {
        self.now().as_millis() as u64
    }

    /// Every attempt so far, in the order of starting.
    pub fn attempts(&self) -> Vec<Record> {
        lock(&self.log).records.clone()
    }
}
