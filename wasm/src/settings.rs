//! From the package's options to the core's.

use crate::fields::Fields;
use allcall_core::{Code, Metadata, Options, Status};
use js_sys::Promise;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;

#[wasm_bindgen]
extern "C" {
    type MetadataSource;

    /// Resolves to headers, or to a failure.
    #[wasm_bindgen(method)]
    fn fresh(this: &MetadataSource) -> Promise;
}

type Setter<Value> = (&'static str, fn(Options, Value) -> Options);

/// The casts saturate, which makes infinity the largest count.
const NUMBERS: [Setter<f64>; 8] = [
    ("concurrency", |options, count| options.concurrency(count as usize)),
    ("perAddress", |options, count| options.per_address(count as usize)),
    ("window", |options, count| options.window(count as usize)),
    ("bufferSize", |options, bytes| options.buffer_size(bytes as usize)),
    ("maxReplySize", |options, bytes| options.max_reply_size(bytes as usize)),
    ("retries", |options, count| options.retries(count as u32)),
    ("rate", Options::rate),
    ("quorum", |options, count| options.quorum(count as u64)),
];

const FLAGS: [Setter<bool>; 5] = [
    ("waitForReady", Options::wait_for_ready),
    ("stopOnError", Options::stop_on_error),
    ("keepMetadata", Options::keep_metadata),
    ("retryThrottle", Options::retry_throttle),
    ("ordered", |options, ordered| options.unordered(!ordered)),
];

/// Fails for a malformed header or wave.
pub(crate) fn options(settings: &Fields) -> Result<Options, Status> {
    let mut options = Options::new()
        .unordered(true)
        .metadata(settings.metadata()?)
        .deadline(settings.limit("deadlineMs").flatten())
        .hedge(settings.duration("hedge"));
    for (name, set) in &NUMBERS {
        #[cfg(feature = "full")]
        if *name == "concurrency" && settings.object(name).is_some_and(|limit| limit.is_string()) {
            // The only text that it may be is "auto".
            options = options.auto_concurrency(true);
            continue;
        }
        if let Some(number) = settings.number(name) {
            options = set(options, number);
        }
    }
    for (name, set) in &FLAGS {
        if let Some(flag) = settings.flag(name) {
            options = set(options, flag);
        }
    }
    if let Some(timeout) = settings.limit("timeoutMs") {
        options = options.timeout(timeout);
    }
    if let Some(bits) = settings.number("retryOn") {
        options = options.retry_on(Code::ALL.into_iter().filter(|&code| bits as u32 >> code as u32 & 1 == 1));
    }
    if let Some(source) = settings.object("metadataSource") {
        let source: MetadataSource = source.unchecked_into();
        options = options.metadata_with(move || fresh_metadata(source.fresh()));
    }
    #[cfg(feature = "full")]
    let options = crate::full::with_fleet_policies(options, settings)?;
    Ok(options)
}

async fn fresh_metadata(promise: Promise) -> Result<Metadata, Status> {
    let (Ok(answer) | Err(answer)) = JsFuture::from(promise).await;
    let answer: Fields = answer.unchecked_into();
    answer.check()?;
    answer.metadata()
}
