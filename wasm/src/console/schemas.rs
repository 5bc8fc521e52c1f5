//! Schema files that are loaded in the page, and the types that its form is built from.

use crate::error::StatusError;
use crate::full::Types;
use allcall_core::Status;
use allcall_core::schema::{compile_loose_files, describe, parse_proto};
use futures_util::FutureExt;
use wasm_bindgen::prelude::*;

/// The descriptor set of `.proto` files, which may import each other.
#[wasm_bindgen(js_name = compileProtos)]
pub fn compile_protos(names: Vec<String>, sources: Vec<String>) -> Result<Vec<u8>, StatusError> {
    Ok(compile_loose_files(names.iter().map(String::as_str).zip(sources.iter().map(String::as_str)))?)
}

/// The package of a `.proto` file. It is empty if the file has none, or is malformed.
#[wasm_bindgen(js_name = packageOf)]
pub fn package_of(source: &str) -> String {
    parse_proto("", source).ok().and_then(|file| file.package).unwrap_or_default()
}

/// A method that `types` know, with the types of its request, in the JSON of `allcall describe`.
#[wasm_bindgen(js_name = describeRequest)]
pub fn describe_request(types: &Types, method: String) -> Result<String, StatusError> {
    let found = types.known().method(&method.into()).now_or_never();
    let method = found.unwrap_or_else(|| Err(Status::invalid_argument("the method is not known yet")))?;
    Ok(describe::request(&method).to_string())
}

/// The warnings about absent imports since this was last called.
#[wasm_bindgen(js_name = takeSchemaWarnings)]
pub fn take_schema_warnings(types: &Types) -> Vec<String> {
    types.known().take_warnings()
}
