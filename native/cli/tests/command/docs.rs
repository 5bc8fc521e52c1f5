//! Runs the `console` blocks of the README and the docs.
//!
//! A line that starts with `$ ` is a command, and the lines after it are what it prints to stdout and
//! stderr. Spacing and times are not compared, and `...` stands for any text. A command that shows no
//! output only has to exit 0. `allcall demo --serve &` starts the fleet. A `yaml` block that starts with a
//! comment is a file of that name.

use crate::shell::Shell;
use regex_lite::{Captures, Regex};
use std::collections::HashSet;
use std::path::{Path, PathBuf};

/// The demo's flow, which the guides have the reader copy.
pub(crate) const SEARCH_FLOW: &str = include_str!("../../src/demo/search.yaml");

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
    // The variables are those of `as_on_a_terminal`, which the page's user has not set.
    let output = &Regex::new(r"(?m)^note: flags were also set by .*$").unwrap().replace_all(output, "");
    let times = Regex::new(r#"\b[\d.]+ m?s\b|"elapsed_ms":[\d.]+|"[\d.]+s""#).unwrap();
    times.replace_all(output, "TIME").split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The variables that make a command print as it does on the terminal that the page shows.
fn as_on_a_terminal(Step { output, .. }: &Step) -> String {
    let table =
        if output.contains("INDEX  ") || output.contains("COUNT  ") { "export ALLCALL_FORMAT=table;" } else { "" };
    let has_summary = Regex::new(r"(?m)^\d+ calls? in ").unwrap().is_match(output);
    format!("{table} {}", if has_summary { "export ALLCALL_SUMMARY=1;" } else { "" })
}

/// The text of a page, by its path in the repository.
pub(crate) fn page_text(page: impl AsRef<Path>) -> String {
    std::fs::read_to_string(root().join(page)).unwrap()
}

/// Writes the flows that a page of the docs shows.
pub(crate) fn write_flows(page: impl AsRef<Path>, shell: &Shell) {
    for block in page_text(page).split("```yaml\n# ").skip(1).map(|rest| rest.split("```").next().unwrap()) {
        let (name, flow) = block.split_once('\n').unwrap();
        shell.write(name, flow);
    }
}

/// `text` with the ports of a fleet that is running in place of the demo's usual ones, 7701 to 7705.
fn with_ports(text: &str, ports: &[String]) -> String {
    let shown = Regex::new(r"\[770([1-5])-770([1-5])\]|\b770([1-5])\b").unwrap();
    let actual = |found: &Captures<'_>| {
        let member = |group: usize| found[group].parse::<usize>().unwrap() - 1;
        match found.get(3) {
            Some(_) => ports[member(3)].clone(),
            None => format!("[{}]", ports[member(1)..=member(2)].join(",")),
        }
    };
    shown.replace_all(text, actual).into_owned()
}

/// Returns how many commands ran.
fn run(page: &Path) -> usize {
    let shell = Shell::new();
    write_flows(page, &shell);
    shell.write("search.yaml", SEARCH_FLOW);
    let (mut fleets, mut ports) = (Vec::new(), Vec::new());
    let steps = steps(&page_text(page));
    for step in &steps {
        if step.command.starts_with("allcall demo --serve") {
            let running = shell.start("allcall demo --serve --port 0");
            ports = running.line().split(',').map(|address| address.replace("127.0.0.1:", "")).collect();
            fleets.push(running);
            continue;
        }
        let moved = |text: &str| with_ports(text, &ports);
        let ran = shell.run(&format!("exec 2>&1; {} {}", as_on_a_terminal(step), moved(&step.command)));
        let parts =
            Vec::from_iter(comparable(&moved(&step.output)).split("...").map(|part| regex_lite::escape(part.trim())));
        let matches = Regex::new(&format!("^{}$", parts.join(".*"))).unwrap().is_match(&comparable(&ran.stdout));
        let is_as_shown = if step.output.is_empty() { ran.code == 0 } else { matches };
        assert!(is_as_shown, "{}\n$ {}\nshows:\n{}printed:\n{}", page.display(), step.command, step.output, ran.stdout);
    }
    steps.len()
}

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn pages() -> Vec<PathBuf> {
    let folders =
        ["", "docs", "docs/guides", "docs/tensorflow", "wasm", "native/python"].map(|folder| root().join(folder));
    let paths = folders.iter().flat_map(|folder| folder.read_dir().unwrap()).map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "md")).collect()
}

#[test]
fn the_commands_in_the_docs_print_what_they_show() {
    assert!(pages().iter().map(|page| run(page)).sum::<usize>() >= 30);
}

/// The flags in the help of `command`, and of all of its subcommands, each with the command that has it.
fn flags_of(command: &str) -> Vec<(String, String)> {
    let help = Shell::new().run(&format!("{command} --help")).exits(0).stdout;
    let flag = Regex::new(r"(?m)^(?:  -\w, | {6})(--[a-z0-9-]+)").unwrap();
    let mut flags = Vec::from_iter(flag.captures_iter(&help).map(|found| (command.to_owned(), found[1].to_owned())));
    let listed = help.lines().skip_while(|&line| line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    for name in listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next()) {
        if !["", "help"].contains(&name) {
            flags.extend(flags_of(&format!("{command} {name}")));
        }
    }
    flags
}

#[test]
fn the_docs_name_every_flag_of_every_subcommand() {
    let text: String = pages().iter().map(page_text).collect();
    let named: HashSet<&str> =
        Regex::new(r"--[a-z0-9-]+").unwrap().find_iter(&text).map(|flag| flag.as_str()).collect();
    let flags = flags_of("allcall");
    assert!(flags.contains(&("allcall graph run".into(), "--fetch".into())), "{flags:?}");
    let missing = Vec::from_iter(flags.iter().filter(|(_, flag)| !named.contains(flag.as_str())));
    assert!(missing.is_empty(), "{missing:?}");
}

/// A page without its blocks of code, where `#` starts no heading and `](` no link.
fn prose(page: &Path) -> String {
    page_text(page).split("```").step_by(2).collect()
}

#[test]
fn every_link_in_the_docs_leads_to_a_file_and_a_heading() {
    let link = Regex::new(r"\]\(([^):#]*)(?:#([^)]+))?\)").unwrap();
    let anchor = |heading: &str| {
        let kept = heading.trim_start_matches('#').trim().chars().filter(|&c| c.is_alphanumeric() || " -_".contains(c));
        kept.collect::<String>().to_lowercase().replace(' ', "-")
    };
    let mut broken = Vec::new();
    for page in pages() {
        for found in link.captures_iter(&prose(&page)) {
            let target = if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            let has_heading = |wanted: regex_lite::Match<'_>| {
                prose(&target).lines().any(|line| line.starts_with('#') && anchor(line) == wanted.as_str())
            };
            if !target.exists() || !found.get(2).is_none_or(has_heading) {
                broken.push(format!("{}: {}", page.display(), &found[0]));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}

#[test]
fn every_page_of_the_docs_is_linked_from_the_readme_or_the_index_of_its_section() {
    let is_linked = |page: &Path, index: &str| {
        let path = page.strip_prefix(root().join(index).parent().unwrap());
        path.is_ok_and(|path| page_text(index).contains(&format!("]({}", path.display())))
    };
    let manual = pages().into_iter().filter(|page| page.starts_with(root().join("docs")));
    let unlinked = manual.filter(|page| !is_linked(page, "README.md") && !is_linked(page, "docs/tensorflow/README.md"));
    assert_eq!(Vec::from_iter(unlinked), Vec::<PathBuf>::new());
}
