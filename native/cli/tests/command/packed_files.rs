//! The output's form by its extension, and the files that are packed from a journal when a run ends.

use crate::echoing::{is_refused, runs, shell};
use crate::shell::{Shell, column, numbers, rows, wait_until};
use allcall_tests::echo::Echo;
use serde_json::json;

/// Each file, with a command of another's making that prints the index of each of its rows.
const FILES: [(&str, &str); 4] = [
    ("out.jsonl.gz", "gzip -dc out.jsonl.gz | cut -d, -f1 | cut -d: -f2"),
    ("out.csv.zst", "zstd -dc out.csv.zst | tail -n +2 | cut -d, -f1"),
    ("out.TSV.GZ", "gzip -dc out.TSV.GZ | tail -n +2 | cut -f1"),
    ("out.tsv", "tail -n +2 out.tsv | cut -f1"),
];

fn indices(shell: &Shell, read: &str) -> Vec<String> {
    shell.run(read).exits(0).stdout.lines().map(str::to_owned).collect()
}

fn write_orders(shell: &Shell, count: usize, slow: usize) {
    shell.write_lines("in", (1..=count).map(|id| json!({"id": id, "delayMs": if id == slow { 600_000 } else { 0 }})));
}

#[test]
fn a_kill_leaves_no_half_written_file_and_loses_only_the_call_in_flight() {
    for (file, read) in FILES {
        let server = Echo::healthy();
        let shell = shell(&server);
        let command = format!("$CALL --requests in --key id -o {file}");
        let is_plain = file == "out.tsv";
        let journal = if is_plain { file.to_owned() } else { format!("{file}.allcall-journal") };
        let kill_at = |rows: usize| {
            let running = shell.start(&format!("{command} --resume"));
            let ok_rows = || shell.read(&journal).lines().filter(|line| line.contains("/key=")).count();
            wait_until("the rows behind the slow call", || ok_rows() == rows);
            shell.run(&format!("{command} --resume")).refuses("another run is writing to it");
            running.signal("KILL");
            running.finish();
        };

        write_orders(&shell, 20, 1);
        kill_at(19);
        assert_eq!(shell.path(file).exists(), is_plain);
        shell.run(&command).refuses("--resume to finish its job, or --overwrite");
        write_orders(&shell, 20, 0);
        shell.run(&format!("{command} --resume")).exits(0);
        assert_eq!(indices(&shell, read), numbers(20));

        // A finished file stays whole while it is resumed.
        write_orders(&shell, 30, 21);
        kill_at(29);
        assert_eq!(indices(&shell, read).len(), if is_plain { 29 } else { 20 });
        write_orders(&shell, 30, 0);
        shell.run(&format!("{command} --resume")).exits(0);
        assert_eq!(indices(&shell, read), numbers(30));
        assert_eq!(runs::<30>(&server), std::array::from_fn(|at| if at % 20 == 0 { 2 } else { 1 }), "{file}");
        assert_eq!(shell.run("ls -A").stdout, format!("echo.proto\nin\n{file}\n"));
    }
}

/// strace kills the command at its Nth system call of each kind that changes a file's name or length.
#[cfg(target_os = "linux")]
#[test]
fn a_kill_at_each_step_of_a_replacement_can_be_resumed() {
    let (file, read) = FILES[0];
    for (calls, most) in [("/^rename", 3), ("/^unlink", 1), ("fsync", 1)] {
        for nth in 1..=most {
            let server = Echo::healthy();
            let shell = shell(&server);
            let command = format!("$CALL --requests in --key id -o {file} --resume");
            shell.write_lines("in", [2, 3].map(|id| json!({"id": id, "delayMs": 0})));
            shell.run(&command).exits(0);
            write_orders(&shell, 3, 0);
            let strace = format!("strace -o /dev/null -e trace={calls} -e inject={calls}:signal=KILL:when={nth}");
            shell.run(&format!("{strace} {command}")).exits(137);
            assert!(indices(&shell, read).len() >= 2);
            shell.run(&command).exits(0);
            assert_eq!((indices(&shell, read), runs(&server)), (numbers(3), [1; 3]), "{calls} {nth}");
            assert_eq!(shell.run("ls -A").stdout, format!("echo.proto\nin\n{file}\n"));
        }
    }
}

#[test]
fn an_interrupt_or_a_failure_still_gives_the_file() {
    for (file, read) in FILES {
        let server = Echo::healthy();
        let shell = shell(&server);
        write_orders(&shell, 3, 2);
        let running = shell.start(&format!("$CALL --requests in -o {file}"));
        wait_until("the calls", || server.tally().started == 3);
        running.signal("INT");
        running.finish().exits(130);
        assert_eq!(indices(&shell, read), numbers(3));
        shell.run(&format!("$CALL --requests in -o {file} --resume --timeout 1s")).exits(1);
        assert_eq!(indices(&shell, read), numbers(3));
        assert_eq!(shell.run("ls -A").stdout, format!("echo.proto\nin\n{file}\n"));
    }
}

#[test]
fn a_packed_file_is_never_replaced_by_accident() {
    let server = Echo::healthy();
    let shell = shell(&server);
    write_orders(&shell, 2, 0);
    shell.run("echo notes | gzip > notes.gz; echo notes > plain.zst; $CALL --requests in -o out.gz").exits(0);
    shell.run("head -c -20 out.gz > cut.gz").exits(0);
    for file in ["notes.gz", "plain.zst", "cut.gz"] {
        shell.run(&format!("$CALL --requests in -o {file}")).refuses("exists");
        is_refused(&shell, "$CALL --requests in", file, "cannot resume");
    }
    is_refused(&shell, "$CALL --requests in --select .id", "out.gz", "--select is given now");
    assert_eq!(shell.run("$CALL --requests in -o out.gz --resume --dry-run").exits(0).stdout, "");
    assert_eq!(shell.run("ls -A").stdout, "cut.gz\necho.proto\nin\nnotes.gz\nout.gz\nplain.zst\n");

    shell.run("chmod 600 notes.gz; ln -s notes.gz link.gz; $CALL --requests in -o link.gz --overwrite").exits(0);
    assert_eq!(column(&shell.run("gzip -dc notes.gz").rows(), "/response/id"), ["1", "2"]);
    assert!(shell.run("ls -l notes.gz").stdout.starts_with("-rw-------"));
}

#[test]
fn a_name_of_another_kind_of_table_is_refused_unless_the_format_is_given() {
    let server = Echo::healthy();
    let shell = shell(&server);
    for extension in
        ["xlsx", "XLS", "ods", "arrow", "feather", "orc", "avro", "sqlite", "csv.bz2", "jsonl.xz", "xlsx.gz"]
    {
        shell.run(&format!("$CALL -o out.{extension}")).refuses("allcall writes no .");
    }
    shell.run("$CALL -o out.parquet.gz").refuses("compressed inside");
    shell.run("$CALL --group-by .id -o out.parquet").refuses("--group-by cannot be written as Parquet");
    assert_eq!((server.tally().started, &*shell.run("ls -A").stdout), (0, "echo.proto\n"));
    shell.run("$CALL -o out.db --format csv").exits(0);
    assert!(shell.read("out.db").starts_with("index,"));
}

#[test]
fn any_text_can_be_compressed_but_the_bytes_of_a_reply_stay_as_they_are() {
    let server = Echo::healthy();
    let shell = shell(&server).with("ORDER", r#"{"id":1,"payload":"aGkK"}"#);
    for (flags, read, text) in [
        ("--format responses --select .id -o ids.zst", "zstd -dc ids.zst", "1\n"),
        ("--group-by .id -o groups.tsv.gz", "gzip -dc groups.tsv.gz | cut -f2,4", "value\tcount\n1\t1\n"),
        ("--only failed -o none.jsonl.gz", "gzip -dc none.jsonl.gz", ""),
        ("--format bytes --select .payload -o reply.gz", "cat reply.gz", "hi\n"),
    ] {
        assert_eq!(shell.run(&format!("$CALL -d $ORDER {flags} && {read}")).exits(0).stdout, text);
    }
    let piped = shell.run("mkfifo pipe.gz; gzip -dc < pipe.gz & $CALL -d $ORDER -o pipe.gz; wait $!").exits(0);
    assert_eq!(column(&piped.rows(), "/response/id"), ["1"]);
}

#[test]
fn tsv_keeps_tabs_quotes_and_line_ends_inside_their_cells() {
    let server = Echo::healthy();
    let shell = shell(&server);
    let names = ["a\tb", "\"c\", d", "e\nf", "g,h"];
    shell.write_lines("in", names.map(|name| json!({"id": 1, "displayName": name})));
    shell.run("$CALL --requests in -o out.tsv && $CALL --requests in -o out.tsv --resume").exits(0);
    assert_eq!(runs(&server), [4]);
    for text in [shell.read("out.tsv"), shell.run("$CALL --requests in --format tsv").exits(0).stdout] {
        let mut table = csv::ReaderBuilder::new().delimiter(b'\t').from_reader(text.as_bytes());
        let at = table.headers().unwrap().iter().position(|name| name == "response.displayName").unwrap();
        assert_eq!(Vec::from_iter(table.records().map(|row| row.unwrap()[at].to_owned())), names);
    }
}

#[test]
fn plain_rows_under_such_a_name_go_on_as_they_are() {
    let server = Echo::healthy();
    let shell = shell(&server);
    write_orders(&shell, 2, 0);
    shell.run("$CALL --requests in -o whole").exits(0);
    for file in ["out.tsv", "out.jsonl.gz", "out.csv.gz", "out.parquet", "out.xlsx"] {
        let ran = shell.run(&format!("head -1 whole > {file}; $CALL --requests in -o {file} --resume")).exits(0);
        assert!(ran.stderr.contains("holds plain JSON Lines despite its name"), "{ran:?}");
        assert_eq!(column(&rows(&shell.read(file)), "/response/id"), ["1", "2"]);
    }
    assert_eq!(runs(&server), [1, 6]);
}
