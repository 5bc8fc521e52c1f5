//! The command's own text parsers: CSV records below a header, and `.proto` files of an edition.

#![no_main]
#![allow(dead_code)]

#[path = "../../../native/cli/src/schema/dialect.rs"]
mod dialect;
#[path = "../../../native/cli/src/table/header.rs"]
mod header;
#[path = "../../../native/cli/src/table/records.rs"]
mod records;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let _ = dialect::prepare(&format!("edition = \"2023\";{}", String::from_utf8_lossy(input)));

    let mut lines = records::Lines::new(input, false);
    let is_known = |name: &str| name == "a";
    let is_pipe = input.len().is_multiple_of(2);
    let clues = header::Clues { usual: ',', is_known: Some(&is_known), is_decisive: is_pipe.then_some(&|_| false) };
    let Ok(Some(header)) = header::find(&mut lines, &clues) else { return };
    assert_eq!(header.is_confirmed_by(&clues), Some(true));
    while let Ok(Some(first)) = lines.next() {
        let Ok(record) = header.dialect.record(first, || lines.next()) else { return };
        assert!(record.line >= header.line && !record.cells.is_empty());
    }
});
