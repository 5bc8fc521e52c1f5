//! Finds the header, below any title, and with it the separator.

use super::records::{Broken, Dialect, Line, Lines, WIDEST};
use std::cmp::Reverse;
use std::io::BufRead;

/// How many lines, not counting blank ones, may stand above the header.
const MOST_ABOVE: usize = 30;

/// What tells a header from a title.
pub(super) struct Clues<'a> {
    /// The separator to take when the header does not show one.
    pub(super) usual: char,
    /// `None` if nothing is known of the names.
    pub(super) is_known: Option<&'a dyn Fn(&str) -> bool>,
    /// For a pipe, whose rows should not wait: whether a name alone is enough to stop looking.
    pub(super) is_decisive: Option<&'a dyn Fn(&str) -> bool>,
}

pub(super) struct Header {
    pub(super) line: u64,
    pub(super) dialect: Dialect,
    /// Trimmed. A column without a name has an empty one.
    pub(super) names: Vec<String>,
    /// How many lines of text above it were passed over.
    pub(super) titles: usize,
    /// The lines that it was chosen from.
    pub(super) sample: Vec<Line>,
    /// Whether a pipe had more lines that could have been looked at.
    pub(super) is_hasty: bool,
}

impl Header {
    /// What better `clues` make of the same lines: `None` if they would have read on, or else whether they agree.
    pub(super) fn is_confirmed_by(&self, clues: &Clues<'_>) -> Option<bool> {
        let seen = Vec::from_iter(self.sample.iter().map(|line| Candidate::new(line.clone(), clues)));
        let agrees = choose(&seen).is_some_and(|at| seen[at].line.number == self.line && seen[at].names == self.names);
        (!agrees || !self.is_hasty || is_settled(&seen, clues)).then_some(agrees)
    }
}

/// A line, split by the separator that suits it best.
struct Candidate {
    line: Line,
    separator: char,
    names: Vec<String>,
    named: usize,
    known: usize,
}

impl Candidate {
    fn new(line: Line, clues: &Clues<'_>) -> Self {
        let split = |separator| {
            let record = Dialect { separator, is_padded: true }.record(line.clone(), || Ok(None));
            let cells = record.map(|record| record.cells).unwrap_or_default();
            let names: Vec<String> = cells.iter().map(|cell| cell.trim().to_owned()).collect();
            let named = names.iter().filter(|name| !name.is_empty()).count();
            let known = names.iter().filter(|name| clues.is_known.is_some_and(|is_known| is_known(name))).count();
            (Reverse((known, names.len())), separator, names, named)
        };
        let best = [clues.usual, ',', ';', '\t', '|'].map(split).into_iter().min_by_key(|split| split.0);
        let (Reverse((known, _)), separator, names, named) = best.expect("there are separators to try");
        Self { line, separator, names, named, known }
    }

    /// A comment, or the line by which a file tells Excel its separator.
    fn is_remark(&self) -> bool {
        let text = self.line.text.trim_start_matches('"');
        let numbers_rows = self.known > 0 && self.names[0] == "#";
        (text.starts_with('#') && !numbers_rows) || text.starts_with("sep=")
    }
}

fn is_wide(seen: &[Candidate], at: usize) -> bool {
    !seen[at].is_remark() && seen.get(at + 1).is_none_or(|next| seen[at].named >= next.named.min(2))
}

/// The line that names the most known columns.
fn best_named(seen: &[Candidate]) -> Option<usize> {
    let may_be_header = |&at: &usize| {
        let this = &seen[at];
        // A row of data may happen to hold a field's name, below a header that is all misspelt.
        let stands_out = this.known > 1
            || this.named == 1
            || seen[..at].iter().all(|above| above.is_remark() || above.named < this.named);
        // A header may start as a comment does, with `# of items`.
        let fits = !this.is_remark() || seen.get(at + 1).is_some_and(|next| next.names.len() == this.names.len());
        this.known > 0 && stands_out && fits
    };
    (0..seen.len().min(MOST_ABOVE + 1)).filter(may_be_header).max_by_key(|&at| {
        let this = &seen[at];
        (!this.is_remark(), this.known, is_wide(seen, at), this.known == this.names.len(), Reverse(at))
    })
}

/// Where no line names a known column, the header is the first that is as wide as the next.
fn choose(seen: &[Candidate]) -> Option<usize> {
    let first_wide = || (0..seen.len().min(MOST_ABOVE + 1)).find(|&at| is_wide(seen, at));
    best_named(seen).or_else(first_wide).or((seen.len() > MOST_ABOVE).then_some(0))
}

/// Whether a pipe has shown enough: a header that leaves no doubt, and a row that fits below it.
fn is_settled(seen: &[Candidate], clues: &Clues<'_>) -> bool {
    let (Some(is_decisive), Some((last, above))) = (clues.is_decisive, seen.split_last()) else { return false };
    if clues.is_known.is_none() {
        return (0..above.len()).any(|at| is_wide(seen, at));
    }
    best_named(seen).and_then(|at| above.get(at)).is_some_and(|best| {
        let is_sure = best.known == best.named || best.names.iter().any(|name| is_decisive(name));
        is_sure && !best.is_remark() && (last.separator != best.separator || last.named <= best.named)
    })
}

/// Reads up to the end of the header, whose names the caller must check. `None` is a file without any text.
pub(super) fn find<R: BufRead>(lines: &mut Lines<R>, clues: &Clues<'_>) -> Result<Option<Header>, Broken> {
    let mut read = Vec::new();
    let mut seen: Vec<Candidate> = Vec::new();
    let mut is_hasty = false;
    while seen.len() <= MOST_ABOVE + 1 && read.len() <= 1 << 16 && !is_hasty {
        let line = match lines.next() {
            Ok(Some(line)) => line,
            Ok(None) => break,
            // The rows above a broken line still make their calls.
            Err(broken) if best_named(&seen).is_some() => {
                lines.put_back(Err(broken));
                break;
            }
            Err(broken) => return Err(broken),
        };
        if seen.is_empty() && line.text.contains('\0') {
            let cause = "this is not plain text; if it is UTF-16, give --encoding utf-16le, and save a workbook as CSV";
            return Err(Broken { line: line.number, cause: cause.to_owned() });
        }
        let is_blank = line.text.chars().all(|mark| mark.is_whitespace() || ",;|\"".contains(mark));
        if !is_blank {
            seen.push(Candidate::new(line.clone(), clues));
            is_hasty = is_settled(&seen, clues);
        }
        // Blank lines matter only inside a quoted cell, and there may be any number of them.
        if !is_blank || line.text.contains('"') || seen.iter().any(|above| above.line.text.contains('"')) {
            read.push(line);
        }
    }
    let Some(at) = choose(&seen) else { return Ok(None) };
    let titles = seen[..at].iter().filter(|above| !above.is_remark()).count();
    let hinted = seen[..at].iter().find_map(|above| above.line.text.strip_prefix("sep=")?.chars().next());
    let (line, separator, names) = (seen[at].line.clone(), seen[at].separator, seen[at].names.clone());
    if names.len() == 1 && line.text.len() > WIDEST {
        // No separator split it, which may be because it has too many.
        for separator in [',', ';', '\t', '|'] {
            Dialect { separator, is_padded: true }.record(line.clone(), || Ok(None))?;
        }
    }
    let sample = seen.into_iter().map(|candidate| candidate.line).collect();
    read.into_iter().rev().take_while(|later| later.number > line.number).for_each(|later| lines.put_back(Ok(later)));

    let separator = hinted.filter(|hinted| names.len() == 1 && ",;\t|".contains(*hinted)).unwrap_or(separator);
    let after_separators = line.text.trim_end().split(separator).skip(1);
    let is_padded =
        names.len() > 1 && after_separators.into_iter().all(|cell| cell.is_empty() || cell.starts_with(' '));
    let is_padded = is_padded && names[1..].iter().any(|name| !name.is_empty());
    Ok(Some(Header { line: line.number, dialect: Dialect { separator, is_padded }, names, titles, sample, is_hasty }))
}
