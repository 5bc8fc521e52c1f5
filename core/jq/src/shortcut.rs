//! Runs the commonest expressions without jaq: a path of names, alone or compared with a literal.

use crate::syntax::{Tree, string};
use crate::val::{Number, Val};
use jaq_core::ValT;
use jaq_core::load::parse::{BinaryOp, Term};
use jaq_core::ops::Cmp;
use jaq_core::path::{Opt, Part};

pub(crate) struct Shortcut {
    names: Vec<String>,
    comparison: Option<(Cmp, Literal)>,
}

enum Literal {
    Null,
    Bool(bool),
    Number(Number),
    String(String),
}

impl Shortcut {
    pub(crate) fn of(tree: &Tree<'_>) -> Option<Self> {
        match tree {
            Term::BinOp(path, BinaryOp::Cmp(operation), other) => {
                Some(Self { names: names(path)?, comparison: Some((*operation, literal(other)?)) })
            }
            path => Some(Self { names: names(path)?, comparison: None }),
        }
    }

    /// The one result. For anything unusual, such as an error, it gives nothing and leaves the work to jaq.
    pub(crate) fn run(&self, input: &Val) -> Option<Val> {
        let mut value = input.clone();
        for name in &self.names {
            value = match &value {
                Val::Message(message) => message.field_once(name.as_bytes())?,
                Val::Null | Val::Object(_) => value.index(&Val::text(name.as_str())).ok()?,
                _ => return None,
            };
        }
        let Some((operation, literal)) = &self.comparison else { return Some(value) };
        let other = match literal {
            Literal::Null => Val::Null,
            Literal::Bool(value) => Val::Bool(*value),
            Literal::Number(number) => Val::Number(*number),
            Literal::String(text) => Val::text(text.as_str()),
        };
        Some(Val::Bool(operation.run(&value, &other)))
    }
}

fn names(tree: &Tree<'_>) -> Option<Vec<String>> {
    let name = |part: &(Part<Tree<'_>>, Opt)| match part {
        (Part::Index(name), Opt::Essential) => string(name),
        _ => None,
    };
    match tree {
        Term::Id => Some(Vec::new()),
        Term::Path(start, path) if matches!(**start, Term::Id) => path.0.iter().map(name).collect(),
        _ => None,
    }
}

fn literal(tree: &Tree<'_>) -> Option<Literal> {
    match tree {
        Term::Num(digits) => Number::parse(digits.as_bytes()).map(Literal::Number),
        Term::Call("null", arguments) if arguments.is_empty() => Some(Literal::Null),
        Term::Call(name @ ("true" | "false"), arguments) if arguments.is_empty() => {
            Some(Literal::Bool(*name == "true"))
        }
        _ => string(tree).map(Literal::String),
    }
}
