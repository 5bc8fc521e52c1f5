//! The rows for the Connect protocol, whose unary calls and streams differ on the wire.

use super::{Case, LIMIT, case};
use crate::Carrier;
use allcall_core::Code::{self, *};

const JSON: &str = "header content-type: application/json; raw";
const DETAILS: &str =
    r#"[{"type":"google.rpc.ErrorInfo","value":"CgFS","debug":{}},{"type":"my.Own","value":"CAE="},{}]"#;

pub(super) fn all() -> Vec<Case> {
    let unary = unary().into_iter().map(|row| Case { streaming: Some(false), ..row });
    let streams = streams().into_iter().map(|row| Case { streaming: Some(true), ..row });
    unary.chain(streams).chain(both()).collect()
}

/// `fetch` undoes a `content-encoding` itself, and joins repeated headers.
fn native(carrier: Carrier) -> bool {
    !carrier.is_browser()
}

fn error(code: Code) -> String {
    let name = if code == Cancelled { "canceled".to_owned() } else { code.name().to_lowercase() };
    format!(r#"{{"code":"{name}","message":"caf\u00e9 100%"}}"#)
}

fn both() -> Vec<Case> {
    const PAGE: &str = "header content-type: text/html; raw <html><h1>So</h1>\\n<p>sorry</p></html>";
    let mut cases = vec![
        case("one reply", "message hello; ok").gives(["hello"]),
        case("an empty reply", "message; ok").gives([""]),
        case("one byte a chunk", "drip; message hello; ok").gives(["hello"]),
        case("a reply at the limit", format!("fill {LIMIT}; ok")).gives(["x".repeat(LIMIT)]),
        case("a reply over the limit", format!("fill {}; ok", LIMIT + 1)).fails(ResourceExhausted, "limit of 100000"),
        case("a page with HTTP 200", PAGE).fails(Unknown, "without a Connect status").uncommitted(),
        case("a gRPC reply", "header content-type: application/grpc; message a; ok")
            .fails(Unknown, "HTTP 200")
            .uncommitted(),
        case("an error without a body", "http 404").fails(Unimplemented, "HTTP 404").uncommitted(),
        case("JSON without a code", format!(r#"http 503; {JSON} {{"message":"busy"}}"#))
            .fails(Unavailable, "busy")
            .uncommitted(),
        case("an undefined code", format!(r#"http 401; {JSON} {{"code":"odd"}}"#))
            .fails(Unauthenticated, "odd")
            .uncommitted(),
        case("an error called ok", format!(r#"http 500; {JSON} {{"code":"ok"}}"#))
            .fails(Unknown, "HTTP 500")
            .uncommitted(),
        case("a redirect", "http 307; header location: /elsewhere")
            .fails(Unknown, "redirects are not followed")
            .uncommitted(),
        case("a cut connection in the body", "raw \\x00\\x00; cut").fails(Unavailable, ""),
        case("a cut connection before the headers", "cut").fails(Unavailable, "").uncommitted(),
    ];
    for (http, code) in
        [(400, Internal), (401, Unauthenticated), (403, PermissionDenied), (429, Unavailable), (500, Unknown)]
    {
        cases.push(
            case(format!("a page with HTTP {http}"), format!("http {http}; {PAGE}"))
                .fails(code, ": So sorry")
                .uncommitted(),
        );
    }
    cases
}

fn unary() -> Vec<Case> {
    let mut cases = vec![
        case("trailers among the headers", "header x-a: 1; header trailer-x-a: 2; message a")
            .gives(["a"])
            .metadata("x-a=1", "x-a=2"),
        case(
            "the metadata of a failure",
            format!("http 404; header x-a: 1; header trailer-x-b: 2; {JSON} {}", error(NotFound)),
        )
        .says(NotFound, "café 100%")
        .metadata("x-a=1", "x-b=2")
        .uncommitted(),
        case("details", format!(r#"http 404; {JSON} {{"code":"not_found","details":{DETAILS}}}"#))
            .says(NotFound, "")
            .details(&["google.rpc.ErrorInfo", "my.Own"])
            .uncommitted(),
        case("a content type with a parameter", "header content-type: Application/Proto;v=1; message a").gives(["a"]),
        case("a reply in JSON", format!("{JSON} {{}}")).fails(Internal, "not protobuf"),
        case("a compressed reply", "header content-encoding: gzip; gzip 1000").gives(["x".repeat(1000)]),
        case("an empty reply under gzip", "header content-encoding: gzip; message").gives([""]),
        case("a reply that inflates past the limit", "header content-encoding: gzip; gzip 1000000")
            .fails(ResourceExhausted, "limit"),
        case("an unknown encoding", "header content-encoding: snappy; message a")
            .only(native)
            .fails(Internal, "`snappy`"),
    ];
    for &code in &Code::ALL[1..] {
        cases
            .push(case(code.name(), format!("http 409; {JSON} {}", error(code))).says(code, "café 100%").uncommitted());
    }
    cases
}

fn streams() -> Vec<Case> {
    const GZIP: &str = "header connect-content-encoding: gzip";
    let mut cases = vec![
        case("no reply", "ok"),
        case("several replies", "message a; message b; ok").gives(["a", "b"]),
        case("trailers", r#"header x-a: 1; message a; end-frame {"metadata":{"X-A":["3","2"],"x-b-bin":["AQ"]}}"#)
            .gives(["a"])
            .metadata("x-a=1", "x-a=3 x-a=2 x-b-bin=AQ"),
        case(
            "an error after a message",
            format!(r#"message a; end-frame {{"error":{},"metadata":{{"x-b":["2"]}}}}"#, error(Internal)),
        )
        .gives(["a"])
        .says(Internal, "café 100%")
        .metadata("", "x-b=2"),
        case("details", format!(r#"end-frame {{"error":{{"code":"not_found","details":{DETAILS}}}}}"#))
            .says(NotFound, "")
            .details(&["google.rpc.ErrorInfo", "my.Own"])
            .uncommitted(),
        case("an error without a code", r#"end-frame {"error":{"message":"odd"}}"#).says(Unknown, "odd").uncommitted(),
        case("an error that is null", r#"message a; end-frame {"error":null}"#).gives(["a"]),
        case("a last frame that is not JSON", "message a; end-frame ok")
            .gives(["a"])
            .fails(Internal, "not a JSON object"),
        case("no last frame", "message a").gives(["a"]).fails(Internal, "without a Connect status"),
        case("a message cut short", r"raw \x00\x00\x00\x00\x09half").fails(Internal, "middle of a frame"),
        case("gRPC-Web's trailer frame", "trailer-frame grpc-status: 0").fails(Internal, "unknown flags"),
        case("bytes after the last frame", "message a; ok; raw more").gives(["a"]),
        case("a stream in JSON", "header content-type: application/connect+json; message {}; ok")
            .fails(Internal, "not protobuf"),
        case("a compressed reply", format!("{GZIP}; gzip 1000; message a; ok")).gives(["x".repeat(1000), "a".into()]),
        case("compression with no encoding", "gzip 10; ok").fails(Internal, "marked as compressed"),
        case("a reply that inflates past the limit", format!("{GZIP}; gzip 1000000; ok"))
            .fails(ResourceExhausted, "once decompressed"),
    ];
    for &code in &Code::ALL[1..] {
        cases.push(
            case(code.name(), format!(r#"end-frame {{"error":{}}}"#, error(code)))
                .says(code, "café 100%")
                .uncommitted(),
        );
    }
    cases
}
