//! One cell of an Arrow array as a value.

use super::text;
use allcall_jq::Value;
use allcall_schema::{Node, Tree};
use arrow_array::cast::AsArray;
use arrow_array::types::{
    Date32Type, Date64Type, Decimal32Type, Decimal64Type, Decimal128Type, Decimal256Type, DurationMicrosecondType,
    DurationMillisecondType, DurationNanosecondType, DurationSecondType, Float16Type, Float32Type, Float64Type,
    Int8Type, Int16Type, Int32Type, Int64Type, IntervalMonthDayNanoType, Time32MillisecondType, Time32SecondType,
    Time64MicrosecondType, Time64NanosecondType, TimestampMicrosecondType, TimestampMillisecondType,
    TimestampNanosecondType, TimestampSecondType, UInt8Type, UInt16Type, UInt32Type, UInt64Type,
};
use arrow_array::{Array, ArrowPrimitiveType, MapArray};
use arrow_buffer::ArrowNativeType;
use arrow_schema::{DataType, Field, IntervalUnit, TimeUnit};
use std::ops::Range;

/// The extension type of a column whose values have no one type, which the Python package makes. A cell is JSON,
/// or `!` and the reason why it has no value. A column of `arrow.json` stays text, since it may be meant for a string.
const ANY_VALUE: &str = "allcall.value";

/// The value, or why it cannot be read.
type Cell = Result<Value, String>;

/// The cell at position `at` of `array`, which holds the values of `field`.
pub(crate) fn cell(field: &Field, array: &dyn Array, at: usize) -> Cell {
    if array.is_null(at) {
        return Ok(Value::null());
    }
    Ok(match array.data_type() {
        DataType::Null => Value::null(),
        DataType::Boolean => Value::bool(array.as_boolean().value(at)),
        DataType::Float16 => Value::float(native::<Float16Type>(array, at).into()),
        DataType::Float32 => Value::float(native::<Float32Type>(array, at).into()),
        DataType::Float64 => Value::float(native::<Float64Type>(array, at)),
        DataType::Utf8 => Value::text(array.as_string::<i32>().value(at)),
        DataType::LargeUtf8 if field.extension_type_name() == Some(ANY_VALUE) => {
            let json = array.as_string::<i64>().value(at);
            json.strip_prefix('!').map_or_else(|| Ok(Value::json(json)), |cause| Err(cause.to_owned()))?
        }
        DataType::LargeUtf8 => Value::text(array.as_string::<i64>().value(at)),
        DataType::Utf8View => Value::text(array.as_string_view().value(at)),
        DataType::Binary => Value::bytes(array.as_binary::<i32>().value(at).to_vec()),
        DataType::LargeBinary => Value::bytes(array.as_binary::<i64>().value(at).to_vec()),
        DataType::BinaryView => Value::bytes(array.as_binary_view().value(at).to_vec()),
        DataType::FixedSizeBinary(_) => fixed_bytes(field, array.as_fixed_size_binary().value(at))?,

        DataType::Decimal32(_, scale) => decimal(native::<Decimal32Type>(array, at), *scale),
        DataType::Decimal64(_, scale) => decimal(native::<Decimal64Type>(array, at), *scale),
        DataType::Decimal128(_, scale) => decimal(native::<Decimal128Type>(array, at), *scale),
        DataType::Decimal256(_, scale) => decimal(native::<Decimal256Type>(array, at), *scale),

        DataType::List(item) => {
            let lists = array.as_list::<i32>();
            list(item, lists.values(), between(lists.value_offsets(), at))?
        }
        DataType::LargeList(item) => {
            let lists = array.as_list::<i64>();
            list(item, lists.values(), between(lists.value_offsets(), at))?
        }
        DataType::FixedSizeList(item, _) => whole_list(item, &array.as_fixed_size_list().value(at))?,
        DataType::ListView(item) => whole_list(item, &array.as_list_view::<i32>().value(at))?,
        DataType::LargeListView(item) => whole_list(item, &array.as_list_view::<i64>().value(at))?,
        DataType::Struct(fields) => {
            let members = fields.iter().zip(array.as_struct().columns());
            let members = members.map(|(field, values)| Ok((field.name().as_str(), cell(field, values, at)?)));
            Value::object(members.collect::<Result<Vec<_>, String>>()?)
        }
        DataType::Map(..) => map(array.as_map(), at)?,

        DataType::Dictionary(..) => {
            let dictionary = array.as_any_dictionary();
            let key = integer(dictionary.keys(), at).and_then(|key| usize::try_from(key).ok());
            cell(field, dictionary.values(), key.ok_or("its dictionary is damaged")?)?
        }
        DataType::RunEndEncoded(ends, item) => {
            let (values, at) = match ends.data_type() {
                DataType::Int16 => run::<Int16Type>(array, at),
                DataType::Int32 => run::<Int32Type>(array, at),
                _ => run::<Int64Type>(array, at),
            };
            cell(item, values, at)?
        }
        DataType::Union(fields, _) => {
            let (union, damaged) = (array.as_union(), "its union is damaged");
            let (id, field) = fields.iter().find(|(id, _)| *id == union.type_id(at)).ok_or(damaged)?;
            cell(field, union.child(id), union.value_offset(at))?
        }
        _ => match integer(array, at) {
            Some(whole) => Value::whole(whole),
            None => Value::text(&time(array, at)?),
        },
    })
}

fn native<T: ArrowPrimitiveType>(array: &dyn Array, at: usize) -> T::Native {
    array.as_primitive::<T>().value(at)
}

fn integer(array: &dyn Array, at: usize) -> Option<i128> {
    Some(match array.data_type() {
        DataType::Int8 => native::<Int8Type>(array, at).into(),
        DataType::Int16 => native::<Int16Type>(array, at).into(),
        DataType::Int32 => native::<Int32Type>(array, at).into(),
        DataType::Int64 => native::<Int64Type>(array, at).into(),
        DataType::UInt8 => native::<UInt8Type>(array, at).into(),
        DataType::UInt16 => native::<UInt16Type>(array, at).into(),
        DataType::UInt32 => native::<UInt32Type>(array, at).into(),
        DataType::UInt64 => native::<UInt64Type>(array, at).into(),
        _ => return None,
    })
}

fn decimal(unscaled: impl ToString, scale: i8) -> Value {
    let text = text::decimal(&unscaled.to_string(), scale);
    text.parse().map_or_else(|_| Value::decimal(&text), Value::whole)
}

fn fixed_bytes(field: &Field, bytes: &[u8]) -> Cell {
    Ok(match (field.extension_type_name(), bytes.as_chunks::<4>()) {
        (Some("arrow.uuid"), ([_, _, _, _], [])) => Value::text(&text::uuid(bytes)),
        (Some("parquet.interval"), (&[months, days, milliseconds], [])) => {
            let [months, days, milliseconds] = [months, days, milliseconds].map(i32::from_le_bytes);
            Value::text(&text::interval(months, days, i64::from(milliseconds) * 1_000_000)?)
        }
        _ => Value::bytes(bytes.to_vec()),
    })
}

/// A timestamp, a date, a time of day or a duration.
fn time(array: &dyn Array, at: usize) -> Result<String, String> {
    use TimeUnit::{Microsecond, Millisecond, Nanosecond, Second};
    let nanoseconds = |count: i64, unit: &TimeUnit| i128::from(count) * nanoseconds_in(*unit);
    match array.data_type() {
        DataType::Timestamp(unit, zone) => {
            let count = match unit {
                Second => native::<TimestampSecondType>(array, at),
                Millisecond => native::<TimestampMillisecondType>(array, at),
                Microsecond => native::<TimestampMicrosecondType>(array, at),
                Nanosecond => native::<TimestampNanosecondType>(array, at),
            };
            text::timestamp(nanoseconds(count, unit), zone.as_ref().is_some_and(|zone| !zone.is_empty()))
        }
        DataType::Duration(unit) => {
            let count = match unit {
                Second => native::<DurationSecondType>(array, at),
                Millisecond => native::<DurationMillisecondType>(array, at),
                Microsecond => native::<DurationMicrosecondType>(array, at),
                Nanosecond => native::<DurationNanosecondType>(array, at),
            };
            Ok(text::duration(nanoseconds(count, unit)))
        }
        DataType::Time32(unit) | DataType::Time64(unit) => {
            let count = match unit {
                Second => native::<Time32SecondType>(array, at).into(),
                Millisecond => native::<Time32MillisecondType>(array, at).into(),
                Microsecond => native::<Time64MicrosecondType>(array, at),
                Nanosecond => native::<Time64NanosecondType>(array, at),
            };
            Ok(text::time_of_day(nanoseconds(count, unit)))
        }
        DataType::Date32 => text::date(i64::from(native::<Date32Type>(array, at)) * 86_400),
        DataType::Date64 => text::date(native::<Date64Type>(array, at).div_euclid(1000)),
        DataType::Interval(IntervalUnit::MonthDayNano) => {
            let interval = native::<IntervalMonthDayNanoType>(array, at);
            text::interval(interval.months, interval.days, interval.nanoseconds)
        }
        // Parquet's reader gives an interval of days and time without the months that it had.
        other => Err(format!("the type {other} cannot be read")),
    }
}

/// The nanoseconds in one `unit`.
pub(crate) fn nanoseconds_in(unit: TimeUnit) -> i128 {
    match unit {
        TimeUnit::Second => 1_000_000_000,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1000,
        TimeUnit::Nanosecond => 1,
    }
}

/// Where the items of the list or map at position `at` stand.
pub(crate) fn between<Offset: ArrowNativeType>(offsets: &[Offset], at: usize) -> Range<usize> {
    offsets[at].as_usize()..offsets[at + 1].as_usize()
}

fn whole_list(item: &Field, values: &dyn Array) -> Cell {
    list(item, values, 0..values.len())
}

fn list(item: &Field, values: &dyn Array, range: Range<usize>) -> Cell {
    // Vectors are long, so their type is looked at once.
    Ok(match values.data_type() {
        DataType::Float32 if values.null_count() == 0 => {
            Value::list(values.as_primitive::<Float32Type>().values()[range].iter().map(|&x| Value::float(x.into())))
        }
        DataType::Float64 if values.null_count() == 0 => {
            Value::list(values.as_primitive::<Float64Type>().values()[range].iter().map(|&x| Value::float(x)))
        }
        _ => Value::list(range.map(|at| cell(item, values, at)).collect::<Result<Vec<_>, _>>()?),
    })
}

/// An object, as ProtoJSON has for a map.
fn map(maps: &MapArray, at: usize) -> Cell {
    let (key_field, value_field) = maps.entries_fields();
    let entry = |at| {
        let key = cell(key_field, maps.keys(), at)?;
        let name = match key.node() {
            Node::Text(text) => text.into_owned(),
            _ => key.to_json().trim_matches('"').to_owned(),
        };
        Ok((name, cell(value_field, maps.values(), at)?))
    };
    let entries = between(maps.value_offsets(), at).map(entry).collect::<Result<Vec<_>, String>>()?;
    Ok(Value::object(entries.iter().map(|(name, value)| (name.as_str(), value.clone()))))
}

fn run<Ends: arrow_array::types::RunEndIndexType>(array: &dyn Array, at: usize) -> (&dyn Array, usize) {
    let runs = array.as_run::<Ends>();
    (runs.values().as_ref(), runs.get_physical_index(at))
}
