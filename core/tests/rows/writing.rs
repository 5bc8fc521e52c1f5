//! Result rows as CSV.

use crate::CHECK;
use allcall_core::Outcome;
use allcall_core::rows::{Notes, Preview, ResultRow, WriteOptions, Writer};
use futures_util::FutureExt;
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

const START: [&str; 6] = ["index", "address", "method", "code", "status", "message"];
const END: [&str; 4] = ["details", "attempts", "elapsed_ms", "sent"];

fn writer(columns: &[&str], options: WriteOptions) -> Result<Writer, String> {
    let names = START.iter().chain(columns).chain(&END).map(|&name| name.to_owned()).collect();
    Writer::csv_under(names, &Preview::default(), options).map_err(|error| error.message().to_owned())
}

/// The cells between `message` and `attempts`.
fn cells(writer: &mut Writer, response: &str) -> String {
    let row =
        ResultRow::of(Outcome::new("a:1", CHECK, Ok("".into())), |_| Ok(response.to_owned())).now_or_never().unwrap();
    let mut out = Vec::new();
    writer.write(&row, &mut out);
    let line = String::from_utf8(out).unwrap();
    line.strip_prefix(&format!("0,a:1,{CHECK},0,OK,,")).unwrap().strip_suffix(",1,0.000,\n").unwrap().to_owned()
}

#[test]
fn a_value_without_a_column_is_kept_and_told() {
    let notes = Notes::default();
    let mut split = writer(&["response.id", "response.balance"], WriteOptions::new().notes(&notes)).unwrap();
    for _ in 0..2 {
        assert_eq!(
            cells(&mut split, r#"{"id":"bob","note":"new","balance":20}"#),
            r#"bob,20,"{""response.note"":""new""}""#
        );
    }
    assert_eq!(cells(&mut split, r#"{"id":"ann"}"#), "ann,,");
    assert_eq!(notes.take().len(), 1);

    let mut whole = writer(&["response", "response.id"], WriteOptions::new()).unwrap();
    assert_eq!(cells(&mut whole, r#"{"note":1}"#), r#""{""note"":1}",,"#);
}

#[test]
fn an_earlier_header_must_have_room_for_the_rows() {
    assert!(writer(&["response"], WriteOptions::new().metadata(true)).unwrap_err().contains("no column for `headers`"));
}

#[test]
fn the_formula_guard_can_be_turned_off() {
    for (has_guard, expected) in [(true, r#"'+4712345678,"'@bob,""b""","#), (false, r#"+4712345678,"@bob,""b""","#)] {
        let mut writer =
            writer(&["response.phone", "response.user"], WriteOptions::new().formula_guard(has_guard)).unwrap();
        assert_eq!(cells(&mut writer, r#"{"phone":"+4712345678","user":"@bob,\"b\""}"#), expected);
    }
}
