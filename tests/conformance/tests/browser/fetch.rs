//! Rejected fetches, and a `fetch` of the user's own.

use crate::{Origin, subject, url};
use allcall::{Call, Client, Code, Credentials, Fetch, Outcome};
use allcall_conformance::{Carrier, METHOD};
use js_sys::Function;
use wasm_bindgen_test::wasm_bindgen_test as test;

/// One call through a `fetch` with this body.
async fn through(body: &str) -> Outcome {
    let fetch = Fetch::new().fetch(Function::new_with_args("url, init", body)).credentials(Credentials::Include);
    let client = Client::builder().fetch(fetch).build().unwrap();
    client.call(Call::new(url(Origin::Plain), METHOD, "echo-headers\nok")).await
}

#[test]
async fn a_rejected_fetch_is_unavailable_with_a_hint_about_cors() {
    for carrier in [Carrier::Fetch, Carrier::TonicWeb] {
        let without_tls = url(Origin::SecureHttp1).replace("https", "http");
        let outcome = subject(carrier, Origin::Plain).dispatcher.call(Call::new(without_tls, METHOD, "")).await;
        assert!(outcome.code() == Code::Unavailable && outcome.message().contains("CORS"), "{outcome:?}");
    }
}

#[test]
async fn an_own_fetch_gets_the_request_and_can_change_it() {
    let outcome = through("return fetch(url, {...init, headers: {...init.headers, 'x-mode': init.credentials}})").await;
    assert!(String::from_utf8_lossy(outcome.response().unwrap()).contains("x-mode: include"));
}

#[test]
async fn whatever_an_own_fetch_does_only_fails_its_call() {
    for body in [
        "throw new Error('no')",
        "throw null",
        "return Promise.reject('no')",
        "return undefined",
        "return {}",
        "return {status: 200, body: 1}",
        "return new Response(new ReadableStream({start(stream) { stream.enqueue('text') }}))",
        "return new Response(new ReadableStream({start(stream) { stream.error() }}))",
    ] {
        assert_eq!(through(body).await.code(), Code::Unavailable, "{body}");
    }
}

#[test]
async fn a_connection_that_node_reports_as_refused_was_not_sent() {
    let outcome = through("throw new TypeError('fetch failed', {cause: {code: 'ECONNREFUSED'}})").await;
    assert_eq!((outcome.code(), outcome.sent), (Code::Unavailable, false));
    assert!(outcome.message().contains("fetch failed: ECONNREFUSED"), "{outcome:?}");
}

#[test]
async fn a_unix_socket_is_refused_unsent() {
    let outcome = Client::new().call(Call::new("unix:///run/app.sock", METHOD, "")).await;
    assert_eq!((outcome.code(), outcome.sent), (Code::InvalidArgument, false));
}
