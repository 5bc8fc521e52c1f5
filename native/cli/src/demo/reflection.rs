//! The server's side of reflection, in both versions.

use super::http::Messages;
use allcall::schema::Schema;
use allcall::schema::prost_reflect::{DescriptorPool, FileDescriptor};
use allcall::{Bytes, Code, Method, Status, encode};
use futures_util::StreamExt;
use prost::Message;
use prost::encoding::{bytes, int32, string};

#[derive(Message)]
struct ReflectionRequest {
    #[prost(string, optional, tag = "3")]
    file: Option<String>,
    #[prost(string, optional, tag = "4")]
    symbol: Option<String>,
    #[prost(string, optional, tag = "7")]
    list: Option<String>,
}

// The fields of `ServerReflectionResponse`.
const ORIGINAL_REQUEST: u32 = 2;
const FILES: u32 = 4;
const SERVICES: u32 = 6;
const ERROR: u32 = 7;

pub(super) fn is_reflection(method: &Method) -> bool {
    matches!(method.service(), "grpc.reflection.v1.ServerReflection" | "grpc.reflection.v1alpha.ServerReflection")
}

pub(super) fn answer(schema: Schema, requests: Messages) -> Messages {
    let pool = schema.pool();
    requests.map(move |request| reply(&pool, request?)).boxed()
}

fn reply(pool: &DescriptorPool, request: Bytes) -> Result<Bytes, Status> {
    let asked =
        ReflectionRequest::decode(request.clone()).map_err(|error| Status::invalid_argument(error.to_string()))?;
    let by_name = asked.file.and_then(|name| pool.get_file_by_name(&name));
    let mut content = Vec::new();
    let field = if asked.list.is_some() {
        // A `String` encodes as a message with one string, which is what a `ServiceResponse` is.
        pool.services().for_each(|service| bytes::encode(1, &encode(&service.full_name().to_owned()), &mut content));
        SERVICES
    } else if let Some(file) = by_name.or_else(|| defining(pool, &asked.symbol?)) {
        // One level of imports is enough: the files that the demo's schema imports have none of their own.
        [file.clone()]
            .into_iter()
            .chain(file.dependencies())
            .for_each(|file| bytes::encode(1, &file.encode_to_vec(), &mut content));
        FILES
    } else {
        int32::encode(1, &(Code::NotFound as i32), &mut content);
        string::encode(2, &"not found".to_owned(), &mut content);
        ERROR
    };
    let mut reply = Vec::new();
    bytes::encode(ORIGINAL_REQUEST, &request, &mut reply);
    bytes::encode(field, &content, &mut reply);
    Ok(reply.into())
}

fn defining(pool: &DescriptorPool, symbol: &str) -> Option<FileDescriptor> {
    let of_method = || {
        let (service, name) = symbol.rsplit_once('.')?;
        pool.get_service_by_name(service).filter(|service| service.methods().any(|method| method.name() == name))
    };
    let of_service = pool.get_service_by_name(symbol).or_else(of_method).map(|service| service.parent_file());
    let of_message = || pool.get_message_by_name(symbol).map(|message| message.parent_file());
    of_service.or_else(of_message).or_else(|| pool.get_enum_by_name(symbol).map(|values| values.parent_file()))
}
