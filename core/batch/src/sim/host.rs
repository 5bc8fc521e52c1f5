//! The simulated clock, and the executor that moves it.

use crate::platform::lock;
use crate::{BoxFuture, Clock, Spawner};
use futures_channel::oneshot;
use futures_util::{FutureExt, StreamExt, stream::FuturesUnordered};
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

#[derive(Default)]
pub(super) struct Host {
    seed: u64,
    now: Mutex<Duration>,
    timers: Mutex<BTreeMap<Duration, Vec<oneshot::Sender<()>>>>,
    spawned: Mutex<Vec<BoxFuture<'static, ()>>>,
    tasks: Mutex<FuturesUnordered<BoxFuture<'static, ()>>>,
}

struct Flag(AtomicBool);

impl Wake for Flag {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::SeqCst);
    }
}

impl Host {
    pub(super) fn seeded(seed: u64) -> Self {
        Self { seed, ..Self::default() }
    }

    pub(super) fn sleep(&self, ms: u64) -> BoxFuture<'static, ()> {
        self.sleep_until(self.now().saturating_add(Duration::from_millis(ms)))
    }

    pub(super) fn run<T>(&self, future: impl Future<Output = T>) -> T {
        let woken = Arc::new(Flag(AtomicBool::new(false)));
        let waker = Waker::from(woken.clone());
        let cx = &mut Context::from_waker(&waker);
        // Only a wake-up gets the future polled again, so that a lost one shows as a hang.
        let mut main = FuturesUnordered::from_iter([future]);
        loop {
            let result = main.poll_next_unpin(cx);
            let mut tasks = lock(&self.tasks);
            tasks.extend(lock(&self.spawned).drain(..));
            while let Poll::Ready(Some(())) = tasks.poll_next_unpin(cx) {}
            if let Poll::Ready(Some(result)) = result {
                return result;
            }
            if !woken.0.swap(false, Ordering::SeqCst) && lock(&self.spawned).is_empty() {
                self.fire_next_timer();
            }
        }
    }

    fn fire_next_timer(&self) {
        loop {
            let next = lock(&self.timers).pop_first();
            let (time, sleepers) = next.expect("the simulation hangs: everything waits, and no timer is set");
            if sleepers.iter().any(|sleeper| !sleeper.is_canceled()) {
                // Dropping the senders wakes the sleepers.
                *lock(&self.now) = time;
                return;
            }
        }
    }
}

impl Clock for Host {
    fn now(&self) -> Duration {
        *lock(&self.now)
    }

    fn sleep_until(&self, time: Duration) -> BoxFuture<'static, ()> {
        let (sender, receiver) = oneshot::channel();
        if time > self.now() {
            lock(&self.timers).entry(time).or_default().push(sender);
        }
        Box::pin(receiver.map(drop))
    }

    fn yield_now(&self) -> BoxFuture<'static, ()> {
        let mut has_yielded = false;
        Box::pin(std::future::poll_fn(move |cx| {
            cx.waker().wake_by_ref();
            if std::mem::replace(&mut has_yielded, true) { Poll::Ready(()) } else { Poll::Pending }
        }))
    }

    fn seed(&self) -> u64 {
        self.seed
    }
}

impl Spawner for Host {
    fn spawn(&self, task: BoxFuture<'static, ()>) {
        lock(&self.spawned).push(task);
    }
}
