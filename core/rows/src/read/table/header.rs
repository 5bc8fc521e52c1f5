//! Finds the header, below any titles and comments, and with it the separator.
//!
//! The first lines are read as a sample. Each is split by every separator, and the line that names the most known
//! columns is the header. Without any known name, it is the first line that is not narrower than the next.

use super::lines::{Line, Lines};
use super::records::{Dialect, WIDEST};
use crate::read::Broken;
use allcall_batch::Hint;
use std::cmp::Reverse;
use std::io::BufRead;

/// How many lines, not counting blank ones, may stand above the header.
const MOST_ABOVE: usize = 30;
/// The sample ends once it has this many bytes, or this many lines with the blank ones.
const SAMPLE_BYTES: usize = 8 << 20;
const SAMPLE_LINES: usize = 1 << 16;
/// Only this much of a line is looked at, so a header cannot be longer.
const LONGEST_HEADER: usize = 4 << 20;
const SEPARATORS: [u8; 4] = *b",;\t|";

/// What tells a header from a title.
pub(super) struct Clues<'a> {
    /// The separator to take when the header does not show one.
    pub(super) usual_separator: u8,
    /// Whether no other separator can be meant.
    pub(super) is_separator_sure: bool,
    pub(super) has_quotes: bool,
    /// Whether a column of this name would be used. `None` if nothing is known of the names.
    pub(super) is_known: Option<&'a dyn Fn(&str) -> bool>,
    /// Only for a pipe, whose rows should not wait for a whole sample: whether this name alone marks a header.
    pub(super) is_decisive: Option<&'a dyn Fn(&str) -> bool>,
}

pub(super) struct Header {
    /// 0 if the names are not on any line.
    pub(super) line: u64,
    pub(super) dialect: Dialect,
    /// Its line as it was read.
    pub(super) source: String,
    /// Trimmed. A column without a name has an empty one.
    pub(super) names: Vec<String>,
    /// How many lines of text above it were passed over.
    pub(super) titles: usize,
    /// The lines that it was chosen from.
    pub(super) sample: Vec<Line>,
    /// Whether the sample was cut short, so that the first rows of a pipe would not wait for it.
    has_ended_early: bool,
}

impl Header {
    /// That of a table whose columns have names, and which has no line for them.
    #[cfg(feature = "arrow")]
    pub(super) fn named(names: Vec<String>) -> Self {
        let dialect = Dialect { separator: b',', is_padded: false, has_quotes: true };
        Self { line: 0, dialect, source: String::new(), names, titles: 0, sample: Vec::new(), has_ended_early: false }
    }

    /// For a header that was chosen before the schema was known: whether `clues` that know it choose the same line.
    /// `None` if more lines would have to be read to tell.
    pub(super) fn is_confirmed_by(&self, clues: &Clues<'_>) -> Option<bool> {
        if self.line == 0 {
            return Some(true);
        }
        let sample = Vec::from_iter(self.sample.iter().map(|line| Candidate::new(line, clues)));
        let chosen = choose(&sample).map(|at| &sample[at]);
        if !chosen.is_some_and(|chosen| chosen.line.number == self.line && chosen.names == self.names) {
            return Some(false);
        }
        (!self.has_ended_early || is_settled(&sample, clues)).then_some(true)
    }
}

/// A line that is not blank, split by the separator that suits it best.
struct Candidate {
    line: Line,
    separator: u8,
    names: Vec<String>,
    /// How many of the names are not empty, and how many are known.
    named: usize,
    known: usize,
}

impl Candidate {
    fn new(line: &Line, clues: &Clues<'_>) -> Self {
        let end = (0..=LONGEST_HEADER.min(line.text.len())).rfind(|&end| line.text.is_char_boundary(end)).unwrap_or(0);
        let line = Line { text: line.text[..end].to_owned(), types: Vec::new(), ..*line };
        let split = |separator| {
            let dialect = Dialect { separator, is_padded: true, has_quotes: clues.has_quotes };
            let names = match dialect.record(line.clone(), || Ok(None)) {
                Ok(record) => Vec::from_iter(record.cells().map(|cell| cell.trim().to_owned())),
                Err(_) => Vec::new(),
            };
            let known = clues.is_known.map_or(0, |is_known| names.iter().filter(|name| is_known(name)).count());
            (separator, names, known)
        };
        let others =
            SEPARATORS.into_iter().filter(|&separator| separator != clues.usual_separator && !clues.is_separator_sure);
        let splits = std::iter::once(clues.usual_separator).chain(others).map(split);
        let best = splits.min_by_key(|(_, names, known)| Reverse((*known, names.len())));
        let (separator, names, known) = best.expect("there are separators to try");
        let named = names.iter().filter(|name| !name.is_empty()).count();
        Self { line, separator, names, named, known }
    }

    /// Whether it is a `#` comment, or the `sep=` line by which a file tells Excel its separator.
    fn is_remark(&self) -> bool {
        let text = self.line.text.trim_start_matches('"');
        // A header's first column may be called `#`.
        let is_column_of_numbers = self.known > 0 && self.names[0] == "#";
        (text.starts_with('#') && !is_column_of_numbers) || text.starts_with("sep=")
    }
}

/// Whether a line could head the next one. A title has one cell, above a line that has several.
fn is_wide(sample: &[Candidate], at: usize) -> bool {
    !sample[at].is_remark() && sample.get(at + 1).is_none_or(|next| sample[at].named >= next.named.min(2))
}

/// The line that names the most known columns.
fn best_named(sample: &[Candidate]) -> Option<usize> {
    let may_be_header = |&at: &usize| {
        let this = &sample[at];
        // One known name is weak evidence: a row of data may hold a field's name, below a header that is all misspelt.
        let is_widest_so_far = || sample[..at].iter().all(|above| above.is_remark() || above.named < this.named);
        let stands_out = this.known > 1 || this.named == 1 || is_widest_so_far();
        // A header may start as a comment does, with `# of items`. The row below it is then just as wide.
        let fits = !this.is_remark() || sample.get(at + 1).is_some_and(|next| next.names.len() == this.names.len());
        this.known > 0 && stands_out && fits
    };
    (0..sample.len().min(MOST_ABOVE + 1)).filter(may_be_header).max_by_key(|&at| {
        let this = &sample[at];
        let is_all_known = this.known == this.names.len();
        (!this.is_remark(), this.known, is_wide(sample, at), is_all_known, Reverse(at))
    })
}

fn choose(sample: &[Candidate]) -> Option<usize> {
    let first_wide = || (0..sample.len().min(MOST_ABOVE + 1)).find(|&at| is_wide(sample, at));
    // If the whole sample is comments, the first is taken as the header, so that the error names its unknown columns.
    best_named(sample).or_else(first_wide).or((sample.len() > MOST_ABOVE).then_some(0))
}

/// Whether a pipe has shown enough: a header that leaves no doubt, and a row that fits below it.
fn is_settled(sample: &[Candidate], clues: &Clues<'_>) -> bool {
    let (Some(is_decisive), Some((last, above))) = (clues.is_decisive, sample.split_last()) else { return false };
    if clues.is_known.is_none() {
        return (0..above.len()).any(|at| is_wide(sample, at));
    }
    let Some(best) = best_named(sample).and_then(|at| above.get(at)) else { return false };
    let leaves_no_doubt = best.known == best.named || best.names.iter().any(|name| is_decisive(name));
    let last_fits = last.separator != best.separator || last.named <= best.named;
    leaves_no_doubt && !best.is_remark() && last_fits
}

/// The start of an input.
#[derive(Default)]
struct FirstLines {
    /// Every line that was read.
    lines: Vec<Line>,
    sample: Vec<Candidate>,
    has_ended_early: bool,
}

impl FirstLines {
    fn read<R: BufRead>(lines: &mut Lines<R>, clues: &Clues<'_>) -> Result<Self, Broken> {
        let (mut start, mut bytes) = (Self::default(), 0);
        while start.sample.len() <= MOST_ABOVE + 1 && !start.has_ended_early {
            let line = match lines.next() {
                Ok(Some(line)) => line,
                Ok(None) => break,
                // The rows above a broken line still make their calls.
                Err(broken) if best_named(&start.sample).is_some() => {
                    lines.put_back(Err(broken));
                    break;
                }
                Err(broken) => return Err(broken),
            };
            if start.sample.is_empty() && line.text.contains('\0') {
                return Err(Broken::new(line.number, "this is not plain text").with_hint(Hint::UseUtf16));
            }
            if !line.text.chars().all(|mark| mark.is_whitespace() || ",;|\"".contains(mark)) {
                start.sample.push(Candidate::new(&line, clues));
                start.has_ended_early = is_settled(&start.sample, clues);
            }
            if !start.sample.is_empty() {
                bytes += line.text.len();
                start.lines.push(line);
            }
            if bytes > SAMPLE_BYTES || start.lines.len() > SAMPLE_LINES {
                break;
            }
        }
        Ok(start)
    }
}

/// Reads up to the end of the header, whose names the caller must check. `None` is a file without any text.
pub(super) fn find<R: BufRead>(lines: &mut Lines<R>, clues: &Clues<'_>) -> Result<Option<Header>, Broken> {
    let FirstLines { lines: mut read, sample, has_ended_early } = FirstLines::read(lines, clues)?;
    let is_cut_short =
        read.len() > SAMPLE_LINES || read.iter().map(|line| line.text.len()).sum::<usize>() > SAMPLE_BYTES;
    let Some(at) = choose(&sample).or(is_cut_short.then_some(0)) else { return Ok(None) };
    let (above, chosen) = (&sample[..at], &sample[at]);
    let number = chosen.line.number;
    if chosen.line.text.len() + 4 > LONGEST_HEADER {
        return Err(Broken::new(number, "the header is longer than 4 MiB"));
    }
    if chosen.names.len() <= 1 && chosen.line.text.len() > WIDEST {
        // No separator split it, which may be because it has too many cells.
        for separator in SEPARATORS {
            Dialect { separator, is_padded: true, has_quotes: clues.has_quotes }
                .record(chosen.line.clone(), || Ok(None))?;
        }
    }
    while let Some(below) = read.pop_if(|line| line.number > number) {
        lines.put_back(Ok(below));
    }

    let declared = above.iter().find_map(|above| above.line.text.strip_prefix("sep=")?.bytes().next());
    let declared = declared.filter(|declared| chosen.names.len() == 1 && SEPARATORS.contains(declared));
    let separator = declared.unwrap_or(chosen.separator);
    let dialect = Dialect { separator, is_padded: is_padded(chosen, separator), has_quotes: clues.has_quotes };
    let (names, titles) = (chosen.names.clone(), above.iter().filter(|above| !above.is_remark()).count());
    let source = chosen.line.text.clone();
    let sample = sample.into_iter().map(|candidate| candidate.line).collect();
    Ok(Some(Header { line: number, dialect, source, names, titles, sample, has_ended_early }))
}

/// Whether a space stands before each name of the header but the first.
fn is_padded(header: &Candidate, separator: u8) -> bool {
    let mut later_cells = header.line.text.trim_end().split(char::from(separator)).skip(1);
    header.names.iter().skip(1).any(|name| !name.is_empty())
        && later_cells.all(|cell| cell.is_empty() || cell.starts_with(' '))
}
