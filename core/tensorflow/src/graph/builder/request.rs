//! Adds the nodes that encode a batch's requests from the fields that are sent.

use super::{Attr, Builder, Value};
use crate::graph::ops::Field;
use crate::tensor::invalid;
use allcall_batch::Status;

/// The deepest that protobuf's readers let messages nest.
const MAX_DEPTH: usize = 100;

/// A value for the field at a dotted path, of which the first `start` bytes lead to the message that is being encoded.
#[derive(Clone, Copy)]
pub(super) struct Sent<'a> {
    path: &'a str,
    start: usize,
    value: Value,
}

impl<'a> Sent<'a> {
    pub(super) fn new(path: &'a str, value: Value) -> Result<Self, Status> {
        if path.split('.').count() > MAX_DEPTH {
            return Err(invalid!("a field's path has at most {MAX_DEPTH} parts"));
        }
        Ok(Self { path, start: 0, value })
    }

    /// The name of the field in this message.
    fn name(self) -> &'a str {
        let rest = &self.path[self.start..];
        rest.split_once('.').map_or(rest, |(name, _)| name)
    }

    /// The path up to and with that name.
    fn path_so_far(self) -> &'a str {
        &self.path[..self.start + self.name().len()]
    }

    /// The same value as that field's message sees it, if the path goes on.
    fn inner(self) -> Option<Self> {
        let end = self.path_so_far().len();
        (end < self.path.len()).then_some(Self { start: end + 1, ..self })
    }
}

impl Builder {
    /// Encodes messages, and returns their shape and the messages. `batch` and the singular fields broadcast to that
    /// shape.
    pub(super) fn encoded(
        &mut self,
        message: &str,
        sent: &[Sent<'_>],
        mut batch: Value,
    ) -> Result<(Value, Value), Status> {
        if sent.is_empty() {
            return Ok((batch, self.constant("")));
        }
        let (mut names, mut columns, mut sizes, one) = (Vec::new(), Vec::new(), Vec::new(), self.constant(1));
        for &entry in sent {
            let (name, path) = (entry.name(), entry.path_so_far());
            // The first path into a nested message stands for all of them.
            if entry.inner().is_some() && names.contains(&name) {
                continue;
            }
            let field = self.messages.fields(message, &[name])?.remove(0);
            let value = self.field_value(&field, entry, sent)?;
            names.push(name);
            if field.repeated {
                columns.push(value);
                sizes.push(self.apply("Size", &[value])?);
            } else {
                let rule = format!("the field `{path}` needs one value, or as many as the addresses and other fields");
                let shape = self.apply("Shape", &[value])?;
                batch = self.as_part_of(rule, |graph| graph.apply("BroadcastArgs", &[batch, shape]))?;
                columns.push(self.apply("ExpandDims", &[value, one])?);
                sizes.push(one);
            }
        }
        let (all_sizes, count) = (self.apply("Pack", &sizes)?, self.constant(names.len() as i32));
        let mut inputs = vec![self.for_each_call(all_sizes, count, batch)?];
        for (column, size) in columns.into_iter().zip(sizes) {
            inputs.push(self.for_each_call(column, size, batch)?);
        }
        let attrs = self.schema_attrs(message, &names)?;
        Ok((batch, self.op("EncodeProto", &inputs, &attrs)?[0]))
    }

    /// A field's values as a vector: those of `entry`, or messages made of all the paths that lead into the field.
    fn field_value(&mut self, field: &Field, entry: Sent<'_>, sent: &[Sent<'_>]) -> Result<Value, Status> {
        let same_field = sent.iter().filter(|other| other.name() == entry.name());
        let inner: Vec<Sent<'_>> = same_field.clone().filter_map(|other| other.inner()).collect();
        let Some(first) = inner.first() else {
            let value = self.converted(entry.value, field, entry.path)?;
            return self.flat(value);
        };
        let Some(message) = &field.message else {
            return Err(invalid!("in `{}`, the field before `{}` is not a message", first.path, first.name()));
        };
        if inner.len() < same_field.count() {
            return Err(invalid!("`{}` is sent whole, so `{}` cannot be sent too", entry.path_so_far(), first.path));
        }
        let single = self.constant(vec![1]);
        Ok(self.encoded(message, &inner, single)?.1)
    }

    /// Casts a number to the field's type, if that is a wider integer or a float. Any other mismatch is an error.
    fn converted(&mut self, value: Value, field: &Field, path: &str) -> Result<Value, Status> {
        let to = field.dtype();
        let value = self.typed(value, to).map_err(|status| status.within(format_args!("field `{path}`")))?;
        let from = self.dtype(value)?;
        if from == to {
            Ok(value)
        } else if (from.is_integer() && to.is_integer() && from.size() <= to.size())
            || ((from.is_integer() || from.is_float()) && to.is_float())
        {
            Ok(self.op("Cast", &[value], &[("DstT", Attr::Type(to))])?[0])
        } else {
            Err(invalid!("the field `{path}` holds {to}, but the value is {from}"))
        }
    }

    /// Broadcasts `value` to a matrix with `width` columns and a row for each call.
    fn for_each_call(&mut self, value: Value, width: Value, batch: Value) -> Result<Value, Status> {
        let (width, axis) = (self.apply("Pack", &[width])?, self.constant(0));
        let shape = self.apply("ConcatV2", &[batch, width, axis])?;
        self.apply("BroadcastTo", &[value, shape])
    }
}
