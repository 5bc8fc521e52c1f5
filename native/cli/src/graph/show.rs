//! `allcall graph show`.

use super::load;
use crate::exit::Exit;
use crate::terminal::{self, inert_line};
use allcall::Status;
use allcall::graph::{Input, Ops, Outline};
use clap::Args;
use std::path::PathBuf;

#[derive(Args)]
pub(super) struct ShowArgs {
    /// A GraphDef, binary or text; - is stdin
    file: PathBuf,
    /// Draw the graph for Graphviz
    #[arg(long, conflicts_with = "mermaid")]
    dot: bool,
    /// Draw the graph for Mermaid
    #[arg(long)]
    mermaid: bool,
}

impl ShowArgs {
    pub(super) fn run(self) -> Result<Exit, Status> {
        let ((graph, _), ops) = (load(&self.file)?, Ops::standard());
        let outline = Outline::new(&graph, &ops);
        let text = if self.dot {
            outline.to_dot()
        } else if self.mermaid {
            outline.to_mermaid()
        } else {
            section("inputs", outline.inputs().iter().map(describe))
                + &section("outputs", outline.fetches().iter().map(|(name, op)| format!("{name}  {op}")))
                + &targets(&outline)
                + &section("unsupported ops", outline.unsupported().iter().map(|(name, op)| format!("{op}  at {name}")))
        };
        terminal::print(&text).map(|()| Exit::Ok)
    }
}

/// Most graphs have no targets, and then no such section.
fn targets(outline: &Outline<'_>) -> String {
    match &outline.targets()[..] {
        [] => String::new(),
        targets => section("targets", targets.iter().map(|(name, op)| format!("{name}  {op}"))),
    }
}

fn section(title: &str, lines: impl Iterator<Item = String>) -> String {
    let lines: String = lines.map(|line| format!("\n  {}", inert_line(&line))).collect();
    format!("{title}:{}\n", if lines.is_empty() { " none" } else { &lines })
}

fn describe(input: &Input<'_>) -> String {
    let dtype = input.dtype.map_or("an unsupported dtype", |dtype| dtype.name());
    let shape = input.shape.as_ref().map(|shape| format!(" {shape:?}").replace("-1", "?")).unwrap_or_default();
    format!("{}  {dtype}{shape}{}", input.name, if input.optional { "  (has a default)" } else { "" })
}
