//! Batches under the simulated clock, natively and in a browser.

mod auto;
mod budget;
mod calls;
mod limits;
mod names;
mod pages;
mod polling;
mod properties;
mod replicas;
mod request_streams;
mod retries;
mod rollouts;
mod stopping;
mod stream_budget;
mod streams;
mod tokens;

use allcall_core::transport::Attempt;
use allcall_core::{Address, Call, Code, Outcome};
use std::time::Duration;

#[cfg(target_arch = "wasm32")]
wasm_bindgen_test::wasm_bindgen_test_configure!(run_in_browser);

const METHOD: &str = "pkg.Service/Method";

fn ms(ms: u64) -> Duration {
    Duration::from_millis(ms)
}

/// A call whose request is `number`, as text.
fn call(address: impl Into<Address>, number: u64) -> Call {
    Call::new(address, METHOD, number.to_string())
}

/// Calls numbered from 0.
fn calls(address: impl Into<Address>, count: u64) -> Vec<Call> {
    let address = address.into();
    (0..count).map(|number| call(&address, number)).collect()
}

fn number(attempt: &Attempt) -> u64 {
    std::str::from_utf8(&attempt.request).unwrap().parse().unwrap()
}

fn codes(outcomes: &[Outcome]) -> Vec<Code> {
    outcomes.iter().map(Outcome::code).collect()
}
