//! Result files that the release wrote are resumed with only the calls that they lack.

use super::{cases, masked, recording, serve, shell};
use crate::shell::{Shell, wait_until};
use allcall_tests::echo::Echo;
use regex_lite::Regex;
use std::sync::LazyLock;

/// A file's CSV header, if it has one, and its complete rows, each with its call's index. A CSV row may span lines.
fn parse(file: &str) -> (&str, Vec<(u64, &str)>) {
    static START: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"(?m)^(?:\{"index":)?(\d+),"#).unwrap());
    let starts = Vec::from_iter(START.captures_iter(file).map(|found| (found.get(0).unwrap().start(), found)));
    let ends = starts.iter().skip(1).map(|(start, _)| *start).chain([file.len()]);
    let rows = starts.iter().zip(ends).map(|((start, found), end)| (found[1].parse().unwrap(), &file[*start..end]));
    let header = &file[..starts.first().map_or(file.len(), |(start, _)| *start)];
    (header, rows.filter(|(_, row)| row.ends_with('\n')).collect())
}

/// The indices of the calls that have an OK row.
fn succeeded(file: &str) -> Vec<u64> {
    let is_ok = |row: &str| row.contains(r#""code":0,"status":"OK""#) || row.contains(",0,OK,");
    parse(file).1.into_iter().filter(|(_, row)| is_ok(row)).map(|(index, _)| index).collect()
}

/// The rows in the order of their calls, without what differs between two runs of a job.
fn comparable(file: &str, arguments: &str) -> String {
    let (header, mut rows) = parse(file);
    rows.sort_by_key(|(index, _)| *index);
    let text = masked(&rows.into_iter().fold(header.to_owned(), |text, (_, row)| text + row));
    match arguments {
        _ if arguments.contains("--spread") => text.replace("b.sock", "a.sock"),
        // Rows that were written while the pipe was open carry the hash of what had been read by then.
        _ if arguments.contains("--requests -") => {
            Regex::new(r"1-[0-9a-f]{16}(-\d+)?").unwrap().replace_all(&text, "JOB").into_owned()
        }
        _ => text,
    }
}

/// Resumes `earlier`, which must give the rows of `whole`.
fn check_resuming(name: &str, arguments: &str, earlier: &str, whole: &str) {
    let shell = shell();
    let servers = serve(&shell);
    shell.write(&name_in_folder(name), earlier);
    shell.run(&format!("allcall call {arguments} -o {} --resume", name_in_folder(name))).exits(0);
    let resumed = shell.read(&name_in_folder(name));

    let done = succeeded(earlier);
    let calls: usize = servers.iter().map(|server| server.tally().started).sum();
    assert_eq!(calls, succeeded(whole).len() - done.len(), "calls made for {name}, from:\n{earlier}");
    for (_, row) in parse(earlier).1.into_iter().filter(|(index, _)| done.contains(index)) {
        assert!(resumed.contains(row), "{name} lost the row {row}");
    }
    assert_eq!(comparable(&resumed, arguments), comparable(whole, arguments), "{name}, from:\n{earlier}");
}

/// Some result files are named like an input.
fn name_in_folder(name: &str) -> String {
    format!("result-{name}")
}

fn record(shell: &Shell, name: &str, arguments: &str) -> String {
    shell.run(&format!("allcall call {arguments} -o {}", name_in_folder(name)));
    shell.read(&name_in_folder(name))
}

fn record_whole(name: &str, arguments: &str) -> String {
    recording(&format!("results/whole/{name}"), |shell| {
        let _servers = serve(&shell);
        record(&shell, name, arguments)
    })
}

#[test]
fn released_result_files_resume_whether_whole_torn_or_failed() {
    for job in cases("jobs.txt") {
        let (name, arguments) = job.split_once(' ').unwrap();
        let whole = record_whole(name, arguments);
        let failed = recording(&format!("results/failed/{name}"), |shell| {
            let _server = Echo::on_unix_socket(&shell.path("a.sock"));
            record(&shell, name, arguments)
        });
        assert!(succeeded(&whole).len() >= 2, "{name} has too few calls to be half done");

        // A crash leaves the start of a file: this much of it ends in the middle of the last row.
        let torn = &whole[..whole.len() - 30];
        let (header, rows) = parse(&whole);
        let half: String = rows[..rows.len() / 2].iter().map(|(_, row)| *row).collect();
        for earlier in [&whole, torn, &(header.to_owned() + &half), &failed] {
            check_resuming(name, arguments, earlier, &whole);
        }
    }
}

#[test]
fn released_runs_that_were_killed_on_an_open_pipe_resume() {
    let jobs = [("pipe.jsonl", "json", "requests.jsonl", 2), ("pipe.csv", "csv", "requests.csv", 3)];
    for (name, format, input, lines_sent) in jobs {
        let arguments = format!("unix:a.sock $SAY --requests - --input-format {format}");
        let killed = recording(&format!("results/killed/{name}"), |shell| {
            let _servers = serve(&shell);
            let mut running = shell.start(&format!("allcall call {arguments} -o {name}"));
            running.send(&String::from_iter(shell.read(input).split_inclusive('\n').take(lines_sent)));
            wait_until("two rows", || succeeded(&shell.read(name)).len() == 2);
            running.signal("KILL");
            running.finish();
            shell.read(name)
        });
        let arguments = format!("{arguments} < <(cat {input})");
        assert_eq!(succeeded(&killed), [0, 1]);
        check_resuming(name, &arguments, &killed, &record_whole(name, &arguments));
    }
}

#[test]
fn a_released_file_resumes_after_the_resumed_run_was_killed_too() {
    let name = "requests.jsonl";
    let (arguments, shell) = ("$ABAB $SAY --requests requests.jsonl", shell());
    let whole = record_whole(name, arguments);
    shell.write("out", parse(&whole).1[0].1);
    // One server answers, and the other takes connections and says nothing.
    let _server = Echo::on_unix_socket(&shell.path("a.sock"));
    let _silent = std::os::unix::net::UnixListener::bind(shell.path("b.sock")).unwrap();
    let running = shell.start(&format!("allcall call {arguments} -o out --resume"));
    wait_until("a new row", || succeeded(&shell.read("out")).len() == 2);
    running.signal("KILL");
    running.finish();
    check_resuming(name, arguments, &shell.read("out"), &whole);

    shell.run(&format!("allcall call {arguments} -o out --resume --key id")).refuses("--key is given now");
    shell.run(&format!("allcall call {arguments} -o out --resume --proto-names")).refuses("version 1");
}
