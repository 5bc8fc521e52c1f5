//! Finds the header, below any title, and with it the separator.

use super::records::{Broken, Dialect, Line, Lines};
use std::cmp::Reverse;
use std::io::BufRead;

/// How many lines, not counting blank ones, may stand above the header.
const MOST_ABOVE: usize = 30;

pub(super) struct Header {
    pub(super) line: u64,
    pub(super) dialect: Dialect,
    /// Trimmed. A column without a name has an empty one.
    pub(super) names: Vec<String>,
    /// How many lines of text above it were passed over.
    pub(super) titles: usize,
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
    fn new(line: Line, usual: char, is_known: &dyn Fn(&str) -> bool) -> Self {
        let split = |separator| {
            let record = Dialect { separator, is_padded: true }.record(line.clone(), || Ok(None));
            let cells = record.map(|record| record.cells).unwrap_or_default();
            let names: Vec<String> = cells.iter().map(|cell| cell.trim().to_owned()).collect();
            let named = names.iter().filter(|name| !name.is_empty()).count();
            let known = names.iter().filter(|name| is_known(name)).count();
            (Reverse((known, names.len())), separator, names, named)
        };
        let best = [usual, ',', ';', '\t', '|'].map(split).into_iter().min_by_key(|split| split.0);
        let (Reverse((known, _)), separator, names, named) = best.expect("there are separators to try");
        Self { line, separator, names, named, known }
    }

    /// A comment, or the line by which a file tells Excel its separator.
    fn is_remark(&self) -> bool {
        let text = self.line.text.trim_start_matches('"');
        self.known == 0 && (text.starts_with('#') || text.starts_with("sep="))
    }
}

/// Reads up to the end of the header. `None` is a file without any text.
///
/// The header is the first line that names a known column. If there is none, it is the first that
/// is as wide as the next, and the caller will find its names wanting.
pub(super) fn find<R: BufRead>(
    lines: &mut Lines<R>,
    usual: char,
    is_known: Option<&dyn Fn(&str) -> bool>,
) -> Result<Option<Header>, Broken> {
    let mut read = Vec::new();
    let mut seen: Vec<Candidate> = Vec::new();
    let is_wide = |seen: &[Candidate], at: usize| {
        !seen[at].is_remark() && seen.get(at + 1).is_none_or(|next| seen[at].named >= next.named.min(2))
    };
    let is_header = |seen: &[Candidate], at: usize| {
        let this = &seen[at];
        // A row of data may happen to hold a field's name, below a header that is all misspelt.
        let stands_out =
            2 * this.known > this.named || seen[..at].iter().all(|above| above.is_remark() || above.named < this.named);
        let is_outdone = seen.get(at + 1).is_some_and(|next| next.known > this.known && next.known == next.named);
        if is_known.is_some() { this.known > 0 && stands_out && !is_outdone } else { is_wide(seen, at) }
    };
    while seen.len() <= MOST_ABOVE + 1 && !(seen.len() >= 2 && is_header(&seen, seen.len() - 2)) {
        let Some(line) = lines.next()? else { break };
        if seen.is_empty() && line.text.contains('\0') {
            let cause = "this is not plain text; if it is UTF-16, give --encoding utf-16le, and save a workbook as CSV";
            return Err(Broken { line: line.number, cause: cause.to_owned() });
        }
        let is_blank = line.text.chars().all(|mark| mark.is_whitespace() || ",;|\"".contains(mark));
        if !is_blank {
            seen.push(Candidate::new(line.clone(), usual, is_known.unwrap_or(&|_| false)));
        }
        // Blank lines matter only inside a quoted cell, and there may be any number of them.
        if !is_blank || line.text.contains('"') || seen.iter().any(|above| above.line.text.contains('"')) {
            read.push(line);
        }
        if read.len() > 1 << 16 {
            break;
        }
    }
    let first =
        |test: &dyn Fn(&[Candidate], usize) -> bool| (0..seen.len().min(MOST_ABOVE + 1)).find(|&at| test(&seen, at));
    let Some(at) = first(&is_header).or_else(|| first(&is_wide)).or((seen.len() > MOST_ABOVE).then_some(0)) else {
        return Ok(None);
    };
    let titles = seen[..at].iter().filter(|above| !above.is_remark()).count();
    let hinted = seen[..at].iter().find_map(|above| above.line.text.strip_prefix("sep=")?.chars().next());
    let Candidate { line, separator, names, .. } = seen.swap_remove(at);
    read.into_iter().rev().take_while(|later| later.number > line.number).for_each(|later| lines.put_back(later));

    let separator = hinted.filter(|hinted| names.len() == 1 && ",;\t|".contains(*hinted)).unwrap_or(separator);
    let after_separators = line.text.trim_end().split(separator).skip(1);
    let is_padded =
        names.len() > 1 && after_separators.into_iter().all(|cell| cell.is_empty() || cell.starts_with(' '));
    let is_padded = is_padded && names[1..].iter().any(|name| !name.is_empty());
    Ok(Some(Header { line: line.number, dialect: Dialect { separator, is_padded }, names, titles }))
}
