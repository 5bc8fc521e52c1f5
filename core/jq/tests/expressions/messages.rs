//! What an expression sees of a message, and how it prints it.

use crate::{assert_fails, assert_gives, decoded, reply};
use allcall_jq::{Expression, Value};
use allcall_schema::BytesAs;

const STATUS: &str = r#"{"header": {"memberId": "10276657743932975437"}, "leader": "10276657743932975437",
    "dbSize": 20480, "state": 1, "items": [{"name": "a", "byteCount": 10}, {"name": "b", "byteCount": 9}]}"#;

fn only(code: &str, input: &Value) -> Value {
    let [result] = Expression::parse(code).unwrap().run(input).unwrap().try_into().unwrap();
    result
}

#[test]
fn a_field_is_found_by_either_spelling() {
    for proto_names in [false, true] {
        assert_gives(
            &decoded("test.Reply", STATUS, proto_names, BytesAs::Base64),
            &[
                (".db_size, .dbSize, .items[0].byte_count", r#""20480" "20480" "10""#),
                ("{db_size, dbSize}", r#"{"db_size":"20480","dbSize":"20480"}"#),
                (r#"has("db_size"), has("dbSize"), has("is_learner")"#, "true true false"),
                ("contains({db_size: 20480, isLearner: false})", "true"),
            ],
        );
    }
}

#[test]
fn a_name_that_is_no_field_is_an_error() {
    let typo = "`test.Reply` has no field `dbSise`; did you mean `dbSize`?";
    assert_fails(
        &reply(STATUS),
        &[
            (".dbSise", typo),
            (".dbSise // 0", typo),
            (r#"has("dbSise")"#, typo),
            ("del(.dbSise)", typo),
            (".dbSise += 1", typo),
            ("del(.leader) | .dbSise", typo),
            (".header.x", "`test.Header` has no field `x`; it has memberId, raftTerm"),
        ],
    );
    assert_gives(&reply(STATUS), &[("[.. | .name? // empty]", r#"["a","b"]"#)]);
}

#[test]
fn unset_fields_read_as_a_program_would_see_them() {
    assert_gives(
        &reply("{}"),
        &[
            (".leader, .version, .state, .isLearner, .load, .count, .blob", r#""0" "" "UNKNOWN" false 0 0 """#),
            (".items, .byName, .leader == 0", "[] {} true"),
            (
                ".header, .header.memberId, .maybe, .word, .item, .started, .wrapped, .extra",
                "null ".repeat(8).trim_end(),
            ),
        ],
    );
    assert_gives(
        &reply(r#"{"maybe": 0, "word": "", "header": {}}"#),
        &[(".maybe, .word, .header.raftTerm", r#"0 "" "0""#)],
    );
    assert_gives(
        &decoded("test.Old", "{}", false, BytesAs::Hex),
        &[(".plain, .limit, .label, .magic, .most", r#"0 "7" "a\"b" "ff" "Infinity""#)],
    );
}

#[test]
fn large_integers_are_exact_and_print_as_they_came() {
    assert_gives(
        &reply(STATUS),
        &[
            (".leader == .header.memberId", "true"),
            (".leader == 10276657743932975437", "true"),
            (".leader == 10276657743932975436", "false"),
            (r#".leader == "10276657743932975437""#, "true"),
            (
                ".leader, .leader + 1, (.leader | tonumber, type)",
                r#""10276657743932975437" 10276657743932975438 10276657743932975437 "number""#,
            ),
            (
                r#""\(.dbSize)", ([.dbSize, .state] | @csv, join("/")), .dbSize / 1024"#,
                r#""20480" "20480,\"SERVING\"" "20480/SERVING" 20"#,
            ),
            (".items | sort_by(.byteCount) | map(.name)", r#"["b","a"]"#),
            (".items | map(.byteCount) | ., add, (.[:1] | add)", r#"["10","9"] 19 10"#),
        ],
    );
    assert_gives(
        &reply(r#"{"leader": 5, "sizes": {"5": 6}, "ids": [-1], "load": "NaN"}"#),
        &[
            (r#".sizes[.leader] + 1, .sizes["7"], .ids[0] < 0, {(.leader): 1}"#, r#"7 null true {"5":1}"#),
            (".load, (.load | isnan)", r#""NaN" true"#),
        ],
    );
}

#[test]
fn a_message_acts_as_the_object_that_is_printed() {
    let input = reply(r#"{"header": {"raftTerm": 2}, "dbSize": 3, "version": "a\n\"}"}"#);
    assert_gives(
        &input,
        &[
            (".", r#"{"header":{"raftTerm":"2"},"dbSize":"3","version":"a\n\"}"}"#),
            ("keys, length, ([..] | length)", r#"["dbSize","header","version"] 3 5"#),
            (".header | to_entries, .[], . == {raftTerm: 2}", r#"[{"key":"raftTerm","value":"2"}] "2" true"#),
            ("del(.db_size, .version, .leader, .child.count)", r#"{"header":{"raftTerm":"2"}}"#),
            ("del(.version) | .db_size, .count", r#""3" 0"#),
            (".header | .raft_term += 1 | .member_id |= . + 1", r#"{"raftTerm":3,"memberId":1}"#),
            (".header + {raft_term: 5, x: 1} | ., .x", r#"{"raftTerm":5,"x":1} 1"#),
            ("{x: 1, raft_term: 0} + .header | ., .raft_term", r#"{"x":1,"raftTerm":"2"} "2""#),
        ],
    );
}

#[test]
fn well_known_types_are_as_they_are_printed() {
    let input = reply(
        r#"{"started": "1970-01-01T00:01:00Z", "wrapped": 4, "extra": {"a_b": ["5"]}, "details": [
            {"@type": "x/test.Item", "byteCount": 6}, {"@type": "x/other.Type", "@value": "CAE="}]}"#,
    );
    assert_gives(
        &input,
        &[
            ("(.started | fromdate), .wrapped, .wrapped + 1, .extra.a_b, .extra.aB", r#"60 "4" 5 ["5"] null"#),
            (r#".details[0] | .["@type"], .byte_count + 1, .name, .other"#, r#""x/test.Item" 7 "" null"#),
            (r#".details[1]["@value"]"#, r#""CAE=""#),
        ],
    );
    let number = decoded("google.protobuf.Int64Value", "4", false, BytesAs::Base64);
    assert_gives(&number, &[("., . + 1", r#""4" 5"#)]);
}

#[test]
fn bytes_are_as_they_are_printed_and_keep_their_real_value() {
    for (form, json) in
        [(BytesAs::Base64, r#""Yf8=""#), (BytesAs::Hex, r#""61ff""#), (BytesAs::Text, r#"{"base64":"Yf8="}"#)]
    {
        let input = decoded("test.Reply", r#"{"blob": "Yf8=", "version": "é"}"#, false, form);
        for code in [".blob", "[{a: .blob}][0].a"] {
            assert_eq!(
                (only(code, &input).to_json().as_str(), only(code, &input).to_bytes()),
                (json, Some(b"a\xff".into()))
            );
        }
        assert_eq!(only(".version", &input).to_bytes(), Some("é".into()));
        assert_eq!(only(".count", &input).to_bytes(), None);
    }
    assert_eq!(only(".blob | @base64d", &reply(r#"{"blob": "Yf8="}"#)).to_bytes(), Some(b"a\xff".into()));
    let text = decoded("test.Reply", r#"{"blob": "Yf8="}"#, false, BytesAs::Text);
    assert_gives(&text, &[(r#".blob | startswith("a"), .base64, . + "\u0000""#, r#"true "Yf8=" {"base64":"Yf8A"}"#)]);
}

#[test]
fn a_result_tells_what_it_is() {
    let input = decoded("test.Reply", STATUS, true, BytesAs::Base64);
    assert_eq!(only(".header", &input).member_names().unwrap(), ["member_id", "raft_term"]);
    assert_eq!(only("{z: 1, a: 2}", &input).member_names().unwrap(), ["z", "a"]);
    assert_eq!(only(".items", &input).member_names(), None);
    assert!(only(".count == 0", &input).is_true() && !only(".state", &input).is_true());
    assert!(only(".child", &input).is_null() && !only(".isLearner", &input).is_null());
}
