//! Finds the variables that an expression takes from outside.

use crate::rewrite;
use crate::syntax::{self, string};
use allcall_batch::Status;
use jaq_core::load::parse::{BinaryOp, Term};
use jaq_core::path::Part;
use std::collections::BTreeMap;

/// A variable that an expression uses and does not bind.
#[derive(Clone, Debug)]
pub struct Variable {
    spelled: String,
    uses: usize,
    /// The `NAME` of each use that is written `$variable.NAME`.
    members: Vec<String>,
}

impl Variable {
    /// Its name, without the `$`.
    pub fn name(&self) -> &str {
        &self.spelled[1..]
    }

    /// The members that are read, if it is only ever used as in `$variable.NAME`.
    pub fn members(&self) -> Option<&[String]> {
        (self.members.len() == self.uses).then_some(&self.members)
    }

    pub(crate) fn spelled(&self) -> &str {
        &self.spelled
    }
}

/// In alphabetical order.
pub(crate) fn unbound(code: &str) -> Result<Vec<Variable>, Status> {
    let (mut tree, mut binds) = (syntax::parse(code)?, false);
    let mut used = BTreeMap::<&str, (usize, Vec<String>)>::new();
    rewrite::visit(&mut tree, 0, &mut |tree| match tree {
        Term::Var(name) => used.entry(name).or_default().0 += 1,
        Term::Path(start, path) => {
            if let (Term::Var(name), Some((Part::Index(member), _))) = (&**start, path.0.first()) {
                used.entry(name).or_default().1.extend(string(member));
            }
        }
        Term::BinOp(_, BinaryOp::Pipe(Some(_)), _) | Term::Fold(..) | Term::Def(..) => binds = true,
        _ => {}
    })?;
    if binds {
        // The compiler knows the rules of scope.
        let unbound = syntax::compile(tree, Vec::new(), false, &[]).err().map_or_else(Vec::new, |error| error.unbound);
        used.retain(|name, _| unbound.iter().any(|unbound| unbound == name));
    }
    Ok(used.into_iter().map(|(name, (uses, members))| Variable { spelled: name.to_owned(), uses, members }).collect())
}
