//! The two meanings of `--key`: a client certificate's private key, and the column that identifies a row.

use super::words::{Words, own_flag};
use std::ffi::OsString;
use std::path::Path;

/// The flag's name for the second meaning alone.
const COLUMN: &str = "--key-column";

/// Whether the subcommand has both meanings, and the line uses the flag.
pub(super) fn is_ambiguous(words: &Words<'_>) -> bool {
    own_flag(words.command, COLUMN).is_some() && words.value("key").is_some()
}

/// The line with `--key-column` for each `--key` that names a column.
pub(super) fn resolved(typed: &[OsString], has_cert: bool) -> Vec<OsString> {
    let mut words = typed.to_vec();
    for (position, word) in typed.iter().enumerate().take_while(|(_, word)| *word != "--") {
        let Some(rest) = word.to_str().and_then(|word| word.strip_prefix("--key")) else { continue };
        let value = if rest.is_empty() {
            typed.get(position + 1).and_then(|next| next.to_str())
        } else {
            rest.strip_prefix('=')
        };
        if value.is_some_and(|value| !is_private_key(value, has_cert)) {
            words[position] = format!("{COLUMN}{rest}").into();
        }
    }
    words
}

fn is_private_key(value: &str, has_cert: bool) -> bool {
    // A key that is given in place of its path must not be quoted as the name of a column.
    let is_pem = value.contains("-----");
    let path = Path::new(value);
    // A path with a slip in it is still a path.
    let looks_like_path = value.contains('/') || [".key", ".pem", ".der"].iter().any(|ending| value.ends_with(ending));
    is_pem || (has_cert && (looks_like_path || (path.exists() && !path.is_dir())))
}
