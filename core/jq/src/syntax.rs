//! From an expression's text to its syntax tree, and from that to a program.

use crate::library::{self, Data};
use crate::{Variable, remainder, rewrite};
use allcall_batch::Status;
use jaq_core::compile::Undefined;
use jaq_core::load::lex::{StrPart, Tok, Token};
use jaq_core::load::parse::{Def, Expect, Term};
use jaq_core::load::{self, Arena, File, Lexer, Loader, Parser};
use jaq_core::{Compiler, Filter};

pub(crate) type Tree<'a> = Term<&'a str>;

const LONGEST: usize = 16 << 10;
/// jaq's lexer recurses at each bracket, before anything is known of how they nest.
const MOST_BRACKETS: usize = 500;
/// jaq's parser, compiler and interpreter all recurse as deeply as an expression nests.
pub(crate) const DEEPEST: usize = 128;

pub(crate) fn parse(code: &str) -> Result<Tree<'_>, Status> {
    if code.len() > LONGEST {
        return Err(Status::invalid_argument(format!("the expression is longer than {LONGEST} bytes")));
    }
    if code.matches(['(', '[', '{']).count() > MOST_BRACKETS {
        return Err(Status::invalid_argument(format!("the expression opens more than {MOST_BRACKETS} brackets")));
    }
    let tokens = Lexer::new(code).lex().map_err(|errors| match errors.first() {
        Some((load::lex::Expect::Token, rest)) => unexpected(code, Some(rest), None),
        Some((expected, rest)) => unexpected(code, Some(rest), Some(&with_article(expected.as_str()))),
        None => unexpected(code, None, None),
    })?;
    if nesting(&tokens) > DEEPEST {
        return Err(too_deep());
    }
    // The errors come from the tokens as they were written, since those have positions.
    parse_tokens(code, &tokens)?;
    let mut tree = parse_tokens(code, &remainder::mark(tokens))?;
    rewrite::visit(&mut tree, 0, &mut remainder::restore)?;
    Ok(tree)
}

fn parse_tokens<'a>(code: &str, tokens: &[Token<&'a str>]) -> Result<Tree<'a>, Status> {
    Parser::new(tokens).parse(Parser::term).map_err(|errors| {
        let Some((expected, found)) = errors.first() else { return unexpected(code, None, None) };
        let expected = match expected {
            Expect::Nothing => None,
            Expect::Just(word) => Some(format!("`{word}`")),
            Expect::ElseOrEnd => Some("`else` or `end`".to_owned()),
            Expect::Term => Some("a value".to_owned()),
            other => Some(with_article(other.as_str())),
        };
        unexpected(code, found.map(|token| token.0), expected.as_deref())
    })
}

/// The text of a string that has no format and no `\(…)`.
pub(crate) fn string(tree: &Tree<'_>) -> Option<String> {
    let Term::Str(None, parts) = tree else { return None };
    let mut text = String::new();
    for part in parts {
        match part {
            StrPart::Str(plain) => text.push_str(plain),
            StrPart::Char(escaped) => text.push(*escaped),
            StrPart::Term(_) => return None,
        }
    }
    Some(text)
}

pub(crate) fn too_deep() -> Status {
    Status::invalid_argument(format!("the expression nests or chains more than {DEEPEST} operations"))
}

/// Why a tree does not compile.
pub(crate) struct Uncompiled {
    pub(crate) status: Status,
    /// The variables that it uses and nothing binds, with their `$`.
    pub(crate) unbound: Vec<String>,
}

/// Compiles `tree`, which can use `variables`, and call the library, `extra` and, if it `has_files`, `file`.
pub(crate) fn compile<'a>(
    mut tree: Tree<'a>,
    extra: Vec<Def<&'a str>>,
    has_files: bool,
    variables: &[Variable],
) -> Result<Filter<Data>, Uncompiled> {
    rewrite::count_steps(&mut tree).map_err(|status| Uncompiled { status, unbound: Vec::new() })?;
    let mut definitions = library::definitions();
    definitions.iter_mut().for_each(rewrite::count_loops);
    let mut natives = library::natives();
    natives.extend(has_files.then(library::files::function));
    let mut known: Vec<_> = definitions.iter().map(|def| (def.name, def.args.len())).collect();
    known.extend(natives.iter().map(|(name, arguments, _)| (*name, arguments.len())));

    // jaq loads a program only from text, but takes definitions as trees. The first name is one that `tree` cannot call.
    definitions.extend(extra);
    definitions.push(Def { name: "!main", args: Vec::new(), body: tree });
    definitions.push(Def { name: "main", args: Vec::new(), body: Term::Call("!main", Vec::new()) });
    let arena = Arena::default();
    let modules = Loader::new(definitions).load(&arena, File { code: "main", path: () });
    let modules = modules.unwrap_or_else(|_| unreachable!("`main` is a valid program"));
    let compiler = Compiler::default().with_funs(natives).with_global_vars(variables.iter().map(Variable::spelled));
    compiler.compile(modules).map_err(|files| {
        let errors = || files.iter().flat_map(|(_, errors)| errors);
        let message = errors().next().map_or_else(String::new, |(name, what)| undefined(name, what, &known));
        let unbound = errors().filter(|(_, what)| matches!(what, Undefined::Var)).map(|(name, _)| (*name).to_owned());
        Uncompiled { status: Status::invalid_argument(message), unbound: unbound.collect() }
    })
}

fn undefined(name: &str, what: &Undefined, known: &[(&str, usize)]) -> String {
    match what {
        Undefined::Filter(count) if known.iter().any(|(known, _)| *known == name) => {
            format!("the function `{name}` does not take {count} argument{}", if *count == 1 { "" } else { "s" })
        }
        Undefined::Filter(0) if !name.starts_with('@') => {
            let hint = allcall_schema::suggestion(name, known.iter().map(|(name, _)| (*name).to_owned()));
            let hint =
                if hint.is_empty() { format!("; a field is `.{name}`, and a string is \"{name}\"") } else { hint };
            format!("there is no function `{name}`{hint}")
        }
        Undefined::Filter(_) => {
            let hint = allcall_schema::suggestion(name, known.iter().map(|(name, _)| (*name).to_owned()));
            format!("there is no function `{name}`{hint}")
        }
        _ => format!("there is no {} `{name}`", what.as_str()),
    }
}

/// The error for a fault at `found`, which is a part of `code`.
fn unexpected(code: &str, found: Option<&str>, expected: Option<&str>) -> Status {
    let start = found.map_or(code.len(), |found| found.as_ptr().addr().wrapping_sub(code.as_ptr().addr()));
    let place = match code.split_at_checked(start) {
        Some((before, rest)) if !rest.is_empty() => {
            let shown: String = rest.chars().take_while(|letter| !letter.is_control()).take(20).collect();
            format!("at character {} (`{shown}`)", before.chars().count() + 1)
        }
        _ => "at its end".to_owned(),
    };
    Status::invalid_argument(match expected {
        Some(expected) => format!("the expression needs {expected} {place}"),
        None => format!("the expression cannot be read {place}"),
    })
}

fn with_article(noun: &str) -> String {
    format!("{} {noun}", if noun.starts_with(['a', 'e', 'i', 'o']) { "an" } else { "a" })
}

/// No less than the depth to which the parser recurses. Each operator and keyword may add a level.
fn nesting(tokens: &[Token<&str>]) -> usize {
    let (mut own, mut inner) = (0, 0);
    for Token(text, kind) in tokens {
        match kind {
            Tok::Block(tokens) => inner = inner.max(2 + nesting(tokens)),
            Tok::Str(parts) => {
                for part in parts {
                    if let StrPart::Term(token) = part {
                        inner = inner.max(nesting(std::slice::from_ref(token)));
                    }
                }
            }
            Tok::Sym if !text.starts_with(['.', ',', ':', ';', '?', ')', ']', '}']) => own += 1,
            Tok::Word if matches!(*text, "if" | "try" | "def" | "label" | "reduce" | "foreach") => own += 2,
            Tok::Word if matches!(*text, "and" | "or") => own += 1,
            _ => {}
        }
    }
    own + inner
}
