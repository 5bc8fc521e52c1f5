//! The `ADDRESSES` argument: a list or `@FILE`, with ranges such as `web[01-20]:443`.

use super::{content_lines, read_text};
use crate::terminal;
use allcall::{Address, Status};
use std::path::Path;

/// The most addresses in a list. The whole list is held in memory, at about 400 bytes an address.
const MAX_ADDRESSES: usize = 1_000_000;
/// A longer word is not searched for ranges, since each of its addresses would repeat it.
const LONGEST_PATTERN: usize = 1024;

/// Reads a list with commas, spaces or line ends, or `@FILE` with such a list on each line.
pub(crate) fn addresses(argument: &str) -> Result<Vec<Address>, Status> {
    let mut addresses = Vec::new();
    let Some(path) = argument.strip_prefix('@') else {
        check_is_not_file(argument)?;
        argument.trim().split('\n').try_for_each(|line| add_line(line, &mut addresses))?;
        return Ok(addresses);
    };
    for (number, line) in content_lines(&read_text(Path::new(path))?) {
        let comment = line.match_indices('#').find(|(at, _)| line[..*at].ends_with(char::is_whitespace));
        let listed = comment.map_or(line, |(at, _)| &line[..at]);
        add_line(listed, &mut addresses).map_err(|error| error.within(format_args!("{path}, line {number}")))?;
    }
    Ok(addresses)
}

/// A file's name without its `@` would be looked up as a host.
fn check_is_not_file(argument: &str) -> Result<(), Status> {
    let path = Path::new(argument);
    let has_list_extension =
        path.extension().is_some_and(|end| ["txt", "lst", "list", "csv"].iter().any(|known| end == *known));
    let advice = format!("for the addresses in a file, write @{argument}");
    if argument.contains([':', ',']) {
        return Ok(());
    }
    if has_list_extension || (path.is_file() && argument.contains('/')) {
        return Err(Status::invalid_argument(format!("`{argument}` is not an address; {advice}")));
    }
    if path.is_file() {
        terminal::warn(format_args!("`{argument}` is taken as a host; {advice}"));
    }
    Ok(())
}

fn add_line(line: &str, addresses: &mut Vec<Address>) -> Result<(), Status> {
    let mut is_in_brackets = false;
    let pieces = line.trim().trim_end_matches(',').split(|mark| {
        is_in_brackets = mark == '[' || (is_in_brackets && mark != ']');
        mark == ',' && !is_in_brackets
    });
    for word in pieces.flat_map(words) {
        for text in expanded(word, MAX_ADDRESSES - addresses.len())? {
            addresses.push(text.parse()?);
        }
    }
    Ok(())
}

/// Splits at spaces. A socket's path may hold spaces, so it goes on up to the next word that has a colon.
fn words(piece: &str) -> Vec<&str> {
    let piece = piece.trim();
    let start = |word: &str| word.as_ptr().addr() - piece.as_ptr().addr();
    let mut words: Vec<&str> = Vec::new();
    for word in piece.split_whitespace() {
        match words.last_mut() {
            Some(path) if path.starts_with("unix:") && !word.contains(':') => {
                *path = &piece[start(path)..start(word) + word.len()];
            }
            _ => words.push(word),
        }
    }
    // An empty piece is kept, to be refused as an address.
    if words.is_empty() { vec![piece] } else { words }
}

/// The addresses that the ranges in `word` stand for, if they are no more than `room`.
fn expanded(word: &str, room: usize) -> Result<Vec<String>, Status> {
    let too_many =
        || Status::invalid_argument("a list has at most 1,000,000 addresses; give more as the rows of --calls");
    let is_literal =
        word.len() > LONGEST_PATTERN || word.strip_prefix("unix:").is_some_and(|path| Path::new(path).exists());
    let (mut texts, mut rest) = (vec![String::new()], word);
    while !is_literal
        && let Some((before, after)) = rest.split_once('[')
        && let Some((inside, after)) = after.split_once(']')
    {
        // Brackets also hold IPv6 addresses.
        let is_range = !inside.is_empty() && inside.bytes().all(|byte| byte.is_ascii_digit() || b",-".contains(&byte));
        let choices = if is_range {
            numbers(inside, room / texts.len())?.ok_or_else(too_many)?
        } else {
            vec![format!("[{inside}]")]
        };
        texts =
            texts.iter().flat_map(|text| choices.iter().map(move |choice| format!("{text}{before}{choice}"))).collect();
        rest = after;
    }
    if texts.len() > room {
        return Err(too_many());
    }
    Ok(texts.into_iter().map(|text| text + rest).collect())
}

/// The numbers of `01-03,7`, as wide as the first of their range is written. `None` if they are more than `room`.
fn numbers(ranges: &str, room: usize) -> Result<Option<Vec<String>>, Status> {
    let mut numbers = Vec::new();
    for range in ranges.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let bounds = first.parse::<u64>().ok().zip(last.parse::<u64>().ok()).filter(|(from, to)| from <= to);
        let malformed = || {
            Status::invalid_argument(format!("`[{ranges}]` is not a range; write it as [1-20], [01-20] or [1,3,7-9]"))
        };
        let (from, to) = bounds.ok_or_else(malformed)?;
        if to - from >= (room - numbers.len()) as u64 {
            return Ok(None);
        }
        numbers.extend((from..=to).map(|number| format!("{number:0width$}", width = first.len())));
    }
    Ok(Some(numbers))
}

#[cfg(test)]
mod tests {
    use super::addresses;

    fn listed(text: &str) -> String {
        addresses(text).map_or_else(
            |error| error.message().to_owned(),
            |all| Vec::from_iter(all.iter().map(ToString::to_string)).join("|"),
        )
    }

    #[test]
    fn spaces_and_commas_both_separate() {
        assert_eq!(listed(" a:1 b:2,\tc:3 , [::1]:4,\nd:5 "), "a:1|b:2|c:3|[::1]:4|d:5");
        assert_eq!(listed("unix:my dir/s unix:t a:1"), "unix:my dir/s|unix:t|a:1");
    }

    #[test]
    fn ranges_keep_their_width_and_multiply() {
        assert_eq!(listed("web[08-10]:443,db[9-10,3]:1"), "web08:443|web09:443|web10:443|db9:1|db10:1|db3:1");
        assert_eq!(
            listed("10.0.[0-1].7:[1,2] [::1]:[5-6]"),
            "10.0.0.7:1|10.0.0.7:2|10.0.1.7:1|10.0.1.7:2|[::1]:5|[::1]:6"
        );
        for (text, cause) in [
            ("a[3-1]:1", "is not a range"),
            ("a[1-]:1", "is not a range"),
            ("a[0-18446744073709551615]:1", "at most 1,000,000"),
            ("a[1-2000]b[1-2000]:1", "at most 1,000,000"),
            ("fleet.txt", "write @fleet.txt"),
        ] {
            assert!(listed(text).contains(cause), "{text}: {}", listed(text));
        }
    }
}
