//! The rows of the table.

use super::{Case, LIMIT, case};
use crate::Carrier::{self, TonicWeb};
use allcall_core::Code::{self, *};

/// A `google.rpc.Status` with code 5, an `ErrorInfo` and a detail of an unknown type.
const DETAILS: &str = "CAUSBGdvbmUaHQoWeC9nb29nbGUucnBjLkVycm9ySW5mbxIDCgFSGg4KCHgvbXkuT3duEgIIAQ==";

pub(super) fn all() -> Vec<Case> {
    [replies(), statuses(), metadata(), http_errors(), framing(), sizes(), resets(), web()]
        .into_iter()
        .flatten()
        .collect()
}

fn grpc(carrier: Carrier) -> bool {
    !carrier.is_web()
}

fn replies() -> Vec<Case> {
    vec![
        case("one reply", "message hello; ok").gives(["hello"]),
        case("an empty reply", "message; ok").gives([""]),
        case("no reply", "ok"),
        case("trailers-only OK", "header grpc-status: 0; header x-a: 1").metadata("", "x-a=1"),
        case("several replies", "message a; message b; message c; ok").gives(["a", "b", "c"]),
        // tonic-web-wasm-client loses trailers that span chunks, unless the browser happens to join them.
        case("one byte a chunk", "drip; message hello; ok").gives(["hello"]).differs(TonicWeb, [Unknown, Ok]),
        case("a content type with a suffix", "header content-type: application/grpc+proto; message a; ok")
            .only(grpc)
            .gives(["a"]),
        case("a reply in JSON", "header content-type: application/grpc+json; message {}; ok")
            .only(grpc)
            .fails(Internal, "not protobuf"),
        case("an error in a JSON reply", "header content-type: application/grpc+json; trailers grpc-status: 5")
            .only(grpc)
            .says(NotFound, ""),
        case("no content type", "header content-type:; message a; ok").gives(["a"]).differs(TonicWeb, [Unknown]),
    ]
}

fn statuses() -> Vec<Case> {
    let trailers_only = |fields: &str| format!("header {}", fields.replace(" | ", "; header "));
    let mut cases = vec![
        case("an error after a message", "message a; trailers grpc-status: 13 | grpc-message: late")
            .gives(["a"])
            .says(Internal, "late"),
        case("an error after two messages", "message a; message b; trailers grpc-status: 13")
            .gives(["a", "b"])
            .says(Internal, ""),
        case("a message and no status", "message a").gives(["a"]).fails(Unknown, "without a gRPC status"),
        case("two messages and no status", "message a; message b")
            .gives(["a", "b"])
            .fails(Unknown, "without a gRPC status"),
        case("trailers without a status", "message a; trailers x-a: 1").gives(["a"]).fails(Unknown, "without"),
        case("an error in the headers, then a reply", "header grpc-status: 9; message a; ok").gives(["a"]),
        case("an error in the headers, then another", "header grpc-status: 9; trailers grpc-status: 5")
            .says(NotFound, ""),
        case("an error in the headers, then a message", "header grpc-status: 9; message a")
            .gives(["a"])
            .fails(Unknown, "without"),
        case("OK in the headers, then a message", "header grpc-status: 0; message a")
            .gives(["a"])
            .fails(Unknown, "without"),
        case("OK in the headers, then trailers without it", "header grpc-status: 0; trailers x-a: 1")
            .fails(Unknown, "without"),
        case("OK with a message", "message a; trailers grpc-status: 0 | grpc-message: fine").gives(["a"]),
    ];
    for code in &Code::ALL[1..] {
        let script = trailers_only(&format!("grpc-status: {} | grpc-message: no", *code as i32));
        cases.push(case(format!("trailers-only {code}"), script).says(*code, "no").uncommitted());
    }
    let details = |encoded: &str| format!("grpc-status: 5 | grpc-message: gone | grpc-status-details-bin: {encoded}");
    let types = &["google.rpc.ErrorInfo", "my.Own"];
    let either_place = || {
        [
            case("an encoded message", "grpc-status: 3 | grpc-message: caf%C3%A9%20%25")
                .says(InvalidArgument, "café %"),
            case("an unescaped message", "grpc-status: 3 | grpc-message: é 100% %zz")
                .says(InvalidArgument, "é 100% %zz"),
            case("a message that is not UTF-8", "grpc-status: 3 | grpc-message: a%FFb")
                .says(InvalidArgument, "a\u{fffd}b"),
            case("an undefined code", "grpc-status: 99 | grpc-message: odd")
                .says(Unknown, "unknown grpc-status `99`: odd"),
            case("a code that is no number", "grpc-status: fine").says(Unknown, "unknown grpc-status `fine`"),
            case("padded details", details(DETAILS)).says(NotFound, "gone").details(types),
            case("unpadded details", details(DETAILS.trim_end_matches('='))).says(NotFound, "gone").details(types),
            case("details that are not base64", details("!!!"))
                .says(NotFound, "gone")
                .metadata("", "grpc-status-details-bin=!!!"),
            case("details for another code", details("CAM"))
                .says(NotFound, "gone")
                .metadata("", "grpc-status-details-bin=CAM"),
            case("pushback", "grpc-status: 14 | grpc-retry-pushback-ms: 25")
                .says(Unavailable, "")
                .metadata("", "grpc-retry-pushback-ms=25"),
        ]
    };
    cases.extend(either_place().map(|row| Case { script: format!("trailers {}", row.script), ..row }));
    cases.extend(either_place().map(|row| {
        let row = Case { name: format!("{}, trailers-only", row.name), script: trailers_only(&row.script), ..row };
        // tonic-web-wasm-client refuses a response with a header that is not ASCII.
        if row.script.is_ascii() { row } else { row.differs(TonicWeb, [Unknown]) }.uncommitted()
    }));
    cases
}

fn metadata() -> Vec<Case> {
    vec![
        case("one name in headers and trailers", "header x-a: 1; message a; trailers grpc-status: 0 | x-a: 2")
            .gives(["a"])
            .metadata("x-a=1", "x-a=2"),
        case("the metadata of a failure", "header x-a: 1; trailers grpc-status: 5 | x-b: 2")
            .says(NotFound, "")
            .metadata("x-a=1", "x-b=2"),
        case("repeated headers", "header x-a: 2; header x-a: 1; message a; ok")
            .only(|carrier| !carrier.is_browser())
            .gives(["a"])
            .metadata("x-a=2 x-a=1", ""),
        // tonic-web-wasm-client keeps only the last value.
        case("repeated trailers", "message a; trailers x-a: 2 | grpc-status: 0 | x-a: 1")
            .only(|carrier| carrier != TonicWeb)
            .gives(["a"])
            .metadata("", "x-a=2 x-a=1"),
        case("repeated trailers", "message a; trailers x-a: 2 | grpc-status: 0 | x-a: 1")
            .only(|carrier| carrier == TonicWeb)
            .gives(["a"])
            .metadata("", "x-a=1"),
        case("joined binary values", "header x-a-bin: AQ==, Ag; header x-a-bin: Aw; header x-b: 1, 2; message a; ok")
            .gives(["a"])
            .metadata("x-a-bin=AQ== x-a-bin=Ag x-a-bin=Aw x-b=1, 2", ""),
    ]
}

fn http_errors() -> Vec<Case> {
    const PAGE: &str = "header content-type: text/html; raw <html>Sorry</html>";
    // tonic-web-wasm-client refuses any other content type before it passes on the HTTP status.
    let foreign = |row: Case| row.uncommitted().differs(TonicWeb, [Unknown]);
    let mut cases = vec![
        foreign(case("404 with no body", "http 404; header content-type:").fails(Unimplemented, "HTTP 404")),
        foreign(
            case(
                "traefik with its backend down",
                r"http 502; header content-type:; raw Bad Gateway\x80\x00\x00\x00\x00",
            )
            .fails(Unavailable, "HTTP 502 without a gRPC status: Bad Gateway"),
        ),
        foreign(case("an untyped page", "header content-type:; raw <html>Hello</html>").fails(Unknown, "HTTP 200")),
        case("a page marked as gRPC", "http 503; raw <html>Sorry</html>").fails(Unavailable, "HTTP 503").uncommitted(),
        foreign(case("a page's text", format!("http 503; drip; {PAGE}")).fails(Unavailable, "status: Sorry")),
        foreign(case("a long page that never ends", "http 503; header content-type: text/plain; fill 90000; hang"))
            .fails(Unavailable, "HTTP 503"),
        case("an empty 503 marked as gRPC", "http 503").fails(Unavailable, "HTTP 503").uncommitted(),
        case("a status in the headers wins", "http 503; header grpc-status: 7")
            .says(PermissionDenied, "")
            .uncommitted(),
        case("a status in the trailers wins", "http 503; trailers grpc-status: 7").says(PermissionDenied, ""),
        foreign(case("a status wins over a page", format!("http 500; header grpc-status: 7; {PAGE}")))
            .says(PermissionDenied, ""),
        foreign(case("a redirect", "http 307; header content-type:; header location: /elsewhere"))
            .fails(Unknown, "redirects are not followed"),
    ];
    let mapping = [
        (200, Unknown),
        (400, Internal),
        (401, Unauthenticated),
        (403, PermissionDenied),
        (404, Unimplemented),
        (415, Unknown),
        (429, Unavailable),
        (500, Unknown),
        (502, Unavailable),
        (503, Unavailable),
        (504, Unavailable),
    ];
    cases.extend(mapping.map(|(http, code)| {
        foreign(case(format!("a page with HTTP {http}"), format!("http {http}; {PAGE}")).fails(code, "(text/html)"))
    }));
    cases
}

fn framing() -> Vec<Case> {
    const HALF: &str = r"raw \x00\x00\x00\x00\x09half";
    vec![
        // tonic-web-wasm-client holds back an unfinished frame, and reports any early end alike.
        case("a message cut short", HALF).fails(Internal, "middle of a frame").differs(TonicWeb, [Unknown]),
        case("a prefix cut short", r"raw \x00\x00").fails(Internal, "middle of a frame").differs(TonicWeb, [Unknown]),
        case("half a message, then OK", format!("{HALF}; ok")).only(grpc).fails(Internal, "middle of a frame"),
        case("half a message, then an error", format!("{HALF}; trailers grpc-status: 10")).only(grpc).says(Aborted, ""),
        case("unknown flags", r"raw \x02\x00\x00\x00\x00; ok").fails(Internal, "unknown flags"),
        case("a trailer frame in gRPC", "trailer-frame grpc-status: 0; ok").only(grpc).fails(Internal, "unknown flags"),
        case("a compressed reply", "header grpc-encoding: gzip; gzip 1000; ok").gives(["x".repeat(1000)]),
        case(
            "a reply in deflate",
            r"header grpc-encoding: deflate; raw \x01\x00\x00\x00\x09\x78\x9c\x4b\x04\x00\x00\x62\x00\x62; ok",
        )
        .gives(["a"]),
        case("deflate cut short", r"header grpc-encoding: deflate; raw \x01\x00\x00\x00\x04\x78\x9c\x4b\x04; ok")
            .fails(Internal, "decompress"),
        case("a plain reply under gzip", "header grpc-encoding: gzip; message a; ok").gives(["a"]),
        case("compression with no encoding", "gzip 10; ok").fails(Internal, "no grpc-encoding"),
        case("an unknown encoding", "header grpc-encoding: snappy; gzip 10; ok").fails(Internal, "`snappy`"),
        case("an unknown encoding on an error", "header grpc-encoding: snappy; trailers grpc-status: 5")
            .says(NotFound, ""),
        case("corrupt gzip", r"header grpc-encoding: gzip; raw \x01\x00\x00\x00\x02no; ok")
            .fails(Internal, "decompress"),
        case("a cut connection after two messages", "message a; message b; cut")
            .gives(["a", "b"])
            .fails(Unavailable, ""),
        case("a cut connection after the headers", "flush; cut").fails(Unavailable, ""),
        case("a cut connection before the headers", "cut").fails(Unavailable, "").uncommitted(),
    ]
}

fn sizes() -> Vec<Case> {
    vec![
        case("a reply at the limit", format!("fill {LIMIT}; ok")).gives(["x".repeat(LIMIT)]),
        case("a reply over the limit", format!("fill {}; ok", LIMIT + 1)).fails(ResourceExhausted, "limit of 100000"),
        case("a stream over the limit in all", format!("flood 3 {LIMIT}; ok")).gives(vec!["x".repeat(LIMIT); 3]),
        // tonic-web-wasm-client waits for the whole frame, whatever its length.
        case("a prefix that promises 4 GiB", r"raw \x00\xff\xff\xff\xff")
            .fails(ResourceExhausted, "4294967295 bytes")
            .differs(TonicWeb, [Unknown]),
        case("a reply that inflates past the limit", "header grpc-encoding: gzip; gzip 1000000; ok")
            .fails(ResourceExhausted, "once decompressed"),
    ]
}

fn resets() -> Vec<Case> {
    let mapping =
        [(1, Internal), (2, Internal), (8, Cancelled), (11, ResourceExhausted), (12, PermissionDenied), (77, Internal)];
    let mut cases = vec![
        case("a refused stream", "reset 7").fails(Unavailable, "REFUSED_STREAM").unprocessed(),
        case("a reset with no error", "reset 0").fails(Internal, "NO_ERROR").uncommitted(),
        case("a reset with no error after a message", "message a; reset 0").gives(["a"]).fails(Internal, "NO_ERROR"),
    ];
    for (number, code) in mapping {
        cases.push(case(format!("reset {number}"), format!("reset {number}")).fails(code, "reset").uncommitted());
        let script = format!("message a; reset {number}");
        cases.push(case(format!("reset {number} after a message"), script).gives(["a"]).fails(code, "reset"));
    }
    cases.into_iter().map(|row| row.only(grpc)).collect()
}

fn web() -> Vec<Case> {
    const TEXT: &str = "header content-type: application/grpc-web-text; base64";
    let many: String = (0..70).map(|number| format!(r"y-{number}: 1\r\n")).collect();
    let cases = [
        case("traefik's success", r"message a; trailer-frame grpc-message: \r\ngrpc-status: 0\r\n").gives(["a"]),
        case("traefik's error", "header Grpc-Status: 3; header Grpc-Message: no key; trailer-frame")
            .says(InvalidArgument, "no key")
            .uncommitted(),
        case(
            "OK in the headers, a message and an empty trailer frame",
            "header grpc-status: 0; message a; trailer-frame",
        )
        .gives(["a"])
        .fails(Unknown, "without a gRPC status"),
        case("an error after OK in the headers", "header grpc-status: 0; trailers grpc-status: 5").says(NotFound, ""),
        case("no space and any letter case", r"message a; trailer-frame Grpc-Status:0\r\nX-A:1\r\n")
            .gives(["a"])
            .metadata("", "x-a=1"),
        case("bare line feeds", r"message a; trailer-frame x-a: 1\ngrpc-status: 0\n")
            .gives(["a"])
            .metadata("", "x-a=1"),
        case("no last line end", "message a; trailer-frame grpc-status: 0").gives(["a"]).differs(TonicWeb, [Internal]),
        case("many trailers", format!(r"message a; trailer-frame {many}grpc-status: 0\r\n"))
            .gives(["a"])
            .differs(TonicWeb, [Internal]),
        case("a trailer frame cut short", r"message a; raw \x80\x00\x00\x00\x10grpc-status: 0")
            .gives(["a"])
            .fails(Internal, "middle of a frame")
            .differs(TonicWeb, [Unknown]),
        case("bytes after the trailers", "message a; ok; raw more").gives(["a"]),
        case("a cut connection after the trailers", "message a; ok; cut").gives(["a"]),
        case("a reply in JSON", "header content-type: application/grpc-web+json; message {}; ok")
            .fails(Internal, "not protobuf")
            .differs(TonicWeb, [Unknown]),
        case("a charset", "header content-type: application/grpc-web+proto;charset=utf-8; message a; ok").gives(["a"]),
        // tonic-web-wasm-client would panic, so its adapter refuses the reply.
        case("the base64 form", format!("{TEXT}; message ab; ok")).gives(["ab"]).differs(TonicWeb, [Internal]),
    ];
    let hidden = case("a status that CORS hides", "hide; header grpc-status: 5")
        .only(Carrier::is_browser)
        .fails(Unknown, "Access-Control-Expose-Headers")
        .uncommitted();
    let hidden_by_proxy = case("traefik's error, hidden by CORS", "hide; header grpc-status: 5; trailer-frame")
        .only(Carrier::is_browser)
        .fails(Unknown, "Access-Control-Expose-Headers")
        .uncommitted();
    cases.into_iter().map(|row| row.only(Carrier::is_web)).chain([hidden, hidden_by_proxy]).collect()
}
