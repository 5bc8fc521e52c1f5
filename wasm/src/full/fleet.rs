//! The policies for checking and changing a fleet, for which the small entry has no room.

use crate::fields::Fields;
use allcall_core::{Cancel, Dispatcher, Options, Status, Wave};
use js_sys::Array;
use wasm_bindgen::prelude::*;

/// `options` with polling, waves and the failure budget. Fails for a malformed wave.
pub(crate) fn with_fleet_policies(mut options: Options, settings: &Fields) -> Result<Options, Status> {
    if let Some(interval) = settings.limit("pollMs") {
        options = options.poll(interval);
    }
    if let Some(most) = settings.number("maxFailures") {
        options = options.max_failures(most as u64);
    }
    if let Some(sizes) = settings.object("waves") {
        let waves = sizes.unchecked_ref::<Array>().iter().map(wave).collect::<Result<Vec<_>, _>>()?;
        options = options.waves(waves).pause(settings.duration("pauseMs").unwrap_or_default());
    }
    Ok(options)
}

fn wave(size: JsValue) -> Result<Wave, Status> {
    match size.as_f64() {
        Some(calls) => Ok(Wave::Calls(calls as u64)),
        None => size.as_string().unwrap_or_default().parse().map_err(|status: Status| status.within("`waves`")),
    }
}

/// `dispatcher` with a signal that drains its batches, if `settings` ask for one, and that signal.
pub(crate) fn with_drain(dispatcher: &Dispatcher, settings: &Fields) -> (Dispatcher, Cancel) {
    let drain = Cancel::new();
    match settings.object("drain") {
        Some(_) => (dispatcher.with(|options| options.drain(drain.clone())), drain),
        None => (dispatcher.clone(), drain),
    }
}
