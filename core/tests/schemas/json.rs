//! The spellings that ProtoJSON allows, the errors, and wire forms that no usual encoder writes.

use crate::Codec;
use allcall_core::Code;
use allcall_core::schema::{BytesAs, template};

#[test]
fn every_allowed_spelling_gives_the_canonical_one() {
    let order = Codec::of("shop.Order");
    for (given, canonical) in [
        (r#" { "count" : "12", "big": 9007199254740993 } "#, r#"{"count":12,"big":"9007199254740993"}"#),
        (
            r#"{"count":1.0,"big":-1e18,"huge":"1.8446744073709551615e19"}"#,
            r#"{"count":1,"big":"-1000000000000000000","huge":"18446744073709551615"}"#,
        ),
        (r#"{"count":null,"tags":null,"item":null,"anything":null}"#, r#"{"anything":null}"#),
        (r#"{"count":0,"maybe":0,"tags":[],"numbers":[],"price":-0.0}"#, r#"{"price":-0,"maybe":0}"#),
        (r#"{"ratio":"-Infinity","price":"1e-7"}"#, r#"{"ratio":"-Infinity","price":1e-7}"#),
        (r#"{"blob":"-_8"}"#, r#"{"blob":"+/8="}"#),
        (r#"{"blob":"YW\r\nJj\nZB==\n"}"#, r#"{"blob":"YWJjZA=="}"#),
        (r#"{"price":1e21,"ratio":1048576.25}"#, r#"{"ratio":1048576.3,"price":1e21}"#),
        (r#"{"colour":1,"colours":[9,"2"]}"#, r#"{"colour":"RED","colours":[9,"DARK_GREEN"]}"#),
        (r#"{"renamed":"\ud83d\ude00","\u0063ount":1}"#, r#"{"count":1,"NAME":"😀"}"#),
        (r#"{"byId":{"10":{},"9":{},"-1":{}}}"#, r#"{"byId":{"-1":{},"9":{},"10":{}}}"#),
        (
            r#"{"time":"2030-01-01T00:30:00.25+01:00","span":"-0.5s"}"#,
            r#"{"time":"2029-12-31T23:30:00.250Z","span":"-0.500s"}"#,
        ),
        (r#"{"mask":{"paths":["a_b"]},"span":{"seconds":2}}"#, r#"{"span":"2s","mask":"aB"}"#),
        (r#"{"mask":{"paths":["ID"]},"time":{"nanos":-1}}"#, r#"{"time":{"nanos":-1},"mask":{"paths":["ID"]}}"#),
        (
            r#"{"attachment":{"code":"A","@type":"x/coupon.Coupon"}}"#,
            r#"{"attachment":{"@type":"x/coupon.Coupon","code":"A"}}"#,
        ),
        (r#"{"attachment":{"@type":"x/a.B","@value":"CAE="}}"#, r#"{"attachment":{"@type":"x/a.B","@value":"CAE="}}"#),
    ] {
        assert_eq!(order.through(given), canonical);
    }
}

#[test]
fn errors_name_the_path_and_the_value() {
    let order = Codec::of("shop.Order");
    for (given, message) in [
        (r#"{"items":[{},{"part":{"name":5}}]}"#, "field `items[1].part.name`: 5 is not a string"),
        (r#"{"count":2147483648}"#, "field `count`: 2147483648 is out of range for int32"),
        (r#"{"huge":-1}"#, "field `huge`: -1 is out of range for uint64"),
        (r#"{"big":1e999999}"#, "field `big`: 1e999999 is out of range"),
        (r#"{"big":1.5}"#, "field `big`: 1.5 is not an integer"),
        (r#"{"big":""}"#, r#"field `big`: "" is not an integer"#),
        (r#"{"ratio":1e39}"#, "field `ratio`: 1e39 is out of range for float"),
        (r#"{"paid":1}"#, "field `paid`: 1 is not true or false"),
        (r#"{"blob":"a b"}"#, r#"field `blob`: "a b" is not base64"#),
        (r#"{"colour":"red"}"#, r#"field `colour`: "red" is not a value of shop.Colour; did you mean `RED`?"#),
        (r#"{"cuont":1}"#, "field `cuont`: shop.Order has no such field to take 1; did you mean `count`?"),
        (r#"{"tags":"a"}"#, r#"field `tags`: "a" is not a list"#),
        (r#"{"tags":[null]}"#, "field `tags[0]`: null is not a string"),
        (r#"{"byId":{"x":{}}}"#, r#"field `byId["x"]`: "x" is not an integer"#),
        (r#"{"byId":{"1":{},"1.0":{}}}"#, r#"field `byId["1.0"]`: it is given twice"#),
        (r#"{"by_id":{},"byId":{}}"#, "field `byId`: it is given twice"),
        (r#"{"email":"","phone":1}"#, "field `phone`: `email` is set too"),
        (r#"{"time":"2030-01-01T00:00:00"}"#, r#"field `time`: "2030-01-01T00:00:00" is not a time with its zone"#),
        (r#"{"time":"2030-02-30T00:00:00Z"}"#, r#"field `time`: "2030-02-30T00:00:00Z" is not a time"#),
        (r#"{"span":"5"}"#, r#"field `span`: "5" is not a duration"#),
        (
            r#"{"attachment":{"@type":"x/coupon.Cupon"}}"#,
            "field `attachment.@type`: the schema has no message `coupon.Cupon`; did",
        ),
        ("[]", "[] is not an object"),
        ("{} {}", "not valid JSON"),
        (r#"{"count":1,}"#, "not valid JSON: trailing comma"),
        (r#"{"count":01}"#, "not valid JSON"),
        (r#"{"cuont":1,"paid":truex}"#, "not valid JSON"),
        (r#"{"item":nullx}"#, "not valid JSON"),
    ] {
        let error = order.encode(given).unwrap_err();
        assert!(error.message().starts_with(message) && error.code() == Code::InvalidArgument, "{given}: {error}");
    }
    assert_eq!(Codec::of("legacy.Record").through("{}"), "field `id`: it is required");
}

#[test]
fn lenient_input_skips_only_unknown_fields_and_enum_names() {
    let order = Codec::of("shop.Order").with(|json| json.lenient(true));
    let given = r#"{"new":[1],"colour":"PLAID","colours":["PLAID","RED"],"byFlag":{"true":"PLAID"}}"#;
    assert_eq!(order.through(given), r#"{"colours":["RED"]}"#);
    assert!(order.encode(r#"{"count":"many"}"#).is_err());
}

#[test]
fn bytes_take_the_chosen_form_at_any_depth_and_lose_nothing() {
    let shaped = |value: &str| {
        let any = format!(r#"{{"@type":"x/shop.Item","data":{value}}}"#);
        format!(r#"{{"items":[{{"data":{value}}}],"blobs":{{"k":{value}}},"attachment":{any},"boxedBlob":{value}}}"#)
    };
    for (base64, form, value) in [
        ("aMOp", BytesAs::Text, r#""hé""#),
        ("/wA=", BytesAs::Text, r#"{"base64":"/wA="}"#),
        ("/wA=", BytesAs::Hex, r#""ff00""#),
    ] {
        let encoded = Codec::of("shop.Order").encode(&shaped(&format!("\"{base64}\""))).unwrap();
        let order = Codec::of("shop.Order").with(|json| json.bytes(form));
        assert_eq!(order.decode(&encoded).unwrap(), shaped(value));
        assert_eq!(order.encode(&shaped(value)).unwrap(), encoded);
    }
}

#[test]
fn repeats_on_the_wire_merge_as_protobuf_says() {
    let order = Codec::of("shop.Order");
    let joined = |texts: &[&str]| {
        let parts: Vec<_> = texts.iter().map(|text| order.encode(text).unwrap()).collect();
        order.decode(&parts.concat()).unwrap()
    };
    assert_eq!(
        joined(&[r#"{"count":1,"numbers":[1]}"#, r#"{"count":2,"numbers":[2]}"#]),
        r#"{"count":2,"numbers":[1,2]}"#
    );
    assert_eq!(
        joined(&[r#"{"item":{"name":"a"}}"#, r#"{"item":{"data":"AA=="}}"#]),
        r#"{"item":{"name":"a","data":"AA=="}}"#
    );
    assert_eq!(joined(&[r#"{"labels":{"k":"a"}}"#, r#"{"labels":{"k":"b"}}"#]), r#"{"labels":{"k":"b"}}"#);
    assert_eq!(joined(&[r#"{"pigeon":{"name":"a"}}"#, r#"{"phone":1}"#, r#"{"pigeon":{}}"#]), r#"{"pigeon":{}}"#);
    // An unpacked element of a packed list, a zero that was written out, and an unknown field.
    assert_eq!(order.decode(b"\xa8\x01\x03\x10\x00\xf8\x07\x01").unwrap(), r#"{"numbers":[-2]}"#);
}

#[test]
fn a_reply_that_does_not_fit_is_internal() {
    let order = Codec::of("shop.Order");
    for (encoded, cause) in [
        (&b"\x0a\x05a"[..], "damaged"),
        (b"\x0a\x01\xff", "`exampleField`: a string is not"),
        (b"\x08\x01", "wire type"),
    ] {
        let error = order.decode(encoded).unwrap_err();
        assert!(error.code() == Code::Internal && error.message().contains(cause), "{error}");
    }
}

#[test]
fn nesting_is_bounded_both_ways() {
    let item = Codec::of("shop.Item");
    let nested = |depth: usize| format!("{}{{}}{}", r#"{"part":"#.repeat(depth - 1), "}".repeat(depth - 1));
    assert_eq!(item.through(&nested(100)), nested(100));
    assert!(item.through(&nested(5000)).ends_with("nested more than 100 deep"));

    let mut deeper = Vec::new();
    prost::encoding::bytes::encode(3, &item.encode(&nested(100)).unwrap(), &mut deeper);
    assert!(item.decode(&deeper).unwrap_err().message().ends_with("nested more than 100 deep"));
}

#[test]
fn templates_are_valid_requests() {
    for name in ["shop.Order", "legacy.Record", "google.protobuf.FileDescriptorSet", "google.rpc.QuotaFailure"] {
        let codec = Codec::of(name);
        codec.encode(&template(&codec.message)).expect(name);
    }
    assert_eq!(template(&Codec::of("shop.Item").message), "{\n  \"name\": \"\",\n  \"data\": \"\",\n  \"part\": {}\n}");
}

#[test]
fn a_template_makes_up_no_element() {
    let order: serde_json::Value = serde_json::from_str(&template(&Codec::of("shop.Order").message)).unwrap();
    for (field, empty) in [("colours", "[]"), ("items", "[]"), ("labels", "{}"), ("byFlag", "{}")] {
        assert_eq!(order[field].to_string(), empty);
    }
}

#[test]
fn members_in_any_order_give_the_same_bytes() {
    let order = Codec::of("shop.Order");
    let long = format!(r#""item":{{"part":{{}},"name":"{}"}}"#, "x".repeat(20_000));
    let mut members = [r#""count":1"#, r#""big":0"#, &long, r#""tags":["a","b"]"#, r#""phone":2"#, r#""span":"1s""#];
    let encode = |members: &[&str]| order.encode(&format!("{{{}}}", members.join(" , "))).unwrap();
    let (expected, mut rng) = (encode(&members), fastrand::Rng::with_seed(4));
    for _ in 0..50 {
        rng.shuffle(&mut members);
        assert_eq!(encode(&members), expected);
    }
}

#[test]
fn floats_and_times_are_written_as_the_standard_library_and_prost_write_them() {
    fn shortest(number: impl Into<f64> + Copy + std::fmt::Display + std::fmt::LowerExp) -> String {
        if (1e-6..1e21).contains(&number.into().abs()) { format!("{number}") } else { format!("{number:e}") }
    }
    let (order, mut rng) = (Codec::of("shop.Order"), fastrand::Rng::with_seed(5));
    for _ in 0..20_000 {
        // With few bits set, many lie halfway between two shortest texts.
        let ratio = f32::from_bits(rng.u32(90 << 23..200 << 23) & !0 << rng.u32(..24));
        let price = -f64::from_bits(rng.u64(990 << 52..1100 << 52) & !0 << rng.u32(..53));
        let nanos = rng.i32(0..1_000_000_000);
        let time = prost_types::Timestamp {
            seconds: rng.i64(-62_135_596_800..=253_402_300_799),
            nanos: nanos - nanos % 10_i32.pow(rng.u32(..10)),
        };
        let mut encoded = Vec::new();
        prost::encoding::float::encode(12, &ratio, &mut encoded);
        prost::encoding::double::encode(13, &price, &mut encoded);
        prost::encoding::message::encode(40, &time, &mut encoded);
        let expected = format!(r#"{{"ratio":{},"price":{},"time":"{time}"}}"#, shortest(ratio), shortest(price));
        assert_eq!(order.decode(&encoded).unwrap(), expected);
    }
}
