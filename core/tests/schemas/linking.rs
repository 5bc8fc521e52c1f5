//! Descriptor sets that overlap, lack imports or use editions.

use crate::{Codec, fixture, parse, set};
use allcall_core::schema::{MessageFormat, Schema};
use futures_util::FutureExt;

fn proto3(name: &str, body: &str) -> allcall_core::schema::prost_reflect::prost_types::FileDescriptorProto {
    parse(name, &format!("syntax = \"proto3\"; {body}"))
}

#[test]
fn a_gap_spreads_only_to_what_needs_it_and_closes_when_the_file_comes() {
    let outer = proto3("outer.proto", r#"import "shop.proto"; message Outer { map<string, shop.Payment> all = 1; }"#);
    let schema = Schema::from_descriptor_set(&set([outer, fixture("shop.proto")])).unwrap();
    assert_eq!(schema.take_warnings().len(), 1);
    assert!(schema.message("shop.Order").is_ok());
    let error = schema.message("Outer").unwrap_err();
    assert!(error.message().contains("`money.Amount`") && error.message().contains("`money.proto`"), "{error}");

    schema.add_descriptor_set(&set([fixture("money.proto")])).unwrap();
    let saved = Schema::from_descriptor_set(&schema.descriptor_set()).unwrap();
    assert!(saved.message("Outer").is_ok() && saved.method(&"shop.Shop/Pay".into()).now_or_never().unwrap().is_ok());
}

#[test]
fn files_may_share_a_name_or_their_contents() {
    let moved = parse("third_party/money.proto", "package money; message Amount { optional bool other = 1; }");
    let namesake = proto3("money.proto", "package bank; message Note {}");
    let schema = Schema::from_descriptor_set(&set([fixture("money.proto"), moved, namesake])).unwrap();
    assert!(schema.message("money.Amount").unwrap().get_field_by_name("cents").is_some());
    assert!(schema.message("bank.Note").is_ok());
}

#[test]
fn an_imported_type_wins_over_a_nearer_one_that_is_not() {
    let files = [
        proto3("near.proto", "package a.b; message T {}"),
        proto3("far.proto", "package a; message T {}"),
        proto3("relay.proto", r#"import public "far.proto";"#),
        proto3("user.proto", r#"package a.b; import "relay.proto"; message U { T t = 1; }"#),
    ];
    let user = Schema::from_descriptor_set(&set(files)).unwrap().message("a.b.U").unwrap();
    assert_eq!(user.get_field(1).unwrap().kind().as_message().unwrap().full_name(), "a.T");
}

#[test]
fn a_set_that_is_refused_changes_nothing() {
    let schema = Schema::new();
    let error =
        schema.add_descriptor_set(&set([proto3("bad.proto", "message A { bool a = 1; bool b = 1; }")])).unwrap_err();
    assert!(error.message().starts_with("bad.proto: "), "{error}");
    assert!(schema.add_descriptor_set(b"syntax = \"proto3\";").is_err());
    schema.add_descriptor_set(&set([proto3("bad.proto", "message A {}")])).unwrap();
    assert_eq!(schema.message("A").unwrap().fields().len(), 0);
}

fn codec(source: &str) -> Codec {
    // The second schema shows that nothing is lost in the first one's descriptor set.
    let schema = Schema::from_descriptor_set(&set([parse("a.proto", source)])).unwrap();
    let schema = Schema::from_descriptor_set(&schema.descriptor_set()).unwrap();
    Codec { json: schema.json(), message: schema.message("M").unwrap() }
}

#[test]
fn an_edition_may_mix_what_proto2_and_proto3_cannot() {
    let mixed = codec(
        r#"edition = "2023";
        enum Closed { option features.enum_type = CLOSED; ONE = 1; }
        enum Open { ZERO = 0; }
        message M {
          int32 implicit = 1 [features.field_presence = IMPLICIT]; int32 explicit = 2;
          Closed closed = 3; Open open = 4; repeated int32 packed = 5;
        }"#,
    );
    let request = r#"{"implicit":0,"explicit":0,"closed":1,"open":9,"packed":[1]}"#;
    assert_eq!(mixed.encode(request).unwrap(), b"\x10\x00\x18\x01\x20\x09\x2a\x01\x01"[..]);
    assert!(mixed.through(r#"{"closed":9}"#).contains("9 is not a value of Closed"));
    assert_eq!(mixed.with(|json| json.default_values(true)).through("{}"), r#"{"implicit":0,"packed":[]}"#);
}

#[test]
fn a_closed_enum_takes_only_its_own_numbers() {
    let closed = codec("enum E { A = 0; B = 2; } message M { repeated E all = 1; }");
    assert_eq!(closed.through(r#"{"all":[2,1]}"#), "field `all[1]`: 1 is not a value of E; it has A, B");
    let closed = closed.with(|json| json.message_format(MessageFormat::Text));
    assert_eq!(closed.through(r#""all: [2, 1]""#), "field `all[1]`: 1 is not a value of E; it has A, B");
    assert_eq!(closed.through(r#""all: 2""#), r#""all: [B]""#);
    let closed = closed.with(|json| json.message_format(MessageFormat::Json));
    assert_eq!(closed.with(|json| json.lenient(true)).through(r#"{"all":[2,1]}"#), r#"{"all":["B"]}"#);
}

#[test]
fn edition_2026_may_give_an_enums_value_a_json_name() {
    let named = codec(
        r#"edition = "2026"; import option "google/protobuf/json_enumvalue_options.proto";
        enum E { E_A = 0; E_B = 1 [(pb.enumvalue.json).string = "b \"1"]; E_C = 2 [(pb.enumvalue.json) = { string: "c" }]; }
        message M { repeated E all = 1; }"#,
    );
    assert_eq!(named.through(r#"{"all":["E_A","E_B","c"]}"#), r#"{"all":["E_A","b \"1","c"]}"#);
}

#[test]
fn fields_with_one_json_name_go_by_their_own_names() {
    let clashing = codec("message M { optional int32 a_b = 1; optional int32 aB = 2; optional int32 c_d = 3; }");
    assert_eq!(clashing.through(r#"{"a_b":1,"aB":2,"c_d":3}"#), r#"{"a_b":1,"aB":2,"cD":3}"#);
}
