//! Numbers and dates as spreadsheets show them.

use crate::Codec;
use allcall_core::schema::{CellOptions, Columns, DateOrder, DecimalMark};

/// Asserts that each cell gives this JSON value, or an error with these words.
#[track_caller]
fn reads(column: &str, options: CellOptions, cases: &[(&str, &str)]) {
    let order = Codec::of("shop.Order");
    let columns = Columns::new(&order.message, &[column], &options).unwrap();
    for (cell, expected) in cases {
        let read = columns
            .to_json(&[cell])
            .map_or_else(|error| format!("{} ({:?})", error.message(), error.hint()), |json| order.through(&json));
        let is_right = if read.starts_with('{') {
            read == format!("{{\"{column}\":{expected}}}")
        } else {
            expected.contains(' ') && read.contains(expected)
        };
        assert!(is_right, "{cell}: {read}");
    }
}

#[test]
fn a_number_is_read_only_if_it_has_one_reading() {
    let marked = |mark| CellOptions::new().decimal_mark(mark);
    let anywhere = [
        (" 1,234.5 ", "1234.5"),
        ("0.125", "0.125"),
        ("−2E+3", "-2000"),
        ("1'000", "1000"),
        ("1,234", "could be 1234 or 1.234"),
    ];
    reads("price", marked(DecimalMark::ProbablyPoint), &anywhere);
    reads("price", marked(DecimalMark::Unknown), &anywhere);
    reads(
        "price",
        marked(DecimalMark::ProbablyPoint),
        &[("1.234", "1.234"), ("12,5", "decimal comma (Some(UseDecimalComma))"), ("nan", r#""NaN""#)],
    );
    reads(
        "price",
        marked(DecimalMark::Unknown),
        &[("1.234", "could be 1.234 or 1234"), ("12,5", "12.5"), ("1\u{a0}234,5", "1234.5")],
    );
    reads("price", marked(DecimalMark::Point), &[("1,234", "1234"), ("12,5", "not a number with a decimal point")]);
    reads("price", marked(DecimalMark::Comma), &[("1,234", "1.234"), ("1.234", "1234")]);
    reads(
        "price",
        CellOptions::new(),
        &["12%", "$5", "(5)", "5-", "1,2,3", "#N/A", "-"].map(|cell| (cell, "is not a number")),
    );

    let whole = [("007", r#""7""#), ("12.0", r#""12""#), ("1,234,567", r#""1234567""#), ("1.5", "not an integer")];
    reads("big", CellOptions::new(), &whole);
    reads("big", CellOptions::new(), &[("1.000", "could be 1.000 or 1000"), ("1.23457E+15", "lost digits")]);
}

#[test]
fn a_time_is_read_only_if_it_has_one_reading() {
    let same = [
        "2030-01-31T14:30:00Z",
        "2030-01-31 20:00:00+05:30",
        "2030/01/31 15:30 +0100",
        "31.01.2030 14:30 UTC",
        "1/31/2030 2:30 PM",
        "31 Jan 2030 14:30",
        "Thu, 31 Jan 2030 14:30:00 GMT",
        "January 31, 2030 9:30:00 AM GMT-5",
    ];
    reads("time", CellOptions::new().utc_offset(0), &same.map(|cell| (cell, r#""2030-01-31T14:30:00Z""#)));
    let refused = [
        ("01/02/2030 00:00Z", "month first (Some(ChooseDateOrder))"),
        ("2030-01-31", "no time zone"),
        ("2030-01-31 09:30 EST", "such as 2030-01-31 09:30:00Z"),
        ("47514", "not a date"),
        ("31/01/30", "four-digit year"),
        ("2030-02-30 00:00Z", "not a time"),
    ];
    reads("time", CellOptions::new(), &refused);
    let american = CellOptions::new().date_order(DateOrder::MonthFirst).utc_offset(-60);
    reads("time", american, &[("01/02/2030", r#""2030-01-02T01:00:00Z""#), ("31/01/2030", "not a time")]);
}

#[test]
fn a_cell_cannot_add_fields_of_its_own() {
    reads("tags", CellOptions::new(), &[(r#"["a"],"paid":true"#, "not valid JSON"), (r#"["a"]"#, r#"["a"]"#)]);
    reads("email", CellOptions::new(), &[(r#"","paid":"true"#, r#""\",\"paid\":\"true""#)]);
    reads("boxed", CellOptions::new(), &[("0", r#""0""#)]);
}

#[test]
fn a_duration_may_have_other_units_than_seconds() {
    let read = [("5m", "300s"), ("300ms", "0.300s"), ("-1h 30m", "-5400s"), ("1.5 us", "0.000001500s"), ("2s", "2s")];
    for (cell, seconds) in read {
        reads("span", CellOptions::new(), &[(cell, &format!("\"{seconds}\""))]);
    }
    reads("span", CellOptions::new(), &["5", "1 month", "0.5ns", "1..5h", "h"].map(|cell| (cell, "not a duration")));
}

#[test]
fn a_databases_null_is_unset_except_in_text() {
    let order = Codec::of("shop.Order");
    let names = ["count", "price", "paid", "colour", "time", "span", "tags", "boxed", "email"];
    let columns = Columns::new(&order.message, &names, &CellOptions::new()).unwrap();
    assert_eq!(columns.to_json(&["NULL"; 9]).unwrap(), r#"{"email":"NULL"}"#);
    assert_eq!(columns.to_json(&["\\N"; 9]).unwrap(), r#"{"email":"\\N"}"#);
}

#[test]
fn cells_are_read_as_postgresql_exports_them() {
    let usual = CellOptions::new;
    reads("boxedFlag", usual(), &[("t", "true"), ("f", "false"), ("Y", "true"), ("x", "is not true")]);
    let spans = [
        ("01:30:00", r#""5400s""#),
        ("-00:00:01.5", r#""-1.500s""#),
        ("1 day 02:00:00", r#""93600s""#),
        ("2 days", r#""172800s""#),
        ("1 day, 0:00:01", r#""86401s""#),
    ];
    reads("span", usual(), &spans);
    let unclear = ["01:30", "1:5:00", "1 mon 00:00:00", "-1 days +02:00:00", "-1 days 02:00:00", "1:00:00:00"];
    reads("span", usual(), &unclear.map(|cell| (cell, "not a duration")));
    reads("time", usual(), &[("2030-01-31 15:30:00.25+01", r#""2030-01-31T14:30:00.250Z""#)]);

    reads("numbers", usual(), &[("{1,-2}", "[1,-2]"), ("{1,x}", "an item that is not a number")]);
    reads("loose", usual().decimal_mark(DecimalMark::Comma), &[("{1.234,NaN}", r#"[1.234,"NaN"]"#)]);
    reads("colours", usual(), &[("{red,dark_green}", r#"["RED","DARK_GREEN"]"#)]);
    let tags = [
        (r#"{a,"b, \"c\"","","NULL"}"#, r#"["a","b, \"c\"","","NULL"]"#),
        ("{a,NULL}", "an item without a value"),
        ("{{a},{b}}", "not valid JSON"),
        ("{a,}", "not valid JSON"),
        (r#"{"a}"#, "not valid JSON"),
    ];
    reads("tags", usual(), &tags);
}
