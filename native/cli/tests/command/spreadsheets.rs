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
    send(&shell, "in.csv", format!("count{}\n1\n", ",x".repeat(20_000)), "").refuses("more than 16,384 cells");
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
    for table in ["note,request\na,EAE=\n", "Requests\nrequest\nEAE=\n", "Export,March\n\nRequest\nEAE=\n"] {
        assert_eq!(echoed(send(table)), json!(["EAE="]), "{table}");
    }
    for table in ["count,price\n1,2\n", "EAE=\nEAI=\n", "data\nEAE=\n"] {
        send(table).refuses("line 1: the requests are base64 in a column named `request` (the first row must name the columns); that is how --raw");
    }
}

#[test]
fn the_header_is_the_line_that_names_the_most_fields() {
    let (shell, _server) = serve(&[]);
    let expected = json!([{"exampleField": "007", "count": 1}]);
    for (above, flags) in [
        ("Count,Q3 import\nOwner,Bob\n\n", "--ignore-unknown-columns"),
        ("Count,Q3 import\nOwner,Bob\n\n", ""),
        ("Count,,\n", "--ignore-unknown-columns"),
        ("Count,,\nOwner,Bob,\n", "--ignore-unknown-columns"),
        ("# columns: id, count, price, paid\n", ""),
        ("# id, count\n", ""),
    ] {
        let note = if flags.is_empty() { "" } else { ",note" };
        let table = format!("{above}example_field,count{note}\n007,1{note}\n");
        assert_eq!(echoed(send(&shell, "in.csv", &table, flags)), expected, "{table}");
        let piped = format!("cat in.csv | allcall call $A shop.Shop/Echo --requests - --input-format csv {flags}");
        assert_eq!(echoed(shell.run(&piped)), expected, "{table}");
    }
    for first in ["#", "# of items"] {
        let table = format!("{first},example_field,count\n9,007,1\n");
        assert_eq!(echoed(send(&shell, "in.csv", table, "--ignore-unknown-columns")), expected);
    }
    let broken = send(&shell, "in.csv", b"count\n1\n\xeb\n", "").exits(2);
    assert_eq!(column(&broken.rows(), "/response/count"), ["1"]);
}

#[test]
fn columns_are_checked_before_any_call_when_the_rows_bring_the_addresses() {
    let (shell, _server) = serve(&[]);
    for input in ["in.csv", "in.csv --protoset all.binpb", "<(cat in.csv) --input-format csv"] {
        let call = |header: &str, cells: &str, flags: &str| {
            let write = format!("printf '%s\\n' address,{header} $A,{cells} > in.csv");
            shell.run(&format!("{write}; allcall call --method shop.Shop/Echo --calls {input} {flags}"))
        };
        call("cont", "1", "--ignore-unknown-columns").refuses("line 1: unknown column `cont`");
        call("count,prise", "1,2", "").refuses("line 1: unknown column `prise`");
        assert_eq!(echoed(call("count,prise", "1,2", "--ignore-unknown-columns")), json!([{"count": 1}]));
        assert_eq!(echoed(call("owner", "me", "--ignore-unknown-columns -d '{}'")), json!([{}]));
        let rows = call("method,cont", "shop.Shop/Echo,1", "--ignore-unknown-columns").exits(1).rows();
        assert_eq!(rows[0]["sent"], false);
    }
}

#[test]
fn a_copied_row_keeps_its_cells_and_loses_its_secrets() {
    let (shell, _server) = serve(&[]);
    let flags = "--ignore-unknown-columns --copy-input --format csv";
    let copied = send(&shell, "in.csv", "count,note,note,note_2\n1\n1,a,b,c\n", flags).exits(1).stdout;
    assert!(copied.contains(",input.count,input.note,input.note_3,input.note_2\n"), "{copied}");
    assert!(copied.ends_with(",1,a,b,c\n"), "{copied}");

    let script = r#"printf '%s\n' count,address,metadata.authorization,example_field \
        1,http://u:SECRET@localhost:1,, "2,$A,Bearer a,SECRET,x" "3,$A,Bearer a,SECRET," "4,Bearer SECRET,x" \
        "5,$A,Bearer SECRET,x" > in.csv
        allcall call --calls in.csv --method shop.Shop/Echo --copy-input"#;
    let ran = shell.run(script).exits(1);
    assert!(!ran.stdout.contains("SECRET"), "{ran:?}");
    assert_eq!(column(&ran.rows(), "/input/count"), ["1", "2", "3", "4", "5"]);
    assert_eq!(column(&ran.rows(), "/input/example_field"), ["", "", "", "", "x"]);
    assert_eq!(ran.rows()[0]["input"]["address"], "http://***@localhost:1");

    let url = "http://u:SECRET@localhost:1";
    shell.write_lines("in", [json!({"address": url}), json!({"address": [url]})]);
    let ran = shell.run("allcall call --calls in --method t.S/M --raw --copy-input").exits(1);
    assert!(!ran.stdout.contains("SECRET"), "{ran:?}");
    assert_eq!(ran.rows()[0]["input"], json!({"address": "http://***@localhost:1"}));
}

#[test]
fn a_resumed_run_may_add_a_flag_that_settles_cells_but_not_change_one() {
    let (shell, _server) = serve(&[]);
    let resume = |flags: &str| send(&shell, "in.csv", "price\n1\n\"1,234\"\n", &format!("-o out --resume {flags}"));
    resume("").exits(1);
    let flags = "--decimal-mark comma --date-order dmy --utc-offset -05:30 --encoding windows-1252";
    resume(flags).exits(0);
    let before = shell.read("out");
    assert_eq!(column(&crate::shell::rows(&before), "/response/price"), ["1", "1.234"]);
    for (old, new) in [("comma", "point"), ("dmy", "mdy"), ("-05:30", "+05:30"), ("windows-1252", "utf-8")] {
        resume(&flags.replace(old, new)).refuses(&format!(" {old}, which must stay the same"));
    }
    resume("").refuses("must stay the same");
    resume(flags).exits(0);
    assert_eq!(shell.read("out"), before);
}
