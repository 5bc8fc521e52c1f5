//! Draws a flow's inputs, steps and outputs, for Graphviz and for Mermaid.

use crate::definition::{Definition, Source, sources};
use std::collections::BTreeSet;

#[derive(Clone, Copy)]
enum Part {
    Input,
    Step,
    Output,
}

/// The nodes with the lines of their labels, and the edges between their positions. A dashed edge only orders two steps.
struct Drawing<'a> {
    nodes: Vec<(Part, Vec<&'a str>)>,
    edges: BTreeSet<(usize, usize, bool)>,
}

impl<'a> Drawing<'a> {
    fn of(Definition { inputs, steps, outputs, .. }: &'a Definition) -> Self {
        let mut nodes = Vec::from_iter(inputs.iter().map(|input| (Part::Input, vec![input.name.as_str()])));
        let mut edges = BTreeSet::new();
        let position = |source| match source {
            Source::Input(input) => input,
            Source::Responses(step) | Source::Outcomes(step) => inputs.len() + step,
        };
        for step in steps {
            let to = nodes.len();
            edges.extend(sources(step.formulas()).into_iter().map(|source| (position(source), to, false)));
            for from in step.after.iter().map(|other| inputs.len() + other) {
                if !edges.contains(&(from, to, false)) {
                    edges.insert((from, to, true));
                }
            }
            nodes.push((Part::Step, vec![&step.name, step.method.as_str()]));
        }
        for (name, formula) in outputs {
            edges.extend(sources([formula]).into_iter().map(|source| (position(source), nodes.len(), false)));
            nodes.push((Part::Output, vec![name]));
        }
        Self { nodes, edges }
    }
}

pub(crate) fn edges(definition: &Definition) -> Vec<(usize, usize, bool)> {
    Drawing::of(definition).edges.into_iter().collect()
}

/// Any character but the plain ones becomes an entity, which starts with `start`.
fn label(lines: &[&str], start: &str, line_end: &str) -> String {
    let escaped = |letter: char| match letter.is_alphanumeric() || "_./- ".contains(letter) {
        true => letter.to_string(),
        false => format!("{start}{};", u32::from(if letter.is_control() { ' ' } else { letter })),
    };
    Vec::from_iter(lines.iter().map(|line| String::from_iter(line.chars().map(escaped)))).join(line_end)
}

pub(crate) fn dot(definition: &Definition) -> String {
    let Drawing { nodes, edges } = Drawing::of(definition);
    let nodes = nodes.iter().enumerate().map(|(position, (part, lines))| {
        let shape = match part {
            Part::Input => "ellipse",
            Part::Step => "box",
            Part::Output => "note",
        };
        format!("  n{position} [label=\"{}\", shape={shape}];\n", label(lines, "&#", "\\n"))
    });
    let edges = edges.iter().map(|&(from, to, is_dashed)| {
        format!("  n{from} -> n{to}{};\n", if is_dashed { " [style=dashed]" } else { "" })
    });
    format!("digraph {{\n{}}}\n", String::from_iter(nodes.chain(edges)))
}

pub(crate) fn mermaid(definition: &Definition) -> String {
    let Drawing { nodes, edges } = Drawing::of(definition);
    let nodes = nodes.iter().enumerate().map(|(position, (part, lines))| {
        let (open, close) = match part {
            Part::Input => ("([", "])"),
            Part::Step => ("[", "]"),
            Part::Output => ("[/", "/]"),
        };
        format!("  n{position}{open}\"{}\"{close}\n", label(lines, "#", "<br>"))
    });
    let edges = edges
        .iter()
        .map(|&(from, to, is_dashed)| format!("  n{from} {} n{to}\n", if is_dashed { "-.->" } else { "-->" }));
    format!("flowchart TD\n{}", String::from_iter(nodes.chain(edges)))
}
