//! How the columns that a job names are found among those of its input.

use allcall_schema::folded_name;

/// The column that `wanted` stands for: the one spelled exactly so, or else the only one that differs just in letter
/// case and the marks between its words.
pub(crate) fn find<'a, T>(wanted: &str, columns: impl Iterator<Item = (&'a str, T)> + Clone) -> Option<T> {
    if let Some((_, found)) = columns.clone().find(|(name, _)| *name == wanted) {
        return Some(found);
    }
    let wanted = folded_name(wanted);
    let mut alike = columns.filter(|(name, _)| folded_name(name) == wanted);
    alike.next().filter(|_| alike.next().is_none()).map(|(_, found)| found)
}

/// Whether `column` is one of `names`, apart from letter case and the marks between its words.
pub(crate) fn is_among(column: &str, names: &[String]) -> bool {
    names.iter().any(|name| name == column) || names.iter().any(|name| folded_name(name) == folded_name(column))
}

/// Whether jq code seems to read a column, as `.name` or `."name"`. It is only a clue to which line is the header.
pub(super) fn is_read_by(column: &str, code: &str) -> bool {
    let in_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    let mut read = code.split('.').skip(1).map(|path| match path.trim_start_matches('[').strip_prefix('"') {
        Some(quoted) => quoted.split('"').next(),
        None => path.split(|letter| !in_word(letter)).next().filter(|name| !name.starts_with(char::is_numeric)),
    });
    let column = folded_name(column);
    !column.is_empty() && read.any(|name| name.is_some_and(|name| folded_name(name) == column))
}
