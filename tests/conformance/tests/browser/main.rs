//! The WebAssembly transports and clock in a browser. `tests/suites/wasm` starts the servers and runs it.

#![cfg(target_arch = "wasm32")]

mod clock;
mod fetch;
mod queueing;

use allcall::{Client, Dispatcher};
use allcall_conformance::{Carrier, Subject, conformance};
use wasm_bindgen_test::wasm_bindgen_test;

wasm_bindgen_test::wasm_bindgen_test_configure!(run_in_browser);

/// The scripted servers, in the order in which their program prints them. None is the page's origin.
#[derive(Clone, Copy)]
enum Origin {
    Plain,
    SecureHttp1,
    SecureHttp2,
}

fn url(origin: Origin) -> &'static str {
    let urls = option_env!("SCRIPTED_SERVERS").unwrap_or_default();
    urls.split_whitespace().nth(origin as usize).expect("tests/suites/wasm sets SCRIPTED_SERVERS")
}

fn subject(carrier: Carrier, origin: Origin) -> Subject {
    let protocol = match carrier {
        Carrier::Fetch => "grpc-web",
        Carrier::ConnectFetch => "connect",
        _ => "grpc-web-tonic",
    };
    let dispatcher = Dispatcher::clone(&Client::builder().protocol(protocol).build().unwrap());
    Subject { carrier, protocol, dispatcher, server: url(origin).into() }
}

conformance!(on_fetch, #[wasm_bindgen_test], async { (subject(Carrier::Fetch, Origin::Plain), ()) });
conformance!(connect_on_fetch, #[wasm_bindgen_test], async { (subject(Carrier::ConnectFetch, Origin::Plain), ()) });
conformance!(on_tonic_web, #[wasm_bindgen_test], async { (subject(Carrier::TonicWeb, Origin::Plain), ()) });
