//! The `ADDRESSES` argument.

use super::{content_lines, read_text};
use allcall::{Address, Status};
use std::path::Path;

/// The most addresses in a list. The whole list is held in memory, at about 400 bytes an address.
const MAX_ADDRESSES: usize = 1_000_000;

/// Reads a comma list, or `@FILE` with one address a line.
pub(crate) fn addresses(argument: &str) -> Result<Vec<Address>, Status> {
    let Some(path) = argument.strip_prefix('@') else { return comma_list(argument) };
    let mut addresses = Vec::new();
    for (number, line) in content_lines(&read_text(Path::new(path))?) {
        let comment = line.match_indices('#').find(|(at, _)| line[..*at].ends_with(char::is_whitespace));
        let listed = split(comment.map_or(line, |(at, _)| &line[..at]));
        let at_line = |error: Status| Status::invalid_argument(format!("{path}, line {number}: {}", error.message()));
        for address in listed {
            if addresses.len() == MAX_ADDRESSES {
                let cause = "a list has at most 1,000,000 addresses; give more as the rows of --calls";
                return Err(at_line(Status::invalid_argument(cause)));
            }
            addresses.push(address.map_err(at_line)?);
        }
    }
    Ok(addresses)
}

/// Reads one address or more, with commas between them or, as from `"$(command)"`, line ends.
fn comma_list(text: &str) -> Result<Vec<Address>, Status> {
    text.trim().split('\n').flat_map(split).collect()
}

fn split(line: &str) -> impl Iterator<Item = Result<Address, Status>> {
    line.trim().trim_end_matches(',').split(',').map(|address| address.trim().parse())
}
