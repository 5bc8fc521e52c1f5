//! Runs the `console` blocks of the README and the docs.
//!
//! A line that starts with `$ ` is a command, and the lines after it are what it prints to stdout and
//! stderr. Spacing and times are not compared, and `...` stands for any text. A command that shows no
//! output only has to succeed, or fail by some call. `allcall demo --serve &` starts the fleet.

use crate::shell::{Running, Shell};
use regex_lite::Regex;
use std::path::Path;

const DEMO_ADDRESSES: [&str; 5] =
    ["127.0.0.1:7701", "127.0.0.1:7702", "127.0.0.1:7703", "127.0.0.1:7704", "127.0.0.1:7705"];

struct Step {
    command: String,
    output: String,
}

fn steps(page: &str) -> Vec<Step> {
    let mut steps: Vec<Step> = Vec::new();
    for block in page.split("```console\n").skip(1).map(|rest| rest.split("```").next().unwrap()) {
        for line in block.replace("\\\n", " ").lines() {
            match line.strip_prefix("$ ") {
                Some(command) => steps.push(Step { command: command.to_owned(), output: String::new() }),
                None => steps.last_mut().expect("a block starts with a command").output += &format!("{line}\n"),
            }
        }
    }
    steps
}

fn comparable(output: &str) -> String {
    let times = Regex::new(r#"\b[\d.]+ m?s\b|"elapsed_ms":[\d.]+|"[\d.]+s""#).unwrap();
    times.replace_all(output, "TIME").split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The variables that make a command print as it does on the terminal that the page shows.
fn as_on_a_terminal(Step { output, .. }: &Step) -> String {
    let table = if output.contains("INDEX  ") { "export ALLCALL_FORMAT=table;" } else { "" };
    let has_summary = Regex::new(r"(?m)^\d+ calls? in ").unwrap().is_match(output);
    format!("{table} {}", if has_summary { "export ALLCALL_SUMMARY=1;" } else { "" })
}

/// Returns how many commands ran.
fn run(page: &Path) -> usize {
    let shell = Shell::new();
    let mut fleet: Option<(Running, String)> = None;
    let steps = steps(&std::fs::read_to_string(page).unwrap());
    for step in &steps {
        if step.command.starts_with("allcall demo --serve") {
            let running = shell.start("allcall demo --serve --port 0");
            let addresses = running.line();
            fleet = Some((running, addresses));
            continue;
        }
        let moved = |text: &str| {
            let addresses = DEMO_ADDRESSES.iter().zip(fleet.iter().flat_map(|(_, addresses)| addresses.split(',')));
            addresses.fold(text.to_owned(), |text, (shown, actual)| text.replace(shown, actual))
        };
        let ran = shell.run(&format!("exec 2>&1; {} {}", as_on_a_terminal(step), moved(&step.command)));
        let parts =
            Vec::from_iter(comparable(&moved(&step.output)).split("...").map(|part| regex_lite::escape(part.trim())));
        let matches = Regex::new(&format!("^{}$", parts.join(".*"))).unwrap().is_match(&comparable(&ran.stdout));
        let is_as_shown = if step.output.is_empty() { ran.code < 2 } else { matches };
        assert!(is_as_shown, "{}\n$ {}\nshows:\n{}printed:\n{}", page.display(), step.command, step.output, ran.stdout);
    }
    steps.len()
}

#[test]
fn the_commands_in_the_docs_print_what_they_show() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let entries = [root.clone(), root.join("docs")].into_iter().flat_map(|folder| folder.read_dir().unwrap());
    let pages =
        entries.map(|entry| entry.unwrap().path()).filter(|path| path.extension().is_some_and(|ext| ext == "md"));
    assert!(pages.map(|page| run(&page)).sum::<usize>() >= 10);
}

#[test]
fn the_reference_names_every_flag() {
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs");
    let text: String =
        docs.read_dir().unwrap().filter_map(|page| std::fs::read_to_string(page.unwrap().path()).ok()).collect();
    let help = Shell::new().run("allcall call --help").exits(0).stdout;
    let flags = Regex::new(r"--[a-z-]+").unwrap();
    let missing = Vec::from_iter(flags.find_iter(&help).map(|flag| flag.as_str()).filter(|&flag| !text.contains(flag)));
    assert_eq!(missing, Vec::<&str>::new());
}
