//! The clock on the JavaScript event loop.

use allcall::Clock;
use allcall_transports::JsClock;
use futures_util::future::{self, Either};
use js_sys::eval;
use std::time::Duration;
use wasm_bindgen_test::wasm_bindgen_test as test;

#[test]
async fn a_sleep_of_centuries_does_not_end_at_once() {
    let clock = JsClock::new();
    let soon = clock.now() + Duration::from_millis(30);
    assert!(matches!(
        future::select(clock.sleep_until(Duration::MAX), clock.sleep_until(soon)).await,
        Either::Right(_)
    ));
    assert!(clock.now() + Duration::from_millis(1) >= soon);
}

#[test]
fn a_dropped_sleep_clears_its_timer() {
    eval("globalThis.cleared = 0; globalThis.clear = clearTimeout; clearTimeout = id => { cleared++; clear(id) }")
        .unwrap();
    drop(JsClock::new().sleep_until(Duration::MAX));
    assert_eq!(eval("clearTimeout = clear; cleared").unwrap(), 1);
}

#[test]
async fn yielding_lets_timers_fire() {
    eval("globalThis.fired = false; setTimeout(() => fired = true, 0)").unwrap();
    for _ in 0..10_000 {
        JsClock::new().yield_now().await;
        if eval("fired").unwrap().is_truthy() {
            return;
        }
    }
    panic!("the timer never had its turn");
}
