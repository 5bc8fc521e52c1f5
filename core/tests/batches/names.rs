//! Broadcasting, and what is parsed at the door.

use crate::*;
use allcall_core::sim::{Script, Sim};
use allcall_core::{Batch, Broadcast, Bytes, Metadata, Method, Registry, Status};
use serde_json::{Value, json};
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

fn sent(batch: Batch) -> Vec<String> {
    let sim = Sim::new();
    let dispatcher = sim.dispatcher(|a| {
        Script::reply(format!("{} {} {}", a.address, a.method.name(), String::from_utf8_lossy(&a.request)))
    });
    let responses = sim.run(dispatcher.responses(batch)).unwrap();
    responses.iter().map(|response| String::from_utf8_lossy(response).into_owned()).collect()
}

#[test]
fn scalars_broadcast_and_vectors_pair_up() {
    assert_eq!(sent(Batch::new("a", "S/M", "x").unwrap()), ["a M x"]);
    assert_eq!(sent(Batch::new(["a", "b"], "S/M", "x").unwrap()), ["a M x", "b M x"]);
    assert_eq!(sent(Batch::new("a", ["S/M", "S/N"], ["x", "y"]).unwrap()), ["a M x", "a N y"]);
}

#[test]
fn a_mismatch_names_both_lengths() {
    let message = |batch: Result<Batch, Status>| batch.unwrap_err().message().to_owned();
    assert_eq!(message(Batch::new(["a"], "S/M", ["x", "y", "z"])), "cannot broadcast: 1 address but 3 requests");
    assert_eq!(message(Batch::new(["a", "b"], ["S/M"], "x")), "cannot broadcast: 2 addresses but 1 method");
    assert_eq!(message(Batch::new([""; 0], "S/M", ["x", "y"])), "cannot broadcast: 0 addresses but 2 requests");
    assert_eq!(message(Batch::cross("a", ["S/M"], ["x", "y"])), "cannot broadcast: 1 method but 2 requests");
}

/// The npm package's small entry broadcasts by itself, and runs the same table.
#[test]
fn each_case_of_broadcasting_gives_its_calls_or_its_error() {
    fn column<T: From<String>>(json: &Value) -> Broadcast<T> {
        let item = |json: &Value| T::from(json.as_str().unwrap().to_owned());
        json.as_array()
            .map_or_else(|| Broadcast::Scalar(item(json)), |all| Broadcast::Vector(all.iter().map(item).collect()))
    }
    let cases: Vec<Value> =
        serde_json::from_str(include_str!("../../../tests/fixtures/broadcasting/cases.json")).unwrap();
    for case in cases {
        let make = if case["cross"] == true { Batch::cross } else { Batch::new };
        match make(
            column::<Address>(&case["address"]),
            column::<Method>(&case["method"]),
            column::<Bytes>(&case["request"]),
        ) {
            Ok(batch) => assert_eq!(json!(sent(batch)), case["calls"], "{case}"),
            Err(status) => assert_eq!(status.message(), case["error"], "{case}"),
        }
    }
}

#[test]
fn an_empty_vector_in_any_position_makes_no_calls() {
    let none: [&str; 0] = [];
    let batches = [
        Batch::new(none, "S/M", "x"),
        Batch::new("a", none, "x"),
        Batch::new("a", "S/M", Vec::<Bytes>::new()),
        Batch::cross(none, "S/M", ["x"]),
        Batch::cross(["a"], "S/M", none),
    ];
    for batch in batches {
        assert!(sent(batch.unwrap()).is_empty());
    }
}

#[test]
fn a_cross_product_interleaves_addresses() {
    assert_eq!(sent(Batch::cross(["a", "b"], "S/M", ["x", "y"]).unwrap()), ["a M x", "b M x", "a M y", "b M y"]);
}

#[test]
fn addresses_give_their_host_port_and_security() {
    let cases = [
        ("example.com:50051", "example.com", 50051, "example.com:50051", true),
        (" Example.com\r", "example.com", 443, "example.com", true),
        ("localhost:1", "localhost", 1, "localhost:1", false),
        ("app.localhost:1", "app.localhost", 1, "app.localhost:1", false),
        ("localhost.example.com:1", "localhost.example.com", 1, "localhost.example.com:1", true),
        ("127.8.0.1:1", "127.8.0.1", 1, "127.8.0.1:1", false),
        ("[::1]:7", "::1", 7, "[::1]:7", false),
        ("[2001:db8::1]", "2001:db8::1", 443, "[2001:db8::1]", true),
        ("https://localhost:1/", "localhost", 1, "localhost:1", true),
        ("HTTP://example.com", "example.com", 80, "example.com", false),
        ("dns:///example.com:5", "example.com", 5, "example.com:5", true),
        ("dns:53", "dns", 53, "dns:53", true),
        ("ipv4:127.0.0.1:5", "127.0.0.1", 5, "127.0.0.1:5", false),
        ("unix:///run/a.sock", "localhost", 443, "localhost", false),
        ("dns:/example.com:5", "example.com", 5, "example.com:5", true),
        ("dns:///%5B::1%5D:5", "::1", 5, "[::1]:5", false),
        ("passthrough:///example.com:5", "example.com", 5, "example.com:5", true),
        ("ipv4:/127.0.0.1:5", "127.0.0.1", 5, "127.0.0.1:5", false),
        ("ipv6:2001:db8::1", "2001:db8::1", 443, "[2001:db8::1]", true),
        (":80", "localhost", 80, "localhost:80", false),
        ("example.com:https", "example.com", 443, "example.com:443", true),
        ("http://example.com:/", "example.com", 80, "example.com", false),
    ];
    for (text, host, port, authority, tls) in cases {
        let address: Address = text.parse().unwrap();
        let at = address.endpoint().unwrap();
        assert_eq!((at.host(), at.port(), at.authority(), at.uses_tls(None)), (host, port, authority, tls), "{text}");
    }
    for (text, path) in [
        ("unix:a@b.sock", "a@b.sock"),
        ("unix:///a%20b/100%.sock", "/a b/100%.sock"),
        ("unix-abstract:a@b%00", "\0a@b\0"),
        ("unix:@egress", "\0egress"),
    ] {
        assert_eq!(Address::from(text).endpoint().unwrap().unix_path(), Some(path));
    }
    assert_eq!(Address::from("https://a/b/c/").endpoint().unwrap().path_prefix(), "/b/c");
}

#[cfg(not(target_arch = "wasm32"))]
#[test]
fn an_address_may_name_a_zone_a_dns_server_or_a_list() {
    let endpoint = |text: &str| text.parse::<Address>().unwrap().endpoint().unwrap().clone();
    for text in ["[fe80::1%eth0]:5", "https://[fe80::1%25eth0]:5", "dns:///[fe80::1%25eth0]:5"] {
        let at = endpoint(text);
        assert_eq!((at.host(), at.zone(), at.authority()), ("fe80::1", Some("eth0"), "[fe80::1]:5"), "{text}");
    }
    for (text, server) in [
        ("dns://10.0.0.2/a.test:5", Some("10.0.0.2 53")),
        ("dns://[::1]:8600/a.test:5", Some("::1 8600")),
        ("dns://10.0.0.2/localhost:5", None),
    ] {
        let named = endpoint(text).name_server().map(|server| format!("{} {}", server.host(), server.port()));
        assert_eq!(named.as_deref(), server, "{text}");
    }
    assert_eq!("ipv4:10.0.0.1:5,10.0.0.2".parse(), Ok(Address::spread(["10.0.0.1:5", "10.0.0.2"])));
    assert!("ipv4:10.0.0.1:5,".parse::<Address>().is_err());
}

#[test]
fn a_scheme_outranks_the_setting_which_outranks_the_default() {
    let uses_tls = |address: Address, setting| address.endpoint().unwrap().uses_tls(setting);
    assert!(uses_tls("https://a".into(), Some(false)));
    assert!(!uses_tls("http://a".into(), Some(true)));
    assert!(uses_tls("localhost:1".into(), Some(true)));
    assert!(!uses_tls(Address::from("a:1").plaintext_by_default(), None));
    assert!(uses_tls(Address::from("a:1").plaintext_by_default(), Some(true)));
}

#[test]
fn malformed_addresses_name_the_cause() {
    let cases = [
        ("", "empty"),
        ("http://:80", "no host"),
        ("dns://example.com:5", "three slashes"),
        ("unix:a%00b", "path"),
        ("unix-abstract:", "path"),
        ("a:", "port"),
        ("a:0", "port"),
        ("a:65536", "port"),
        ("::1:80", "[::1]"),
        ("[::1", "[::1]"),
        ("a b:1", "host"),
        ("a:1,b:1", "a list"),
        ("ftp://a", "http://"),
        ("a:1/b", "http://"),
        ("unix:", "path"),
        ("http://a/b c", "percent"),
    ];
    for (text, cause) in cases {
        let error = text.parse::<Address>().unwrap_err();
        assert!(error.message().contains(cause), "{text}: {error}");
    }
}

#[test]
fn secrets_in_an_address_are_refused_and_never_shown() {
    for text in [
        "https://me:hunter2@a/",
        "me:hunter2@a:1",
        "https://me:x/hunter2@a",
        "https://a/?token=hunter2",
        "https://a/#hunter2",
        "https://me:hunter2?x@a",
    ] {
        let address = Address::from(text);
        assert!(!format!("{address} {}", address.endpoint().unwrap_err()).contains("hunter2"), "{text}");
    }
}

#[test]
fn a_pinned_address_keeps_its_name() {
    let pinned = Address::from("db.example:443").pinned_to("10.0.0.7".parse().unwrap()).unwrap();
    assert_eq!((pinned.as_str(), pinned.endpoint().unwrap().host()), ("10.0.0.7:443", "db.example"));
    assert_ne!(pinned, Address::from("10.0.0.7:443"));
}

#[test]
fn methods_take_every_usual_spelling() {
    for text in ["a.b.S/M", "/a.b.S/M", "a.b.S.M", ".a.b.S.M", " a.b.S/M "] {
        let method: Method = text.parse().unwrap();
        assert_eq!((method.path(), method.service(), method.name()), ("/a.b.S/M", "a.b.S", "M"), "{text}");
    }
    for text in ["", "M", "S/", "/S/M/x", "S/M N", "S/Écho", "../M", "S/M?x"] {
        assert!(text.parse::<Method>().is_err(), "{text}");
    }
}

#[test]
fn a_malformed_method_fails_alone_and_unsent() {
    let sim = Sim::new();
    let batch = Batch::new("a", [Method::from(METHOD), Method::from_path(METHOD)], "").unwrap();
    let outcomes = sim.run(sim.dispatcher(|_| Script::reply("")).gather(batch));
    assert_eq!(codes(&outcomes), [Code::Ok, Code::InvalidArgument]);
    assert_eq!((outcomes[1].sent, sim.attempts().len()), (false, 1));
}

#[test]
fn codes_take_every_usual_spelling() {
    for text in ["NOT_FOUND", "not-found", "NotFound", " 5"] {
        assert_eq!(text.parse(), Ok(Code::NotFound));
    }
    assert_eq!("canceled".parse(), Ok(Code::Cancelled));
    assert!(["17", "-1", "", "nope"].iter().all(|text| text.parse::<Code>().is_err()));
}

#[test]
fn metadata_is_checked_and_never_shows_a_value() {
    let mut metadata = Metadata::new();
    metadata.append("Authorization", " hunter2 ").unwrap();
    metadata.append("key-bin", "AAE=").unwrap();
    assert_eq!(metadata.iter().collect::<Vec<_>>(), [("authorization", "hunter2"), ("key-bin", "AAE")]);
    assert_eq!(metadata.get_bin("KEY-BIN"), Some(vec![0, 1]));
    assert!(!format!("{metadata:?}").contains("hunter2"));
    let bad = [("a", "hunter2\r\nb: c"), ("a hunter2", ""), ("a-bin", "hunter2!"), ("te", "hunter2"), ("", "hunter2")];
    for (name, value) in bad {
        assert!(!metadata.append(name, value).unwrap_err().message().contains("hunter2"));
    }
}

#[test]
fn an_empty_or_unknown_protocol_lists_the_known_ones() {
    let mut registry: Registry = Sim::new().dispatcher(|_| Script::hang()).registry().clone();
    registry.alias("other", "grpc").unwrap();
    let message = |name| registry.get(name).err().unwrap().message().to_owned();
    assert_eq!(message("pigeon"), "unknown protocol `pigeon`; known protocols: grpc, other");
    assert_eq!(message(""), "the protocol's name is empty; known protocols: grpc, other");
    assert!(std::sync::Arc::ptr_eq(&registry.get("grpc").unwrap(), &registry.get("other").unwrap()));
}
