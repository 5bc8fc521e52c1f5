//! JSON without a type.

use crate::{assert_fails, assert_gives, run};
use allcall_jq::Value;

/// The file has an input, and then expressions, each with what `jq -c` 1.6 printed for it.
#[test]
fn the_answers_are_those_of_jq() {
    let mut paragraphs = include_str!("jq_answers.txt").trim_end().split("\n\n");
    let input = Value::json(paragraphs.next().unwrap());
    let mut differences = Vec::new();
    for (code, expected) in paragraphs.map(|case| case.split_once('\n').unwrap()) {
        allcall_jq::Expression::parse(code).unwrap();
        let answer = run(code, &input);
        if answer.as_deref().unwrap_or("fails") != expected {
            differences.push(format!("{code}\n  jq: {expected}\n  here: {answer:?}"));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[test]
fn whole_numbers_are_exact() {
    assert_gives(
        &Value::json("18446744073709551615"),
        &[
            (". - 1, . + 1, . % 10, . / 5", "18446744073709551614 18446744073709551616 5 3689348814741910323"),
            (". == 18446744073709551614, . < 1.8446744073709552e19", "false true"),
            (". * . * . | . > 6e57", "true"),
            ("9007199254740993 + 1.0", "9007199254740994"),
        ],
    );
}

#[test]
fn functions_of_later_versions_of_jq_work() {
    assert_gives(
        &Value::json(r#"{"a": {"b": -1, "c": 2}}"#),
        &[
            ("pick(.a.b), (.a.b | abs, toarray), add(.a[])", r#"{"a":{"b":-1}} 1 [-1] 1"#),
            (r#"" ab " | trim, reverse, trimstr(" "), ("true" | toboolean)"#, r#""ab" " ba " "ab" true"#),
            ("[1, 2, 3] | .[] |= select(. != 2)", "[1,3]"),
        ],
    );
}

#[test]
fn a_syntax_error_says_where_it_is() {
    assert_fails(
        &Value::json("1"),
        &[
            (".a ==", "the expression needs a value at its end"),
            ("", "the expression needs a value at its end"),
            (".a | (.b", "the expression needs a closing parenthesis at its end"),
            (".a && .b", "the expression cannot be read at character 4 (`&& .b`)"),
            (r#""é" .b c"#, "the expression cannot be read at character 8 (`c`)"),
            ("if . then 1", "the expression needs `else` or `end` at its end"),
            ("lenght", "there is no function `lenght`; did you mean `length`?"),
            (". == SERVING", "there is no function `SERVING`; a field is `.SERVING`, and a string is \"SERVING\""),
            ("map", "the function `map` does not take 0 arguments"),
            ("$x", "there is no variable `$x`"),
        ],
    );
}

#[test]
fn an_error_is_one_short_line() {
    let input = Value::json(&format!("[{:?}]", "é".repeat(10_000)));
    assert_eq!(run(". + 1", &input), Err(format!("cannot calculate [\"{}… + 1", "é".repeat(29))));
    assert_eq!(run("error(.[0])", &input), Err(format!("{}…", "é".repeat(400))));
    assert_eq!(run(r#"error("a\n\u001b")"#, &input).unwrap_err(), r"a\n\u{1b}");
    assert_eq!(run("error({a: 1})", &input).unwrap_err(), r#"the expression raised the error {"a":1}"#);
}

#[test]
fn input_that_is_not_json_fails_the_run() {
    for text in ["", "{", "1 2", "[1,]", &("[".repeat(300) + &"]".repeat(300))] {
        assert_fails(&Value::json(text), &[(".", "the expression's input is not JSON")]);
    }
}

#[test]
fn the_differences_from_jq_are_as_the_manual_says() {
    let input = Value::json("{}");
    assert_gives(
        &input,
        &[
            ("(1, 2) + (10, 20)", "11 21 12 22"),
            (".a = .b // 1", r#"{"a":1}"#),
            (r#""é" | test("\\w"), test("É"; "i")"#, "false false"),
        ],
    );
    for code in
        ["@base32", "fromstream(.)", "truncate_stream(.)", "$__loc__", ". as [$a] ?// $a | $a", r#""" | test("(?=a)")"#]
    {
        assert!(run(code, &input).is_err(), "{code}");
    }
}
