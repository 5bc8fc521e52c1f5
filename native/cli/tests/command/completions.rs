//! Completion, in real shells.

use crate::shell::Shell;
use allcall_tests::servers::Probe;

#[test]
fn bash_completes_flags() {
    let script = "source <(allcall completions bash); COMP_WORDS=(allcall call --per); COMP_CWORD=2
        _allcall allcall --per call; echo $COMPREPLY";
    assert_eq!(Shell::new().run(script).exits(0).stdout, "--per-address\n");
}

/// Types a line and a tab into a shell on a terminal. It then has the shell print the line's words, and gives the last.
const TYPIST: &str = r#"
import os, pty, re, sys
setup, line, *shell = sys.argv[1:]
child, terminal = pty.fork()
if child == 0:
    os.execv(shell[0], shell)
def read_until(pattern, seen=b""):
    while not (found := re.search(pattern, seen)):
        seen += os.read(terminal, 4096)
    return found
os.write(terminal, f"{setup}; echo ready$((1+1))\n".encode())
read_until(rb"ready2")
os.write(terminal, f"{line}\t\x01printf '<%s>' \n".encode())
print(read_until(rb"<allcall>.*<([^<>]*)>").group(1).decode())
"#;

#[test]
fn shells_complete_methods_files_and_values() {
    let probe = Probe::start("p");
    let shell = Shell::new().with_tool("ZSH", "shells", "zsh").with_tool("FISH", "shells", "fish").with("TERM", "dumb");
    let home = shell.path("");
    let shell = shell.with("HOME", home);
    shell.write("typist.py", TYPIST);
    shell.write("fleet one.txt", &probe.address);
    for (line, word) in [
        (format!("allcall call {} probe.v1.Probe/Who", probe.address), "probe.v1.Probe/WhoAmI"),
        ("allcall call --proto $PROBE x:1 probe.v1.Probe/Who".to_owned(), "probe.v1.Probe/WhoAmI"),
        ("allcall call @fl".to_owned(), "@fleet one.txt"),
        ("allcall call --retry-on ABORTED,UNAV".to_owned(), "ABORTED,UNAVAILABLE"),
        ("allcall call --format=cs".to_owned(), "--format=csv"),
        ("allcall --raw desc".to_owned(), "describe"),
    ] {
        for (setup, program) in [
            ("source <(allcall completions bash)", "$(command -v bash) --norc"),
            ("bindkey -e; autoload compinit; compinit -u; source <(allcall completions zsh)", "$ZSH -f"),
        ] {
            let completed = shell.run(&format!("python3 typist.py '{setup}' '{line}' {program}")).exits(0).stdout;
            assert_eq!(completed.trim_end(), word, "{program}: {line}");
        }
        let script = format!("allcall completions fish | source; complete --do-complete \"{line}\"");
        assert_eq!(
            shell.run(&format!("$FISH --no-config -c '{script}'")).exits(0).stdout.trim_end(),
            word,
            "fish: {line}"
        );
    }
}
