//! Time and tasks from the JavaScript event loop.

use super::host;
use allcall_core::{BoxFuture, Clock, Spawner};
use futures_channel::oneshot;
use js_sys::{Function, Promise};
use std::time::Duration;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;

/// The longest delay that `setTimeout` takes. With a longer one it fires at once.
const LONGEST_TIMER_MS: u32 = i32::MAX as u32;

/// A [`Clock`] on `performance.now` and `setTimeout`. Dropping a sleep clears its timer, so Node can exit.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct JsClock;

impl JsClock {
    /// The host's clock.
    pub fn new() -> Self {
        Self
    }
}

impl Clock for JsClock {
    fn now(&self) -> Duration {
        Duration::from_nanos((host::milliseconds() * 1e6) as u64)
    }

    fn sleep_until(&self, time: Duration) -> BoxFuture<'static, ()> {
        let left = time.saturating_sub(self.now());
        let milliseconds = left.as_secs().saturating_mul(1000).saturating_add(u64::from(left.subsec_millis()) + 1);
        let (fire, fired) = oneshot::channel::<()>();
        let mut fire = Some(fire);
        let callback = Closure::<dyn FnMut()>::new(move || drop(fire.take()));
        let milliseconds = milliseconds.min(LONGEST_TIMER_MS.into()) as u32;
        let timer =
            Timer { id: host::set_timeout(callback.as_ref().unchecked_ref(), milliseconds), _callback: callback };
        Box::pin(async move {
            let _timer = timer;
            let _ = fired.await;
        })
    }

    fn yield_now(&self) -> BoxFuture<'static, ()> {
        let turn = JsFuture::from(Promise::new(&mut |resolve, _| after_macrotask(&resolve)));
        Box::pin(async move { drop(turn.await) })
    }

    fn seed(&self) -> u64 {
        js_sys::Math::random().to_bits()
    }
}

/// Calls `callback` in a later task of the event loop: by `setImmediate` in Node, and by a message in a browser.
///
/// `setTimeout` is the last resort, since browsers stretch nested timers to 4 ms, and to a second in a hidden tab. A
/// message is not used in Node, where a listening port keeps the process alive.
fn after_macrotask(callback: &Function) {
    if !host::property(&js_sys::global(), "setImmediate").is_undefined() && host::set_immediate(callback).is_ok() {
        return;
    }
    match host::MessageChannel::new() {
        Ok(channel) if host::is_browser() => {
            channel.port1().set_on_message(callback);
            channel.port2().post(0);
        }
        _ => drop(host::set_timeout(callback, 0)),
    }
}

struct Timer {
    id: JsValue,
    _callback: Closure<dyn FnMut()>,
}

impl Drop for Timer {
    fn drop(&mut self) {
        host::clear_timeout(&self.id);
    }
}

/// A [`Spawner`] that runs tasks on the JavaScript event loop.
#[derive(Clone, Copy, Debug, Default)]
pub struct JsSpawner;

impl Spawner for JsSpawner {
    fn spawn(&self, task: BoxFuture<'static, ()>) {
        wasm_bindgen_futures::spawn_local(task);
    }
}
