//! CSV and TSV input. An echo on grpcio shows what was sent.

use crate::schemas::serve;
use crate::shell::{Ran, Shell, column};
use serde_json::{Value, json};

fn send(shell: &Shell, file: &str, contents: impl AsRef<[u8]>, flags: &str) -> Ran {
    shell.write(file, contents);
    shell.run(&format!("allcall call $A shop.Shop/Echo --protoset all.binpb --requests {file} {flags}"))
}

fn echoed(ran: Ran) -> Value {
    ran.exits(0).rows().iter().map(|row| row["response"].clone()).collect()
}

fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(unit).collect()
}

#[test]
fn the_schema_types_each_cell() {
    let (shell, _server) = serve(&[]);
    let table = "EXAMPLE_FIELD,huge,Paid,colour,item.part.name,tags,labels.Zone,blob,maybe,time\n\
                 007,18446744073709551615,TRUE,dark green, x ,\"[\"\"a\"\"]\",1,hi,0,2030-01-31 09:30:00+01:00\n\
                 ,007,,,,,,,,\n";
    let first = json!({
        "exampleField": "007", "huge": "18446744073709551615", "paid": true, "colour": "DARK_GREEN",
        "item": {"part": {"name": " x "}}, "tags": ["a"], "labels": {"Zone": "1"}, "blob": "hi", "maybe": 0,
        "time": "2030-01-31T08:30:00Z",
    });
    assert_eq!(echoed(send(&shell, "in.csv", table, "--bytes text")), json!([first, {"huge": "7"}]));
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let (shell, _server) = serve(&[]);
    let clean = "example_field,count\n\"Zoë, \"\"Z\"\"\",1\n\"two\nlines\",2\n";
    let expected = json!([{"exampleField": "Zoë, \"Z\"", "count": 1}, {"exampleField": "two\nlines", "count": 2}]);
    let separated = |by: &str| clean.replace("d,", &format!("d{by}")).replace("\",", &format!("\"{by}"));
    let ended = |by: &str| {
        clean.replace("t\n", &format!("t{by}")).replace("1\n", &format!("1{by}")).replace("2\n", &format!("2{by}"))
    };
    let saved: [(&str, Vec<u8>, &str); 18] = [
        ("in.csv", clean.into(), ""),
        ("IN.CSV", clean.trim_end().into(), ""),
        ("in.txt", clean.into(), "--input-format csv"),
        ("in.csv", format!("\u{feff}{clean}").into(), ""),
        ("in.csv", utf16(&format!("\u{feff}{}", separated("\t")), u16::to_le_bytes), ""),
        ("in.csv", utf16(&format!("\u{feff}{clean}"), u16::to_be_bytes), ""),
        ("in.csv", clean.chars().map(|letter| letter as u8).collect(), "--encoding latin-1"),
        ("in.csv", ended("\r\n").into(), ""),
        ("in.csv", ended("\r").into(), ""),
        ("in.csv", ended(",\n\n , \n,,\n").into(), ""),
        ("in.csv", separated(", ").into(), ""),
        ("in.tsv", separated("\t").into(), ""),
        ("in.csv", format!("sep=;\n{}", separated(";")).into(), ""),
        ("in.csv", format!("Orders, by count; March,\n,\n{}", separated(";")).into(), ""),
        ("in.csv", format!("# Exported: today\nCount\n{clean}").into(), ""),
        ("in.csv", clean.replace("example_field,count", " Example Field ,\"Count\" ").into(), ""),
        ("in.csv", ended(",remarks\n").into(), "--ignore-unknown-columns"),
        ("in.csv", format!("Export,today,by me\n{}", ended(",remarks\n")).into(), "--ignore-unknown-columns"),
    ];
    for (file, bytes, flags) in saved {
        assert_eq!(echoed(send(&shell, file, &bytes, flags)), expected, "{:?}", String::from_utf8_lossy(&bytes));
    }
    assert_eq!(echoed(send(&shell, "in.csv", "count\n", "")), json!([]));
    assert_eq!(echoed(send(&shell, "in.csv", "", "")), json!([]));
}

#[test]
fn a_file_that_cannot_be_trusted_is_refused_with_its_cause() {
    let (shell, _server) = serve(&[]);
    let refused: [(&[u8], &str, &str); 7] = [
        (
            b"count,prise\n1,2\n",
            "",
            "line 1: unknown column `prise`: shop.Order has no field `prise`; did you mean `price`",
        ),
        (b"kount,prise\n1,2\ncount,3\n", "", "line 1: unknown column `kount`"),
        (b"a,1\nb,2\n", "--ignore-unknown-columns", "the first row must name the columns"),
        (b"count,Count\n1,2\n", "", "both set the field `count`"),
        (b"item,item.name\n,a\n", "", "both set the field `item`"),
        (b"example_field\nZo\xeb\n", "", "line 2: the text is not UTF-8; name its encoding"),
        (b"c\0o\0u\0n\0t\0\n\0", "", "--encoding utf-16le"),
    ];
    for (bytes, flags, cause) in refused {
        send(&shell, "in.csv", bytes, flags).refuses(cause);
    }
    for above in ["Title\n", "# remark\n"] {
        assert_eq!(echoed(send(&shell, "in.csv", above.repeat(30) + "count\n1\n", "")), json!([{"count": 1}]));
        send(&shell, "in.csv", above.repeat(40) + "count\n1\n", "").refuses("the first row must name the columns");
    }
    let unclosed = send(&shell, "in.csv", "example_field\r\nsent\r\n\"open\r\nswallowed\r\n", "").exits(2);
    assert_eq!(column(&unclosed.rows(), "/response/exampleField"), ["sent"]);
    assert!(unclosed.stderr.contains("line 3: a quote opens a cell here"), "{unclosed:?}");
}

#[test]
fn a_row_that_does_not_fit_fails_alone() {
    let (shell, _server) = serve(&[]);
    let table =
        "example_field,count\na,1\nb,2\nc,n/a\nd,e,0\nf\n\"g\"h,0\nTotal,3\ntotal,5\n\u{feff}example_field,count\n";
    let rows = send(&shell, "in.csv", table, "").exits(1).rows();
    assert_eq!(column(&rows, "/response/count"), ["1", "2", "-", "-", "-", "-", "-", "5", "-"]);
    assert!(column(&rows, "/message")[8].contains("line 10: the row repeats the header"), "{rows:?}");
    let causes =
        ["column `count`: \"n/a\" is not a number", "has 3 cells", "has 1 cell,", "closing quote", "only totals"];
    for (line, (message, cause)) in (4..).zip(column(&rows[2..], "/message").iter().zip(causes)) {
        assert!(message.contains(&format!("line {line}")) && message.contains(cause), "{message}");
    }
}

#[test]
fn flags_settle_what_could_be_read_two_ways() {
    let (shell, _server) = serve(&[]);
    let table = "price;time\n1.234;\n;01/02/2030 10:00Z\n;2030-02-01\n12,5;\n";
    let messages = column(&send(&shell, "in.csv", table, "").exits(1).rows(), "/message");
    for (message, flag) in messages.iter().zip(["--decimal-mark", "--date-order", "--utc-offset"]) {
        assert!(message.contains(flag), "{message}");
    }
    let settled = echoed(send(&shell, "in.csv", table, "--decimal-mark comma --date-order dmy --utc-offset -05:00"));
    let times = ["2030-02-01T10:00:00Z", "2030-02-01T05:00:00Z"];
    assert_eq!(settled, json!([{"price": 1234}, {"time": times[0]}, {"time": times[1]}, {"price": 12.5}]));
}

#[test]
fn rows_of_calls_bring_their_own_address_method_and_request() {
    let (shell, _server) = serve(&[]);
    let script = r#"printf '%s\n' Address,Method,metadata.x-id,count,request.amount.cents,request \
        "$A,shop.Shop/Echo,1,3,," "$A,shop.Shop/Pay,2,,5," "$A,shop.Shop/Echo,,,,{\"paid\":true}" "$A,shop.Shop/Pay,,3,," > in.csv
        allcall call --calls in.csv"#;
    let rows = shell.run(script).exits(1).rows();
    assert_eq!(column(&rows, "/response"), [r#"{"count":3}"#, r#"{"amount":{"cents":"5"}}"#, r#"{"paid":true}"#, "-"]);
    assert!(rows[3]["message"].as_str().unwrap().contains("shop.Payment has no field `count`"), "{rows:?}");
}

#[test]
fn a_row_from_a_pipe_is_sent_before_the_next_is_written() {
    let (shell, _server) = serve(&[]);
    let mut running = shell.start("allcall call $A shop.Shop/Echo --requests - --input-format csv");
    running.send("count\r\n");
    for count in 1..3 {
        running.send(&format!("{count}\r\n"));
        assert_eq!(running.row()["response"]["count"], count);
    }
    running.close_stdin();
    running.finish().exits(0);
}

#[test]
fn without_a_schema_columns_of_fields_are_not_sent_as_empty_requests() {
    let (shell, _server) = serve(&[]);
    let send = |table: &str| {
        shell.write("in.csv", table);
        shell.run("allcall call $A shop.Shop/Echo --raw --requests in.csv")
    };
    assert_eq!(echoed(send("note,request\na,EAE=\n")), json!(["EAE="]));
    let rows = send("count,price\n1,2\n").exits(1).rows();
    assert!(rows[0]["sent"] == false && rows[0]["message"].as_str().unwrap().contains("`request`"), "{rows:?}");
}
