//! The functions that expressions can call: jaq's, less those that reach outside, and those that need to know `Val`.

pub(crate) mod files;
mod formats;
mod functions;
mod packing;
mod regex;

use crate::budget;
use crate::val::{Origin, Val};
use jaq_core::box_iter::box_once;
use jaq_core::data::JustLut;
use jaq_core::load::parse::Def;
use jaq_core::native::{Fun, bome, run, v};
use jaq_core::{Exn, Native, RunPtr};

pub(crate) type Data = JustLut<Val>;
/// A function's name, its number of arguments and its code.
type Function = (&'static str, usize, RunPtr<Data>);

/// Passes its input on, unless the run has passed a limit. An expression cannot spell this name.
pub(crate) const STEP: &str = "!step";

/// These read or write something outside the expression, or can take minutes in one step.
const LEFT_OUT: [&str; 12] = [
    "env",
    "now",
    "localtime",
    "strflocaltime",
    "halt",
    "halt_error",
    "debug",
    "debug_empty",
    "stderr",
    "stderr_empty",
    "jn",
    "yn",
];

/// The functions that are written in jq.
pub(crate) fn definitions<'a>() -> Vec<Def<&'a str>> {
    let own = own_functions();
    let is_kept = |def: &Def<&str>| {
        !LEFT_OUT.contains(&def.name)
            && !own.iter().any(|(name, arity, _)| (*name, *arity) == (def.name, def.args.len()))
    };
    let mut definitions: Vec<_> = jaq_core::defs().chain(jaq_std::defs()).filter(is_kept).collect();
    definitions.extend(parse_definitions(include_str!("defs.jq")));
    definitions
}

pub(crate) fn parse_definitions(code: &'static str) -> Vec<Def<&'static str>> {
    jaq_core::load::parse(code, |parser| parser.defs()).expect("the built-in definitions are valid")
}

/// The functions that are written in Rust. Of two with one name, jaq takes the first.
pub(crate) fn natives() -> Vec<Fun<Data>> {
    let step = Native::<Data>::new(|(_, value)| box_once(step().map(|()| value)))
        .with_paths(|(_, value)| box_once(step().map(|()| value)))
        .with_update(|(_, value), change| match step() {
            Ok(()) => change(value),
            Err(halt) => box_once(Err(halt)),
        });
    let mut natives = vec![(STEP, v(0), step)];
    natives.extend(own_functions().into_iter().map(|(name, arity, code)| run::<Data>((name, v(arity), code))));
    for (name, arguments, code) in jaq_core::funs().chain(jaq_std::funs()) {
        match name {
            // `defs.jq` wraps these.
            "mktime" => natives.push(("unchecked_mktime", arguments, code)),
            "strftime" => natives.push(("unchecked_strftime", arguments, code)),
            _ if LEFT_OUT.contains(&name) => {}
            _ => natives.push((name, arguments, code)),
        }
    }
    natives
}

fn own_functions() -> Vec<Function> {
    let for_trials: Function =
        ("is_no_such_field", 0, |(_, error)| bome(Ok(matches!(error, Val::String(_, Origin::NoSuchField)).into())));
    [functions::all(), formats::all(), packing::all(), regex::all(), vec![for_trials]].concat()
}

/// A halt, unlike an error, passes through `try`.
fn step<'a>() -> Result<(), Exn<'a, Val>> {
    budget::spend(1).map_err(|_| Exn::halt(1))
}
