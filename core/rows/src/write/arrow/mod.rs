//! From results to Arrow.
//!
//! ```text
//! reply ── direct ─────────┐
//!   └─ JSON ── from_json ── cell ── column ── array ── to_json
//! ```
//!
//! A value first becomes a cell of its column's type. Only that step can fail, so a call's check can take it, and a
//! column never holds half of a value.

mod cell;
mod column;
mod direct;
mod foresee;
mod from_json;
mod leaves;
mod result_columns;
mod result_table;
mod result_types;
mod to_json;
mod typed_responses;
mod types;
mod widen;

pub(crate) use foresee::ResponseSource;
pub use result_columns::ResultColumns;
pub use result_table::ResultTable;
pub(crate) use result_types::Foreseen;
pub use result_types::ResultTypes;
pub use to_json::write_json_lines;
pub(crate) use typed_responses::TypedResponses;
