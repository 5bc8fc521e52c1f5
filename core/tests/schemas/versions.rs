//! Servers that have another version of the schema than the one at hand.

use crate::reflection::field;
use crate::{parse, set};
use allcall_core::schema::Schema;
use allcall_core::sim::{Script, Sim};
use allcall_core::transport::Progress;
use allcall_core::{Code, Dispatcher};
use futures_util::future::{join_all, select};
use prost::Message;
use std::pin::pin;

fn source(fields: &str, values: &str) -> String {
    let types = format!("enum E {{ A = 0; {values} }} message M {{ E e = 1; {fields} }}");
    format!(r#"syntax = "proto3"; {types} service S {{ rpc Do(M) returns (M); }}"#)
}

/// Each address behaves as its name says.
fn fleet(sim: &Sim) -> Dispatcher {
    sim.dispatcher(|attempt| {
        let source = match attempt.address.as_str().trim_end_matches(|digit: char| digit.is_ascii_digit()) {
            "dead" => return Script::broken(Progress::NotConnected),
            "plain" => return Script::status(Code::Unimplemented),
            "old" => source("int32 n = 2;", ""),
            "retyped" => source("string n = 2;", ""),
            _ => source("int32 n = 2; int32 added = 3;", "B = 1;"),
        };
        Script::reply(field(4, &field(1, &parse("s.proto", &source).encode_to_vec()))).after(10)
    })
}

async fn decoded(schema: &Schema, server: &str, reply: &[u8]) -> String {
    let (method, mut text) = (schema.method(&"S/Do".into()).await.unwrap(), String::new());
    let result = schema.json().decode_reply(&method, &server.into(), reply, &mut text).await;
    result.map_or_else(|error| error.message().to_owned(), |()| text)
}

fn asked(sim: &Sim) -> Vec<String> {
    sim.attempts().iter().map(|record| record.attempt.address.to_string()).collect()
}

#[test]
fn a_server_is_asked_for_its_schema_once_and_only_when_its_reply_needs_that() {
    let sim = Sim::new();
    let schema = Schema::new().with_reflection(&fleet(&sim), ["old"]);
    assert_eq!(sim.run(decoded(&schema, "new1", b"\x10\x01")), r#"{"n":1}"#);
    let texts = sim.run(join_all((0..50).map(|_| decoded(&schema, "new2", b"\x18\x07"))));
    assert_eq!(texts, [r#"{"added":7}"#; 50]);
    assert_eq!(sim.run(decoded(&schema, "new3", b"\x08\x01")), r#"{"e":"B"}"#);
    assert_eq!(sim.run(decoded(&schema, "retyped", b"\x12\x01a")), r#"{"n":"a"}"#);
    assert_eq!(asked(&sim), ["old", "new2", "new3", "retyped"]);
    assert!(schema.take_warnings().is_empty());
}

#[test]
fn the_fetch_outlives_a_call_that_gives_up_on_it() {
    let sim = Sim::new();
    let schema = Schema::new().with_reflection(&fleet(&sim), ["old"]);
    sim.run(decoded(&schema, "old", b""));
    sim.run(async { drop(select(pin!(decoded(&schema, "new", b"\x18\x07")), pin!(sim.sleep(5))).await) });
    assert_eq!(sim.run(decoded(&schema, "new", b"\x18\x07")), r#"{"added":7}"#);
    assert_eq!(asked(&sim), ["old", "new"]);
}

#[test]
fn what_no_schema_names_gets_one_warning_of_each_sort() {
    for (server, cause, questions) in
        [("plain", "no server reflection", 2), ("dead", "cannot get the schema", 1), ("old2", "", 1)]
    {
        let sim = Sim::new();
        let schema = Schema::new().with_reflection(&fleet(&sim), ["old"]);
        for _ in 0..3 {
            assert_eq!(sim.run(decoded(&schema, server, b"\x08\x01")), r#"{"e":1}"#);
            assert_eq!(sim.run(decoded(&schema, server, b"\x08\x01\x18\x07")), r#"{"e":1}"#);
        }
        let warnings = schema.take_warnings();
        assert_eq!((warnings.len(), asked(&sim).len()), (2, 1 + questions), "{warnings:?}");
        assert!(warnings[0].contains("such as 1 of E") && warnings[1].contains("number 3 of M"), "{warnings:?}");
        assert!(warnings.iter().all(|warning| warning.contains(server) && warning.contains(cause)), "{warnings:?}");
    }
}

#[test]
fn a_plain_decode_warns_too() {
    let schema = Schema::from_descriptor_set(&set([parse("s.proto", &source("", ""))])).unwrap();
    Sim::new().run(schema.json().decode(&schema.message("M").unwrap(), b"\x18\x07", &mut String::new())).unwrap();
    let expected = "a reply has fields that the schema lacks, such as number 3 of M; they are left out";
    assert_eq!(schema.take_warnings(), [expected]);
}

#[test]
fn a_method_that_no_server_has_is_asked_for_once() {
    let sim = Sim::new();
    let (schema, method) = (Schema::new().with_reflection(&fleet(&sim), ["old", "new"]), "S/Undo".into());
    for _ in 0..3 {
        assert!(sim.run(schema.method(&method)).unwrap_err().message().contains("has no method `Undo`"));
        assert!(schema.method_now(&method, &[]).unwrap().is_err());
    }
    assert_eq!(asked(&sim), ["old", "old", "new"]);
}

#[test]
fn an_import_that_is_not_valid_is_not_reported_as_missing() {
    let sim = Sim::new();
    let dispatcher = sim.dispatcher(|_| {
        let service = parse("s.proto", r#"import "m.proto"; service S { rpc Do(M) returns (M); }"#);
        let invalid = parse("m.proto", "message M { optional bool a = 1; optional bool b = 1; }");
        Script::reply(field(4, &[service, invalid].map(|file| field(1, &file.encode_to_vec())).concat()))
    });
    let error = sim.run(Schema::new().with_reflection(&dispatcher, ["a"]).method(&"S/Do".into())).unwrap_err();
    assert!(error.message().contains("from a file that is not valid: m.proto: field number '1'"), "{error}");
}
