//! `allcall graph show`.

use super::{Loaded, load};
use crate::exit::Exit;
use crate::terminal::{self, inert_line};
use allcall::Status;
use allcall::flow::Flow;
use allcall::graph::{Input, Ops, Outline};
use clap::Args;
use std::path::PathBuf;

#[derive(Args)]
pub(super) struct ShowArgs {
    /// A flow in YAML or JSON, or a binary or text GraphDef; - is stdin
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
        let (graph, ops) = match load(&self.file)? {
            Loaded::Graph(graph, _) => (graph, Ops::standard()),
            Loaded::Flow(flow) => return terminal::print(&self.of_flow(&flow)).map(|()| Exit::Ok),
        };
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

    fn of_flow(&self, flow: &Flow) -> String {
        if self.dot || self.mermaid {
            return if self.dot { flow.to_dot() } else { flow.to_mermaid() };
        }
        let inputs = flow.inputs().map(|input| {
            let description = input.description.map(|text| format!("  {text}")).unwrap_or_default();
            let default = input.default.map(|json| format!("  (default: {json})")).unwrap_or_default();
            format!("{}{description}{default}", input.name)
        });
        let steps = flow.steps().map(|step| match step.needs.join(", ") {
            needs if needs.is_empty() => format!("{}  {}", step.name, step.method),
            needs => format!("{}  {}  (after {needs})", step.name, step.method),
        });
        let description = flow.description().into_iter().flat_map(str::lines);
        String::from_iter(description.map(|line| format!("{}\n", inert_line(line))))
            + &section("inputs", inputs)
            + &section("steps", steps)
            + &section("outputs", flow.outputs().map(str::to_owned))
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
