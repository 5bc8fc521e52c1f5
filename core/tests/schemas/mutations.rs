//! Damaged input is refused or read, and never panics.

use crate::{Codec, shop_set};
use allcall_core::Code;
use allcall_core::schema::{CellOptions, Columns, Schema, template};
use fastrand::Rng;
use futures_util::FutureExt;

fn mutated(rng: &mut Rng, original: &[u8]) -> Vec<u8> {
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

#[test]
fn whatever_is_encoded_decodes_and_whatever_is_decoded_is_json() {
    let (order, mut rng) = (Codec::of("shop.Order"), Rng::with_seed(1));
    let text = template(&order.message).replace([' ', '\n'], "").replace("\"\"", "\"YQ\"").replace("\":0", "\":12");
    let encoded = order.encode(&text).unwrap();
    let mut read = [0, 0];
    for _ in 0..2000 {
        if let Ok(encoded) = order.encode(&String::from_utf8_lossy(&mutated(&mut rng, text.as_bytes()))) {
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
