//! Rows of a spreadsheet as requests.

use crate::error::StatusError;
use crate::fields::Fields;
use allcall_core::Status;
use allcall_core::schema::{CellOptions, Columns, DateOrder, DecimalMark, Json, MessageDescriptor};
use futures_util::FutureExt;
use wasm_bindgen::prelude::*;

/// Encodes the rows under one header.
#[wasm_bindgen]
pub struct RowEncoder {
    columns: Columns,
    message: MessageDescriptor,
    json: Json,
}

impl RowEncoder {
    pub(super) fn new(message: MessageDescriptor, json: Json, table: &Fields) -> Result<Self, Status> {
        let mark = match table.text("decimalMark").as_deref() {
            Some("point") => DecimalMark::Point,
            Some("comma") => DecimalMark::Comma,
            Some(_) => DecimalMark::Unknown,
            None => DecimalMark::ProbablyPoint,
        };
        let order = table
            .text("dateOrder")
            .map(|order| if order == "dmy" { DateOrder::DayFirst } else { DateOrder::MonthFirst });
        let offset = table.number("utcMinutes").map(|minutes| minutes as i32);
        let options = CellOptions::new().decimal_mark(mark).date_order(order).utc_offset(offset);
        let columns = Columns::new(&message, &table.list("header"), &options)?;
        Ok(Self { columns, message, json })
    }
}

#[wasm_bindgen]
impl RowEncoder {
    /// Fails with the column and the value that do not fit.
    pub fn encode(&self, cells: Vec<String>) -> Result<Vec<u8>, StatusError> {
        let request = self.columns.to_json(&cells)?;
        let encoded = self.json.encode(&self.message, &request).now_or_never();
        Ok(encoded.unwrap_or_else(|| Err(Status::invalid_argument("the row holds an `Any` of unknown type")))?.into())
    }
}
