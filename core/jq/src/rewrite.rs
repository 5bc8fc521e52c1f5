//! Changes to a syntax tree that let a run be stopped, since jaq has no limits of its own.

use crate::library::STEP;
use crate::syntax::{self, DEEPEST, Tree};
use allcall_batch::Status;
use jaq_core::load::lex::StrPart;
use jaq_core::load::parse::{BinaryOp, Def, Pattern, Term};
use jaq_core::path::Part;
use std::mem;

/// Counts a step wherever an expression can recurse or multiply its results.
pub(crate) fn count_steps(tree: &mut Tree<'_>) -> Result<(), Status> {
    visit(tree, 0, &mut |tree| match tree {
        Term::BinOp(_, BinaryOp::Comma, _) => count(tree),
        Term::Call(_, arguments) => arguments.iter_mut().for_each(count),
        // jaq may run an index twice, which doubles the work at each level of `.[.[…]]`.
        Term::Path(_, path) => {
            for index in path.0.iter_mut().flat_map(|(part, _)| indices(part)) {
                if !matches!(index, Term::Num(_)) && !is_plain_string(index) {
                    count(index);
                }
            }
        }
        Term::Def(definitions, _) => {
            for definition in definitions {
                // Tail calls could chain such arguments without end, and jaq drops the chain by recursion.
                if definition.args.iter().any(|name| !name.starts_with('$')) {
                    definition.body = pipe(mem::take(&mut definition.body), Term::Id);
                }
                count(&mut definition.body);
            }
        }
        _ => {}
    })
}

/// Counts the turns of a library function such as `repeat` or `until`, whose loop is an inner definition.
pub(crate) fn count_loops(definition: &mut Def<&str>) {
    if let Term::Def(inner, _) = &mut definition.body {
        for definition in inner {
            count(&mut definition.body);
        }
    }
}

fn count(tree: &mut Tree<'_>) {
    *tree = pipe(Term::Call(STEP, Vec::new()), mem::take(tree));
}

pub(crate) fn pipe<'a>(left: Tree<'a>, right: Tree<'a>) -> Tree<'a> {
    Term::BinOp(Box::new(left), BinaryOp::Pipe(None), Box::new(right))
}

/// Applies `change` to each node, children first. A tree that is too deep is an error.
pub(crate) fn visit<'a>(
    tree: &mut Tree<'a>,
    depth: usize,
    change: &mut impl FnMut(&mut Tree<'a>),
) -> Result<(), Status> {
    if matches!(tree, Term::BinOp(_, BinaryOp::Comma, _)) {
        *tree = balanced(alternatives(mem::take(tree)));
    }
    let (children, levels) = children(tree);
    if depth + levels > DEEPEST {
        return Err(syntax::too_deep());
    }
    for child in children {
        visit(child, depth + levels, change)?;
    }
    change(tree);
    Ok(())
}

/// The parts of `a, b, c`, in order.
fn alternatives(tree: Tree<'_>) -> Vec<Tree<'_>> {
    let (mut parts, mut pending) = (Vec::new(), vec![tree]);
    while let Some(tree) = pending.pop() {
        match tree {
            Term::BinOp(left, BinaryOp::Comma, right) => pending.extend([*right, *left]),
            part => parts.push(part),
        }
    }
    parts
}

/// Joins `parts` with commas in a shallow tree, so that a long list needs little stack.
pub(crate) fn balanced(mut parts: Vec<Tree<'_>>) -> Tree<'_> {
    if parts.len() < 2 {
        return parts.pop().unwrap_or_default();
    }
    let right = parts.split_off(parts.len() / 2);
    Term::BinOp(Box::new(balanced(parts)), BinaryOp::Comma, Box::new(balanced(right)))
}

/// A node's children, and how many levels it becomes when it is compiled.
fn children<'t, 'a>(tree: &'t mut Tree<'a>) -> (Vec<&'t mut Tree<'a>>, usize) {
    let (mut children, mut levels): (Vec<&mut Tree<'_>>, _) = (Vec::new(), 1);
    match tree {
        Term::Id | Term::Recurse | Term::Num(_) | Term::Break(_) | Term::Var(_) | Term::Arr(None) => {}
        Term::Arr(Some(inner)) | Term::Neg(inner) | Term::Label(_, inner) => children.push(inner),
        Term::Str(_, parts) => {
            levels = parts.len();
            for part in parts {
                if let StrPart::Term(inner) = part {
                    children.push(inner);
                }
            }
        }
        Term::Obj(members) => {
            levels = members.len();
            for (key, value) in members {
                children.push(key);
                children.extend(value);
            }
        }
        Term::BinOp(left, operation, right) => {
            children.extend([&mut **left, &mut **right]);
            if let BinaryOp::Pipe(Some(pattern)) = operation {
                levels += pattern_keys(pattern, &mut children);
            }
        }
        Term::Fold(_, source, pattern, arguments) => {
            children.push(source);
            children.extend(arguments);
            levels += pattern_keys(pattern, &mut children);
        }
        Term::TryCatch(body, handler) => {
            children.push(body);
            children.extend(handler.as_deref_mut());
        }
        Term::IfThenElse(branches, otherwise) => {
            levels = branches.len();
            children.extend(branches.iter_mut().flat_map(|(condition, then)| [condition, then]));
            children.extend(otherwise.as_deref_mut());
        }
        Term::Def(definitions, body) => {
            children.extend(definitions.iter_mut().map(|definition| &mut definition.body));
            children.push(body);
        }
        Term::Call(_, arguments) => {
            levels += arguments.len();
            children.extend(arguments);
        }
        Term::Path(start, path) => {
            levels = path.0.len();
            children.push(start);
            children.extend(path.0.iter_mut().flat_map(|(part, _)| indices(part)));
        }
    }
    (children, levels)
}

fn indices<T>(part: &mut Part<T>) -> impl Iterator<Item = &mut T> {
    let ends = match part {
        Part::Index(index) => [Some(index), None],
        Part::Range(from, to) => [from.as_mut(), to.as_mut()],
    };
    ends.into_iter().flatten()
}

fn is_plain_string(tree: &Tree<'_>) -> bool {
    matches!(tree, Term::Str(_, parts) if !parts.iter().any(|part| matches!(part, StrPart::Term(_))))
}

/// Adds the expressions in a pattern to `keys`, and gives the number of its parts.
fn pattern_keys<'t, 'a>(pattern: &'t mut Pattern<&'a str>, keys: &mut Vec<&'t mut Tree<'a>>) -> usize {
    let mut count = 0;
    match pattern {
        Pattern::Var(_) => {}
        Pattern::Arr(items) => {
            for item in items {
                count += 1 + pattern_keys(item, keys);
            }
        }
        Pattern::Obj(members) => {
            for (key, value) in members {
                keys.push(key);
                count += 1 + pattern_keys(value, keys);
            }
        }
    }
    count
}
