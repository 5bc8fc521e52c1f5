//! JavaScript objects, read by property name. A few general imports weigh less than one for each name.

use crate::hints;
use allcall_core::{Address, Code, Metadata, Status};
use std::time::Duration;
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
extern "C" {
    /// An object whose properties are absent or of the type that they are read as.
    pub type Fields;

    #[wasm_bindgen(method, indexing_getter)]
    pub(crate) fn number(this: &Fields, name: &str) -> Option<f64>;

    #[wasm_bindgen(method, indexing_getter)]
    pub(crate) fn text(this: &Fields, name: &str) -> Option<String>;

    #[wasm_bindgen(method, indexing_getter)]
    pub(crate) fn bytes(this: &Fields, name: &str) -> Option<Vec<u8>>;

    #[wasm_bindgen(method, indexing_getter)]
    pub(crate) fn object(this: &Fields, name: &str) -> Option<Fields>;

    #[wasm_bindgen(method, indexing_getter)]
    fn text_at(this: &Fields, position: u32) -> Option<String>;
}

impl Fields {
    /// A boolean crosses the boundary as 0 or 1.
    pub(crate) fn flag(&self, name: &str) -> Option<bool> {
        self.number(name).map(|number| number != 0.0)
    }

    /// An array of strings.
    pub(crate) fn texts(&self, name: &str) -> Option<impl Iterator<Item = String> + use<>> {
        let array = self.object(name)?;
        Some((0..).map_while(move |position| array.text_at(position)))
    }

    /// A time in milliseconds. The cast saturates, so the longest is 584 years.
    pub(crate) fn duration(&self, name: &str) -> Option<Duration> {
        self.number(name).map(|millis| Duration::from_nanos((millis * 1e6) as u64))
    }

    /// A time limit, where 0 and infinity are none.
    pub(crate) fn limit(&self, name: &str) -> Option<Option<Duration>> {
        let millis = self.number(name)?;
        Some(self.duration(name).filter(|_| millis > 0.0 && millis.is_finite()))
    }

    /// The property `metadata`: names and values in turn.
    pub(crate) fn metadata(&self) -> Result<Metadata, Status> {
        let mut metadata = Metadata::new();
        if let Some(mut texts) = self.texts("metadata") {
            while let (Some(name), Some(value)) = (texts.next(), texts.next()) {
                metadata.append(&name, &value)?;
            }
        }
        Ok(metadata)
    }

    /// Fails if the object stands for a failure, by having a `code` and a `message`.
    pub(crate) fn check(&self) -> Result<(), Status> {
        let Some(number) = self.number("code") else { return Ok(()) };
        let code = Code::from_number(number as i32).unwrap_or(Code::Unknown);
        if cfg!(feature = "full")
            && let Some(hint) = self.text("hint").and_then(|name| hints::named(&name))
        {
            return Err(Status::new(code, self.text("problem").unwrap_or_default()).with_hint(hint));
        }
        Err(Status::new(code, self.text("message").unwrap_or_default()))
    }
}

/// Reads the addresses of calls. A call often goes where the one before it went, and a list of replicas can be long,
/// so the last one is kept.
pub(crate) struct LastAddress {
    given: JsValue,
    parsed: Address,
}

impl LastAddress {
    pub(crate) fn new() -> Self {
        Self { given: JsValue::UNDEFINED, parsed: Address::from("") }
    }

    /// The property `address`: a string, or an array of replicas that never changes.
    pub(crate) fn of(&mut self, call: &Fields) -> Address {
        let given = call.object("address").map_or(JsValue::UNDEFINED, JsValue::from);
        if given != self.given {
            self.parsed = match given.as_string() {
                Some(text) => text.into(),
                None => call.texts("address").map_or_else(|| "".into(), Address::spread),
            };
            self.given = given;
        }
        self.parsed.clone()
    }
}
