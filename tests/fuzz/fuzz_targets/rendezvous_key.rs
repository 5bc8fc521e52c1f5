//! Rendezvous keys and device names: any text parses or is refused, and what parses is stable.

#![no_main]

use allcall_core::graph::{DeviceName, RendezvousKey};

libfuzzer_sys::fuzz_target!(|text: &str| {
    DeviceName::parse(text).ok();
    if let Ok(key) = text.parse::<RendezvousKey>() {
        assert_eq!(key.to_string().parse(), Ok(key));
    }
});
