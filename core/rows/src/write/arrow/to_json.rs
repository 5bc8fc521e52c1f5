//! From a table of results back to its rows of JSON Lines, which make the same table again.

use super::result_types::{REPLY, RESPONSE};
use super::types::{holds_base64, holds_json};
use crate::read::arrow::{between, cell as arrow_cell};
use allcall_batch::Status;
use allcall_schema::BytesAs;
use allcall_schema::parts::push_string;
use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type, Int32Type, Int64Type};
use arrow_array::{Array, RecordBatch};
use arrow_schema::{DataType, Field};
use std::ops::Range;

/// Appends a line for each row of `batch`. A column that is null is left out.
///
/// # Errors
/// If a cell has no JSON, which is never so in a table of results.
#[doc(hidden)]
pub fn write_json_lines(batch: &RecordBatch, bytes: BytesAs, out: &mut String) -> Result<(), Status> {
    let mut writer = ToJson { bytes, out };
    for row in 0..batch.num_rows() {
        writer.out.push('{');
        for (field, column) in batch.schema_ref().fields().iter().zip(batch.columns()) {
            if column.is_valid(row) {
                writer.name(if field.name() == REPLY { RESPONSE } else { field.name() });
                let written = writer.value(field, column, row);
                written.map_err(|cause| Status::invalid_argument(format!("column `{}`: {cause}", field.name())))?;
            }
        }
        writer.out.push_str("}\n");
    }
    Ok(())
}

struct ToJson<'a> {
    bytes: BytesAs,
    out: &'a mut String,
}

impl ToJson<'_> {
    fn value(&mut self, field: &Field, array: &dyn Array, at: usize) -> Result<(), String> {
        let mut digits = itoa::Buffer::new();
        match array.data_type() {
            _ if array.is_null(at) => self.out.push_str("null"),
            DataType::Utf8 if holds_json(field) => self.out.push_str(array.as_string::<i32>().value(at)),
            DataType::Utf8 => push_string(self.out, array.as_string::<i32>().value(at)),
            DataType::Binary if !holds_base64(field) => self.bytes.write(array.as_binary::<i32>().value(at), self.out),
            DataType::Int32 => self.out.push_str(digits.format(array.as_primitive::<Int32Type>().value(at))),
            DataType::Int64 => self.out.push_str(digits.format(array.as_primitive::<Int64Type>().value(at))),
            DataType::Float32 => self.float(array.as_primitive::<Float32Type>().value(at)),
            DataType::Float64 => self.float(array.as_primitive::<Float64Type>().value(at)),
            DataType::List(items) => {
                let lists = array.as_list::<i32>();
                self.list(items, lists.values(), between(lists.value_offsets(), at))?;
            }
            DataType::Map(..) => {
                let maps = array.as_map();
                let (keys, values) = maps.entries_fields();
                self.out.push('{');
                for at in between(maps.value_offsets(), at) {
                    let key = arrow_cell(keys, maps.keys(), at)?.to_exact_json(false);
                    self.name(&crate::json::string(&key).unwrap_or(key.as_str().into()));
                    self.value(values, maps.values(), at)?;
                }
                self.out.push('}');
            }
            DataType::Struct(fields) => {
                self.out.push('{');
                for (field, member) in fields.iter().zip(array.as_struct().columns()) {
                    // JSON's null would read back as a value of such a member.
                    if member.is_valid(at) || !holds_json(field) {
                        self.name(field.name());
                        self.value(field, member, at)?;
                    }
                }
                self.out.push('}');
            }
            // The rarer types are written as they are when they come from an input.
            _ => self.out.push_str(&arrow_cell(field, array, at)?.to_exact_json(false)),
        }
        Ok(())
    }

    fn list(&mut self, field: &Field, items: &dyn Array, range: Range<usize>) -> Result<(), String> {
        self.out.push('[');
        for at in range {
            self.separate();
            self.value(field, items, at)?;
        }
        self.out.push(']');
        Ok(())
    }

    /// A whole number keeps its `.0`, so that a type that is inferred from it is still a float.
    fn float(&mut self, number: impl zmij::Float + Into<f64> + Copy) {
        match number.into() {
            f64::INFINITY => self.out.push_str(r#""Infinity""#),
            f64::NEG_INFINITY => self.out.push_str(r#""-Infinity""#),
            wide if wide.is_nan() => self.out.push_str(r#""NaN""#),
            _ => self.out.push_str(zmij::Buffer::new().format_finite(number)),
        }
    }

    fn name(&mut self, name: &str) {
        self.separate();
        push_string(self.out, name);
        self.out.push(':');
    }

    fn separate(&mut self) {
        if !self.out.ends_with(['{', '[']) {
            self.out.push(',');
        }
    }
}
