//! Flows under the simulated clock, natively and in a browser.

mod reading;
mod running;

#[cfg(target_arch = "wasm32")]
wasm_bindgen_test::wasm_bindgen_test_configure!(run_in_browser);
