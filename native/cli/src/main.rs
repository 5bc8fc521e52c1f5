//! The `allcall` command.

use std::process::ExitCode;

fn main() -> ExitCode {
    allcall_cli::main(std::env::args_os().collect()).into()
}
