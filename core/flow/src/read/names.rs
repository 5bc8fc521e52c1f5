//! The names of a flow's inputs and steps, and the expressions that use them.

use super::document::{Kind, Node, Read, fault, shortened};
use super::template;
use crate::definition::{Binding, Formula, Source};
use allcall_batch::Address;
use allcall_jq::{Expression, Variable};
use allcall_schema::nearest_name;
use std::cell::Cell;

const OUTCOMES: &str = "outcomes";
const LONGEST_NAME: usize = 100;
/// Compiling an expression takes about a millisecond.
const MOST_EXPRESSIONS: usize = 2000;

#[derive(Default)]
pub(super) struct Names {
    pub(super) inputs: Vec<String>,
    pub(super) steps: Vec<String>,
    expressions: Cell<usize>,
}

/// The end of a message about the unknown `name`: the nearest of `known`, or all of them if they are few.
pub(crate) fn suggestion(name: &str, known: &[String], prefix: &str) -> String {
    match nearest_name(name, known) {
        Some(near) => format!("; did you mean `{prefix}{near}`?"),
        None if (1..=12).contains(&known.len()) => {
            format!("; choose from {}", Vec::from_iter(known.iter().map(|one| format!("`{prefix}{one}`"))).join(", "))
        }
        None => String::new(),
    }
}

impl Names {
    /// Fails unless `name` can be that of one more input or step.
    pub(super) fn check_new(&self, name: &str, line: usize) -> Read<String> {
        let is_part = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
        if name.is_empty() || name.starts_with(|first: char| first.is_ascii_digit()) || !name.chars().all(is_part) {
            let (shown, rule) = (shortened(name), "letters, digits and `_`, and does not start with a digit");
            let mended = shown.trim_start_matches('$').replace(['-', ' ', '.'], "_");
            let is_mended = mended.chars().all(is_part) && mended.starts_with(|first: char| first.is_alphabetic());
            let advice = if is_mended { format!("; did you mean `{mended}`?") } else { String::new() };
            return fault(line, format!("`{shown}` cannot be a name, which is made of {rule}{advice}"));
        }
        if name.len() > LONGEST_NAME {
            return fault(line, format!("a name has at most {LONGEST_NAME} characters"));
        }
        if name == OUTCOMES {
            return fault(line, "`outcomes` cannot be a name, since `$outcomes` holds the rows of the steps");
        }
        if self.inputs.iter().any(|input| input == name) {
            return fault(line, format!("`{name}` is already the name of an input"));
        }
        Ok(name.to_owned())
    }

    pub(super) fn step(&self, name: &str, line: usize, label: &str) -> Read<usize> {
        if let Some(position) = self.steps.iter().position(|step| step == name) {
            return Ok(position);
        }
        let hint = suggestion(name, &self.steps, "");
        fault(line, format!("{label}: there is no step `{}`{hint}", shortened(name)))
    }

    /// Compiles the expression under `key` of `step`, or else the output of that name.
    ///
    /// A mapping or a list stands for itself, except that its strings may be expressions.
    pub(super) fn formula(&self, node: &Node, step: Option<&str>, key: &str) -> Read<Formula> {
        let (line, key) = (node.line, shortened(key));
        let label = if step.is_some() { format!("`{key}`") } else { format!("output `{key}`") };
        let place = step.map_or_else(|| label.clone(), |step| format!("step `{step}`, {label}"));
        if self.expressions.replace(self.expressions.get() + 1) == MOST_EXPRESSIONS {
            return fault(line, format!("a flow has at most {MOST_EXPRESSIONS} expressions"));
        }
        let code = match &*node.kind {
            Kind::Scalar { text, .. } if text.trim().is_empty() => return fault(line, format!("{place} is empty")),
            Kind::Scalar { text, .. } => text.trim().to_owned(),
            _ => match template::mistake(node, step.map(|_| &*key), &[&self.inputs[..], &self.steps].concat()) {
                Some(mistake) => return fault(line, format!("{place}: {mistake}")),
                None => template::jq(node),
            },
        };
        let expression = Expression::parse_with_variables(&code).or_else(|error| {
            let is_address =
                code.contains(':') && !code.contains(['$', '"', ' ', '{']) && code.parse::<Address>().is_ok();
            match step.is_some() && key == "to" && is_address {
                true => fault(line, format!("{place} is jq, in which an address needs quotes; write '\"{code}\"'")),
                false => fault(line, format!("{place}: {}", error.message())),
            }
        })?;
        let bind = |variable| self.binding(variable, step.is_some(), line, &place);
        let bindings = expression.variables().iter().map(bind).collect::<Read<_>>()?;
        Ok(Formula { expression, bindings, line, label })
    }

    fn binding(&self, variable: &Variable, is_in_step: bool, line: usize, place: &str) -> Read<Binding> {
        let name = variable.name();
        if name == OUTCOMES {
            let steps = match variable.members() {
                Some(steps) => steps,
                None if is_in_step => return fault(line, format!("{place}: name the step, as in `$outcomes.NAME`")),
                None => &self.steps,
            };
            let steps = steps.iter().map(|step| Ok((step.clone(), self.step(step, line, place)?)));
            return steps.collect::<Read<_>>().map(Binding::Outcomes);
        }
        let find = |names: &[String]| names.iter().position(|known| known == name);
        let source = find(&self.inputs).map(Source::Input).or_else(|| find(&self.steps).map(Source::Responses));
        if let Some(source) = source {
            return Ok(Binding::Value(source));
        }
        let hint = suggestion(name, &[&self.inputs[..], &self.steps, &[OUTCOMES.to_owned()]].concat(), "$");
        fault(line, format!("{place}: `${}` is no input or step{hint}", shortened(name)))
    }
}
