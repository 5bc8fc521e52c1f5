//! Rows of a spreadsheet as requests.

use crate::error::StatusError;
use crate::fields::Fields;
use allcall_core::Status;
use allcall_core::rows::check_cells;
use allcall_core::schema::{CellOptions, Columns, DateOrder, DecimalMark, Json, MessageDescriptor};
use futures_util::FutureExt;
use wasm_bindgen::prelude::*;

/// Encodes the rows under one header.
#[wasm_bindgen]
pub struct RowEncoder {
    header: Vec<String>,
    columns: Columns,
    message: MessageDescriptor,
    json: Json,
}

impl RowEncoder {
    pub(super) fn new(message: MessageDescriptor, json: Json, table: &Fields) -> Result<Self, Status> {
        let (mark, order, offset) = cell_reading(table);
        let options = CellOptions::new().decimal_mark(mark.unwrap_or_default()).date_order(order).utc_offset(offset);
        let header = table.list("header");
        Ok(Self { columns: Columns::new(&message, &header, &options)?, header, message, json })
    }
}

/// The decimal mark, the order of dates and the zone, in minutes east of UTC, that `settings` give for cells.
pub(super) fn cell_reading(settings: &Fields) -> (Option<DecimalMark>, Option<DateOrder>, Option<i32>) {
    let mark = settings.text("decimalMark").map(|name| match &*name {
        "point" => DecimalMark::Point,
        "comma" => DecimalMark::Comma,
        _ => DecimalMark::Unknown,
    });
    let order =
        settings.text("dateOrder").map(|name| if name == "dmy" { DateOrder::DayFirst } else { DateOrder::MonthFirst });
    (mark, order, settings.number("utcMinutes").map(|minutes| minutes as i32))
}

#[wasm_bindgen]
impl RowEncoder {
    /// Fails with the column and the value that do not fit.
    pub fn encode(&self, cells: Vec<String>) -> Result<Vec<u8>, StatusError> {
        check_cells(&self.header, &cells)?;
        let request = self.columns.to_json(&cells)?;
        let encoded = self.json.encode(&self.message, &request).now_or_never();
        Ok(encoded.unwrap_or_else(|| Err(Status::invalid_argument("the row holds an `Any` of unknown type")))?.into())
    }
}
