//! Requests from values that are not text: the same bytes as from JSON, merged over a base, and with typed cells.

use crate::Codec;
use crate::mutations::{mutated, order_with_everything};
use allcall_core::schema::{CellOptions, DecimalMark, JsonTree};
use allcall_core::{Bytes, Status};
use fastrand::Rng;
use futures_util::FutureExt;

impl Codec {
    fn encode_tree(&self, text: &str, base: Option<&str>, cells: Option<&CellOptions>) -> Result<Bytes, Status> {
        let tree = JsonTree::new(text).ok_or_else(|| Status::invalid_argument("it is not JSON"))?;
        self.json.encode_trees(&self.message, |encoder| encoder.encode(&tree, base, cells)).now_or_never().unwrap()
    }

    fn tree_through(&self, text: &str, base: Option<&str>, cells: Option<&CellOptions>) -> String {
        let decoded = self.encode_tree(text, base, cells).and_then(|encoded| self.decode(&encoded));
        decoded.unwrap_or_else(|error| error.message().to_owned())
    }
}

#[test]
fn a_tree_gives_the_bytes_that_its_json_gives() {
    let (order, mut rng) = (Codec::of("shop.Order"), Rng::with_seed(3));
    let text = order_with_everything(&order).replace(r#""extra":{}"#, r#""extra":{"a":[1,"x",null,{"b":true}]}"#);
    assert_eq!(order.encode_tree(&text, None, None).unwrap(), order.encode(&text).unwrap());
    let mut fitting = 0;
    for _ in 0..2000 {
        let damaged = String::from_utf8_lossy(&mutated(&mut rng, text.as_bytes())).into_owned();
        let encoded = order.encode(&damaged).ok();
        fitting += usize::from(encoded.is_some());
        assert_eq!(order.encode_tree(&damaged, None, None).ok(), encoded, "{damaged}");
        if encoded.is_some() {
            assert_eq!(order.encode_tree(&damaged, Some(&damaged), None).ok(), encoded, "over itself: {damaged}");
        }
    }
    assert!(fitting > 20, "{fitting}");
}

#[test]
fn a_row_is_merged_over_its_base() {
    let order = Codec::of("shop.Order");
    for (base, row, merged) in [
        (r#"{"count":5,"paid":true}"#, r#"{"count":0}"#, r#"{"paid":true}"#),
        (r#"{"count":5}"#, r#"{"count":null}"#, r#"{"count":5}"#),
        (r#"{"example_field":"a"}"#, r#"{"exampleField":"b"}"#, r#"{"exampleField":"b"}"#),
        (r#"{"tags":["a","b"]}"#, r#"{"tags":["c"]}"#, r#"{"tags":["c"]}"#),
        (r#"{"numbers":[1]}"#, r#"{"numbers":[]}"#, "{}"),
        (
            r#"{"item":{"name":"a","data":"YQ=="}}"#,
            r#"{"item":{"name":"b"}}"#,
            r#"{"item":{"name":"b","data":"YQ=="}}"#,
        ),
        (r#"{"labels":{"a":"1","b":"2"}}"#, r#"{"labels":{"a":"3"}}"#, r#"{"labels":{"a":"3","b":"2"}}"#),
        (r#"{"email":"a@b"}"#, r#"{"phone":7}"#, r#"{"phone":"7"}"#),
        (r#"{"extra":{"a":{"b":1,"c":2}}}"#, r#"{"extra":{"a":{"b":3}}}"#, r#"{"extra":{"a":{"b":3,"c":2}}}"#),
        (r#"{"span":"5s"}"#, r#"{"span":"0.5s"}"#, r#"{"span":"0.500s"}"#),
    ] {
        assert_eq!(order.tree_through(row, Some(base), None), merged, "{row} over {base}");
    }
}

#[test]
fn text_from_a_table_is_typed_by_the_field_that_it_goes_into() {
    let (order, cells) = (Codec::of("shop.Order"), CellOptions::new().decimal_mark(DecimalMark::Comma));
    let through = |row| order.tree_through(row, Some(r#"{"count":5}"#), Some(&cells));
    for (row, typed) in [
        (
            r#"{"count":" 1.234 ","paid":"yes","colour":"dark green"}"#,
            r#"{"count":1234,"paid":true,"colour":"DARK_GREEN"}"#,
        ),
        (r#"{"count":"","price":"NULL","exampleField":"007"}"#, r#"{"exampleField":"007","count":5}"#),
        (r#"{"loose":["1,5","2"],"numbers":"[1, 2]"}"#, r#"{"count":5,"numbers":[1,2],"loose":[1.5,2]}"#),
        (
            r#"{"span":"5m","boxed":"12","item":"{\"name\":\"a\"}"}"#,
            r#"{"count":5,"item":{"name":"a"},"span":"300s","boxed":"12"}"#,
        ),
        (r#"{"extra":{"zip":"12345"}}"#, r#"{"count":5,"extra":{"zip":"12345"}}"#),
        (r#"{"numbers":["1","","3"]}"#, "field `numbers[1]`: an item of a list cannot be an empty cell"),
        (r#"{"paid":"maybe"}"#, r#"field `paid`: "maybe" is not true, false, yes, no, 1 or 0"#),
    ] {
        assert_eq!(through(row), typed, "{row}");
    }
}
