//! Damaged input is refused or read, and never panics.

use crate::{Codec, set, shop_set};
use allcall_core::Code;
use allcall_core::schema::{CellOptions, Columns, Schema, parse_proto, template};
use fastrand::Rng;
use futures_util::FutureExt;

pub(crate) fn mutated(rng: &mut Rng, original: &[u8]) -> Vec<u8> {
    let mut bytes = original.to_vec();
    for _ in 0..rng.usize(1..3) {
        let (at, other) = (rng.usize(..bytes.len()), original[rng.usize(..original.len())]);
        match rng.u8(..8) {
            0 => drop(bytes.remove(at)),
            1 => bytes.insert(at, other),
            2 | 3 => bytes[at] ^= 1 << rng.u8(..8),
            _ => bytes[at] = other,
        }
    }
    bytes
}

/// The JSON of an order in which most fields are set.
pub(crate) fn order_with_everything(order: &Codec) -> String {
    let text = template(&order.message).replace([' ', '\n'], "").replace("\"\"", "\"YQ\"").replace("\":0", "\":12");
    text.replace(r#""items":[]"#, r#""items":[{"name":"a"},{}]"#)
        .replace(r#""numbers":[]"#, r#""numbers":[1,-2]"#)
        .replace(r#""labels":{}"#, r#""labels":{"a":"b\n"}"#)
        .replace(r#""byId":{}"#, r#""byId":{"1":{},"2":{}}"#)
}

#[test]
fn whatever_is_encoded_decodes_and_whatever_is_decoded_is_json() {
    let (order, mut rng) = (Codec::of("shop.Order"), Rng::with_seed(1));
    let text = order_with_everything(&order);
    let encoded = order.encode(&text).unwrap();
    let mut read = [0, 0];
    for _ in 0..2000 {
        let damaged = String::from_utf8_lossy(&mutated(&mut rng, text.as_bytes())).into_owned();
        if let Ok(encoded) = order.encode(&damaged) {
            serde_json::from_str::<&serde_json::value::RawValue>(&damaged).expect(&damaged);
            order.decode(&encoded).unwrap();
            read[0] += 1;
        }
        if let Ok(text) = order.decode(&mutated(&mut rng, &encoded)) {
            serde_json::from_str::<serde_json::Value>(&text).expect(&text);
            read[1] += 1;
        }
    }
    assert!(read.iter().all(|count| (20..1980).contains(count)), "{read:?}");
}

#[test]
fn a_damaged_descriptor_set_that_loads_can_be_used() {
    let (set, mut rng) = (shop_set(), Rng::with_seed(2));
    let (mut loaded, mut messages, mut templates_encoded) = (0, 0, 0);
    for _ in 0..400 {
        let Ok(schema) = Schema::from_descriptor_set(&mutated(&mut rng, &set)) else { continue };
        loaded += 1;
        for message in schema.pool().all_messages().filter(|message| !message.full_name().starts_with("google.")) {
            let json = schema.json().default_values(true);
            // Damage can leave a field without its type, which is refused. The empty message always fits.
            let encoded = match json.encode(&message, &template(&message)).now_or_never().unwrap() {
                Ok(encoded) => {
                    templates_encoded += 1;
                    encoded
                }
                Err(refusal) => {
                    assert_eq!(refusal.code(), Code::InvalidArgument, "{refusal}");
                    Default::default()
                }
            };
            let mut text = String::new();
            assert_eq!(json.decode(&message, &encoded, &mut text).now_or_never(), Some(Ok(())), "{}", message.name());
            serde_json::from_str::<serde_json::Value>(&text).expect(&text);
            messages += 1;
        }
    }
    assert!(loaded > 20, "{loaded}");
    assert!(templates_encoded > messages * 9 / 10, "{templates_encoded} of {messages}");
}

#[test]
fn a_damaged_cell_gives_json_or_an_error() {
    let (order, mut rng) = (Codec::of("shop.Order"), Rng::with_seed(3));
    let columns = Columns::new(&order.message, &["price", "big", "time"], &CellOptions::new()).unwrap();
    for _ in 0..3000 {
        let mut cells = ["−1\u{a0}234.5", "1.5e+10", "31 Jan 2030 2:30:00.5 PM +05:30"].map(str::to_owned);
        let cell = &mut cells[rng.usize(..3)];
        *cell = String::from_utf8_lossy(&mutated(&mut rng, cell.as_bytes())).into_owned();
        if let Ok(text) = columns.to_json(&cells) {
            assert!(!order.through(&text).contains("not valid JSON"), "{text}");
        }
    }
}

#[test]
fn cells_encode_as_their_json_does() {
    let (order, mut rng) = (Codec::of("shop.Order"), Rng::with_seed(6));
    let (names, values): (Vec<_>, Vec<_>) = [
        ("time", "2030-01-31 09:30:00.25+05:30"),
        ("item.part.data", "YQ=="),
        ("price", "-1234.5"),
        ("item.name", "a\"b"),
        ("colour", "dark green"),
        ("labels.a", "v"),
        ("extra.k", "1"),
        ("tags", r#"["a"]"#),
        ("email", " "),
        ("pigeon.part", "null"),
        ("boxedBlob", "YQ"),
        ("span.seconds", "3"),
    ]
    .into_iter()
    .unzip();
    let columns = Columns::new(&order.message, &names, &CellOptions::new()).unwrap();
    let mut encoded = 0;
    for _ in 0..3000 {
        let cell = |value: &&str| match rng.u8(..16) {
            0 if value.len() > 2 => String::from_utf8_lossy(&mutated(&mut rng, value.as_bytes())).into_owned(),
            0..8 => String::new(),
            _ => (*value).to_owned(),
        };
        let cells: Vec<String> = values.iter().map(cell).collect();
        let direct = order.json.encode_cells(&columns, &cells).now_or_never().unwrap();
        encoded += usize::from(direct.is_ok());
        assert_eq!(direct, columns.to_json(&cells).and_then(|json| order.encode(&json)), "{cells:?}");
    }
    assert!((1000..2900).contains(&encoded), "{encoded}");
}

#[test]
fn a_damaged_proto_file_is_refused_at_one_of_its_lines_or_parsed() {
    let table = include_str!("../../../tests/fixtures/schemas/beside_protoc.txt");
    let (mut rng, mut parsed) = (Rng::with_seed(7), 0);
    for (_, source) in table.split("\n=== ").skip(1).filter_map(|case| case.split_once('\n')) {
        for round in 0..100 {
            let damaged = String::from_utf8_lossy(&mutated(&mut rng, source.as_bytes())).into_owned();
            match parse_proto("a.proto", &damaged) {
                Err(error) => assert!(error.line <= 1 + damaged.matches(['\n', '\r']).count(), "{error:?} {damaged}"),
                // Linking takes far longer than parsing.
                Ok(file) if round % 10 == 0 => {
                    let Ok(schema) = Schema::from_descriptor_set(&set([file])) else { continue };
                    Schema::from_descriptor_set(&schema.export()).expect(&damaged);
                    parsed += 1;
                }
                Ok(_) => {}
            }
        }
    }
    assert!(parsed > 20, "{parsed}");
}
