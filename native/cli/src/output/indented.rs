//! One JSON value, indented and coloured, for a terminal.

use crate::terminal::inert_line;
use console::Style;

/// `json`, which is on one line, with a member or an element on each line.
pub(super) fn indented(json: &str, has_colour: bool) -> String {
    let (mut out, mut depth, mut rest) = (String::new(), 0usize, json.trim_start());
    let new_line = |out: &mut String, depth: usize| out.extend(["\n", &"  ".repeat(depth)]);
    while !rest.is_empty() {
        let (token, after) = rest.split_at(token_length(rest));
        rest = after.trim_start();
        match token {
            "{" | "[" => {
                depth += 1;
                out.push_str(token);
                new_line(&mut out, depth);
            }
            "}" | "]" => {
                depth = depth.saturating_sub(1);
                new_line(&mut out, depth);
                out.push_str(token);
            }
            "," => {
                out.push(',');
                new_line(&mut out, depth);
            }
            ":" => out.push_str(": "),
            _ => {
                let style = match token.starts_with('"') {
                    true if rest.starts_with(':') => Style::new().blue().bold(),
                    true => Style::new().green(),
                    false => Style::new(),
                };
                out.push_str(&style.apply_to(inert_line(token)).force_styling(has_colour).to_string());
            }
        }
    }
    out
}

/// The length of the string, the mark, the empty list or object, or the other value that `json` starts with.
fn token_length(json: &str) -> usize {
    let marks = ['{', '}', '[', ']', ',', ':'];
    if json.starts_with("{}") || json.starts_with("[]") {
        return 2;
    }
    let Some(inside) = json.strip_prefix('"') else { return json.find(marks).unwrap_or(json.len()).max(1) };
    let mut is_escaped = false;
    let end = inside.bytes().position(|byte| {
        let is_end = byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        is_end
    });
    end.map_or(json.len(), |end| end + 2)
}

#[cfg(test)]
mod tests {
    use super::indented;

    #[test]
    fn it_is_the_same_json_as_serde_indents_it() {
        let json = r#"{"a":[1,-2.5e-7,{"b":"x\\\",:{[é"},[],{}],"c":null,"d":"\\"}"#;
        let value: serde_json::Value = serde_json::from_str(json).unwrap();
        assert_eq!(indented(json, false), serde_json::to_string_pretty(&value).unwrap());
    }

    #[test]
    fn a_control_in_a_string_stays_text() {
        assert_eq!(indented("\"a\u{9b}b\"", false), r#""a\u009bb""#);
    }
}
