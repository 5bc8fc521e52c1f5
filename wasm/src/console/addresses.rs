//! Addresses as the relay compares them.

use allcall_core::Address;
use std::collections::HashSet;
use wasm_bindgen::prelude::*;

/// Those of `typed` that name none of the servers of `allowed`, however each is spelled. Passwords in them are masked.
#[wasm_bindgen(js_name = addressesOutside)]
pub fn addresses_outside(allowed: Vec<String>, typed: Vec<String>) -> Vec<String> {
    // Only the process can parse the rarer forms, such as one that names a DNS server. Those are compared as text.
    let server = |address: &Address| address.endpoint().cloned().map_err(|_| address.to_string());
    let allowed: HashSet<_> = allowed.iter().map(|text| server(&text.into())).collect();
    let others = typed.iter().map(Address::from).filter(|address| !allowed.contains(&server(address)));
    others.map(|address| address.to_string()).collect()
}
