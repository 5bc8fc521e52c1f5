//! Adds a batch of calls to a graph, as nodes that encode the requests, make the calls and decode the responses.

use super::{Attr, Builder, Value};
use crate::{
    graph::ops::Field,
    tensor::{DataType, invalid},
};
use allcall_batch::Status;
use prost::Message;
use prost_types::{FileDescriptorProto, FileDescriptorSet};
use std::{collections::BTreeSet, time::Duration};

/// A batch of calls for [`Builder::call`]: the method, the addresses, the request fields to send and the response
/// fields to read.
#[derive(Clone, Debug)]
#[must_use]
pub struct Ask {
    method: String,
    addresses: Value,
    sent: Vec<(String, Value)>,
    wanted: Vec<String>,
    skip_failures: bool,
    timeout: Option<Duration>,
    protocol: String,
}

impl Ask {
    /// Calls of `package.Service/Method` on one address or a vector of them.
    pub fn new(method: impl Into<String>, addresses: Value) -> Self {
        let (method, protocol) = (method.into(), "grpc".into());
        Self { method, addresses, sent: Vec::new(), wanted: Vec::new(), skip_failures: false, timeout: None, protocol }
    }

    /// Sets a field of the request: to one value for all calls, or a vector with one for each.
    ///
    /// A repeated field gets the whole vector in every call. A nested message is a string of its bytes.
    pub fn send(mut self, field: impl Into<String>, value: Value) -> Self {
        self.sent.push((field.into(), value));
        self
    }

    /// Asks for a field of the responses. `a.b` is the field `b` of the message in the field `a`.
    pub fn want(mut self, field: impl Into<String>) -> Self {
        self.wanted.push(field.into());
        self
    }

    /// Leaves failed calls out of the answer's fields. By default one failure fails the step.
    pub fn skip_failures(self, skip_failures: bool) -> Self {
        Self { skip_failures, ..self }
    }

    /// The time for each call. By default it is the timeout that the client was given, or else no limit.
    pub fn timeout(self, timeout: impl Into<Option<Duration>>) -> Self {
        Self { timeout: timeout.into(), ..self }
    }

    /// The name of the protocol. Defaults to `grpc`.
    pub fn protocol(self, protocol: impl Into<String>) -> Self {
        Self { protocol: protocol.into(), ..self }
    }
}

/// The results of the calls of an [`Ask`], as values in the graph.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Answer {
    /// The address of each call.
    pub addresses: Value,
    /// The status code of each call.
    pub codes: Value,
    /// The status message of each call.
    pub messages: Value,
    fields: Vec<(String, Value)>,
}

impl Answer {
    /// A wanted field, as a vector: one entry for each successful call, or all entries of a repeated field in turn.
    pub fn field(&self, name: &str) -> Result<Value, Status> {
        let found = self.fields.iter().find(|(wanted, _)| wanted == name);
        found.map(|&(_, value)| value).ok_or_else(|| invalid!("the field `{name}` was not asked for"))
    }
}

impl Builder {
    /// Adds a batch of calls. Their service must be in a [`schema`](Builder::schema).
    pub fn call(&mut self, ask: Ask) -> Result<Answer, Status> {
        let path = ask.method.trim_start_matches('/');
        let (request_type, response_type) = self.message_types(path)?;
        let addresses = self.typed(ask.addresses, DataType::String).map_err(|status| status.within("the addresses"))?;
        let addresses = self.flat(addresses)?;
        let (batch, requests) = self.requests(&request_type, &ask.sent, addresses)?;
        let addresses = self.apply("BroadcastTo", &[addresses, batch])?;
        let inputs = [addresses, self.constant(&*format!("/{path}")), requests];
        let timeout = ask.timeout.map_or(0, |timeout| timeout.as_millis().max(1).try_into().unwrap_or(i64::MAX));
        let attrs = [("protocol", Attr::String(ask.protocol)), ("timeout_in_ms", Attr::Int(timeout))];
        let outputs = self.op(if ask.skip_failures { "TryRpc" } else { "Rpc" }, &inputs, &attrs)?;
        let ok = self.constant(0);
        let (responses, codes, messages) = if let [responses, codes, messages] = outputs[..] {
            let succeeded = self.apply("Equal", &[codes, ok])?;
            (self.masked(responses, succeeded)?, codes, messages)
        } else {
            // `Rpc` has no status outputs, so make all-OK ones. They depend on the responses, so that fetching them
            // makes the calls.
            let shape = self.apply("Shape", &outputs)?;
            (outputs[0], self.apply("Fill", &[shape, ok])?, self.apply("ZerosLike", &outputs)?)
        };
        let fields = ask.wanted.into_iter().map(|path| {
            let value = self.decoded(&response_type, &path, responses)?;
            Ok((path, value))
        });
        Ok(Answer { addresses, codes, messages, fields: fields.collect::<Result<_, Status>>()? })
    }

    fn message_types(&self, path: &str) -> Result<(String, String), Status> {
        for file in &self.messages.0.file {
            for (service, method) in
                file.service.iter().flat_map(|service| service.method.iter().map(move |m| (service, m)))
            {
                if format!("{}.{}/{}", file.package(), service.name(), method.name()).trim_start_matches('.') != path {
                    continue;
                }
                if method.client_streaming() || method.server_streaming() {
                    return Err(invalid!("{path} streams, but a graph makes only unary calls"));
                }
                let [request, response] =
                    [method.input_type(), method.output_type()].map(|name| name.trim_start_matches('.'));
                return Ok((request.into(), response.into()));
            }
        }
        Err(invalid!("the graph's schema has no method `{path}`; a method is written package.Service/Method"))
    }

    /// Returns the batch's shape and its encoded requests. The addresses and the singular fields broadcast to that
    /// shape.
    fn requests(
        &mut self,
        message: &str,
        sent: &[(String, Value)],
        addresses: Value,
    ) -> Result<(Value, Value), Status> {
        let mut batch = self.apply("Shape", &[addresses])?;
        if sent.is_empty() {
            return Ok((batch, self.constant("")));
        }
        let names: Vec<&str> = sent.iter().map(|(name, _)| &**name).collect();
        let (mut columns, mut sizes, one) = (Vec::new(), Vec::new(), self.constant(1));
        for (field, &(_, value)) in self.messages.fields(message, &names)?.iter().zip(sent) {
            let value = self.converted(value, field)?;
            let value = self.flat(value)?;
            if field.repeated {
                columns.push(value);
                sizes.push(self.apply("Size", &[value])?);
            } else {
                let shape = self.apply("Shape", &[value])?;
                batch = self.apply("BroadcastArgs", &[batch, shape])?;
                columns.push(self.apply("ExpandDims", &[value, one])?);
                sizes.push(one);
            }
        }
        let (all_sizes, count) = (self.apply("Pack", &sizes)?, self.constant(sent.len() as i32));
        let mut inputs = vec![self.for_each_call(all_sizes, count, batch)?];
        for (column, size) in columns.into_iter().zip(sizes) {
            inputs.push(self.for_each_call(column, size, batch)?);
        }
        let attrs = self.schema_attrs(message, &names)?;
        Ok((batch, self.op("EncodeProto", &inputs, &attrs)?[0]))
    }

    /// Casts a number to the field's type, if that is a wider integer or a float. Any other mismatch is an error.
    fn converted(&mut self, value: Value, field: &Field) -> Result<Value, Status> {
        let to = field.dtype();
        let value = self.typed(value, to).map_err(|status| status.within(format_args!("field `{}`", field.name)))?;
        let from = self.dtype(value)?;
        if from == to {
            Ok(value)
        } else if (from.is_integer() && to.is_integer() && from.size() <= to.size())
            || ((from.is_integer() || from.is_float()) && to.is_float())
        {
            Ok(self.op("Cast", &[value], &[("DstT", Attr::Type(to))])?[0])
        } else {
            Err(invalid!("the field `{}` holds {to}, but the value is {from}", field.name))
        }
    }

    /// Broadcasts `value` to a matrix with `width` columns and a row for each call.
    fn for_each_call(&mut self, value: Value, width: Value, batch: Value) -> Result<Value, Status> {
        let (width, axis) = (self.apply("Pack", &[width])?, self.constant(0));
        let shape = self.apply("ConcatV2", &[batch, width, axis])?;
        self.apply("BroadcastTo", &[value, shape])
    }

    fn masked(&mut self, values: Value, mask: Value) -> Result<Value, Status> {
        let positions = self.apply("Where", &[mask])?;
        self.apply("GatherNd", &[values, positions])
    }

    /// The field at a dotted path in a vector of messages.
    fn decoded(&mut self, message: &str, path: &str, mut value: Value) -> Result<Value, Status> {
        let mut message = Some(message.to_owned());
        for name in path.split('.') {
            let outer = message.ok_or_else(|| invalid!("in `{path}`, the field before `{name}` is not a message"))?;
            let field = self.messages.fields(&outer, &[name])?.remove(0);
            let mut attrs = self.schema_attrs(&outer, &[name])?;
            attrs.push(("output_types", Attr::Types(vec![field.dtype()])));
            let [sizes, rows] = self.op("DecodeProtoV2", &[value], &attrs)?[..] else {
                return Err(invalid!("DecodeProtoV2 must have two outputs"));
            };
            value = if field.repeated { self.unpadded(rows, sizes)? } else { self.flat(rows)? };
            message = field.message;
        }
        Ok(value)
    }

    /// The first `sizes` entries of each row, one row after the other.
    fn unpadded(&mut self, rows: Value, sizes: Value) -> Result<Value, Status> {
        let (zero, one, shape) = (self.constant(0), self.constant(1), self.apply("Shape", &[rows])?);
        let width = self.gather(shape, one)?;
        let columns = self.apply("Range", &[zero, width, one])?;
        let present = self.apply("Less", &[columns, sizes])?;
        self.masked(rows, present)
    }

    /// The attributes that name fields of a message, with only the files that the message needs.
    fn schema_attrs(&self, message: &str, names: &[&str]) -> Result<Vec<(&'static str, Attr)>, Status> {
        let files = &self.messages.0.file;
        let (mut needed, mut unread) = (BTreeSet::new(), vec![self.messages.find(message)?.0]);
        while let Some(file) = unread.pop() {
            if needed.insert(file.name()) {
                unread.extend(files.iter().filter(|other| file.dependency.iter().any(|name| name == other.name())));
            }
        }
        let kept = files.iter().filter(|file| needed.remove(file.name()));
        let file = kept.map(|file| FileDescriptorProto { source_code_info: None, ..file.clone() }).collect();
        let source = [&b"bytes://"[..], &FileDescriptorSet { file }.encode_to_vec()].concat();
        Ok(vec![
            ("message_type", Attr::String(message.into())),
            ("field_names", Attr::Strings(names.iter().map(|&name| name.into()).collect())),
            ("descriptor_source", Attr::Bytes(source.into())),
        ])
    }
}
