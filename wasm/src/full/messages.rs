//! Messages as JSON, by descriptor sets and reflection.

use super::values::{object, promise};
use super::{Builder, RowEncoder};
use crate::Connections;
use crate::error::StatusError;
use crate::fields::{Fields, LastAddress};
use allcall_core::flow::FlowOptions;
use allcall_core::rows::JobOptions;
use allcall_core::schema::{BytesAs, Json, MethodDescriptor, Schema, ServiceDescriptor, template};
use allcall_core::{Address, Cancel, Code, Detail, Metadata, Method, Status};
use futures_util::future::{Either, select};
use js_sys::{Array, Promise, Uint8Array};
use std::{cell::RefCell, pin::pin};
use wasm_bindgen::prelude::*;

/// The types that a client knows. What one of its batches learns, the next need not ask for.
#[wasm_bindgen]
pub struct Types {
    schema: Schema,
    reflects: bool,
}

#[wasm_bindgen]
impl Types {
    /// Fails for a malformed `descriptorSet`.
    #[wasm_bindgen(constructor)]
    pub fn new(settings: &Fields) -> Result<Types, StatusError> {
        let set = settings.bytes("descriptorSet");
        let reflects = settings.flag("reflection").unwrap_or(set.is_none());
        Ok(Self { schema: set.map_or_else(|| Ok(Schema::new()), |set| Schema::from_descriptor_set(&set))?, reflects })
    }

    /// Conversions for one batch, whose reflection has its headers and goes to its `addresses`.
    pub fn messages(&self, connections: &Connections, settings: &Fields) -> Result<Messages, StatusError> {
        let cancel = Cancel::new();
        let dispatcher = connections.dispatcher(settings)?.with(|options| options.cancel(cancel.clone()));
        let addresses = settings.list("addresses");
        let servers = addresses.len();
        let schema =
            if self.reflects { self.schema.with_reflection(&dispatcher, addresses) } else { self.schema.clone() };
        Ok(Messages { schema, style: Style::new(settings)?, servers, address: LastAddress::new().into(), cancel })
    }
}

impl Types {
    /// The types that are known by now.
    #[cfg(feature = "console")]
    pub(crate) fn known(&self) -> &Schema {
        &self.schema
    }

    /// The options of a flow that knows these types.
    pub(crate) fn flow_options(&self) -> FlowOptions {
        FlowOptions::new().schema(self.schema.clone()).reflection(self.reflects)
    }

    /// The options of a job that knows these types, and whose messages look as `settings` say.
    pub(super) fn job_options(&self, settings: &Fields) -> Result<JobOptions, Status> {
        let Style { proto_names, default_values, lenient, bytes } = Style::new(settings)?;
        let options = JobOptions::new().schema(self.schema.clone()).reflection(self.reflects);
        Ok(options.proto_names(proto_names).default_values(default_values).lenient(lenient).bytes(bytes))
    }
}

/// How messages look as JSON.
#[derive(Clone, Copy)]
struct Style {
    proto_names: bool,
    default_values: bool,
    lenient: bool,
    bytes: BytesAs,
}

impl Style {
    fn new(settings: &Fields) -> Result<Self, Status> {
        Ok(Self {
            proto_names: settings.is_set("protoNames"),
            default_values: settings.is_set("defaultValues"),
            lenient: settings.is_set("lenient"),
            bytes: settings.text("bytes").map(|name| name.parse()).transpose()?.unwrap_or_default(),
        })
    }

    fn json(self, schema: &Schema) -> Json {
        let json = schema.json().proto_names(self.proto_names).default_values(self.default_values);
        json.lenient(self.lenient).bytes(self.bytes)
    }
}

/// Converts the messages of one batch. Freeing it cancels its reflection.
#[wasm_bindgen]
pub struct Messages {
    schema: Schema,
    style: Style,
    /// How many addresses the batch has. A lazy input has none, so each call asks its own server.
    servers: usize,
    address: RefCell<LastAddress>,
    cancel: Cancel,
}

#[wasm_bindgen]
impl Messages {
    /// Resolves to the bytes of a request.
    pub fn encode(&self, call: &Fields, request: String) -> Promise {
        let lookup = self.look_up(call);
        promise(async move {
            let (method, json) = lookup.await?;
            Ok(Uint8Array::from(&*json.encode(&method.input(), &request).await?).into())
        })
    }

    /// Resolves to the JSON of the reply of `server`, followed by any warnings about it.
    pub fn decode(&self, call: &Fields, reply: Vec<u8>, server: String) -> Promise {
        let lookup = self.look_up(call);
        promise(async move {
            let ((method, json), mut text) = (lookup.await?, String::new());
            json.decode_reply(&method, &server.into(), &reply, &mut text).await?;
            Ok([text].into_iter().chain(json.take_reply_warnings()).map(JsValue::from).collect::<Array>().into())
        })
    }

    /// Resolves to the JSON of an array that holds one error detail.
    pub fn detail(&self, call: &Fields, type_url: String, value: Vec<u8>) -> Promise {
        // A call with a malformed header was never sent, so it has no details.
        let json = self.style.json(&self.source(call, call.metadata().unwrap_or_default()).schema);
        promise(async move {
            let mut text = String::new();
            json.details(&[Detail::new(type_url, value)], &mut text).await;
            Ok(text.into())
        })
    }

    /// Resolves to an encoder for the rows under `table.header`, as requests of `table.method`.
    pub fn rows(&self, table: Fields) -> Promise {
        let (schema, json) = (self.schema.clone(), self.style.json(&self.schema));
        promise(async move {
            let method = schema.method(&table.text("method").unwrap_or_default().into()).await?;
            Ok(RowEncoder::new(method.input(), json, &table)?.into())
        })
    }

    /// Resolves to a description of every method.
    pub fn methods(&self) -> Promise {
        let schema = self.schema.clone();
        promise(async move {
            let services = services(&schema).await?;
            let methods = services.iter().flat_map(ServiceDescriptor::methods);
            Ok(methods.map(|method| describe(&method)).collect::<Array>().into())
        })
    }

    /// Resolves to a graph builder that knows the client's types, and with `reflect` every service.
    pub fn builder(&self, reflect: bool) -> Promise {
        let schema = self.schema.clone();
        promise(async move {
            if reflect {
                services(&schema).await?;
            }
            Ok(Builder::new(&schema.descriptor_set())?.into())
        })
    }

    /// Makes reflection fail as CANCELLED, now and later.
    pub fn cancel(&self) {
        self.cancel.cancel();
    }
}

impl Messages {
    /// Finds `call.method`, with the conversions that ask for further types as that call would.
    fn look_up(&self, call: &Fields) -> impl Future<Output = Result<(MethodDescriptor, Json), Status>> + use<> {
        let (method, style) = (Method::from(call.text("method").unwrap_or_default()), self.style);
        let sources = call.metadata().map(|headers| {
            // A call's own headers go only to its own server. The batch's other servers are asked without them.
            let asks_others = !headers.is_empty() && self.servers > 1;
            (self.source(call, headers), asks_others.then(|| self.source(call, Metadata::new())))
        });
        async move {
            let (own, others) = sources?;
            let found = match others {
                None => own.method(&method).await,
                Some(others) => match select(pin!(own.method(&method)), pin!(others.method(&method))).await {
                    Either::Left((Ok(found), _)) | Either::Right((Ok(found), _)) => Ok(found),
                    Either::Left((Err(status), others)) => others.await.map_err(|_| status),
                    Either::Right((Err(_), own)) => own.await,
                },
            };
            Ok((found?, style.json(&own.schema)))
        }
    }

    fn source(&self, call: &Fields, headers: Metadata) -> Source {
        let (asks_batch, timeout) = (headers.is_empty() && self.servers > 0, call.limit("timeoutMs"));
        if asks_batch && timeout.is_none() {
            return Source { schema: self.schema.clone(), address: None };
        }
        let address = self.address.borrow_mut().of(call);
        Source { schema: self.schema.for_call(&address, headers, timeout), address: (!asks_batch).then_some(address) }
    }
}

/// Where one call's types come from.
struct Source {
    schema: Schema,
    /// The server to ask, if not those of the batch.
    address: Option<Address>,
}

impl Source {
    async fn method(&self, method: &Method) -> Result<MethodDescriptor, Status> {
        match self.schema.method_now(method, self.address.as_slice()) {
            Some(known) => known,
            None => self.schema.method_at(method, self.address.as_slice()).await,
        }
    }
}

impl Drop for Messages {
    fn drop(&mut self) {
        self.cancel();
    }
}

/// Every service, loaded. One that cannot be described is left out, so that it does not hide the others.
async fn services(schema: &Schema) -> Result<Vec<ServiceDescriptor>, Status> {
    let mut services = Vec::new();
    for name in schema.services().await? {
        match schema.service(&name).await {
            Ok(service) => services.push(service),
            Err(status) if status.code() == Code::InvalidArgument => {}
            Err(status) => return Err(status),
        }
    }
    Ok(services)
}

fn describe(method: &MethodDescriptor) -> JsValue {
    object([
        ("name", format!("{}/{}", method.parent_service().full_name(), method.name()).into()),
        ("input", method.input().full_name().into()),
        ("output", method.output().full_name().into()),
        ("clientStreaming", method.is_client_streaming().into()),
        ("serverStreaming", method.is_server_streaming().into()),
        ("template", template(&method.input()).into()),
    ])
}
