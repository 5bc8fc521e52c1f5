//! Descriptor sets that overlap, lack imports or use editions.

use crate::{fixture, parse, set};
use allcall_core::schema::Schema;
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

#[test]
fn an_edition_file_that_cannot_be_lowered_says_why() {
    let mut file =
        proto3("e.proto", "enum E { ONE = 1; } message A { int32 a = 1 [features.field_presence = IMPLICIT]; }");
    file.syntax = Some("editions".to_owned());
    let error = Schema::from_descriptor_set(&set([file])).unwrap_err();
    assert!(error.message().contains("closed enum, \"E\""), "{error}");
}
