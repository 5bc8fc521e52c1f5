//! `--map`, `--batch`, `--bisect`, `--keep` and `-d` as a base, against grpcio.

use crate::shell::{Shell, column, numbers, rows};
use allcall_tests::servers::{Process, fixture, tool};

const DOUBLE: &str = "allcall call $S Scorer/Double --proto $P";
const IN_BATCHES: &str = "--map '{values: map(.x)}' --each '.values[]'";

/// The server of `tests/fixtures/scoring`, and a shell in which it is `$S` and its schema is `$P`.
fn scorer() -> (Process, Shell) {
    let mut process = Process::start(tool("grpcio", "$GRPCIO_PYTHON").arg(fixture("scoring/serve.py")));
    let address = |process: &Process| {
        process
            .log()
            .split_inclusive('\n')
            .find_map(|line| Some(line.strip_prefix("address ")?.strip_suffix('\n')?.to_owned()))
    };
    process.wait_until(|process| address(process).is_some());
    let shell = Shell::new().with("S", address(&process).unwrap()).with("P", fixture("scoring/scoring.proto"));
    (process, shell)
}

/// How many values each call had, largest first.
fn calls(server: &Process) -> Vec<usize> {
    let mut sizes = Vec::from_iter(server.log().lines().filter_map(|line| line.strip_prefix("call of ")?.parse().ok()));
    sizes.sort_by(|one: &usize, other| other.cmp(one));
    sizes
}

#[test]
fn a_table_goes_through_in_batches_and_each_row_gets_its_own_result() {
    let (server, shell) = scorer();
    shell.write("in.csv", "Export of 2030\n\nID;note;X\n007;a;1,5\n008;b;2\n009;c;3\n");
    let ran = shell.run(&format!("{DOUBLE} --requests in.csv --batch 2 {IN_BATCHES} --keep id --summary")).exits(0);
    assert_eq!(
        ["/index", "/response", "/input/id", "/seq"].map(|pointer| column(&ran.rows(), pointer)),
        [["0", "1", "2"], ["3", "4", "6"], ["007", "008", "009"], ["-"; 3]]
    );
    assert!(ran.stderr.contains("3 rows in"), "{}", ran.stderr);
    assert_eq!(calls(&server), [2, 1]);

    let csv = shell.run(&format!("{DOUBLE} --requests in.csv --batch 2 {IN_BATCHES} --keep id --format csv")).exits(0);
    assert!(csv.stdout.starts_with("index,address,method,code,status,message,response,details,"), "{}", csv.stdout);
    assert!(csv.stdout.lines().next().unwrap().ends_with(",input.id") && csv.stdout.trim_end().ends_with(",009"));
    let shared = shell.run(&format!("{DOUBLE} --requests in.csv --batch 2 --map '{{values: map(.x)}}'")).exits(0);
    assert_eq!(column(&shared.rows(), "/response/values"), ["[3,4]", "[3,4]", "[6]"]);
    let planned = shell.run(&format!("{DOUBLE} --requests in.csv --batch 2 {IN_BATCHES} --dry-run")).exits(0);
    assert_eq!(column(&planned.rows(), "/request/values"), ["[1.5,2]", "[3]"]);
}

#[test]
fn bad_rows_fail_alone_and_a_resumed_run_sends_only_them() {
    let (server, shell) = scorer();
    let value = |at| match at {
        3 => "many".to_owned(),
        10 => String::new(),
        20 => "-1".to_owned(),
        _ => at.to_string(),
    };
    shell.write_lines("in.csv", ["id,x".to_owned()].into_iter().chain((0..40).map(|at| format!("{at},{}", value(at)))));
    let run = |batch| format!("{DOUBLE} --requests in.csv --batch {batch} {IN_BATCHES} --bisect -o out.jsonl --resume");
    shell.run(&run(16)).exits(1);
    let out = rows(&shell.read("out.jsonl"));
    let doubled = (0..40).map(|at| if [3, 10, 20].contains(&at) { "-".to_owned() } else { (2 * at).to_string() });
    assert_eq!((column(&out, "/index"), column(&out, "/response")), (numbers(40), doubled.collect()));
    let messages = column(&out, "/message");
    assert!(messages[3].starts_with("in.csv, line 5: field `values[0]`: \"many\" is not a number"), "{}", messages[3]);
    assert!(messages[10].contains("empty cell") && messages[20] == "a number is negative", "{messages:?}");
    let before = calls(&server).len();
    shell.run(&run(8)).exits(1);
    assert_eq!((calls(&server).len(), rows(&shell.read("out.jsonl")).len()), (before + 1, 40));
}

#[test]
fn a_slip_in_a_name_is_told_before_any_call() {
    let (server, shell) = scorer();
    shell.write("in.csv", "id,width\n1,2\n");
    let run = |flags: &str| shell.run(&format!("{DOUBLE} --requests in.csv {flags}"));
    run("--map '{values: [.widht]}'").refuses("the table has no column `widht`; did you mean `width`?");
    run("--batch 2 --map '{values: map(.widht)}'").refuses("did you mean `width`?");
    run("--map '{values: [.width]}' --keep di").refuses("the input has no column `di`");
    run(r#"--map '{values: [.width]}' -d '{"modle": "a"}'"#).refuses("the base request: field `modle`");
    run(r#"--map '{raw: [.width] | pack("f33")}'"#).refuses("is no type of number");
    run("--keep id,width").refuses("has no field `id`");
    run("--map '{values: ['").refuses("--map");
    assert!(calls(&server).is_empty());
    let nothing = run(r#"--map 'select(.id == "2")'"#).exits(1).rows();
    assert!(nothing[0]["message"].as_str().unwrap().ends_with("gives no request"), "{nothing:?}");
}

#[test]
fn each_row_is_merged_over_the_base_and_kept_columns_need_not_be_fields() {
    let (_server, shell) = scorer();
    shell.write("in.csv", "id,count,labels.b\nr1,0,2\nr2,,\n");
    shell.write("in.jsonl", "{\"id\": \"r1\", \"count\": 0, \"labels\": {\"b\": \"2\"}}\n{\"id\": \"r2\"}\n");
    shell.write(
        "calls.jsonl",
        "{\"id\": \"r1\", \"request\": {\"count\": 0, \"labels\": {\"b\": \"2\"}}}\n{\"id\": \"r2\"}\n",
    );
    let map = r#"--requests in.jsonl --map '{count, labels}'"#;
    for input in ["--requests in.csv", "--requests in.jsonl", "--calls calls.jsonl", map] {
        let base = r#"-d '{"model": "m", "count": 5, "labels": {"a": "1"}}'"#;
        let out =
            shell.run(&format!("allcall call $S Scorer/Echo --proto $P {base} {input} --keep id")).exits(0).rows();
        assert_eq!(
            ["/response/model", "/response/count", "/response/labels/a", "/response/labels/b", "/input"]
                .map(|at| column(&out, at)),
            [["m", "m"], ["-", "5"], ["1", "1"], ["2", "-"], [r#"{"id":"r1"}"#, r#"{"id":"r2"}"#]],
            "{input}"
        );
    }
    shell.run("allcall call $S Scorer/Echo --proto $P -d @- --requests -").refuses("stdin cannot hold both");
}

#[test]
fn raw_tensors_and_files_go_as_bytes() {
    let (_server, shell) = scorer();
    shell.write("in.csv", "x,path\n1.5,a.bin\n-4,missing.bin\n");
    shell.write("a.bin", [0xff, 0, 1]);
    let packed = r#"--map '{raw: map(.x) | pack("f32")}' --each '.raw | unpack("f32")[]'"#;
    for bytes in ["base64", "hex", "text"] {
        let ran =
            shell.run(&format!("{DOUBLE} --requests in.csv --batch 8 {packed} --bytes {bytes} --format responses"));
        assert_eq!(ran.exits(0).stdout, "3\n-8\n");
    }
    let chunks = "--map 'file(.path) | {raw: .[:2]}, {raw: .[2:]}'";
    let out = shell.run(&format!("allcall call $S Scorer/Join --proto $P --requests in.csv {chunks}")).exits(1).rows();
    assert_eq!([column(&out, "/response/raw"), column(&out, "/response/count")], [["/wAB", "-"], ["2", "-"]]);
    assert!(out[1]["message"].as_str().unwrap().contains("cannot read missing.bin"), "{out:?}");
    shell.run(&format!("{DOUBLE} --select 'file(\"a.bin\")'")).refuses("there is no function `file`");
}

#[test]
fn a_batch_is_one_stream_of_requests() {
    let (_server, shell) = scorer();
    shell.write_lines("in.csv", ["x", "1", "2", "3"]);
    let run = |rest: &str| {
        shell.run(&format!(
            "allcall call $S --proto $P --requests in.csv --batch 2 --map '.[] | {{values: [.x]}}' {rest}"
        ))
    };
    assert_eq!(column(&run("Scorer/Join").exits(0).rows(), "/response/count"), ["2", "2", "1"]);
    // Streams are written as they end.
    let mut rows = run("Scorer/DoubleEach --each '.values[]'").exits(0).rows();
    rows.sort_by_key(|row| row["index"].as_u64());
    assert_eq!(column(&rows, "/response"), ["2", "4", "6"]);
    run("Scorer/DoubleEach").refuses("each row's result");
}

#[test]
fn a_pipe_that_goes_quiet_gets_its_results() {
    let (_server, shell) = scorer();
    let mut running = shell.start(&format!("{DOUBLE} --requests - --batch 100 {IN_BATCHES}"));
    for x in [1, 2] {
        running.send(&format!("{{\"x\": {x}}}\n"));
        assert_eq!(running.row()["response"], 2 * x);
    }
    running.close_stdin();
    running.finish().exits(0);
}
