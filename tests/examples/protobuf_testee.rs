//! Answers protobuf's conformance runner with allcall's conversions. `tests/protobuf/run` starts it.
//!
//! `$PROTOSET` is the descriptor set of the runner's test messages.

use allcall::schema::{MessageFormat, Schema};
use allcall::{Bytes, Status};
use futures_util::FutureExt;
use prost::Message;
use std::io::{self, Read, Write};

// The numbers of conformance.proto's `WireFormat` and `TestCategory`.
const PROTOBUF: i32 = 1;
const JSON: i32 = 2;
const TEXT: i32 = 4;
const JSON_IGNORING_UNKNOWN: i32 = 3;

// The fields of its `ConformanceResponse`.
const PARSE_ERROR: u32 = 1;
const PROTOBUF_PAYLOAD: u32 = 3;
const JSON_PAYLOAD: u32 = 4;
const SKIPPED: u32 = 5;
const SERIALIZE_ERROR: u32 = 6;
const TEXT_PAYLOAD: u32 = 8;

#[derive(Message)]
struct Request {
    #[prost(bytes = "bytes", optional, tag = "1")]
    protobuf: Option<Bytes>,
    #[prost(bytes = "vec", optional, tag = "2")]
    json: Option<Vec<u8>>,
    #[prost(int32, tag = "3")]
    output: i32,
    #[prost(string, tag = "4")]
    message_type: String,
    #[prost(int32, tag = "5")]
    category: i32,
    #[prost(bytes = "vec", optional, tag = "8")]
    text: Option<Vec<u8>>,
}

fn main() -> io::Result<()> {
    let set = std::fs::read(std::env::var_os("PROTOSET").expect("PROTOSET is set"))?;
    let schema = Schema::from_descriptor_set(&set).expect("the test messages load");
    let mut length = [0; 4];
    while io::stdin().read_exact(&mut length).is_ok() {
        let mut request = vec![0; u32::from_le_bytes(length) as usize];
        io::stdin().read_exact(&mut request)?;
        let answered = answer(&schema, Request::decode(&*request)?).now_or_never().expect("there is no reflection");
        let (field, content) = answered.unwrap_or_else(|(field, status)| (field, status.message().into()));
        let mut response = Vec::new();
        prost::encoding::bytes::encode(field, &content, &mut response);
        io::stdout().write_all(&[&(response.len() as u32).to_le_bytes(), &response[..]].concat())?;
        io::stdout().flush()?;
    }
    Ok(())
}

async fn answer(schema: &Schema, request: Request) -> Result<(u32, Vec<u8>), (u32, Status)> {
    if request.message_type == "conformance.FailureSet" {
        return Ok((PROTOBUF_PAYLOAD, Vec::new()));
    }
    let message = schema.message(&request.message_type).map_err(|status| (SKIPPED, status))?;
    let json = schema.json().lenient(request.category == JSON_IGNORING_UNKNOWN);
    let text_format = json.clone().message_format(MessageFormat::Text);
    let utf8 = |bytes| String::from_utf8(bytes).map_err(|_| (PARSE_ERROR, Status::invalid_argument("not UTF-8")));
    let encoded = match (request.protobuf, request.json, request.text) {
        // allcall has no message in memory, so from binary to binary it goes through JSON.
        (Some(encoded), ..) if request.output == PROTOBUF => {
            let mut text = String::new();
            json.decode(&message, &encoded, &mut text).await.map_err(|status| (PARSE_ERROR, status))?;
            json.encode(&message, &text).await
        }
        (Some(encoded), ..) => Ok(encoded),
        (_, Some(given), _) => json.encode(&message, &utf8(given)?).await,
        (.., Some(given)) => text_format.encode(&message, &serde_json::Value::from(utf8(given)?).to_string()).await,
        _ => return Ok((SKIPPED, b"allcall has no such input".into())),
    };
    let (encoded, mut out) = (encoded.map_err(|status| (PARSE_ERROR, status))?, String::new());
    match request.output {
        PROTOBUF => Ok((PROTOBUF_PAYLOAD, encoded.into())),
        JSON => {
            json.decode(&message, &encoded, &mut out).await.map_err(|status| (SERIALIZE_ERROR, status))?;
            Ok((JSON_PAYLOAD, out.into()))
        }
        TEXT => {
            text_format.decode(&message, &encoded, &mut out).await.map_err(|status| (SERIALIZE_ERROR, status))?;
            Ok((TEXT_PAYLOAD, serde_json::from_str::<String>(&out).expect("text comes as a string").into()))
        }
        _ => Ok((SKIPPED, b"allcall has no such output".into())),
    }
}
