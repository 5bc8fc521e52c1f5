//! Manual pages, as `man` shows them.

use crate::shell::Shell;
use regex_lite::Regex;

#[test]
fn each_subcommand_has_a_page_with_every_flag_of_its_help() {
    let shell = Shell::new().with_tool("MANDOC", "shells", "mandoc");
    shell.run("allcall man share/man1").exits(0);
    let pages = shell.run("cd share/man1; ls").exits(0).stdout;
    for page in ["allcall.1", "allcall-call.1", "allcall-health.1", "allcall-graph-run.1", "allcall-xla-stats.1"] {
        assert!(pages.lines().any(|name| name == page), "{page} is not among {pages}");
    }
    let flag = Regex::new(r"(?m)^(?:  -\w, | {6})(--[a-z0-9-]+)").unwrap();
    for page in pages.lines() {
        shell.run(&format!("$MANDOC -T lint -W error share/man1/{page}")).exits(0);
        let shown = shell.run(&format!("$MANDOC -T ascii share/man1/{page} | sed 's/.\x08//g'")).exits(0).stdout;
        let help = shell.run(&format!("{} --help", page.trim_end_matches(".1").replace('-', " "))).exits(0).stdout;
        let usage = help.lines().find_map(|line| line.strip_prefix("Usage: ")).unwrap();
        assert!(Vec::from_iter(shown.split_whitespace()).join(" ").contains(usage), "{page} lacks {usage}");
        for found in flag.captures_iter(&help) {
            assert!(shown.contains(&found[1]), "{page} lacks {}", &found[1]);
        }
    }
}

#[test]
fn a_folder_that_cannot_be_made_is_named() {
    Shell::new().run("touch file; allcall man file/man1").refuses("cannot write to file/man1: Not a directory");
}
