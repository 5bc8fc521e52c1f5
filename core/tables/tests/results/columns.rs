//! The columns that a job adds to a table.

use crate::{ECHO, columns, empty_rows, encode, jq, options, order, run, type_of, values};
use allcall_core::Code;
use allcall_core::sim::Script;
use arrow_schema::{DataType, Field, TimeUnit};
use serde_json::json;

#[test]
fn an_unset_scalar_or_list_is_its_default_and_an_unset_message_is_null() {
    let select = options(ECHO).select(jq("{count, colour, tags, labels, maybe, phone, item, boxed, name: .item.name}"));
    let replies = vec![order("{}"), order(r#"{"maybe": 0, "phone": 0, "item": {}, "boxed": 0}"#)];
    let item = json!({"name": "", "data": ""});
    let expected = json!([
        {"count": 0, "colour": "COLOUR_UNSPECIFIED", "tags": [], "labels": {}, "maybe": null, "phone": null, "item": null, "boxed": null, "name": null},
        {"count": 0, "colour": "COLOUR_UNSPECIFIED", "tags": [], "labels": {}, "maybe": 0, "phone": 0, "item": item, "boxed": 0, "name": ""},
    ]);
    assert_eq!(values(&columns(select, None, 2, replies).unwrap(), "response"), expected);

    for code in [".", "{id, name}"] {
        let record = vec![Script::reply(encode("legacy.Record", r#"{"id": 1}"#))];
        let table =
            columns(options("legacy.Legacy/Echo").base(r#"{"id": 1}"#).select(jq(code)), None, 1, record).unwrap();
        assert_eq!(values(&table, "response")[0]["name"], "none");
    }
}

#[test]
fn a_failed_call_is_a_row_and_rows_keep_their_order() {
    let replies = vec![order(r#"{"count": 1}"#), Script::status(Code::NotFound), order(r#"{"count": 3}"#), order("{}")];
    let options = options(ECHO).expect(jq(".count > 0")).select(jq(".count")).arrow_responses(None);
    let (mut columns, rows, _) = run(options, empty_rows(4), replies, async |job| job.result_columns().await).unwrap();
    rows.iter().rev().for_each(|row| columns.push(row));
    let table = columns.finish().remove(0);
    assert_eq!(values(&table, "status"), json!(["OK", "NOT_FOUND", "OK", "FAILED_PRECONDITION"]));
    assert_eq!(values(&table, "response"), json!([1, null, 3, 0]));
    assert_eq!(values(&table, "message")[3], "the reply is not as expected: `.count > 0` is false");
}

#[test]
fn each_row_of_a_batch_gets_its_own_result() {
    let tensor = |json| Script::reply(encode("more.Tensor", json));
    let batched = |each| options("more.More/Infer").map(jq("{}")).batch(2).each(jq(each));
    let replies =
        vec![tensor(r#"{"floats": [0.5, "NaN"]}"#), tensor(r#"{"floats": [1]}"#), tensor(r#"{"floats": [2]}"#)];
    let table = columns(batched(".floats[]"), None, 5, replies).unwrap();
    assert_eq!(values(&table, "response"), json!([0.5, "NaN", null, null, 2.0]));
    assert_eq!(values(&table, "status")[2], "FAILED_PRECONDITION");

    let table = columns(batched(".raw | unpack(\"i16\")[]"), None, 2, vec![tensor(r#"{"raw": "AQD//w=="}"#)]).unwrap();
    assert_eq!((type_of(&table, "response"), values(&table, "response")), ("Int16".to_owned(), json!([1, -1])));
}

#[test]
fn the_messages_of_a_call_are_a_list() {
    let items = ["a", "b"].map(|name| encode("shop.Item", &format!(r#"{{"name": "{name}"}}"#)));
    let (ends_well, aborts) = (|| Script::reply(""), || Script::status(Code::Aborted));
    let replies = vec![ends_well().messages(items.clone()), ends_well(), aborts().messages(items), aborts()];
    let table = columns(options("more.More/Watch").select(jq(".name")), None, 4, replies).unwrap();
    assert_eq!(values(&table, "response"), json!([["a", "b"], [], ["a", "b"], null]));
}

#[test]
fn a_value_that_does_not_fit_fails_its_call() {
    let floats = |length| DataType::new_fixed_size_list(DataType::Float32, length, true);
    let only_name = DataType::Struct(vec![Field::new("name", DataType::Utf8, true)].into());
    let cases = [
        (".count", Some(DataType::Int8), r#"{"count": 128}"#, "128 is not a value of the type Int8"),
        (".count / 2", Some(DataType::Int64), r#"{"count": 3}"#, "1.5 is not a value of the type Int64"),
        (".count", Some(DataType::Utf8), r#"{"count": 3}"#, "3 is not a value of the type Utf8"),
        (".price", Some(DataType::Float32), r#"{"price": 1e300}"#, "1e300 is not a value of the type Float32"),
        (".loose", Some(floats(2)), r#"{"loose": [1]}"#, "the list has a length of 1, not 2"),
        (".item", Some(only_name), r#"{"item": {}}"#, "field `data`: the type has no such member"),
        (
            "{time}",
            None,
            r#"{"time": "0001-01-01T00:00:00Z"}"#,
            "field `time`: \"0001-01-01T00:00:00Z\" is not a value",
        ),
    ];
    for (code, given, reply, cause) in cases {
        let options = options(ECHO).select(jq(code)).arrow_responses(given);
        let ((), rows, _) = run(options, empty_rows(1), vec![order(reply)], async |_| Ok(())).unwrap();
        let status = rows[0].outcome().unwrap().result.clone().unwrap_err();
        assert!(status.message().starts_with(&format!("the response does not fit its type: {cause}")), "{status:?}");
    }
}

#[test]
fn a_given_type_takes_what_fits_it() {
    let item = [("Name", DataType::LargeUtf8), ("data", DataType::Binary)];
    let item = DataType::Struct(item.map(|(name, of_type)| Field::new(name, of_type, true)).to_vec().into());
    let seconds = DataType::Timestamp(TimeUnit::Second, Some("UTC".into()));
    let reply = r#"{"count": 3, "big": "9007199254740993", "item": {"name": "a"}, "time": "0001-01-01T00:00:00.5Z"}"#;
    let cases = [
        (".big + 2", DataType::UInt64, json!(9_007_199_254_740_995_u64)),
        (".count / 2", DataType::Decimal128(5, 2), json!("1.50")),
        ("[nan, infinite, .count]", DataType::new_list(DataType::Float32, true), json!(["NaN", "Infinity", 3.0])),
        (".item", item, json!({"Name": "a", "data": ""})),
        (".time", seconds, json!("0001-01-01T00:00:00Z")),
    ];
    for (code, given, expected) in cases {
        let table = columns(options(ECHO).select(jq(code)), Some(given.clone()), 1, vec![order(reply)]).unwrap();
        assert_eq!((table.column(2).data_type(), &values(&table, "response")[0]), (&given, &expected), "{code}");
    }
}

#[test]
fn a_path_reads_only_its_own_part_of_a_reply() {
    // The field `item` is damaged, which decoding the reply to JSON finds.
    let status = |code| {
        let replies = vec![Script::reply(&b"\x10\x07\x9a\x01\x02\x0a\x05"[..])];
        values(&columns(options(ECHO).expect(jq(".count == 7")).select(jq(code)), None, 1, replies).unwrap(), "status")
    };
    assert_eq!(status("{count, n: (.tags | length), all: [.numbers[]]}"), json!(["OK"]));
    assert_eq!((status(".count | select(true)"), status(".item")), (json!(["INTERNAL"]), json!(["INTERNAL"])));
}

#[test]
fn a_newer_server_gets_a_warning_and_its_enum_values_are_digits() {
    // Field 99, and the colour 7.
    let replies = vec![Script::reply(&b"\x98\x06\x01"[..]), Script::reply(&b"\x80\x01\x07"[..])];
    let before = async |job: &mut allcall_core::rows::Job| Ok((job.result_columns().await?, job.notes().clone()));
    let options = options(ECHO).schema(crate::schema_with(crate::MORE)).select(jq(".colour")).arrow_responses(None);
    let ((mut columns, notes), rows, _) = run(options, empty_rows(2), replies, before).unwrap();
    rows.iter().for_each(|row| columns.push(row));
    assert_eq!(values(&columns.finish()[0], "response"), json!(["COLOUR_UNSPECIFIED", "7"]));
    assert!(format!("{:?}", notes.take()).contains("such as number 99 of shop.Order"));
}
