//! What expressions over a table's rows need: strict columns, packed numbers and files.

use crate::{assert_fails, assert_gives, decoded, shown};
use allcall_jq::{Expression, Value};
use allcall_schema::BytesAs;
use std::sync::Arc;

#[test]
fn a_name_that_is_no_column_is_an_error() {
    let row = Value::row([("Sepal Length", Value::text("5.1")), ("id", Value::whole(7))]);
    assert_gives(
        &row,
        &[
            (".sepal_length, .ID", r#""5.1" 7"#),
            (r#"has("x"), (.x? // 0), (if has("x") then .x else 1 end)"#, "false 0 1"),
            (".x = 1 | del(.id)", r#"{"Sepal Length":"5.1","x":1}"#),
        ],
    );
    assert_fails(&row, &[(".sepal_lenght", "the table has no column `sepal_lenght`; did you mean `Sepal Length`?")]);
    let check = |code| Expression::parse(code).unwrap().check(&Value::list([row.clone()])).map(drop);
    assert!(check("map(if .id > 9 then .di else 0 end)").is_err());
    assert!(check(r#"map(if has("x") then .x else 0 end)"#).is_ok());
}

/// The packed forms are those of Python's `struct.pack`, and for bf16 the upper half of an f32.
#[test]
fn numbers_are_packed_little_endian_and_come_back() {
    for (name, numbers, base64) in [
        ("i8", "[-128,127]", "gH8="),
        ("u8", "[0,255]", "AP8="),
        ("i16", "[-2,258]", "/v8CAQ=="),
        ("u16", "[65535]", "//8="),
        ("i32", "[-2147483648]", "AAAAgA=="),
        ("u32", "[4294967295]", "/////w=="),
        ("i64", "[-9223372036854775808]", "AAAAAAAAAIA="),
        ("u64", "[18446744073709551615]", "//////////8="),
        ("f16", "[1.5,-2]", "AD4AwA=="),
        ("bf16", "[1.5]", "wD8="),
        ("f32", r#"[1.5,"Infinity"]"#, "AADAPwAAgH8="),
        ("f64", "[0.1]", "mpmZmZmZuT8="),
    ] {
        let (pack, unpack, packed) =
            (format!(r#"pack("{name}")"#), format!(r#"unpack("{name}")"#), format!(r#""{base64}""#));
        assert_gives(&Value::json(numbers), &[(&pack, &packed), (&format!("{pack} | {unpack}"), numbers)]);
        assert_gives(&Value::json(&packed), &[(&unpack, numbers)]);
    }
    assert_gives(
        &Value::json(r#"[["1", 2], [true]]"#),
        &[(r#"pack("u8") | length, .[1:], . + ."#, r#"3 "AgE=" "AQIBAQIB""#)],
    );
    assert_fails(
        &Value::null(),
        &[
            (r#"[256] | pack("u8")"#, "256 does not fit u8"),
            (r#"[-129] | pack("i8")"#, "does not fit"),
            (r#"[1.5] | pack("i32")"#, "does not fit"),
            (r#"[1e39] | pack("f32")"#, "does not fit"),
            (r#"[1, null] | pack("f32")"#, "null does not fit f32"),
            (r#"[""] | pack("f32")"#, "does not fit"),
            (r#""AAA=" | unpack("f32")"#, "2 bytes are not a whole number of f32"),
            (r#"[] | pack("float")"#, "there are i8, i16"),
        ],
    );
}

#[test]
fn a_bytes_field_is_unpacked_however_it_is_printed() {
    for form in [BytesAs::Base64, BytesAs::Hex, BytesAs::Text] {
        for (base64, numbers) in [("QUFBQQ==", "[65,65,65,65]"), ("/wA=", "[255,0]")] {
            let reply = decoded("test.Reply", &format!(r#"{{"blob":"{base64}"}}"#), false, form);
            assert_gives(&reply, &[(r#".blob | unpack("u8")"#, numbers)]);
        }
    }
}

#[test]
fn files_are_read_only_through_the_function_that_is_handed_over() {
    assert_fails(&Value::null(), &[(r#"file("a")"#, "there is no function `file`")]);
    let read = |path: &str| if path == "a" { Ok(vec![0xff, 0]) } else { Err(std::io::ErrorKind::NotFound.into()) };
    let file = Expression::parse_with_files("file(.)", Arc::new(read)).unwrap();
    assert_eq!(file.run(&Value::text("a")).unwrap()[0].to_bytes(), Some(vec![0xff, 0]));
    assert_eq!(shown(file.run(&Value::text("b"))), Err("cannot read b: entity not found".to_owned()));
}

#[test]
fn a_decimal_keeps_its_digits_and_computes_as_a_number() {
    let row = Value::row([("price", Value::decimal("1.50")), ("tax", Value::decimal("10.25"))]);
    let cases = [
        (".price", r#""1.50""#),
        (r#""\(.price) EUR""#, r#""1.50 EUR""#),
        ("[.price * 2, .price + .tax, .tax - 1, .price / .price, -.price]", "[3,11.75,9.25,1,-1.5]"),
        ("[.price > 5, .price == 1.5, .price < .tax, (.price | type)]", r#"[false,true,true,"number"]"#),
        (r#"[.tax, "a", 2, .price] | sort"#, r#"["1.50",2,"10.25","a"]"#),
        ("[.price | floor, tonumber]", "[1,1.5]"),
    ];
    assert_gives(&row, &cases);
}

#[test]
fn a_cell_without_a_value_fails_only_the_expression_that_reads_it() {
    let row = Value::row([("id", Value::whole(1)), ("name", Value::unreadable("the cell holds #N/A"))]);
    assert_gives(&row, &[(".id", "1"), (r#"try .name catch "none""#, r#""none""#)]);
    assert_fails(&row, &[(r#""Dear \(.name)""#, "column `name`: the cell holds #N/A")]);
}
