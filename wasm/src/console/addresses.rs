//! Addresses as the relay compares them.

use allcall_core::Address;
use std::collections::HashSet;
use wasm_bindgen::prelude::*;

/// Those of `typed` that name none of the servers of `allowed`, however each is spelled.
#[wasm_bindgen(js_name = addressesOutside)]
pub fn addresses_outside(allowed: Vec<String>, mut typed: Vec<String>) -> Vec<String> {
    let endpoint = |text: &String| Address::from(text.as_str()).endpoint().ok().cloned();
    let allowed: HashSet<_> = allowed.iter().filter_map(endpoint).collect();
    typed.retain(|address| !endpoint(address).is_some_and(|endpoint| allowed.contains(&endpoint)));
    typed
}
