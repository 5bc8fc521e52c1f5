//! Messages as JSON, by descriptor sets and reflection.

use super::values::{object, promise};
use super::{Builder, RowEncoder};
use crate::Connections;
use crate::error::StatusError;
use crate::fields::Fields;
use allcall_core::schema::{Json, MethodDescriptor, Schema, ServiceDescriptor, template};
use allcall_core::{Address, Cancel, Code, Detail, Method, Status};
use js_sys::{Array, Promise, Uint8Array};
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
        let schema =
            if self.reflects { self.schema.with_reflection(&dispatcher, addresses) } else { self.schema.clone() };
        let is_set = |name| settings.flag(name) == Some(true);
        let json = schema
            .json()
            .proto_names(is_set("protoNames"))
            .default_values(is_set("defaultValues"))
            .lenient(is_set("lenient"))
            .bytes(settings.text("bytes").map(|name| name.parse()).transpose()?.unwrap_or_default());
        Ok(Messages { schema, json, cancel })
    }
}

/// Converts the messages of one batch. Freeing it cancels its reflection.
#[wasm_bindgen]
pub struct Messages {
    schema: Schema,
    json: Json,
    cancel: Cancel,
}

#[wasm_bindgen]
impl Messages {
    /// Resolves once the call's method is known.
    pub fn find(&self, call: &Fields) -> Promise {
        let method = self.method(call);
        promise(async move { method.await.map(|_| JsValue::UNDEFINED) })
    }

    /// Resolves to the bytes of a request.
    pub fn encode(&self, call: &Fields, request: String) -> Promise {
        let (method, json) = (self.method(call), self.json.clone());
        promise(async move { Ok(Uint8Array::from(&*json.encode(&method.await?.input(), &request).await?).into()) })
    }

    /// Resolves to the JSON of a reply.
    pub fn decode(&self, call: &Fields, reply: Vec<u8>) -> Promise {
        let (method, json) = (self.method(call), self.json.clone());
        promise(async move {
            let mut text = String::new();
            json.decode(&method.await?.output(), &reply, &mut text).await?;
            Ok(text.into())
        })
    }

    /// Resolves to the JSON of an array that holds one error detail.
    pub fn detail(&self, type_url: String, value: Vec<u8>) -> Promise {
        let json = self.json.clone();
        promise(async move {
            let mut text = String::new();
            json.details(&[Detail::new(type_url, value)], &mut text).await;
            Ok(text.into())
        })
    }

    /// Resolves to an encoder for the rows under `table.header`, as requests of `table.method`.
    pub fn rows(&self, table: Fields) -> Promise {
        let (method, json) = (self.method(&table), self.json.clone());
        promise(async move { Ok(RowEncoder::new(method.await?.input(), json, &table)?.into()) })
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
    /// Looks up `call.method`, at `call.addresses` if it has any.
    fn method(&self, call: &Fields) -> impl Future<Output = Result<MethodDescriptor, Status>> + use<> {
        let (schema, method) = (self.schema.clone(), Method::from(call.text("method").unwrap_or_default()));
        let addresses: Vec<Address> = call.list("addresses").into_iter().map(Address::from).collect();
        async move { schema.method_at(&method, &addresses).await }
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
