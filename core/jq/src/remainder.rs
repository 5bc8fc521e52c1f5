//! Gives `%` the precedence that it has in jq.
//!
//! jaq reads `a * b % c` as `a * (b % c)`, and its tree does not show which brackets were written. So `%` is parsed
//! as `/ MARK /`, and restored afterwards.

use crate::syntax::Tree;
use jaq_core::load::lex::{StrPart, Tok, Token};
use jaq_core::load::parse::{BinaryOp, Term};
use jaq_core::ops::Math;
use std::mem;

/// An expression cannot spell this name.
const MARK: &str = "!remainder";

pub(crate) fn mark(tokens: Vec<Token<&str>>) -> Vec<Token<&str>> {
    let mut marked = Vec::with_capacity(tokens.len());
    for mut token in tokens {
        if matches!(token, Token("%", Tok::Sym)) {
            marked.extend([Token("/", Tok::Sym), Token(MARK, Tok::Word), Token("/", Tok::Sym)]);
        } else {
            mark_inside(&mut token);
            marked.push(token);
        }
    }
    marked
}

fn mark_inside(token: &mut Token<&str>) {
    match &mut token.1 {
        Tok::Block(tokens) => *tokens = mark(mem::take(tokens)),
        Tok::Str(parts) => {
            for part in parts {
                if let StrPart::Term(token) = part {
                    mark_inside(token);
                }
            }
        }
        _ => {}
    }
}

/// Turns `(a / MARK) / b` into `a % b`.
pub(crate) fn restore(tree: &mut Tree<'_>) {
    if let Term::BinOp(left, operation, _) = tree
        && let Term::BinOp(dividend, _, mark) = &mut **left
        && matches!(**mark, Term::Call(MARK, _))
    {
        **left = mem::take(dividend);
        *operation = BinaryOp::Math(Math::Rem);
    }
}
