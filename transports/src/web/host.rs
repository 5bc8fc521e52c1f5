//! The parts of the JavaScript host that are used. Pages, workers and Node have them all as globals.
//!
//! A user's `fetch` can return anything, and an exception must not unwind through Rust, so whatever
//! touches its result catches.

use js_sys::{Array, Function, Object, Promise, Reflect};
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(catch)]
    pub(super) fn fetch(url: &JsValue, init: &Object) -> Result<JsValue, JsValue>;

    pub(super) type AbortController;
    #[wasm_bindgen(constructor)]
    pub(super) fn new() -> AbortController;
    #[wasm_bindgen(method, getter)]
    pub(super) fn signal(this: &AbortController) -> JsValue;
    #[wasm_bindgen(method)]
    pub(super) fn abort(this: &AbortController);

    pub(super) type Response;
    #[wasm_bindgen(method, getter, catch)]
    pub(super) fn status(this: &Response) -> Result<JsValue, JsValue>;
    #[wasm_bindgen(method, getter, catch, js_name = type)]
    pub(super) fn kind(this: &Response) -> Result<JsValue, JsValue>;
    #[wasm_bindgen(method, getter, catch)]
    pub(super) fn headers(this: &Response) -> Result<Headers, JsValue>;
    #[wasm_bindgen(method, getter, catch)]
    pub(super) fn body(this: &Response) -> Result<Option<ReadableStream>, JsValue>;

    pub(super) type Headers;
    #[wasm_bindgen(method, catch)]
    pub(super) fn get(this: &Headers, name: &str) -> Result<JsValue, JsValue>;
    #[wasm_bindgen(method, catch, js_name = forEach)]
    pub(super) fn for_each(this: &Headers, visit: &mut dyn FnMut(JsValue, JsValue)) -> Result<(), JsValue>;

    pub(super) type ReadableStream;
    #[wasm_bindgen(method, catch, js_name = getReader)]
    pub(super) fn reader(this: &ReadableStream) -> Result<Reader, JsValue>;

    pub(super) type Reader;
    #[wasm_bindgen(method, catch)]
    pub(super) fn read(this: &Reader) -> Result<Promise, JsValue>;

    #[wasm_bindgen(js_namespace = performance, js_name = now)]
    pub(super) fn milliseconds() -> f64;
    #[wasm_bindgen(js_name = setTimeout)]
    pub(super) fn set_timeout(callback: &Function, milliseconds: u32) -> JsValue;
    #[wasm_bindgen(js_name = clearTimeout)]
    pub(super) fn clear_timeout(timer: &JsValue);
    #[wasm_bindgen(catch, js_name = setImmediate)]
    pub(super) fn set_immediate(callback: &Function) -> Result<JsValue, JsValue>;

    pub(super) type MessageChannel;
    #[wasm_bindgen(constructor, catch)]
    pub(super) fn new() -> Result<MessageChannel, JsValue>;
    #[wasm_bindgen(method, getter)]
    pub(super) fn port1(this: &MessageChannel) -> MessagePort;
    #[wasm_bindgen(method, getter)]
    pub(super) fn port2(this: &MessageChannel) -> MessagePort;

    pub(super) type MessagePort;
    #[wasm_bindgen(method, setter, js_name = onmessage)]
    pub(super) fn set_on_message(this: &MessagePort, callback: &Function);
    #[wasm_bindgen(method, js_name = postMessage)]
    pub(super) fn post(this: &MessagePort, message: u32);

    pub(super) type PerformanceObserver;
    #[wasm_bindgen(constructor, catch)]
    pub(super) fn new(callback: &JsValue) -> Result<PerformanceObserver, JsValue>;
    #[wasm_bindgen(method, catch)]
    pub(super) fn observe(this: &PerformanceObserver, options: &Object) -> Result<(), JsValue>;

    pub(super) type PerformanceEntries;
    #[wasm_bindgen(method, js_name = getEntries)]
    pub(super) fn entries(this: &PerformanceEntries) -> Array;
}

/// A property, or `undefined` if `target` cannot have one.
pub(super) fn property(target: &JsValue, name: &str) -> JsValue {
    Reflect::get(target, &name.into()).unwrap_or(JsValue::UNDEFINED)
}

/// A property that is a string.
pub(super) fn text(target: &JsValue, name: &str) -> Option<String> {
    property(target, name).as_string()
}

/// Sets a property of a plain object, which cannot fail.
pub(super) fn set(target: &Object, name: &str, value: &JsValue) {
    let _ = Reflect::set(target, &name.into(), value);
}

/// Whether this is a browser's page or worker. Node, Deno and Bun have no notion of a secure context.
pub(super) fn is_browser() -> bool {
    !property(&js_sys::global(), "isSecureContext").is_undefined()
}
