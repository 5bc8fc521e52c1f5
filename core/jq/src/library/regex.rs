//! What jaq's `test`, `match`, `capture`, `scan`, `split` and `sub` are built on.
//!
//! jaq's own versions compile the pattern for each string, and leave out groups that did not match.

use super::{Data, Function};
use crate::budget;
use crate::val::{Computed, Error, Text, Val, character_starts};
use jaq_core::native::bome;
use jaq_core::{Cv, ValT};
use regex_bites::bytes::{Captures, Regex, RegexBuilder};
use std::cell::RefCell;
use std::rc::Rc;

const MOST_KEPT: usize = 8;

thread_local! {
    /// The latest patterns, oldest first.
    static COMPILED: RefCell<Vec<Rc<Pattern>>> = const { RefCell::new(Vec::new()) };
}

pub(super) fn all() -> Vec<Function> {
    vec![
        ("test", 2, |call| bome(with_pattern(call, |pattern, text| Ok(pattern.matches(text).next().is_some().into())))),
        ("matches", 2, |call| bome(with_pattern(call, |pattern, text| pattern.parts(text, Parts::Matches)))),
        ("split_", 2, |call| bome(with_pattern(call, |pattern, text| pattern.parts(text, Parts::Between)))),
        ("split_matches", 2, |call| bome(with_pattern(call, |pattern, text| pattern.parts(text, Parts::Both)))),
    ]
}

#[derive(Clone, Copy, PartialEq)]
enum Parts {
    Matches,
    Between,
    Both,
}

struct Pattern {
    source: String,
    flags: String,
    regex: Regex,
}

fn with_pattern((mut context, text): Cv<'_, Data>, work: fn(&Pattern, &Text) -> Computed) -> Computed {
    let (flags, source) = (context.pop_var(), context.pop_var());
    let flags = if flags.is_null() { "".into() } else { flags.string()?.lossy() };
    let source = source.string()?.lossy();
    let pattern = COMPILED.with_borrow_mut(|compiled| {
        if let Some(known) = compiled.iter().find(|known| known.source == source && known.flags == flags) {
            return Ok::<_, Error>(known.clone());
        }
        let pattern = Rc::new(Pattern::new(&source, &flags)?);
        if compiled.len() == MOST_KEPT {
            compiled.remove(0);
        }
        compiled.push(pattern.clone());
        Ok(pattern)
    })?;
    work(&pattern, text.string()?)
}

impl Pattern {
    fn new(source: &str, flags: &str) -> Computed<Self> {
        if let Some(flag) = flags.chars().find(|flag| !"gnimslxp".contains(*flag)) {
            return Err(Error::str(format_args!("`{flag}` is not a flag of regular expressions")));
        }
        let regex = RegexBuilder::new(source)
            .case_insensitive(flags.contains('i'))
            .multi_line(flags.contains(['m', 'p']))
            .dot_matches_new_line(flags.contains(['s', 'p']))
            .swap_greed(flags.contains('l'))
            .ignore_whitespace(flags.contains('x'))
            .build()
            .map_err(|error| Error::str(format_args!("{} is not a regular expression: {error}", Val::text(source))))?;
        Ok(Self { source: source.to_owned(), flags: flags.to_owned(), regex })
    }

    fn matches<'a>(&'a self, text: &'a [u8]) -> impl Iterator<Item = Captures<'a>> {
        let (skips_empty, most) = (self.flags.contains('n'), if self.flags.contains('g') { usize::MAX } else { 1 });
        let is_empty = |groups: &Captures<'_>| groups.get(0).is_none_or(|whole| whole.range().is_empty());
        self.regex.captures_iter(text).filter(move |groups| !(skips_empty && is_empty(groups))).take(most)
    }

    /// An array of the groups of each match, of the strings between the matches, or of both in turn.
    fn parts(&self, text: &Text, wanted: Parts) -> Computed {
        let (mut parts, mut end, mut characters) = (Vec::new(), 0, 0);
        for groups in self.matches(text) {
            budget::spend(8 * groups.len())?;
            let Some(whole) = groups.get(0) else { continue };
            if wanted != Parts::Matches {
                parts.push(Val::text(text.part(&text[end..whole.start()])));
            }
            if wanted != Parts::Between {
                let offset = |start: usize| characters + character_starts(&text[end..start]).count();
                parts.push(self.groups(text, &groups, offset)?);
            }
            characters += character_starts(&text[end..whole.end()]).count();
            end = whole.end();
        }
        if wanted != Parts::Matches {
            parts.push(Val::text(text.part(&text[end..])));
        }
        Ok(parts.into_iter().collect())
    }

    /// The whole match and then each group, as `match` describes them.
    fn groups(&self, text: &Text, groups: &Captures<'_>, offset: impl Fn(usize) -> usize) -> Computed {
        let described = groups.iter().zip(self.regex.capture_names()).enumerate().map(|(index, (group, name))| {
            let members = [
                ("offset", group.map_or(Val::from(-1_isize), |group| offset(group.start()).into())),
                ("length", group.map_or(0, |group| character_starts(group.as_bytes()).count()).into()),
                ("string", group.map_or(Val::Null, |group| Val::text(text.part(group.as_bytes())))),
                ("name", name.map_or(Val::Null, Val::text)),
            ];
            let members = members.into_iter().take(if index == 0 { 3 } else { 4 });
            Val::from_map(members.map(|(key, value)| (Val::text(key), value)))
        });
        described.collect()
    }
}
