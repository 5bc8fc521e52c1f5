//! The `ADDRESSES` argument.

use super::{content_lines, read_text};
use allcall::{Address, Status};
use std::path::Path;

/// Reads a comma list, or `@FILE` with one address a line.
pub(crate) fn addresses(argument: &str) -> Result<Vec<Address>, Status> {
    let Some(path) = argument.strip_prefix('@') else { return comma_list(argument) };
    let mut addresses = Vec::new();
    for (number, line) in content_lines(&read_text(Path::new(path))?) {
        let comment = line.match_indices('#').find(|(at, _)| line[..*at].ends_with(char::is_whitespace));
        let listed = comma_list(comment.map_or(line, |(at, _)| &line[..at]));
        addresses.extend(
            listed.map_err(|error| Status::invalid_argument(format!("{path}, line {number}: {}", error.message())))?,
        );
    }
    Ok(addresses)
}

/// Reads one address or more, with commas between them or, as from `"$(command)"`, line ends.
pub(crate) fn comma_list(text: &str) -> Result<Vec<Address>, Status> {
    text.trim()
        .split('\n')
        .flat_map(|line| line.trim().trim_end_matches(',').split(','))
        .map(|address| address.trim().parse())
        .collect()
}
