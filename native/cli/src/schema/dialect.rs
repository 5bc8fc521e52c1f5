//! Respells a `.proto` file of an edition as proto3, which protox's parser knows.
//!
//! The `features` options pass through as they are, and the core lowers them. Lines keep their numbers.

/// The parser recurses, and a descriptor may only be 100 messages deep.
const DEEPEST: usize = 64;

pub(super) struct Prepared {
    pub(super) text: String,
    pub(super) is_edition: bool,
}

/// An error is an offset into `source` and its cause.
pub(super) fn prepare(source: &str) -> Result<Prepared, (usize, String)> {
    let tokens = tokens(source);
    let word = |index: usize| tokens.get(index).map_or("", |(_, token)| token);
    let is_edition = word(0) == "edition";
    let (mut text, mut copied, mut depth, mut in_reserved) = (String::new(), 0, 0_usize, false);
    for (index, &(offset, token)) in tokens.iter().enumerate() {
        let before = word(index.wrapping_sub(1));
        let starts_statement = matches!(before, "" | ";" | "{" | "}");
        match token {
            "{" | "[" | "<" if depth == DEEPEST => return Err((offset, format!("nested more than {DEEPEST} deep"))),
            "{" | "[" | "<" => depth += 1,
            "}" | "]" | ">" => depth = depth.saturating_sub(1),
            _ => {}
        }
        in_reserved = (in_reserved || (before == "reserved" && matches!(word(index.wrapping_sub(2)), ";" | "{" | "}")))
            && token != ";";
        let respelt = match token {
            _ if !is_edition => continue,
            _ if index == 0 => "syntax".to_owned(),
            _ if index == 2 => match token.trim_matches(['"', '\'']) {
                "2023" | "2024" => r#""proto3""#.to_owned(),
                _ => return Err((offset, format!("edition {token} is not supported, only editions 2023 and 2024"))),
            },
            // proto3 has no defaults, and they never reach the wire; a custom option is passed over.
            "default" if matches!(before, "[" | ",") && word(index + 1) == "=" => "(default)".to_owned(),
            "option" if before == "import" => String::new(),
            "export" | "local"
                if starts_statement && matches!(word(index + 1), "message" | "enum") && word(index + 3) == "{" =>
            {
                String::new()
            }
            _ if in_reserved
                && matches!(before, "reserved" | ",")
                && token.starts_with(|first: char| first.is_alphabetic() || first == '_') =>
            {
                format!("\"{token}\"")
            }
            _ => continue,
        };
        text.extend([&source[copied..offset], &respelt]);
        copied = offset + token.len();
    }
    text.push_str(&source[copied..]);
    Ok(Prepared { text, is_edition })
}

/// Words, strings and marks with their offsets, without comments. What is malformed is left to the parser.
fn tokens(source: &str) -> Vec<(usize, &str)> {
    let is_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    let mut tokens = Vec::new();
    let mut rest = source;
    while let Some(first) = rest.chars().next() {
        let through = |end: &str, from: usize| rest[from..].find(end).map_or(rest.len(), |at| from + at + end.len());
        let (length, is_token) = match first {
            '/' if rest.starts_with("//") => (through("\n", 2), false),
            '/' if rest.starts_with("/*") => (through("*/", 2), false),
            '"' | '\'' => (string_length(rest, first), true),
            _ if is_word(first) => (rest.find(|letter| !is_word(letter)).unwrap_or(rest.len()), true),
            _ => (first.len_utf8(), !first.is_whitespace()),
        };
        if is_token {
            tokens.push((source.len() - rest.len(), &rest[..length]));
        }
        rest = &rest[length..];
    }
    tokens
}

fn string_length(text: &str, quote: char) -> usize {
    let mut letters = text.char_indices().skip(1);
    while let Some((at, letter)) = letters.next() {
        match letter {
            '\\' => drop(letters.next()),
            _ if letter == quote || letter == '\n' => return at + 1,
            _ => {}
        }
    }
    text.len()
}
