//! What is wrong in a message, and where.

use allcall_batch::{Hint, Status};
use std::fmt;

pub(crate) type Converted<T = ()> = Result<T, Fault>;

/// The path is gathered on the way out, so that conversions that succeed pay nothing for it.
#[derive(Debug)]
pub struct Fault(Box<Parts>);

#[derive(Debug)]
struct Parts {
    problem: String,
    innermost_first: Vec<String>,
    hint: Option<Hint>,
}

impl Fault {
    /// A fault of the whole value.
    #[cold]
    pub fn new(problem: impl Into<String>) -> Self {
        Self(Box::new(Parts { problem: problem.into(), innermost_first: Vec::new(), hint: None }))
    }

    /// `value` is the JSON text that was found instead.
    pub fn expected(what: &str, value: &str) -> Self {
        Self::new(format!("{} is not {what}", excerpt(value)))
    }

    pub(super) fn too_deep() -> Self {
        Self::new(format!("messages are nested more than {} deep", super::DEEPEST))
    }

    pub(super) fn with_hint(mut self, hint: Option<Hint>) -> Self {
        self.0.hint = hint;
        self
    }

    /// As the error of a request.
    pub(super) fn into_status(self) -> Status {
        Status::invalid_argument(self.to_string()).with_hint(self.0.hint)
    }

    /// The same fault, as seen from the message that has this field.
    pub fn in_field(mut self, name: &str) -> Self {
        self.0.innermost_first.push(format!(".{}", excerpt(name)));
        self
    }

    /// The same fault, as seen from the list or map that has this item.
    pub fn at(mut self, index_or_key: impl fmt::Debug) -> Self {
        self.0.innermost_first.push(format!("[{}]", excerpt(&format!("{index_or_key:?}"))));
        self
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MOST_STEPS: usize = 12;
        if !self.0.innermost_first.is_empty() {
            let path: String = self.0.innermost_first.iter().rev().take(MOST_STEPS).map(String::as_str).collect();
            let more = if self.0.innermost_first.len() > MOST_STEPS { "…" } else { "" };
            write!(f, "field `{}{more}`: ", path.strip_prefix('.').unwrap_or(&path))?;
        }
        f.write_str(&self.0.problem)
    }
}

/// The start of a value, on one line.
pub(crate) fn excerpt(text: &str) -> String {
    let mut letters = text.chars().map(|letter| if letter.is_control() { ' ' } else { letter });
    let mut start: String = letters.by_ref().take(80).collect();
    start.extend(letters.next().map(|_| '…'));
    start
}
