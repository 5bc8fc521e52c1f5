//! The three ways from a reply to an array agree: straight from its bytes, through jq, and through a Parquet file.

use crate::{ECHO, columns, empty_rows, encode, journal, jq, options, table, values};
use allcall_core::schema::BytesAs;
use allcall_core::sim::Script;
use fastrand::Rng;

const INTEGERS: &[&str] = &["0", "1", "-1", "300", "2147483647", "-2147483648"];
const LONG: &[&str] = &["0", "-9007199254740993", "9223372036854775807", "-9223372036854775808"];
const FLOATS: &[&str] = &["0", "-0.0", "0.1", "7.038531e-26", "3e38", "16777216", "\"NaN\"", "\"-Infinity\""];
const TEXTS: &[&str] = &["\"\"", "\"a\"", "\"é\\\"\\n\"", "\"NaN\"", "\"null\""];
const BYTES: &[&str] = &["\"\"", "\"AACAPw==\"", "\"/wAA/wAAwH8=\"", "\"YWJj\""];
const COLOURS: &[&str] = &["0", "1", "-1", "7"];
const ITEMS: &[&str] = &["{}", r#"{"name": "a", "data": "/w=="}"#, r#"{"part": {"name": "b", "part": {}}}"#];

/// The fields of an order, and some values of each.
const FIELDS: &[(&str, &[&str])] = &[
    ("exampleField NAME email", TEXTS),
    ("count delta signedFixed maybe", INTEGERS),
    ("big bigDelta bigSignedFixed phone boxed", LONG),
    ("small fixed", &["0", "4294967295"]),
    ("huge bigFixed", &["0", "18446744073709551615"]),
    ("ratio price", FLOATS),
    ("paid boxedFlag", &["true", "false"]),
    ("blob boxedBlob", BYTES),
    ("colour", COLOURS),
    ("item pigeon", ITEMS),
    ("[items", ITEMS),
    ("[numbers", INTEGERS),
    ("[loose", FLOATS),
    ("[tags", TEXTS),
    ("[colours", COLOURS),
    ("labels", &[r#"{"b": "1", "a": ""}"#, r#"{"a": "2", "": "3"}"#]),
    ("byId", &[r#"{"10": {}, "-1": {"name": "a"}}"#, r#"{"9": {"part": {}}}"#]),
    ("byFlag", &[r#"{"true": 1, "false": 0}"#]),
    ("blobs", &[r#"{"a": "/w=="}"#]),
    ("time", &["\"1970-01-01T00:00:00Z\"", "\"1969-12-31T23:59:59.999999999Z\"", "\"2261-01-31T09:30:00.5Z\""]),
    // These have one sign, so that any two merge into a valid duration.
    ("span", &["\"0s\"", "\"-1.000000001s\"", "\"-86400s\""]),
    ("mask", &["\"a.bC,d\""]),
    ("extra", &["{}", r#"{"a": [1, null, "x"]}"#]),
    ("anything", &["null", "1.5", "\"a\"", "[]"]),
    ("attachment", &[r#"{"@type": "x/shop.Item", "name": "a"}"#, r#"{"@type": "x/un.Known", "@value": "CAE="}"#]),
];

const SELECTIONS: &[&str] = &[
    ".",
    ".item",
    ".ratio",
    ".anything",
    "{big, huge, price, ratio, blob, colour, maybe, phone, email, boxed, boxed_blob, time, span, extra, attachment}",
    "{first: .items[0], last: .numbers[-1], far: .tags[2], deep: .item.part.name, label: .labels.a, byId, byFlag}",
    "{names: [.items[].name], parts: (.items | map(.part)), values: [.byId[]], loose, colours}",
    "{tags: (.tags | length), letters: (.NAME | length), labels: (.labels | length), none: (.maybe == null)}",
    "{more: (.count > 1), less: (.maybe <= -1), red: (.colour == \"RED\"), before: (.email < \"b\"), set: (.item != null)}",
    ".blob | unpack(\"f32\")",
];

/// Several encoded orders in a row are one order, with its fields out of order, repeated and merged.
fn reply(random: &mut Rng) -> Vec<u8> {
    let mut encoded = Vec::new();
    for _ in 0..random.usize(..25) {
        let (names, values) = random.choice(FIELDS).unwrap();
        let name = random.choice(Vec::from_iter(names.split(' '))).unwrap();
        let count = if name.starts_with('[') { random.usize(..4) } else { 1 };
        let value = Vec::from_iter((0..count).map(|_| *random.choice(*values).unwrap())).join(",");
        let json = match name.strip_prefix('[') {
            Some(name) => format!(r#"{{"{name}": [{value}]}}"#),
            None => format!(r#"{{"{name}": {value}}}"#),
        };
        encoded.extend(encode("shop.Order", &json));
    }
    encoded
}

#[test]
fn every_way_gives_the_same_arrays() {
    for seed in 0..6 {
        let mut random = Rng::with_seed(seed);
        let encoded = Vec::from_iter((0..40).map(|_| reply(&mut random)));
        let replies = || Vec::from_iter(encoded.iter().cloned().map(Script::reply));
        let bytes = [BytesAs::Base64, BytesAs::Hex, BytesAs::Text][seed as usize % 3];
        let options = options(ECHO).bytes(bytes).proto_names(seed % 2 == 1).default_values(seed == 4);
        for code in SELECTIONS.iter().filter(|code| bytes != BytesAs::Text || !code.contains("unpack")) {
            let options = options.clone().select(jq(code));
            let direct = columns(options.clone(), None, 40, replies()).unwrap();
            // This is no path, so the job runs jq on JSON.
            let general = columns(options.clone().select(jq("select(true)")), None, 40, replies()).unwrap();
            assert_eq!(values(&direct, "response"), values(&general, "response"), "{seed} {code}");
            assert_eq!(direct, general, "{seed} {code}");
            assert!(direct.column(2).null_count() < 40, "{seed} {code}");

            let (lines, types) = journal(options, empty_rows(40), replies());
            let file = table(&lines, &types, bytes);
            assert_eq!(values(&file, "response"), values(&direct, "response"), "{seed} {code}");
            assert!(file["response"].data_type().equals_datatype(direct["response"].data_type()), "{seed} {code}");
        }
        for each in [".items[]", ".loose[]", ".labels[]", ".items[] | {name, part}"] {
            let [direct, general] = [each.to_owned(), format!("{each} | select(true)")]
                .map(|each| columns(options.clone().each(jq(&each)), None, 40, replies()).unwrap());
            assert_eq!(direct, general, "{seed} {each}");
        }
    }
}

#[test]
fn a_damaged_reply_never_succeeds_with_another_value() {
    let mut random = Rng::with_seed(1);
    let damaged = |_| {
        let mut encoded = reply(&mut random);
        encoded.push(0x10);
        encoded.push(1);
        let at = random.usize(..encoded.len());
        encoded[at] ^= 1 << random.u8(..8);
        encoded
    };
    let encoded = Vec::from_iter((0..500).map(damaged));
    let [direct, general] = [".", "select(true)"].map(|code| {
        let replies = encoded.iter().cloned().map(Script::reply).collect();
        columns(options(ECHO).select(jq(code)), None, encoded.len(), replies).unwrap()
    });
    assert_eq!(values(&direct, "status"), values(&general, "status"));
    assert_eq!(values(&direct, "response"), values(&general, "response"));
    assert!((50..450).contains(&direct.column(2).null_count()));
}
