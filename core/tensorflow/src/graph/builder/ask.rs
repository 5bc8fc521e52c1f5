//! Adds a batch of calls to a graph, as nodes that encode the requests, make the calls and decode the responses.

use super::{Attr, Builder, Value, request::Sent};
use crate::tensor::{DataType, invalid};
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
    /// A repeated field gets the whole vector in every call. `a.b` is the field `b` of the message in the field `a`. If
    /// `a` is repeated, it gets one message for each entry of the vector. A whole message is a string of its bytes.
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
        let types = self.message_types(path)?;
        let number = self.calls.get(path).map_or(1, |earlier| earlier + 1);
        let step = if number == 1 { format!("call of {path}") } else { format!("call {number} of {path}") };
        let answer = self.as_part_of(step, |graph| graph.add_call(&ask, path, types))?;
        self.calls.insert(path.to_owned(), number);
        Ok(answer)
    }

    fn add_call(&mut self, ask: &Ask, path: &str, types: (String, String)) -> Result<Answer, Status> {
        let (request_type, response_type) = types;
        let addresses = self.typed(ask.addresses, DataType::String).map_err(|status| status.within("the addresses"))?;
        let dtype = self.dtype(addresses)?;
        if dtype != DataType::String {
            return Err(invalid!("the addresses must be strings, but are {dtype}"));
        }
        let addresses = self.flat(addresses)?;
        let sent = ask.sent.iter().map(|(path, value)| Sent::new(path, *value)).collect::<Result<Vec<_>, _>>()?;
        let batch = self.apply("Shape", &[addresses])?;
        let (batch, requests) = self.encoded(&request_type, &sent, batch)?;
        let addresses = self.apply("BroadcastTo", &[addresses, batch])?;
        let inputs = [addresses, self.constant(&*format!("/{path}")), requests];
        let timeout = ask.timeout.map_or(0, |timeout| timeout.as_millis().max(1).try_into().unwrap_or(i64::MAX));
        let attrs = [("protocol", Attr::String(ask.protocol.clone())), ("timeout_in_ms", Attr::Int(timeout))];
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
        let fields = ask.wanted.iter().map(|path| {
            let step = format!("reading `{path}`");
            Ok((path.clone(), self.as_part_of(step, |graph| graph.decoded(&response_type, path, responses))?))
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
    pub(super) fn schema_attrs(&self, message: &str, names: &[&str]) -> Result<Vec<(&'static str, Attr)>, Status> {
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
