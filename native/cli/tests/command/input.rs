//! Addresses, requests and calls, and how they broadcast.

use crate::scripted::{Scripted, request, responses};
use crate::shell::{Shell, column, numbers};
use allcall_tests::servers::{Probe, dead_address};
use serde_json::json;

#[test]
fn a_thousand_requests_share_one_connection_and_keep_their_order() {
    let server = Scripted::start();
    let shell = server.shell((0..1000).map(|n| format!("sleep {}\nmessage {n}\nok", n % 7)));
    // More than the server's limit on streams would get a second connection.
    let rows = shell.run("$CALL --requests in --concurrency 250").exits(0).rows();
    assert_eq!((column(&rows, "/index"), responses(&rows)), (numbers(1000), numbers(1000)));
    assert_eq!(server.server.connections(), 1);
}

#[test]
fn vectors_pair_or_cross_and_a_mismatch_sends_nothing() {
    let (a, b) = (Scripted::start(), Scripted::start());
    let shell = a.shell(["message 0\nok", "message 1\nok", "message 2\nok"]).with("B", b.address());
    let call = |rest: &str| shell.run(&format!("allcall call $A,$B t.S/M --raw {rest}"));
    call("--requests in").refuses("2 addresses but 3 requests");
    call("--requests - < <(cat in)").refuses("2 addresses but 3 requests");
    call("--requests <(head -1 in)").refuses("2 addresses but 1 request;");
    call("-d '' -d '' -d ''").refuses("2 addresses but 3 requests");
    assert_eq!(a.server.connections() + b.server.connections(), 0);

    let both = [a.address(), b.address()];
    let paired = call("--requests <(head -2 in)").exits(0).rows();
    assert_eq!((column(&paired, "/address"), responses(&paired)), (both.to_vec(), numbers(2)));
    assert_eq!(responses(&call("-d $(head -1 in)").exits(0).rows()), ["0", "0"]);
    let crossed = call("--requests in --cross").exits(0).rows();
    assert_eq!(responses(&crossed), ["0", "0", "1", "1", "2", "2"]);
    assert_eq!(column(&crossed, "/address"), [both.clone(), both.clone(), both].concat());
}

#[test]
fn empty_vectors_make_no_rows() {
    let shell = Shell::new().with("A", dead_address());
    shell.write("none", "# nobody\n\n");
    for arguments in ["@none t.S/M", "$A t.S/M --requests /dev/null", "$A t.S/M --requests - <<< '[]'", "--calls -"] {
        assert_eq!(shell.run(&format!("allcall call {arguments}")).exits(0).stdout, "");
    }
}

#[test]
fn files_are_read_as_editors_save_them() {
    let server = Scripted::start();
    let shell = server.shell([""]);
    let utf16 = |text: &str| Vec::from_iter(format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes));
    shell.write("hosts", utf16(&format!("# fleet\r\n {0} \r\n\r\n{0}  # again", server.address())));
    shell.write("array", utf16(&format!("[\r\n{},\r\n{}\r\n]", request("message a\nok"), request("echo-headers\nok"))));
    shell.write("headers", "\u{feff}X-Token : 7\r\n");
    let answers = responses(&shell.run("allcall call @hosts t.S/M --raw --requests array -H @headers").exits(0).rows());
    assert!(answers[0] == "a" && answers[1].contains("x-token: 7"), "{answers:?}");
}

#[test]
fn broken_json_stops_the_reading_after_the_rows_before_it() {
    let server = Scripted::start();
    let shell = server.shell(["sleep 100\nmessage 0\nok", "message 1\nok"]);
    let ran = shell.run("(cat in; echo '{oops'; cat in) > bad; $CALL --requests bad").exits(2);
    assert_eq!(responses(&ran.rows()), numbers(2));
    assert!(ran.stderr.contains("bad, line 3: broken JSON"), "{ran:?}");
}

#[test]
fn an_open_array_on_a_slow_pipe_gives_each_row_at_once() {
    let server = Scripted::start();
    let mut running = server.shell([""]).start("$CALL --requests -");
    for (before, number) in [("[", "0"), (",", "1")] {
        running.send(&format!("{before}{}", request(format!("message {number}\nok"))));
        assert_eq!(responses(&[running.row()]), [number]);
    }
    running.send("]");
    running.close_stdin();
    running.finish().exits(0);
}

#[test]
fn calls_bring_their_own_parts_and_fail_alone() {
    let (one, two) = (Probe::start("one"), Probe::start("two"));
    let shell = Shell::new().with("A", &one.address);
    shell.write_lines(
        "calls",
        [
            json!({"address": dead_address(), "method": "probe.v1.Probe/WhoAmI", "request": {}}),
            json!({"address": two.address, "method": "probe.v1.Probe/WhoAmI", "request": {}}),
            json!({}),
            json!({"method": "probe.v1.Probe/Inspect", "request": {}, "metadata": {"x-id": ["s3cret", "b"]}}),
            json!({"request": {"a": "many"}}),
            json!({"method": "probe.v1.Probe/Ad"}),
            json!({"address": "no such address"}),
            json!({"requests": {}}),
        ],
    );
    let ran =
        shell.run(r#"allcall call $A probe.v1.Probe/Add -d '{"a":1,"b":2}' --calls calls -H 'x-id: 0' --copy-input"#);
    let rows = ran.exits(1).rows();
    assert_eq!(column(&rows, "/code"), ["14", "0", "0", "0", "3", "3", "3", "3"]);
    assert_eq!((&rows[1]["response"], &rows[2]["response"]), (&json!({"name": "two"}), &json!({"sum": "3"})));
    let headers = rows[3]["response"]["headers"].as_array().unwrap();
    assert_eq!(
        Vec::from_iter(headers.iter().filter(|line| line.to_string().contains("x-id"))),
        ["x-id: s3cret", "x-id: b"]
    );
    assert_eq!(rows[3]["input"], json!({"method": "probe.v1.Probe/Inspect", "request": {}}));
    let messages = column(&rows, "/message");
    assert!(["calls, line 5", "`a`", "many"].iter().all(|part| messages[4].contains(part)), "{}", messages[4]);
    assert!(messages[5].contains("Add"), "{}", messages[5]);
    assert_eq!(column(&rows[4..], "/sent"), ["false"; 4]);

    let rows = shell.run("head -3 calls | allcall call --calls - --method probe.v1.Probe/WhoAmI").exits(1).rows();
    assert_eq!(column(&rows, "/code"), ["14", "0", "3"]);

    // More than one argument can hold.
    let big = json!({"data": "x".repeat(650_000)});
    shell.write("big.json", big.to_string());
    for input in ["-d @big.json", "-d @- < big.json", "--requests big.json"] {
        let rows = shell.run(&format!("allcall call $A probe.v1.Probe/Echo --bytes text {input}")).exits(0).rows();
        assert!(rows[0]["response"] == big, "{input}");
    }
}

#[test]
fn shards_cover_the_input_once_and_keep_its_indices() {
    let server = Scripted::start();
    let shell = server.shell((0..5).map(|n| format!("message {n}\nok")));
    let shard = |number| {
        shell.run(&format!("allcall call $A,$A t.S/M --raw --requests in --cross --shard {number}/3")).exits(0).rows()
    };
    let rows = [shard(0), shard(1), shard(2)].concat();
    assert_eq!(column(&rows, "/index").join(" "), "0 3 6 9 1 4 7 2 5 8");
    assert_eq!(responses(&rows).join(" "), "0 1 3 4 0 2 3 1 2 4");
}
