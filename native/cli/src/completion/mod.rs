//! `allcall completions`. The scripts for bash, zsh and fish hand the line back to the command, which knows the
//! servers' methods and the user's profiles.

mod candidates;

use crate::exit::Exit;
use crate::terminal;
use allcall::Status;
use clap::Command;
use clap_complete::Shell;

#[derive(clap::Args)]
pub(crate) struct CompletionArgs {
    /// The shell to print it for
    shell: Shell,

    /// Print the last word of this line, and below it what that word may become
    #[arg(long, hide = true, allow_hyphen_values = true)]
    line: Option<String>,
}

impl CompletionArgs {
    pub(crate) fn run(self, mut root: Command) -> Result<Exit, Status> {
        let text = match (self.line, self.shell) {
            (Some(line), _) => candidates::of_line(root, &line).into_iter().map(|word| word + "\n").collect(),
            (None, Shell::Bash) => include_str!("allcall.bash").to_owned(),
            (None, Shell::Zsh) => include_str!("allcall.zsh").to_owned(),
            (None, Shell::Fish) => include_str!("allcall.fish").to_owned(),
            (None, shell) => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut root, "allcall", &mut script);
                String::from_utf8_lossy(&script).into_owned()
            }
        };
        terminal::print(&text).map(|()| Exit::Ok)
    }
}
