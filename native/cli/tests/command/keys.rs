//! `--key`: mending, reordering and growing an input between runs.

use crate::echoing::{is_refused, runs, shell};
use crate::shell::{Shell, column, numbers, rows, wait_until};
use allcall_tests::echo::Echo;
use serde_json::json;

const KEYED: &str = "$CALL --requests in.csv --key id -o out --resume";

/// The key of each row of the result file, whose indices must count up from 0.
#[track_caller]
fn ids(shell: &Shell) -> Vec<String> {
    let rows = rows(&shell.read("out"));
    assert_eq!(column(&rows, "/index"), numbers(rows.len()));
    column(&rows, "/input/id")
}

#[test]
fn after_one_bad_row_is_mended_the_server_sees_only_that_row() {
    for (file, read) in [
        ("out.jsonl", "cat"),
        ("out.csv", "cat"),
        ("out.tsv", "cat"),
        ("out.jsonl.gz", "gzip -dc"),
        ("out.csv.zst", "zstd -dc"),
    ] {
        let server = Echo::healthy();
        let shell = shell(&server);
        let command = format!("$CALL --requests in.csv --key id --expect '.price > 0' -o {file} --resume");
        shell.write("in.csv", "id,price\n1,10.5\n2,-20.5\n3,30.5\n");
        shell.run(&command).exits(1);
        shell.write("in.csv", "id,price\n1,10.5\n2,20.5\n3,30.5\n");
        for _ in 0..2 {
            assert_eq!(shell.run(&command).exits(0).stderr, "");
            assert_eq!(runs(&server), [1, 2, 1], "{file}");
            let prices = shell.run(&format!("{read} {file} | grep -o -e '-\\?[123]0\\.5[,}}\t]' | tr -d ',}}\t'"));
            assert_eq!(prices.stdout, "10.5\n20.5\n30.5\n", "{file}");
        }
    }
}

#[test]
fn the_file_follows_an_input_that_is_reordered_changed_and_grown() {
    let server = Echo::healthy();
    let shell = shell(&server);
    shell.write("in.csv", "id,price\n1,1\n2,2\n3,3\n");
    shell.run(KEYED).exits(0);
    shell.write("in.csv", "id,price\n4,4\n3,3\n2,22\n1,1\n");
    let planned = shell.run(&format!("{KEYED} --dry-run")).exits(0).rows();
    assert_eq!(
        (column(&planned, "/request/id"), ids(&shell)),
        (vec!["4".into(), "2".into()], numbers(4)[1..].to_vec())
    );
    shell.run(KEYED).exits(0);
    assert_eq!(runs(&server), [1, 2, 1, 1]);
    assert_eq!(ids(&shell), ["4", "3", "2", "1"]);
    assert_eq!(column(&rows(&shell.read("out")), "/response/price"), ["4", "3", "22", "1"]);
}

#[test]
fn the_same_cells_in_other_bytes_are_not_sent_again() {
    let server = Echo::healthy();
    let shell = shell(&server);
    shell.write("in.csv", "id,display_name\n1,Zoë\n2,\"a, b\"\n");
    shell.run(KEYED).exits(0);
    shell.write("in.csv", "\u{feff}Orders;;\r\n\"display_name\";price;\"id\"\r\n\"Zoë\";;\"1\"\r\na, b;;2\r\n\r\n");
    shell.run(KEYED).exits(0);
    shell.write("in.csv", b"id,display_name\n1,Zo\xeb\n2,\"a, b\"\n");
    shell.run(&format!("{KEYED} --encoding windows-1252")).exits(0);
    assert_eq!(runs(&server), [1, 1]);

    let command = "$CALL --requests - --key id -o rows --resume";
    shell.run(&format!(r#"echo '{{"id":3,"price":2,"place":{{"city":"a","postCode":"b"}}}}' | {command}"#)).exits(0);
    shell
        .run(&format!(r#"echo '[{{"place": {{"postCode":"b","city":"\u0061"}}, "price":2.0, "id":3}}]' | {command}"#))
        .exits(0);
    assert_eq!(runs(&server), [1, 1, 1]);
    shell.run(&format!(r#"echo '{{"id":3,"price":2,"place":{{"city":"b","postCode":"a"}}}}' | {command}"#)).exits(0);
    assert_eq!(runs(&server), [1, 1, 2]);
}

#[test]
fn results_whose_key_has_left_the_input_stay_after_the_others() {
    let server = Echo::healthy();
    let shell = shell(&server);
    shell.write("in.csv", "id,price\n1,1\n2,x\n3,3\n4,y\n");
    shell.run(KEYED).exits(1);
    shell.write("in.csv", "id,price\n2,2\n");
    let stderr = shell.run(KEYED).exits(0).stderr;
    assert!(stderr.contains("keeps 2 OK results whose key") && stderr.contains("drops 1 failed result"), "{stderr}");
    assert_eq!(ids(&shell), ["2", "1", "3"]);
    shell.write("in.csv", "id,price\n");
    shell.run(KEYED).exits(0);
    assert_eq!(ids(&shell), ["2", "1", "3"]);
    shell.write("in.csv", "id,price\n1,1\n2,2\n3,3\n4,4\n");
    assert_eq!(shell.run(KEYED).exits(0).stderr, "");
    assert_eq!((ids(&shell), runs(&server)), (numbers(5)[1..].to_vec(), [1; 4]));
}

#[test]
fn a_bad_key_anywhere_in_a_file_is_refused_before_any_call() {
    let server = Echo::healthy();
    let shell = shell(&server);
    let good = String::from_iter((1..=3000).map(|id| format!("{id},1\n")));
    for (last, cause) in [
        ("7,2", "line 3002: the key `id` repeats the value `7`; it is also on line 8"),
        (",2", "line 3002: the row's key, `id`, is empty"),
        (" ,2", "is empty"),
    ] {
        shell.write("in.csv", format!("id,price\n{good}{last}\n"));
        for flags in ["", "-o out", "-o out.csv.gz --resume", "--dry-run"] {
            shell.run(&format!("$CALL --requests in.csv --key id {flags}")).refuses(cause);
        }
    }
    shell.run("$CALL --requests in.csv --key prise").refuses("did you mean `price`?");
    for (last, cause) in
        [(json!({"id": "1"}), "repeats"), (json!({"price": 1}), "no `id`"), (json!({"id": null}), "`id`")]
    {
        shell.write_lines("in.jsonl", [json!({"id": 1}), last]);
        shell.run("$CALL --requests in.jsonl --key id").refuses(cause);
    }
    shell.run("$CALL -d '{\"id\": 1}' --key id").refuses("needs the rows of --requests");
    assert_eq!((server.tally().started, &*shell.run("ls -A").stdout), (0, "echo.proto\nin.csv\nin.jsonl\n"));
}

#[test]
fn a_pipe_stops_at_a_repeated_key_and_can_be_mended() {
    let server = Echo::healthy();
    let shell = shell(&server);
    let piped = "$CALL --requests - --input-format csv --key id -o out";
    shell.run(&format!("printf 'id\\n1\\n2\\n1\\n3\\n' | {piped}")).refuses("repeats the value `1`");
    assert_eq!(runs(&server), [1, 1, 0]);
    shell.run(&format!("printf 'id\\n3\\n2\\n1\\n' | {piped} --resume")).exits(0);
    assert_eq!((ids(&shell), runs(&server)), (vec!["3".into(), "2".into(), "1".into()], [1; 3]));
}

#[test]
fn the_key_need_not_be_a_field() {
    let server = Echo::healthy();
    let shell = shell(&server);
    shell.write("in.csv", "sku,id\nA-1,1\nB-2,2\n");
    for flags in ["", "--keep sku", "--map '{id}'", "--plaintext"] {
        let rows = shell.run(&format!("$CALL --requests in.csv --key sku {flags}")).exits(0).rows();
        assert_eq!([column(&rows, "/input/sku"), column(&rows, "/response/id")], [["A-1", "B-2"], ["1", "2"]]);
    }
}

#[test]
fn a_batch_takes_only_the_rows_that_have_changed_and_its_size_may_change() {
    let server = Echo::healthy();
    let shell = shell(&server);
    let command =
        "$CALL --requests in.csv --key id --map '{id: length, tags: map(.word)}' --each '.tags[]' -o out --resume";
    shell.write("in.csv", "id,word\na,1\nb,2\nc,3\nd,4\ne,5\n");
    shell.run(&format!("{command} --batch 4")).exits(0);
    shell.write("in.csv", "id,word\ne,50\nd,4\nf,6\nc,3\nb,20\na,1\n");
    shell.run(&format!("{command} --batch 10 --bisect -c 1")).exits(0);
    // Each call's id is its number of rows.
    assert_eq!(runs(&server), [1, 0, 1, 1]);
    assert_eq!(ids(&shell).concat(), "edfcba");
    assert_eq!(column(&rows(&shell.read("out")), "/response"), ["50", "4", "6", "3", "20", "1"]);
}

#[test]
fn crossed_rows_keep_a_result_for_each_address() {
    let servers = [Echo::healthy(), Echo::healthy()];
    let shell = shell(&servers[0]).with("B", servers[1].address().as_str());
    let command = "allcall call $A,$B $SAY --cross --requests in.csv --key id -o out --resume";
    shell.write("in.csv", "id\n1\n2\n");
    shell.run(&format!("{command} --exclude $A")).exits(0);
    shell.write("in.csv", "id\n3\n2\n1\n");
    shell.run(command).exits(0);
    assert_eq!(servers.each_ref().map(runs), [[1; 3]; 2]);
    assert_eq!(ids(&shell), ["3", "3", "2", "2", "1", "1"]);
    let addresses = servers.each_ref().map(|server| server.address().as_str());
    assert_eq!(column(&rows(&shell.read("out")), "/address"), addresses.repeat(3));
}

#[test]
fn a_row_that_now_goes_to_another_address_is_sent_again() {
    let servers = [Echo::healthy(), Echo::healthy()];
    let shell = shell(&servers[0]).with("B", servers[1].address().as_str());
    for order in ["1\n2", "2\n1"] {
        shell.write("in.csv", format!("id\n{order}\n"));
        shell.run("allcall call $A,$B $SAY --requests in.csv --key id -o out --resume").exits(0);
    }
    for addresses in ["$A,3\\n$A,4", "$B,4\\n$A,3"] {
        let call = "allcall call --calls calls.csv --method $SAY --key id -o calls --resume";
        shell.run(&format!("printf \"address,id\\n{addresses}\\n\" > calls.csv; {call}")).exits(0);
    }
    assert_eq!(servers.each_ref().map(runs), [[1, 1, 1, 1], [1, 1, 0, 1]]);
}

#[test]
fn a_key_stays_in_its_shard_when_the_rows_move() {
    let server = Echo::healthy();
    let shell = shell(&server);
    for (ids, input, total) in
        [("seq 30", "--requests <(cat in.csv)", 30), ("seq 40 -1 1", "--requests in.csv --resume", 40)]
    {
        let call = format!("$CALL {input} --input-format csv --key id --shard $n/3 -o out$n");
        let all =
            shell.run(&format!("(echo id; {ids}) > in.csv; for n in 0 1 2; do {call} && grep . out$n || exit; done"));
        let mut all = all.exits(0).rows();
        all.sort_by_key(|row| row["index"].as_u64());
        assert_eq!(column(&all, "/index"), numbers(total));
        assert_eq!(column(&all, "/input/id").join("\n") + "\n", shell.run(ids).stdout);
    }
    assert_eq!(runs(&server), [1; 40]);
}

#[test]
fn the_messages_of_a_stream_move_with_their_key() {
    let server = Echo::healthy();
    let shell = shell(&server);
    let command = "allcall call $A echo.Echo/Repeat --proto echo.proto --requests in.csv --key id -o out --resume";
    for input in ["1,2\n2,1\n3,1", "2,2\n1,2"] {
        shell.write("in.csv", format!("id,replies\n{input}\n"));
        shell.run(command).exits(0);
    }
    let rows = rows(&shell.read("out"));
    let joined = ["/index", "/input/id", "/seq"].map(|pointer| column(&rows, pointer).concat());
    assert_eq!((joined, runs(&server)), (["00011122", "22211133", "01-01-0-"].map(String::from), [1, 2, 1]));
}

#[test]
fn a_kill_after_the_rows_were_renumbered_loses_nothing() {
    let server = Echo::healthy();
    let shell = shell(&server);
    shell.write("in.csv", "id,delay_ms\n1,\n2,\n3,\n");
    shell.run(KEYED).exits(0);
    shell.write("in.csv", "id,delay_ms\n5,600000\n4,\n3,\n1,\n");
    let running = shell.start(KEYED);
    wait_until("the new calls", || shell.read("out").lines().count() == 4 && server.tally().started == 5);
    running.signal("KILL");
    running.finish();
    shell.write("in.csv", "id,delay_ms\n1,\n2,\n3,\n4,\n5,\n");
    shell.run(KEYED).exits(0);
    assert_eq!((ids(&shell), runs(&server)), (numbers(6)[1..].to_vec(), [1, 1, 1, 1, 2]));
}

#[test]
fn random_edits_send_exactly_the_new_and_changed_rows() {
    let server = Echo::healthy();
    let shell = shell(&server);
    let (mut random, mut prices, mut expected) = (fastrand::Rng::with_seed(15), [None; 40], [0; 40]);
    for _ in 0..12 {
        let mut input = Vec::from_iter(1..=40);
        random.shuffle(&mut input);
        input.truncate(random.usize(1..=40));
        let mut text = "id,price\n".to_owned();
        for &id in &input {
            let price = prices[id - 1].filter(|_| random.u8(..4) > 0).unwrap_or_else(|| random.u8(1..));
            expected[id - 1] += u8::from(prices[id - 1].replace(price) != Some(price));
            text += &format!("{id},{price}\n");
        }
        shell.write("in.csv", text);
        shell.run(KEYED).exits(0);
        let ids = Vec::from_iter(ids(&shell).iter().map(|id| id.parse::<usize>().unwrap()));
        let expected_prices = Vec::from_iter(ids.iter().map(|id| prices[id - 1].unwrap().to_string()));
        assert_eq!((&ids[..input.len()], ids.len()), (&input[..], prices.iter().flatten().count()));
        assert_eq!((column(&rows(&shell.read("out")), "/response/price"), runs(&server)), (expected_prices, expected));
    }
}

#[test]
fn the_key_and_the_reading_of_cells_must_stay_the_same() {
    let server = Echo::healthy();
    let shell = shell(&server);
    shell.write("in.csv", "id,due\n1,01/02/2030 10:00Z\n");
    shell.run(&format!("{KEYED} --date-order dmy")).exits(0);
    is_refused(&shell, "$CALL --requests in.csv --key id --date-order mdy", "out", "read with --date-order dmy");
    is_refused(&shell, "$CALL --requests in.csv --key due", "out", "another job: --key differs\n");
    is_refused(&shell, "$CALL --requests in.csv", "out", "another job: --key was given then, and is not now\n");
}
