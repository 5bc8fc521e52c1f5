//! A flow that has been read and checked.

use allcall_batch::{Address, Code, Method, Status, Wave};
use allcall_jq::Expression;
use allcall_schema::{BytesAs, CellOptions, bool_of_cell, number_of_cell};
use std::collections::BTreeSet;
use std::fmt::Display;
use std::time::Duration;

pub(crate) struct Definition {
    /// What messages call the file.
    pub(crate) name: String,
    pub(crate) description: Option<String>,
    pub(crate) inputs: Vec<Input>,
    /// In the order of the file.
    pub(crate) steps: Vec<Step>,
    pub(crate) outputs: Vec<(String, Formula)>,
}

#[derive(Clone)]
pub(crate) struct Input {
    pub(crate) name: String,
    /// As JSON.
    pub(crate) default: Option<String>,
    pub(crate) description: Option<String>,
}

pub(crate) struct Step {
    pub(crate) name: String,
    pub(crate) line: usize,
    pub(crate) method: Method,
    pub(crate) method_line: usize,
    pub(crate) to: Formula,
    pub(crate) request: Option<Formula>,
    pub(crate) headers: Option<Formula>,
    pub(crate) when: Option<Formula>,
    pub(crate) after: Vec<usize>,
    pub(crate) skips_failures: bool,
    pub(crate) stages: Stages,
    pub(crate) settings: Settings,
}

/// The expressions that see each reply.
#[derive(Default)]
pub(crate) struct Stages {
    pub(crate) expects: Vec<Formula>,
    pub(crate) next: Option<Formula>,
    pub(crate) each: Option<Formula>,
    pub(crate) select: Option<Formula>,
}

/// The options of `allcall call` that a step has set. The others are those of the whole run.
#[derive(Default)]
pub(crate) struct Settings {
    pub(crate) spread: bool,
    pub(crate) cross: bool,
    pub(crate) each_ip: bool,
    pub(crate) exclude: Vec<Address>,
    pub(crate) quorum: Option<u64>,
    pub(crate) poll: Option<Duration>,
    pub(crate) stop_on_error: bool,
    pub(crate) max_failures: Option<u64>,
    pub(crate) waves: Vec<Wave>,
    pub(crate) pause: Option<Duration>,
    pub(crate) paginate: bool,
    pub(crate) max_messages: Option<u64>,
    pub(crate) concurrency: Option<usize>,
    pub(crate) auto_concurrency: bool,
    pub(crate) per_address: Option<usize>,
    pub(crate) rate: Option<f64>,
    pub(crate) deadline: Option<Duration>,
    /// The inner `None` lifts the limit.
    pub(crate) timeout: Option<Option<Duration>>,
    pub(crate) hedge: Option<Duration>,
    pub(crate) max_reply_size: Option<usize>,
    pub(crate) buffer_size: Option<usize>,
    pub(crate) gzip: Option<bool>,
    pub(crate) wait_for_ready: Option<bool>,
    pub(crate) retries: Option<u32>,
    pub(crate) retry_on: Option<Vec<Code>>,
    pub(crate) no_retry_throttle: Option<bool>,
    pub(crate) protocol: Option<String>,
    pub(crate) keep_open: bool,
    pub(crate) bytes: BytesAs,
    pub(crate) proto_names: bool,
    pub(crate) default_values: bool,
    pub(crate) lenient: bool,
    pub(crate) show_metadata: bool,
}

/// An expression, with what its variables stand for.
#[derive(Clone)]
pub(crate) struct Formula {
    pub(crate) expression: Expression,
    /// One for each of the expression's variables.
    pub(crate) bindings: Vec<Binding>,
    pub(crate) line: usize,
    /// What messages call it, such as "`to`".
    pub(crate) label: String,
}

#[derive(Clone)]
pub(crate) enum Binding {
    Value(Source),
    /// `$outcomes`, of which the members for these steps are read.
    Outcomes(Vec<(String, usize)>),
}

/// A value that passes between the nodes of the graph, by the position of its input or step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Source {
    Input(usize),
    Responses(usize),
    Outcomes(usize),
}

impl Source {
    pub(crate) fn step(self) -> Option<usize> {
        match self {
            Self::Input(_) => None,
            Self::Responses(step) | Self::Outcomes(step) => Some(step),
        }
    }
}

/// Each value that `formulas` read, once and in order.
pub(crate) fn sources<'a>(formulas: impl IntoIterator<Item = &'a Formula>) -> Vec<Source> {
    let mut sources = BTreeSet::new();
    for binding in formulas.into_iter().flat_map(|formula| &formula.bindings) {
        match binding {
            Binding::Value(source) => sources.extend([*source]),
            Binding::Outcomes(steps) => sources.extend(steps.iter().map(|&(_, step)| Source::Outcomes(step))),
        }
    }
    sources.into_iter().collect()
}

impl Stages {
    pub(crate) fn all(&self) -> impl Iterator<Item = &Formula> {
        self.expects.iter().chain(&self.next).chain(&self.each).chain(&self.select)
    }

    /// Whether a response is something other than the whole reply.
    pub(crate) fn reshape(&self) -> bool {
        self.each.is_some() || self.select.is_some()
    }
}

impl Step {
    pub(crate) fn formulas(&self) -> impl Iterator<Item = &Formula> {
        self.formulas_without_headers().chain(&self.headers)
    }

    pub(crate) fn formulas_without_headers(&self) -> impl Iterator<Item = &Formula> {
        self.when.iter().chain([&self.to]).chain(&self.request).chain(self.stages.all())
    }

    /// The steps that must end before it starts.
    pub(crate) fn needs(&self) -> BTreeSet<usize> {
        sources(self.formulas()).into_iter().filter_map(Source::step).chain(self.after.iter().copied()).collect()
    }

    /// What messages call it.
    pub(crate) fn label(&self) -> String {
        format!("step `{}` ({})", self.name, self.method)
    }
}

impl Input {
    /// The JSON of a value that was typed without quotes. It has the type of the input's default, by the rules for cells.
    /// Without such a default, text that would not be printed the same way again, such as `1.10`, stays text.
    pub(crate) fn json_of_text(&self, text: &str, cells: &CellOptions) -> Result<String, Status> {
        let is_json = serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok();
        let typed = match self.default.as_ref().and_then(|json| json.bytes().next()) {
            _ if is_json && text.trim_start().starts_with(['"', '[', '{']) => return Ok(text.to_owned()),
            Some(b't' | b'f') => bool_of_cell(text, cells),
            Some(b'-' | b'0'..=b'9') => number_of_cell(text, cells),
            Some(b'[' | b'{' | b'n') if is_json => return Ok(text.to_owned()),
            None if is_json && allcall_jq::Value::json(text).to_json() == text => return Ok(text.to_owned()),
            _ => return Ok(allcall_rows::json::quoted(text)),
        };
        typed.map(|json| json.unwrap_or_else(|| "null".to_owned())).map_err(|error| {
            let message =
                format!("input `{}` has the type of its default, and its value {}", self.name, error.message());
            error.with_message(message)
        })
    }
}

impl Definition {
    /// Puts the file and the line before the message.
    pub(crate) fn located(&self, line: usize, status: Status) -> Status {
        located(&self.name, line, status)
    }
}

/// The line that [`located`] has put before a message, and the rest of that message.
pub(crate) fn location<'a>(file: &str, message: &'a str) -> Option<(usize, &'a str)> {
    let (line, rest) = message.strip_prefix(file)?.strip_prefix(", line ")?.split_once(": ")?;
    Some((line.parse().ok()?, rest))
}

pub(crate) fn located(file: impl Display, line: usize, status: Status) -> Status {
    status.within(format_args!("{file}, line {line}"))
}
