//! HPACK: what decodes, decodes as in another implementation, and what is encoded comes back.

#![no_main]

use allcall_transports::http2::hpack::{Decoder, Encoder};

type Fields = Vec<(Vec<u8>, Vec<u8>)>;

fn decode(decoder: &mut Decoder, block: &[u8]) -> Option<Fields> {
    let mut fields = Vec::new();
    decoder.decode(block, |name, value| fields.push((name.to_vec(), value.to_vec())))?;
    Some(fields)
}

/// Each block is preceded by its length.
fn blocks(mut input: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let length = usize::from(*input.split_off_first()?);
        input.split_off(..length.min(input.len()))
    })
}

fn decodes_like_the_other(input: &[u8]) {
    let (mut ours, mut other) = (Decoder::default(), loona_hpack::Decoder::new());
    for block in blocks(input) {
        let changes = ours.changes();
        let Some(fields) = decode(&mut ours, block) else { return };
        if ours.changes() == changes {
            assert_eq!(decode(&mut ours, block).as_ref(), Some(&fields), "such a block is remembered");
        }
        // The other refuses a block that has no field after a change of size.
        let block = [block, b"\x88"].concat();
        assert_eq!(other.decode(&block).expect("the other decodes it")[..fields.len()], fields);
    }
}

fn comes_back(input: &[u8]) {
    let (mut encoder, mut ours, mut other) = (Encoder::default(), Decoder::default(), loona_hpack::Decoder::new());
    for field in blocks(input) {
        let [how, text @ ..] = field else { continue };
        let text = String::from_utf8_lossy(text);
        let (name, value) = text.split_once('=').unwrap_or((":path", &text));
        if *how == u8::MAX {
            encoder.limit_table(16 * text.len());
        }
        let mut block = Vec::new();
        encoder.begin_block(&mut block);
        match how % 3 {
            0 => encoder.write_recurring(&mut block, name, value),
            1 => encoder.write_varying(&mut block, name, value),
            _ => encoder.write_secret(&mut block, name, value),
        }
        let expected = vec![(name.into(), value.into())];
        assert_eq!(decode(&mut ours, &block).as_ref(), Some(&expected));
        assert_eq!(other.decode(&block).expect("the other decodes it"), expected);
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    decodes_like_the_other(input);
    comes_back(input);
});
