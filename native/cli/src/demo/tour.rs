//! A few commands against the fleet. Each runs the very command line that is shown.

use super::fleet::Fleet;
use crate::exit::{Exit, cannot};
use crate::{Cli, interrupt, terminal};
use allcall::Status;
use clap::Parser;
use console::style;
use std::ffi::OsString;
use std::io::{self, Write};
use tempfile::NamedTempFile;

/// One command of the tour. Its texts keep to 80 columns.
struct Stop {
    caption: &'static str,
    file: Option<InputFile>,
    /// As it is typed in a shell.
    command: &'static str,
}

/// A file that a command reads.
struct InputFile {
    name: &'static str,
    text: &'static str,
}

const REVIEWS: &str = "\
id,review
101,fast and reliable
102,arrived late and broken
103,it is a box
104,not bad
";

const STOPS: &[Stop] = &[
    Stop {
        caption: "Ask every server at once. Each gets a row, even the one that is down.",
        file: None,
        command: "allcall health $FLEET -q",
    },
    Stop {
        caption: "Find the odd one: group the servers by their answers.",
        file: None,
        command: "allcall call $FLEET demo.Fleet/Status --group-by .version -q",
    },
    Stop {
        caption: "Put a table through a model, two rows to a call. Each row gets its result.",
        file: Some(InputFile { name: "reviews.csv", text: REVIEWS }),
        command: "allcall call $FLEET demo.Model/ClassifyBatch --spread --requests reviews.csv \\\n    \
                  --batch 2 --map '{items: map({id, text: .review})}' --each '.results[]' -q",
    },
    #[cfg(feature = "tensorflow")]
    Stop {
        caption: "Chain calls in a flow. It names the shard that did not answer.",
        file: Some(InputFile { name: "search.yaml", text: include_str!("search.yaml") }),
        command: "allcall graph run search.yaml --feed router=$ROUTER",
    },
];

const OPENING: &str = "Five gRPC servers are running inside this process. One is slow and one is down.\n";

const CLOSING: &str = "
To repeat these commands, run `allcall demo --serve`. In another terminal, set
FLEET='127.0.0.1:[7701-7705]' and ROUTER=127.0.0.1:7701.
To explore such a fleet in a browser, run `allcall ui`.
";

pub(super) async fn run(fleet: &Fleet) -> Result<Exit, Status> {
    // Signals are caught from the start, so that an interrupted tour still removes its files.
    let interrupted = interrupt::on_signal();
    let router = fleet.members[0].address;
    let ports = Vec::from_iter(fleet.members.iter().map(|member| member.address.port().to_string()));
    let (addresses, router) = (format!("{}:[{}]", router.ip(), ports.join(",")), router.to_string());
    terminal::print(OPENING)?;
    show_command(&format!("FLEET='{addresses}' ROUTER={router}"));
    for stop in STOPS {
        stop.show()?;
        // Some calls fail on purpose, so only an interrupt changes the demo's exit status.
        if stop.run(&addresses, &router).await? == Exit::Interrupted || interrupted.is_cancelled() {
            return Ok(Exit::Interrupted);
        }
    }
    terminal::print(CLOSING)?;
    Ok(Exit::Ok)
}

impl Stop {
    fn show(&self) -> Result<(), Status> {
        terminal::print(&format!("\n# {}\n", self.caption))?;
        if let Some(InputFile { name, text }) = self.file {
            show_command(&format!("cat > {name} <<'END'"));
            terminal::print(&format!("{text}END\n"))?;
        }
        show_command(self.command);
        Ok(())
    }

    async fn run(&self, addresses: &str, router: &str) -> Result<Exit, Status> {
        let line = self.command.replace("\\\n", "").replace("$FLEET", addresses).replace("$ROUTER", router);
        let words = shlex::split(&line).expect("the tour's quotes are closed");
        // The file is a temporary one, so that the tour touches nothing in the user's folder.
        let written = self.file.as_ref().map(|file| file.write().map(|copy| (file.name, copy))).transpose();
        let written = written.map_err(|error| cannot("write a temporary file for the demo", error))?;
        let words = words.into_iter().map(|word| match &written {
            Some((name, copy)) if word == *name => OsString::from(copy.path()),
            _ => word.into(),
        });
        let cli = Cli::try_parse_from(words).map_err(|error| cannot("run the demo", error))?;
        Box::pin(cli.command.run(Vec::new())).await
    }
}

impl InputFile {
    fn write(&self) -> io::Result<NamedTempFile> {
        let mut copy = NamedTempFile::with_suffix(self.name)?;
        copy.write_all(self.text.as_bytes())?;
        Ok(copy)
    }
}

fn show_command(line: &str) {
    // `terminal::print` would spell out the escapes for bold. A failure shows at the next print.
    let _ = writeln!(io::stdout(), "{}", style(format!("$ {line}")).bold());
}
