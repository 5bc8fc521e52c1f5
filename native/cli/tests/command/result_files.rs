//! `--output` and `--resume`.

use crate::scripted::{Scripted, failure, request, responses};
use crate::shell::{column, numbers, rows, wait_until};

fn numbered(count: usize) -> impl Iterator<Item = String> {
    (0..count).map(move |n| format!("track k\nsleep {}\nmessage {n}\nok", (count - n) % 5))
}

#[test]
fn a_file_is_never_overwritten_by_accident() {
    let server = Scripted::start();
    let shell = server.shell(numbered(3));
    shell.write("notes", "my notes");
    shell.run("$CALL --requests in --output notes").refuses("--resume to finish its job, or --overwrite");
    shell.run("$CALL --requests in --output notes --resume").refuses("line 1 is not a row");
    shell.run("$CALL --requests in --output ./in --overwrite").refuses("is the input");
    shell.run("$CALL --requests - --output in --overwrite < in").refuses("is the input");
    shell.run("allcall call $A t.S/M --proto missing.proto --output notes --overwrite").refuses("missing.proto");
    shell.run("allcall call $A t.S/M --proto missing.proto --output new").refuses("missing.proto");
    assert!(!shell.path("new").exists());
    assert_eq!((shell.read("notes").as_str(), server.count("k")[0]), ("my notes", 0));

    assert_eq!(shell.run("$CALL --requests in --output notes --overwrite").exits(0).stdout, "");
    assert_eq!(responses(&rows(&shell.read("notes"))), numbers(3));
}

#[test]
fn text_that_allcall_did_not_write_is_never_taken_for_a_torn_row() {
    let server = Scripted::start();
    let shell = server.shell(numbered(2));
    shell.run("$CALL --requests in -o out.jsonl && $CALL --requests in -o out.csv").exits(0);
    let mut files = vec![
        ("out.jsonl", r#"{"index":0,"text":"precious"}"#.to_owned()),
        ("out.jsonl", r#"{"index":0,"text":"prec"#.to_owned()),
        ("out.jsonl", r#"{"index":0,"address":"1 Main St"}"#.to_owned()),
        ("out.jsonl", r#"{"index":0,"address":"1 Main St","job":"cook"}"#.to_owned()),
        ("out.csv", "index,address,method,code,foo\nmy,precious,data\n".to_owned()),
        ("out.csv", "index,address,method,code,status,message,foo\n".to_owned()),
    ];
    for file in ["out.jsonl", "out.csv"] {
        files.extend(["my note\n", "my note", "a 6\" nail\n"].map(|note| (file, shell.read(file) + note)));
    }
    for (file, text) in files {
        shell.write(file, &text);
        shell.run(&format!("$CALL --requests in -o {file} --resume")).refuses("cannot resume");
        assert_eq!(shell.read(file), text);
    }
}

#[test]
fn a_kill_loses_only_the_calls_in_flight_and_a_second_run_is_kept_out() {
    let server = Scripted::start();
    let slow = "track slow\nfirst 1 hang\nmessage 0\nok".to_owned();
    let shell = server.shell([slow].into_iter().chain(numbered(50).skip(1)));
    let command = "$CALL --requests in --output out --resume --timeout none";
    let running = shell.start(command);
    wait_until("the rows behind the slow call", || shell.read("out").lines().count() == 49);
    shell.run(command).refuses("another run is writing to it");
    running.signal("KILL");
    running.finish();

    for _ in 0..2 {
        shell.run(command).exits(0);
        assert_eq!(responses(&rows(&shell.read("out"))), numbers(50));
        assert_eq!([server.count("slow")[0], server.count("k")[0]], [2, 49]);
    }
    assert_eq!(shell.run("ls -A").stdout, "in\nout\n");
}

#[test]
fn a_file_cut_anywhere_ends_with_one_row_for_each_call() {
    let server = Scripted::start();
    let shell = server.shell(numbered(4));
    for (file, header_lines) in [("out.jsonl", 0), ("out.csv", 1)] {
        let command = format!("$CALL --requests in --output {file} --resume");
        shell.run(&command).exits(0);
        let whole = shell.read(file);
        for length in (1..whole.len()).step_by(53).chain([whole.len() - 1]) {
            shell.write(file, &whole[..length]);
            shell.run(&command).exits(0);
            let (kept, now) = (whole[..length].rfind('\n').map_or(0, |end| end + 1), shell.read(file));
            assert!(now.starts_with(&whole[..kept]), "finished calls were made again after a cut at {length}");
            let indices = now
                .lines()
                .skip(header_lines)
                .map(|line| line.trim_start_matches("{\"index\":").split(',').next().unwrap());
            assert_eq!(Vec::from_iter(indices), numbers(4), "cut at {length}");
        }
    }
}

#[test]
fn failed_calls_are_made_again_and_their_rows_replaced() {
    let server = Scripted::start();
    let flaky = format!("track flaky\nfirst 1 {}\nlater 1 message 1\nlater 1 ok", failure(14));
    let shell = server.shell(["track k\nmessage 0\nok", &flaky, "track k\nmessage 2\nok"]);
    shell.run("$CALL --requests in --output out").exits(1);
    let before = shell.read("out");
    shell.run("ulimit -f 0; $CALL --requests in --output out --resume").refuses("cannot write out");
    assert_eq!(shell.read("out"), before, "a replacement that fails changes nothing");
    shell
        .run("chmod 600 out; ln -s out link; $CALL --requests in --output link --resume --retries 1 -H 'a: b'")
        .exits(0);
    assert_eq!((responses(&rows(&shell.read("out"))), server.count("k")[0]), (numbers(3), 2));
    assert!(shell.run("ls -l out").stdout.starts_with("-rw-------"));
}

#[test]
fn different_input_is_refused_and_the_file_untouched() {
    let server = Scripted::start();
    let shell = server.shell(numbered(3));
    shell.run("$CALL --requests in --output out; printf '{\"index\":' >> out").exits(0);
    let before = shell.read("out");
    for (command, cause) in [
        ("$CALL --requests <(head -2 in)", "different input"),
        ("$CALL --requests <(cat in in)", "different input"),
        ("$CALL --requests <(tail -1 in; head -2 in)", "different input"),
        ("$CALL --requests in --shard 0/2", "--shard"),
        ("allcall call $A t.S/Other --raw --requests in", "the method"),
        ("allcall call localhost:1 t.S/M --raw --requests in", "addresses"),
    ] {
        shell.run(&format!("{command} --output out --resume")).refuses(cause);
    }
    shell.run("$CALL --requests in --output out --resume --format csv").refuses("in this format");
    shell
        .run("sed 's/\"job\":\"2-/\"job\":\"3-/' out > new; $CALL --requests in -o new --resume")
        .refuses("another version");
    assert_eq!((shell.read("out"), server.count("k")[0]), (before, 3));
    shell.run("cat in | $CALL --requests - --output out --resume").exits(0);
}

#[test]
fn a_run_that_was_killed_before_its_pipe_ended_can_be_resumed() {
    let server = Scripted::start();
    let shell = server.shell(numbered(3));
    let mut running = shell.start("$CALL --requests - --output out");
    running.send(&format!("{}\n", request(numbered(3).next().unwrap())));
    wait_until("the first row", || shell.read("out").ends_with('\n'));
    drop(running);
    shell.run("tail -2 in | $CALL --requests - --output out --resume").refuses("different input");
    shell.run("$CALL --requests in --output out --resume").exits(0);
    assert_eq!((responses(&rows(&shell.read("out"))), server.count("k")[0]), (numbers(3), 3));
}

#[test]
fn a_full_disk_stops_the_run_and_loses_no_row() {
    let server = Scripted::start();
    let shell = server.shell(numbered(300));
    let command = "$CALL --requests in --output out --resume --concurrency 8";
    shell.run(&format!("ulimit -f 8; {command}")).refuses("cannot write out");
    let before = shell.read("out");
    shell.run(&format!("ulimit -f 4; {command}")).refuses("cannot write out");
    assert_eq!(shell.read("out"), before[..=before.rfind('\n').unwrap()], "only the torn row is gone");
    shell.run(command).exits(0);
    assert_eq!(responses(&rows(&shell.read("out"))), numbers(300));
}

#[test]
fn a_stream_that_failed_starts_over() {
    let server = Scripted::start();
    let shell =
        server.shell(["message a\nok", "track k\nsleep 100\nmessage b\nfirst 1 trailers grpc-status: 14\nlater 1 ok"]);
    shell.run("$CALL --stream --requests in --output out --resume").exits(1);
    shell.run("$CALL --stream --requests in --output out --resume").exits(0);
    let rows = rows(&shell.read("out"));
    assert_eq!([responses(&rows), column(&rows, "/code")], [["a", "-", "b", "-"], ["-", "0", "-", "0"]]);
}

#[test]
fn zeros_from_a_loss_of_power_cost_only_their_rows() {
    let server = Scripted::start();
    let shell = server.shell(numbered(4));
    shell.run("$CALL --requests in --output out").exits(0);
    let mut bytes = shell.read("out").into_bytes();
    let second_row = bytes.iter().position(|&byte| byte == b'\n').unwrap() + 1;
    bytes[second_row..second_row + 20].fill(0);
    bytes.extend([0; 100]);
    shell.write("out", bytes);
    shell.run("$CALL --requests in --output out --resume").exits(0);
    assert_eq!((responses(&rows(&shell.read("out"))), server.count("k")[0]), (numbers(4), 5));
}
