//! Finds names that are no fields before any reply has come, by running an expression on an example.
//!
//! An example passes few conditions, so a second run takes every branch. A branch may be meant for values of another
//! type, so that run reports a name only if no value at all had it.

use crate::Variable;
use crate::budget::{self, Budget};
use crate::library::{self, Data};
use crate::rewrite::{self, pipe};
use crate::syntax::{self, Tree};
use crate::val::{Origin, Text, Val};
use allcall_batch::Status;
use jaq_core::load::parse::{BinaryOp, Term};
use jaq_core::{Ctx, Filter, Vars};
use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::mem;

/// `probe_for_fields` runs `f` only for the names in it, and passes its own input on.
const EVERY_BRANCH: &str = "
    def probe_for_fields(f): [try f catch if is_no_such_field then error else empty end] as $results | .;
    def select(f): probe_for_fields(f);
";

#[derive(Default)]
struct Names {
    found: HashSet<Vec<u8>>,
    /// The name that each error's message is about.
    missed: HashMap<Vec<u8>, Vec<u8>>,
}

thread_local! {
    /// The names that were looked up, during a trial.
    static NAMES: RefCell<Option<Names>> = const { RefCell::new(None) };
}

pub(crate) fn note_found(name: &[u8]) {
    NAMES.with_borrow_mut(|names| {
        if let Some(names) = names {
            names.found.insert(name.to_vec());
        }
    });
}

pub(crate) fn note_missed(name: &[u8], message: &[u8]) {
    NAMES.with_borrow_mut(|names| {
        if let Some(names) = names {
            names.missed.insert(message.to_vec(), name.to_vec());
        }
    });
}

/// The results of `filter`, which was compiled from `code`, or the error for a name that is no field.
pub(crate) fn check(
    code: &str,
    filter: &Filter<Data>,
    example: &Val,
    (variables, values): (&[Variable], &[Val]),
) -> Result<Vec<Val>, Val> {
    let exact = Trial::run(filter, example, values);
    if let Some(message) = exact.missing_fields.into_iter().next() {
        return Err(Val::text(message));
    }
    // The changes make the tree deeper, which may take it past the limit.
    let Ok(filter) = with_every_branch(code, variables) else { return Ok(exact.results.unwrap_or_default()) };
    NAMES.set(Some(Names::default()));
    let broad = Trial::run(&filter, example, values);
    let names = NAMES.take().unwrap_or_default();
    let is_nowhere = |message: &Text| names.missed.get(&message[..]).is_some_and(|name| !names.found.contains(name));
    if let Some(message) = broad.missing_fields.into_iter().find(is_nowhere) {
        return Err(Val::text(message));
    }
    Ok(match exact.results {
        Some(results) if results.is_empty() => broad.results.unwrap_or_default(),
        results => results.unwrap_or_default(),
    })
}

struct Trial {
    /// There are none after any error.
    results: Option<Vec<Val>>,
    missing_fields: Vec<Text>,
}

impl Trial {
    /// Goes on past errors, since one that is due to the example may come before one that is not.
    fn run(filter: &Filter<Data>, example: &Val, values: &[Val]) -> Self {
        let (mut results, mut missing_fields, mut has_failed) = (Vec::new(), Vec::new(), false);
        let ((), limit) = Budget::TRIAL.run(|| {
            let outputs =
                filter.id.run((Ctx::<Data>::new(&filter.lut, Vars::new(values.iter().cloned())), example.clone()));
            for output in outputs.take_while(|_| budget::spend(1).is_ok()) {
                has_failed |= output.is_err();
                match output.map_err(|exception| exception.get_err().map(|error| error.into_val())) {
                    Ok(result) => results.push(result),
                    Err(Ok(Val::String(message, Origin::NoSuchField))) => missing_fields.push(message),
                    Err(_) => {}
                }
            }
        });
        Self { results: (!has_failed && limit.is_none()).then_some(results), missing_fields }
    }
}

fn with_every_branch(code: &str, variables: &[Variable]) -> Result<Filter<Data>, Status> {
    let mut tree = syntax::parse(code)?;
    rewrite::visit(&mut tree, 0, &mut |tree| *tree = take_every_branch(mem::take(tree)))?;
    syntax::compile(tree, library::parse_definitions(EVERY_BRANCH), true, variables)
        .map_err(|uncompiled| uncompiled.status)
}

fn take_every_branch<'a>(tree: Tree<'a>) -> Tree<'a> {
    let probe = |tree: Tree<'a>| Term::Call("probe_for_fields", vec![tree]);
    match tree {
        Term::BinOp(left, BinaryOp::And | BinaryOp::Or, right) => {
            pipe(pipe(probe(*left), probe(*right)), Term::Call("true", Vec::new()))
        }
        Term::BinOp(left, BinaryOp::Alt, right) => pipe(probe(*right), *left),
        Term::IfThenElse(branches, otherwise) => {
            let mut all: Vec<_> = branches.into_iter().map(|(condition, then)| pipe(probe(condition), then)).collect();
            all.push(otherwise.map_or(Term::Id, |otherwise| *otherwise));
            rewrite::balanced(all)
        }
        other => other,
    }
}
