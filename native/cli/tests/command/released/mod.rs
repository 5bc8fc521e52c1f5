//! Holds the command to what its release did. The recordings are in `tests/fixtures/released`.

mod flags;
mod result_files;
mod transcript;

use crate::shell::Shell;
use allcall_tests::echo::Echo;
use allcall_tests::servers::fixture;
use regex_lite::Regex;
use std::fs;
use std::sync::LazyLock;

/// The folder of the released command, if the recordings are to be made again.
fn recorder() -> Option<String> {
    std::env::var("RECORD_WITH").ok()
}

/// The text of a recording. When recording, `record` first makes it, in a shell that has the released command.
fn recording(name: &str, record: impl FnOnce(Shell) -> String) -> String {
    let path = fixture("released").join(name);
    if let Some(folder) = recorder() {
        let text = record(shell().with("PATH", format!("{folder}:{}", std::env::var("PATH").unwrap())));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
    }
    fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

/// The lines of a list of cases, without its comments.
fn cases(name: &str) -> Vec<String> {
    let text = fs::read_to_string(fixture("released").join(name)).unwrap();
    text.lines().filter(|line| !line.starts_with('#')).map(str::to_owned).collect()
}

/// A folder with the input files, and the variables that the cases use.
fn shell() -> Shell {
    let shell = Shell::new();
    for file in fixture("released/inputs").read_dir().unwrap().map(Result::unwrap) {
        shell.write(file.file_name().to_str().unwrap(), fs::read(file.path()).unwrap());
    }
    shell
        .with("AB", "unix:a.sock,unix:b.sock")
        .with("ABAB", "unix:a.sock,unix:b.sock,unix:a.sock,unix:b.sock")
        .with("SAY", "echo.Echo/Say --proto echo.proto")
        .with("REPEAT", "echo.Echo/Repeat --proto echo.proto")
        .with("XLA", fixture("xla"))
}

fn serve(shell: &Shell) -> [Echo; 2] {
    ["a.sock", "b.sock"].map(|socket| Echo::on_unix_socket(&shell.path(socket)))
}

/// Masks what may differ between runs and versions: times, and the wording of a failure's message.
fn masked(rows: &str) -> String {
    static MASKS: LazyLock<[(Regex, &str); 4]> = LazyLock::new(|| {
        let masks = [
            (r#""message":"([^"\\]|\\.)+""#, r#""message":"TEXT""#),
            (r#"(,[1-9]\d?,[A-Z_]+),("([^"]|"")+"|[^,]+)"#, "$1,TEXT"),
            (r" +[\d.]+ m?s\b", " TIME"),
            (r"([,:])\d+\.\d{3}\b", "${1}TIME"),
        ];
        masks.map(|(pattern, mask)| (Regex::new(pattern).unwrap(), mask))
    });
    MASKS.iter().fold(rows.to_owned(), |rows, (pattern, mask)| pattern.replace_all(&rows, *mask).into_owned())
}
