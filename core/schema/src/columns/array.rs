//! Lists as PostgreSQL exports them: `{1,2}` or `{a,"b c"}`.

/// The items of such a list, if `text` is one of one dimension. An item that is `NULL` is `None`.
pub(super) fn items(text: &str) -> Option<Vec<Option<String>>> {
    let mut rest = text.strip_prefix('{')?.strip_suffix('}')?.trim();
    let mut items = Vec::new();
    while !rest.is_empty() {
        let (item, after) = match rest.strip_prefix('"') {
            Some(quoted) => unquoted(quoted).map(|(item, after)| (Some(item), after.trim_start()))?,
            None => {
                let (item, after) = rest.split_at(rest.find(',').unwrap_or(rest.len()));
                if item.is_empty() || item.contains(['{', '}', '"', '\\']) {
                    return None;
                }
                (Some(item.trim_end()).filter(|item| !item.eq_ignore_ascii_case("null")).map(str::to_owned), after)
            }
        };
        items.push(item);
        rest = if after.is_empty() {
            after
        } else {
            Some(after.strip_prefix(',')?.trim_start()).filter(|rest| !rest.is_empty())?
        };
    }
    Some(items)
}

/// The text up to the closing quote, without its backslashes, and what follows.
fn unquoted(text: &str) -> Option<(String, &str)> {
    let (mut item, mut letters) = (String::new(), text.chars());
    loop {
        match letters.next()? {
            '"' => return Some((item, letters.as_str())),
            '\\' => item.push(letters.next()?),
            letter => item.push(letter),
        }
    }
}
