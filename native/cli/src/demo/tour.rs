//! A few batches against the fleet. Each runs the very command line that is shown.

use super::fleet::Fleet;
use crate::call::CallArgs;
use crate::exit::{Exit, cannot};
use crate::terminal;
use allcall::Status;
use clap::{Args, Command, FromArgMatches};
use console::style;
use std::io::{self, Write};

/// What each batch shows, and its arguments after the addresses, line by line.
const EXAMPLES: [(&str, &[&[&str]]); 3] = [
    ("Ask every member at once. Each gets its row, also the one that is down.", &[&["demo.Fleet/Status"]]),
    (
        "Spread requests over the members. A call that finds its member down moves to another.",
        &[
            &["demo.Model/Classify", "--spread"],
            &["-d", r#"{"text": "fast and reliable"}"#, "-d", r#"{"text": "slow, then broken"}"#],
            &["-d", r#"{"text": "it is a box"}"#, "-d", r#"{"text": "not bad"}"#, "-d", r#"{"text": "I love it"}"#],
        ],
    ),
    (
        "Stop as soon as three have answered, without waiting for the slow one.",
        &[&["grpc.health.v1.Health/Check", "--quorum", "3"]],
    ),
];

pub(super) async fn run(fleet: &Fleet) -> Result<Exit, Status> {
    let addresses = fleet.addresses().join(",");
    terminal::print(&format!("Five gRPC servers, started inside this process:\n\n{}\n", fleet.member_list()))?;
    show_command(&format!("FLEET={addresses}"));
    for (caption, lines) in EXAMPLES {
        terminal::print(&format!("\n# {caption}\n"))?;
        let shown = lines.iter().map(|words| words.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(" "));
        show_command(&format!("allcall call $FLEET {}", shown.collect::<Vec<_>>().join(" \\\n    ")));

        let words = ["call", &addresses].into_iter().chain(lines.concat());
        let matches = CallArgs::augment_args(Command::new("call")).try_get_matches_from(words);
        let call = matches.and_then(|matches| CallArgs::from_arg_matches(&matches));
        // Some calls fail on purpose, so only an interrupt changes the demo's exit status.
        if call.map_err(|error| cannot("run the demo", error))?.run().await? == Exit::Interrupted {
            return Ok(Exit::Interrupted);
        }
    }
    terminal::print("\nTo try your own commands, `allcall demo --serve` keeps such a fleet up.\n")?;
    Ok(Exit::Ok)
}

fn show_command(line: &str) {
    // `terminal::print` would spell out the escapes for bold. A failure shows at the next print.
    let _ = writeln!(io::stdout(), "{}", style(format!("$ {line}")).bold());
}

fn quoted(word: &str) -> String {
    if word.starts_with('{') { format!("'{word}'") } else { word.to_owned() }
}
