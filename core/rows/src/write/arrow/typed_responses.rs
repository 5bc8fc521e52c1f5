//! Turns responses into cells inside a call's check, so that one which does not fit its type fails its call.

use super::direct::{Cells, Direct};
use super::foresee::ResponseSource;
use super::from_json::FromJson;
use super::types::Type;
use crate::Expression;
use crate::tags::Shown;
use crate::value::Value;
use allcall_batch::{Bytes, Hint, Status};
use allcall_schema::Json;
use arrow_schema::DataType;
use std::fmt;

/// How the responses of one method become cells.
pub(crate) struct TypedResponses {
    of_type: Type,
    reader: FromJson,
    direct: Option<Direct>,
}

impl ResponseSource {
    /// The type of a column of responses, which the user may have `given`.
    pub(super) fn column_type(&self, given: Option<&DataType>) -> Result<(Type, FromJson), Status> {
        let reader = FromJson { bytes: self.bytes, is_given: given.is_some() };
        let foreseen = self.foresee(&Type::Json);
        let Some(given) = given else {
            if foreseen.is_known() {
                return Ok((foreseen, reader));
            }
            let code = Vec::from_iter(self.expressions.iter().map(Expression::to_string)).join(" and then ");
            let message = format!("the schema does not tell the type of what {code} gives");
            return Err(Status::invalid_argument(message).with_hint(Hint::ResponseType));
        };
        let of_type = Type::of_arrow(given);
        if !of_type.is_known() {
            return Err(Status::invalid_argument(format!("responses cannot have the type {given}")));
        }
        if !self.has_values() && *given != foreseen.data_type() {
            return Err(Status::invalid_argument(format!("these responses are {}, not {given}", foreseen.data_type())));
        }
        Ok((if self.has_values() { of_type } else { foreseen }, reader))
    }
}

impl TypedResponses {
    /// `None` if the responses are bytes or text, which always fit. With `conditions`, it may skip JSON.
    pub(crate) fn new(
        source: &ResponseSource,
        given: Option<&DataType>,
        json: Option<&Json>,
        conditions: Option<&[Expression]>,
    ) -> Result<Option<Self>, Status> {
        let (of_type, reader) = source.column_type(given)?;
        let direct = json.zip(source.reply.as_ref()).zip(conditions).and_then(|(schema, conditions)| {
            Direct::new(schema, conditions, (&source.expressions, source.has_each), reader.is_given)
        });
        Ok(source.has_values().then_some(Self { of_type, reader, direct }))
    }

    /// The responses of an encoded reply that meets the conditions, if they can be had without JSON.
    pub(crate) fn of_reply(&self, reply: &[u8]) -> Option<Vec<Shown>> {
        let Cells { mut bytes, starts } = self.direct.as_ref()?.cells(&self.of_type, reply)?;
        if bytes.capacity() > 2 * bytes.len() + 128 {
            bytes.shrink_to_fit();
        }
        let (mut rest, mut taken) = (Bytes::from(bytes), 0);
        let mut responses = Vec::with_capacity(starts.len() + 1);
        for start in starts {
            responses.push(Shown::Cell(rest.split_to(start - std::mem::replace(&mut taken, start))));
        }
        if !rest.is_empty() {
            responses.push(Shown::Cell(rest));
        }
        Some(responses)
    }

    /// The response for what the expressions gave.
    pub(crate) fn of_value(&self, value: &Value) -> Result<Shown, Status> {
        // Default values are written out only for a given type. A type from the schema fills them in itself.
        let (json, mut cell) = (value.0.to_exact_json(self.reader.is_given), Vec::new());
        match self.reader.text(&self.of_type, &json, &mut cell) {
            Ok(()) => Ok(Shown::Cell(cell.into())),
            Err(fault) => Err(Status::invalid_argument(format!("the response does not fit its type: {fault}"))),
        }
    }
}

impl fmt::Debug for TypedResponses {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TypedResponses").field(&self.of_type.data_type()).finish()
    }
}
