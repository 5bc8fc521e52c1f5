use super::{Decoder, Encoder, huffman};

fn hex(text: &str) -> Vec<u8> {
    let digits: Vec<u8> = text.bytes().filter(|byte| *byte != b' ').collect();
    digits.chunks(2).map(|pair| u8::from_str_radix(str::from_utf8(pair).unwrap(), 16).unwrap()).collect()
}

fn decode(decoder: &mut Decoder, block: &[u8]) -> Option<String> {
    let mut lines = Vec::new();
    decoder.decode(block, |name, value| lines.push(format!("{}={}", name.escape_ascii(), value.escape_ascii())))?;
    Some(lines.join(" "))
}

#[test]
fn the_specifications_huffman_examples_decode_and_evict() {
    // RFC 7541, appendix C.6, whose table has 256 bytes.
    let mut decoder = Decoder::default();
    assert_eq!(decode(&mut decoder, &hex("3fe101")).unwrap(), "");
    let rest = "cache-control=private date=Mon, 21 Oct 2013 20:13:21 GMT location=https://www.example.com";
    let first = "4882 6402 5885 aec3 771a 4b61 96d0 7abe 9410 54d4 44a8 2005 9504 0b81 66e0 82a6 2d1b ff6e 919d 29ad \
                 1718 63c7 8f0b 97c8 e9ae 82ae 43d3";
    assert_eq!(decode(&mut decoder, &hex(first)).unwrap(), format!(":status=302 {rest}"));
    assert_eq!(decode(&mut decoder, &hex("4883 640e ffc1 c0bf")).unwrap(), format!(":status=307 {rest}"));
    assert_eq!(decode(&mut decoder, &hex("c2")), None, "`:status: 302` was evicted");
}

#[test]
fn every_byte_decodes_from_another_encoders_code() {
    // From Python's hpack package: the bytes 0 to 255.
    let encoded = "\
        ffc7fffd8fffffe2fffffe3fffffe4fffffe5fffffe6fffffe7fffffe8ffffeafffffff3fffffa7fffffabffffffdfffffebfffffecf\
        ffffedfffffeefffffefffffff0ffffff1ffffff2fffffffbfffffcffffffd3fffffd7fffffdbfffffdffffffe3fffffe7fffffebfff\
        ffed4fe3f9ffaffcabf1febfafefe7fdfd2cbb00089969b71d79fb9f7fff20ffbff3ff50ddbd7f061c58f265cd9f469d5af66dddbf87\
        1e5f9cff7ff7fffc3ff9ffe45fff4719242cb34e6e9d68a6a3d7dac426defe3cfaf7fffbfe7ffbffdffffffcfffe6ffff4bfff9ffffa\
        3fffd3ffff53fffd5ffffb3fffeb7fffdaffffb7ffff73fffeeffffdeffffebffffbfffffd9ffffdbfffebffffe0ffffeeffffc3ffff\
        8bffff1ffffe4fffee7fffb1ffff97fffd9ffffcdffff9fffffbffffdafffeeffff4ffffb7fffee7fffe8ffffd3fffdeffffd5fffeef\
        fffbdffffe1fffdfffff7fffff5ffffecffff07fff87fffe0ffff17fffedffff87ffff77fffeffffeaffff8bfffe3ffff93ffff87fff\
        cbffff37ffff1fffff83ffffe1fffebfffe3ffff3fffff2ffffa3ffffd9fffff17ffffc7fffff27ffffdefffffbffffff2fffff8ffff\
        fb7fff97fff8fffffe6fffffc1fffff87ffffe7fffffc5ffffe5fffe4ffff2fffffd1fffff4ffffffefffffe3fffffc9fffff97fffb3\
        ffffcffffb7fffcdffff4ffff9ffffd1ffffcffffeaffffafffffddffffeffffff4fffff5fffffabffffa7ffffd7fffff9bffffecfff\
        ffb7fffff3fffffe8fffffd3fffffabfffff5fffffff7ffffecfffffdbfffffbbfffff7ffffff0fffffbbf";
    let mut decoded = Vec::new();
    huffman::decode(&hex(encoded), &mut decoded).unwrap();
    assert_eq!(decoded, (0..=255).collect::<Vec<u8>>());
}

#[test]
fn what_is_not_hpack_is_refused() {
    for (why, block) in [
        ("index 0", "80"),
        ("an index past the table", "be"),
        ("an endless integer", "ff ffff ffff ff01"),
        ("a string cut short", "00 05 6162"),
        ("a table above the limit", "3fe2 1f"),
        ("a change of size after a field", "88 20"),
        ("padding with a zero", "01 81 00"),
        ("a whole byte of padding", "01 82 07ff"),
        ("the end-of-string symbol", "01 84 ffff ffff"),
    ] {
        assert_eq!(decode(&mut Decoder::default(), &hex(block)), None, "{why}");
    }
}

#[test]
fn an_encoders_blocks_decode_while_its_table_fills_and_shrinks() {
    let (mut encoder, mut decoder) = (Encoder::default(), Decoder::default());
    for round in 0..300 {
        if let Some(size) = [(150, 100), (250, 0)].iter().find_map(|&(at, size)| (at == round).then_some(size)) {
            encoder.limit_table(size);
        }
        let (path, timeout, mut block) = (format!("/a.B/M{}", round % 120), format!("{round}m"), Vec::new());
        let token = "t".repeat(round);
        encoder.begin_block(&mut block);
        encoder.write_recurring(&mut block, ":path", &path);
        encoder.write_varying(&mut block, "grpc-timeout", &timeout);
        encoder.write_secret(&mut block, "authorization", &token);
        let expected = format!(":path={path} grpc-timeout={timeout} authorization={token}");
        assert_eq!(decode(&mut decoder, &block).unwrap(), expected);
    }
}
