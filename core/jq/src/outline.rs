//! What can be told of an expression without running it: enough to find the type of its results, and to run the
//! plainest ones straight on an encoded message.

use crate::Expression;
use crate::syntax::{self, Tree, string};
use crate::val::Number;
use jaq_core::load::parse::{BinaryOp, Pattern, Term};
use jaq_core::ops::Cmp;
use jaq_core::path::Part;

/// One stage of a pipe. `?` makes no difference to a step.
#[derive(Clone, Debug)]
pub enum Step {
    /// `.name`
    Name(String),
    /// `.[2]`. A negative index counts from the end.
    Index(i64),
    /// `.[]`
    Each,
    /// `{name: …}`
    Object(Vec<(String, Vec<Step>)>),
    /// `[…]`
    Collect(Vec<Step>),
    Length,
    /// `unpack("f32")`, with the name in lower case.
    Unpack(String),
    Literal(Literal),
    /// `. < 2`
    Compare(Comparison, Literal),

    // Of the rest, only the type of the results is known.
    /// Its input, or nothing, or the same elements in another order.
    Same,
    /// `SOURCE as $name | BODY`. A pattern with several names has none here, and hides all the variables outside it.
    Bind(Option<String>, Vec<Step>, Vec<Step>),
    /// `$name`
    Variable(String),
    /// `.[2:4]`
    Slice,
    Bool,
    Text,
    /// The results of any of these.
    Either(Vec<Vec<Step>>),
    Unknown,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Literal {
    Null,
    Bool(bool),
    Whole(i128),
    Text(String),
}

#[derive(Clone, Copy, Debug)]
pub struct Comparison(Cmp);

impl Comparison {
    pub fn holds<T: PartialOrd>(self, left: &T, right: &T) -> bool {
        self.0.run(left, right)
    }
}

impl Expression {
    /// Its steps. Those of `.` are none.
    #[doc(hidden)]
    pub fn outline(&self) -> Vec<Step> {
        syntax::parse(self.text()).map_or_else(|_| vec![Step::Unknown], |tree| steps(&tree))
    }
}

fn steps(tree: &Tree<'_>) -> Vec<Step> {
    if let Some(literal) = literal(tree) {
        return vec![Step::Literal(literal)];
    }
    match tree {
        Term::Id => Vec::new(),
        Term::Path(start, path) => steps(start).into_iter().chain(path.0.iter().map(|(part, _)| step(part))).collect(),
        Term::Arr(Some(items)) => vec![Step::Collect(steps(items))],
        Term::Obj(members) => vec![object(members).unwrap_or(Step::Unknown)],
        Term::Str(format, _) if *format != Some("@base64d") => vec![Step::Text],
        Term::BinOp(left, operation, right) => match (operation, literal(right)) {
            (BinaryOp::Pipe(None), _) => [steps(left), steps(right)].concat(),
            (BinaryOp::Pipe(Some(pattern)), _) => {
                let name = if let Pattern::Var(name) = pattern { Some((*name).to_owned()) } else { None };
                vec![Step::Bind(name, steps(left), steps(right))]
            }
            (BinaryOp::Cmp(comparison), Some(literal)) => {
                [steps(left), vec![Step::Compare(Comparison(*comparison), literal)]].concat()
            }
            (BinaryOp::Cmp(_) | BinaryOp::And | BinaryOp::Or, _) => vec![Step::Bool],
            (BinaryOp::Comma | BinaryOp::Alt, _) => vec![Step::Either(vec![steps(left), steps(right)])],
            _ => vec![Step::Unknown],
        },
        Term::IfThenElse(branches, otherwise) => {
            let otherwise = otherwise.as_deref().map(steps).unwrap_or_default();
            vec![Step::Either(branches.iter().map(|(_, branch)| steps(branch)).chain([otherwise]).collect())]
        }
        Term::Var(name) => vec![Step::Variable((*name).to_owned())],
        Term::TryCatch(body, None) => steps(body),
        Term::Call(name, arguments) => call(name, arguments),
        _ => vec![Step::Unknown],
    }
}

fn step(part: &Part<Tree<'_>>) -> Step {
    match part {
        Part::Range(None, None) => Step::Each,
        Part::Range(..) => Step::Slice,
        Part::Index(index) => match literal(index) {
            Some(Literal::Text(name)) => Step::Name(name),
            Some(Literal::Whole(index)) => i64::try_from(index).map_or(Step::Unknown, Step::Index),
            _ => Step::Unknown,
        },
    }
}

fn object(members: &[(Tree<'_>, Option<Tree<'_>>)]) -> Option<Step> {
    let mut named: Vec<(String, _)> = Vec::new();
    for (key, value) in members {
        let name = string(key).filter(|name| named.iter().all(|(earlier, _)| earlier != name))?;
        named.push((name.clone(), value.as_ref().map_or_else(|| vec![Step::Name(name)], steps)));
    }
    Some(Step::Object(named))
}

fn call(name: &str, arguments: &[Tree<'_>]) -> Vec<Step> {
    match (name, arguments) {
        ("length", []) => vec![Step::Length],
        ("first", []) => vec![Step::Index(0)],
        ("last", []) => vec![Step::Index(-1)],
        ("map", [each]) => vec![Step::Collect([vec![Step::Each], steps(each)].concat())],
        ("unpack", [name]) => vec![string(name).map_or(Step::Unknown, |name| Step::Unpack(name.to_ascii_lowercase()))],
        ("select" | "sort_by" | "unique_by", [_]) | ("values" | "sort" | "unique" | "reverse", []) => vec![Step::Same],
        ("min" | "max", []) | ("min_by" | "max_by", [_]) => vec![Step::Same, Step::Index(0)],
        ("first" | "last", [source]) | ("limit", [_, source]) => [steps(source), vec![Step::Same]].concat(),
        ("not" | "has" | "test" | "startswith" | "endswith" | "contains" | "any" | "all", _) => vec![Step::Bool],
        ("tostring" | "tojson" | "join" | "ascii_downcase" | "ascii_upcase", _) => vec![Step::Text],
        _ => vec![Step::Unknown],
    }
}

fn literal(tree: &Tree<'_>) -> Option<Literal> {
    match tree {
        Term::Num(digits) => match Number::parse(digits.as_bytes())? {
            Number::Whole(whole) => Some(Literal::Whole(whole)),
            Number::Float(_) => None,
        },
        Term::Neg(number) => match literal(number)? {
            Literal::Whole(whole) => whole.checked_neg().map(Literal::Whole),
            _ => None,
        },
        Term::Call("null", arguments) if arguments.is_empty() => Some(Literal::Null),
        Term::Call(name @ ("true" | "false"), arguments) if arguments.is_empty() => {
            Some(Literal::Bool(*name == "true"))
        }
        _ => string(tree).map(Literal::Text),
    }
}
