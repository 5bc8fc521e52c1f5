//! Result files: any bytes are read or refused, and the rows that are kept read back the same.

#![no_main]

#[path = "../../../native/cli/src/results/records.rs"]
mod records;

use records::{Syntax, scan};

/// The header and the whole rows, as a resumed run would keep them.
fn kept(bytes: &[u8], syntax: Syntax) -> Option<(Vec<u8>, bool)> {
    let mut rows = Vec::new();
    let remainder = scan(bytes, syntax, |record, row| {
        assert!(row.ends_with(b"\n") && record.job.len() < row.len(), "{} {:?}", record.index, record.code);
        rows.extend_from_slice(row);
        Ok(())
    });
    remainder.ok().map(|remainder| ([remainder.header, rows].concat(), remainder.torn_at.is_some()))
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for (syntax, start) in [
        (Syntax::Jsonl, "{\"index\":0,\"job\":\"\"}\n"),
        (Syntax::Csv, "index,address,method,code,status,message,job\n"),
    ] {
        kept(bytes, syntax);
        let file = [start.as_bytes(), bytes].concat();
        if let Some((rows, is_torn)) = kept(&file, syntax) {
            assert_eq!(is_torn, rows != file);
            assert_eq!(kept(&rows, syntax), Some((rows.clone(), false)));
        }
    }
});
