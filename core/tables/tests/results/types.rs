//! The type of the responses, before any call.

use crate::{ECHO, columns, jq, options, schema_with, type_of};
use allcall_core::Hint;
use allcall_core::rows::JobOptions;

const ITEM: &str = "{name: Utf8, data: Binary, part: json}";

fn foreseen(options: JobOptions) -> String {
    type_of(&columns(options, None, 0, vec![]).unwrap(), "response")
}

#[test]
fn each_kind_of_field_has_its_type() {
    let fields = [
        ("exampleField colour mask", "Utf8"),
        ("count delta signed_fixed maybe", "Int32"),
        ("big bigDelta bigSignedFixed phone boxed", "Int64"),
        ("small fixed", "UInt32"),
        ("huge bigFixed", "UInt64"),
        ("ratio", "Float32"),
        ("price", "Float64"),
        ("paid boxedFlag", "Boolean"),
        ("blob boxedBlob", "Binary"),
        ("item pigeon", ITEM),
        ("numbers", "[Int32]"),
        ("labels", "map{key: Utf8, value: Utf8}"),
        ("byFlag", "map{key: Boolean, value: Utf8}"),
        ("time", "Timestamp(ns, \"UTC\")"),
        ("span", "Duration(ns)"),
        ("extra anything attachment", "json"),
    ];
    for (names, expected) in fields {
        for name in names.split(' ') {
            assert_eq!(foreseen(options(ECHO).select(jq(&format!(".{name}")))), expected, "{name}");
        }
    }
    assert_eq!(foreseen(options("more.More/Ping")), "json");
    let record = "{id: Int32, name: Utf8, loose: [Int32], tight: [Int32], line: [{text: Utf8}], [legacy.bonus]: Int32}";
    assert_eq!(foreseen(options("legacy.Legacy/Echo")), record);
    assert!(foreseen(options(ECHO).proto_names(true)).starts_with("{example_field: Utf8, count: Int32"));
    assert_eq!(foreseen(options(ECHO).raw(true)), "Binary");
}

#[test]
fn expressions_have_the_types_of_their_paths() {
    let cases = [
        (".item.part.part", ITEM),
        (".items[-1] | .name", "Utf8"),
        (".byId[\"3\"].data", "Binary"),
        ("{count, first: .items[0].name, inner: {big}}", "{count: Int32, first: Utf8, inner: {big: Int64}}"),
        ("[.items[].name]", "[Utf8]"),
        (".items | map({name}) | .[1:]", "[{name: Utf8}]"),
        (".blob | unpack(\"f32\")", "[Float32]"),
        (".blob | unpack(\"u8\")[0]", "UInt8"),
        (".tags | length", "Int64"),
        (".count > .big or .paid", "Boolean"),
        (".items | map(select(.name != \"\")) | max_by(.name) | .data", "Binary"),
        (".maybe // 0", "Int32"),
        ("if .paid then .price else null end", "Float64"),
        ("\"\\(.count)\"", "Utf8"),
        (".extra.a[0]", "json"),
    ];
    for (code, expected) in cases {
        assert_eq!(foreseen(options(ECHO).select(jq(code))), expected, "{code}");
    }
    let names = || options(ECHO).each(jq(".items[]")).select(jq(".name"));
    assert_eq!(foreseen(names()), "[Utf8]");
    assert_eq!(foreseen(names().map(jq("{}")).batch(2)), "Utf8");
}

#[test]
fn a_type_that_only_values_tell_must_be_given() {
    for code in [".count + 1", "{count, twice: (.count * 2)}", ".count // \"none\"", "def length: 0.5; length"] {
        let error = columns(options(ECHO).select(jq(code)), None, 0, vec![]).unwrap_err();
        assert_eq!(error.hint(), Some(Hint::ResponseType), "{code}");
        assert!(error.message().contains(code));
    }
}

#[test]
fn a_huge_schema_is_cut_off_at_the_depth_that_keeps_it_small() {
    // Ten fields at each of thirty levels.
    let level = |level| {
        let fields = String::from_iter((1..=10).map(|field| format!("L{} f{field} = {field}; ", level + 1)));
        format!("message L{level} {{ {fields} }}")
    };
    let levels = String::from_iter((0..30).map(level));
    let source =
        format!("syntax = 'proto3'; {levels} message L30 {{ int32 n = 1; }} service S {{ rpc M(L0) returns (L0); }}");
    let options = options("S/M").schema(schema_with(&source));
    let whole = foreseen(options.clone());
    assert!(whole.starts_with("{f1: {f1: {f1: json, f2: json"), "{}", &whole[..60]);
    assert_eq!(whole.matches("json").count(), 1000);
    assert_eq!(foreseen(options.select(jq(&format!("{}.n", ".f1".repeat(30))))), "Int32");
}

#[test]
fn a_variable_has_the_type_of_its_source() {
    let each_two = r#"(.blob | unpack("f32")) as $all | [range(0; $all | length; 2) as $at | $all[$at:$at + 2]]"#;
    assert_eq!(foreseen(options(ECHO).select(jq(each_two))), "[[Float32]]");
    assert_eq!(foreseen(options(ECHO).select(jq(".big as $a | .ratio as $a | $a"))), "Float32");
}
