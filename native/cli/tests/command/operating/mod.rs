//! Operating a fleet: checking it, seeing what differs, and changing it with care.

mod bytes;
mod changing;
mod checking;
mod pages;
mod recipes;
mod seeing;

use crate::shell::Shell;
use allcall_tests::servers::{Process, dead_address, fixture, tool};

/// The grpcio servers of `tests/fixtures/fleet`.
struct Fleet {
    addresses: Vec<String>,
    process: Process,
}

impl Fleet {
    /// `arguments` are those of `serve.py`, which start with the number of members.
    fn start(arguments: &str) -> Self {
        let mut python = tool("grpcio", "$GRPCIO_PYTHON");
        let mut process = Process::start(python.arg(fixture("fleet/serve.py")).args(arguments.split(' ')));
        let addresses = |process: &Process| {
            let log = process.log();
            let list =
                log.split_inclusive('\n').find_map(|line| line.strip_prefix("addresses ")?.strip_suffix('\n'))?;
            Some(Vec::from_iter(list.split(',').map(str::to_owned)))
        };
        process.wait_until(|process| addresses(process).is_some());
        Self { addresses: addresses(&process).unwrap(), process }
    }

    /// A shell in which `hosts.txt` lists the members, `$M0` and so on are each of them, and nothing listens at `$DEAD`.
    fn shell(&self) -> Shell {
        let shell = Shell::new().with("DEAD", dead_address());
        shell.write_lines("hosts.txt", &self.addresses);
        self.addresses.iter().enumerate().fold(shell, |shell, (number, one)| shell.with(&format!("M{number}"), one))
    }

    /// The members that have logged `event`, in order, once for each time.
    fn logged(&self, event: &str) -> Vec<usize> {
        let log = self.process.log();
        let mut members = Vec::from_iter(log.lines().filter_map(|line| line.strip_prefix(event)?.trim().parse().ok()));
        members.sort_unstable();
        members
    }
}

/// `command` as a script that runs it on a terminal, and prints what that shows. Its exit status is always 0.
fn on_terminal(command: &str) -> String {
    format!("env TERM=xterm python3 -c 'import pty, sys; pty.spawn(sys.argv[1:])' {command}")
}

/// The lines of a table, with one space between words, and without times.
fn table_lines(table: &str) -> Vec<String> {
    let times = regex_lite::Regex::new(r"\b[\d.]+ m?s\b").unwrap();
    table.lines().map(|line| Vec::from_iter(times.replace_all(line, "").split_whitespace()).join(" ")).collect()
}

/// The cells of a CSV's column.
fn csv_column(text: &str, name: &str) -> Vec<String> {
    let mut reader = csv::Reader::from_reader(text.as_bytes());
    let position = reader.headers().unwrap().iter().position(|column| column == name);
    let position = position.unwrap_or_else(|| panic!("no column {name}: {text}"));
    reader.records().map(|record| record.unwrap()[position].to_owned()).collect()
}
