//! What an expression cannot do.

use crate::{assert_fails, assert_gives, run, shape};
use allcall_jq::{Expression, Value};

#[test]
fn nothing_outside_can_be_reached() {
    let names =
        "env $ENV now input inputs localtime strflocaltime(1) halt halt_error halt(1) debug stderr input_filename";
    for code in names.split(' ') {
        assert_fails(&Value::json("1"), &[(code, "there is no ")]);
    }
    assert!(Expression::parse(r#"import "a" as a; ."#).is_err());
}

#[test]
fn endless_results_fail() {
    assert_fails(&Value::json("1"), &[("range(1e18)", "more than 1000000 results")]);
}

#[test]
fn endless_work_fails_and_cannot_be_caught() {
    assert_fails(&Value::json("1"), &[("try last(range(1e18)) catch 1", "steps")]);
}

/// A trial has the same meter as a run and far fewer steps, so these take little time.
#[test]
fn every_kind_of_loop_is_counted() {
    let doubling = "(1, 1) | ".repeat(50) + "empty";
    let nested = "[range(99)] as $a | ".to_owned() + &"$a[]? | ".repeat(9) + "empty";
    let indices = ".[".repeat(30) + "0" + &"]?".repeat(30);
    let loops = ["def f: f; f", "last(repeat(1))", "until(false; .)", "[recurse(.)]", "def f: try f catch f; f"];
    for code in loops.into_iter().chain(["def f: f; f |= 1", "def f: f; path(f)", &doubling, &nested, &indices]) {
        assert!(Expression::parse(code).unwrap().check(&Value::example(&shape())).unwrap().is_empty(), "{code}");
    }
}

#[test]
fn deep_recursion_and_huge_values_fail() {
    assert_fails(
        &Value::json("1"),
        &[
            ("def f: 1 + f; f", "recurses too deeply"),
            ("def f: [f]; f", "recurses too deeply"),
            ("def f(g): f(g); f(.)", "recurses too deeply"),
            ("null | setpath([range(100000) | 0]; 1)", "recurses too deeply"),
            ("reduce range(1000) as $i (.; [.])", "nested more than 256 deep"),
            ("reduce range(1000) as $i (.; {a: .})", "nested more than 256 deep"),
            ("reduce range(1000) as $i ({}; .a = .)", "nested more than 256 deep"),
            ("reduce range(100) as $i (.; [., .])", "a value of more than 64 MiB"),
            (r#"reduce range(100) as $i ("a"; . + .)"#, "a value of more than 64 MiB"),
            (r#""a" * 1e18"#, "a value of more than 64 MiB"),
            ("[] | .[1e18] = 1", "steps"),
        ],
    );
    assert_gives(
        &Value::json("0"),
        &[
            ("def f: if . < 10000 then . + 1 | f end; f", "10000"),
            ("def f: if . < 20 then 1 + (. + 1 | f) else 0 end; f", "20"),
            ("reduce range(250) as $i (.; [.]) | . == ., ([..] | length), (tojson | fromjson | length)", "true 251 1"),
        ],
    );
}

#[test]
fn no_expression_overflows_the_stack() {
    let forms = [
        ("(", ")"),
        ("[", "]"),
        ("-", ""),
        ("{a:", "}"),
        ("\"\\(", ")\""),
        (".|", ""),
        ("1+", ""),
        ("try ", ""),
        ("first(", ")"),
        (". as $x|", ""),
        ("if . then ", " end"),
        ("def f:", ";f"),
        ("label $a|", ""),
        ("", "[0]?"),
        (".[", "]"),
        ("reduce . as $x (.;", ")"),
    ];
    for (before, after) in forms {
        let nested = |count| format!("{}1{}", before.repeat(count), after.repeat(count));
        let message = Expression::parse(&nested(4000)).unwrap_err().message().to_owned();
        assert!(message.contains("more than") || message.contains("longer than"), "{message}");
        let (mut most, mut step) = (0, 128);
        while step > 0 {
            most += if Expression::parse(&nested(most + step)).is_ok() { step } else { 0 };
            step /= 2;
        }
        assert!(most >= 20, "{before} nests {most} deep");
        // The deepest expression also fits at the bottom of the deepest recursion.
        let code = format!("def g: [try ({})] | 1 + g; g", nested(most - 14));
        assert_fails(&Value::json("1"), &[(&code, "recurses too deeply")]);
        assert!(Expression::parse(&nested(most)).unwrap().check(&Value::json("1")).is_ok());
    }
}

#[test]
fn a_long_list_is_not_deep() {
    let list = (0..3000).map(|number| number.to_string()).collect::<Vec<_>>().join(",");
    assert_eq!(run(&format!("IN({list})"), &Value::json("2999")).unwrap(), "true");
}

#[test]
fn odd_arguments_never_panic() {
    let values = r#"[null, true, 0, -1, 1.5, nan, infinite, -9223372036854775808, 9223372036854775807, 1e30,
        -170141183460469231731687303715884105727 - 1, "", "é", "%", ("/4A=" | @base64d), [], [-9223372036854775808],
        [2000, 127, 1, 0, 0, 0], [[0], ["a"]], {}, {start: 1}]"#;
    let calls = "gmtime todate fromdate mktime implode explode length round abs tonumber fromjson reverse trim @sh @csv
        -. .+$b .-$b .*$b ./$b .%$b .[$b] .[$b:] (.[$b]|=empty) (.[:$b]=[1]) has($b) contains($b) indices($b) join($b)
        strftime($b) strptime($b) ltrimstr($b) split($b) match($b;\"g\") delpaths($b) ldexp(.;$b) ([.,$b]|sort)";
    for call in calls.split_whitespace() {
        let code = format!("{values} as $all | [$all[] as $b | $all[] | [try ({call}) | tojson]] | length");
        let outcome = run(&code, &Value::json("1"));
        assert!(
            outcome.as_ref().map_or_else(|error| error.contains("MiB"), |count| count == "441"),
            "{call}: {outcome:?}"
        );
    }
}

#[test]
fn a_message_that_was_cut_short_never_panics() {
    let text = r#"{"header":{"memberId":"1"},"version":"a\"\\é","blob":{"base64":"/w=="},"items":[{"name":"x"}]}"#;
    let expression = Expression::parse("[..] | length").unwrap();
    for (end, _) in text.char_indices() {
        assert_eq!(expression.run(&Value::message(&text[..end], &shape())).unwrap().len(), 1);
    }
}
