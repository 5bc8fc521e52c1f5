//! Plain paths and comparisons do not go through jaq, and must give what it would.

use crate::{SCHEMA, message, printed, shown};
use allcall_jq::{Expression, Shape, Value};
use allcall_schema::BytesAs;
use fastrand::Rng;

const MEMBERS: [&str; 13] = [
    r#""header": {"memberId": "10276657743932975437"}"#,
    r#""leader": 1"#,
    r#""dbSize": -1"#,
    r#""version": "\"leader\":\\""#,
    r#""state": 1"#,
    r#""isLearner": true"#,
    r#""load": "NaN""#,
    r#""blob": "/w==""#,
    r#""items": [{"name": "]}"}]"#,
    r#""byName": {"leader": {"name": "1"}}"#,
    r#""maybe": 0"#,
    r#""wrapped": 1"#,
    r#""extra": {"leader": 1.5, "header": {"name": null}}"#,
];
const STARTS: [&str; 8] = ["", "", "", ".child", ".header", ".by_name.leader", ".extra", ".blob"];
const NAMES: &str =
    "header member_id leader dbSize db_size version state is_learner load blob items name maybe wrapped base64 typo";
const LITERALS: &str = r#"null true false 0 1 1.5 1e0 10276657743932975437 "" "1" "SERVING" "\"leader\":\\" "/w==""#;

fn random_reply(random: &mut Rng, depth: usize) -> String {
    let mut members: Vec<_> = MEMBERS.iter().filter(|_| random.bool()).map(|member| (*member).to_owned()).collect();
    if depth > 0 && random.bool() {
        members.push(format!(r#""child": {}"#, random_reply(random, depth - 1)));
    }
    format!("{{{}}}", members.join(","))
}

#[test]
fn a_shortcut_gives_what_jaq_gives() {
    let random = &mut Rng::with_seed(1);
    let mut inputs = Vec::new();
    for _ in 0..40 {
        let (proto_names, bytes) =
            (random.bool(), random.choice([BytesAs::Base64, BytesAs::Text, BytesAs::Hex]).unwrap());
        let settings = SCHEMA.json().proto_names(proto_names).bytes(bytes).default_values(random.bool());
        let text = printed("test.Reply", &random_reply(random, 2), settings);
        inputs.extend([
            Value::message(&text, &Shape::new(message("test.Reply"), proto_names, bytes)),
            Value::json(&text),
        ]);
    }
    let mut pick = |words: &[&str]| random.choice(words).unwrap().to_string();
    let (names, literals): (Vec<_>, Vec<_>) = (NAMES.split(' ').collect(), LITERALS.split(' ').collect());
    for round in 0..200 {
        let mut code = format!("{}.{}", pick(&STARTS), pick(&names));
        if round % 3 > 0 {
            code += &format!(" {} {}", pick(&["==", "==", "!=", "<", "<=", ">", ">="]), pick(&literals));
        }
        // No expression with a pipe has a shortcut.
        let (short, general) = (Expression::parse(&code).unwrap(), Expression::parse(&format!(". | {code}")).unwrap());
        for input in &inputs {
            let outcome = |expression: &Expression| {
                let results = expression.run(input);
                (results.as_ref().ok().map(|results| results[0].to_bytes()), shown(results))
            };
            assert_eq!(outcome(&short), outcome(&general), "{code} on {input:?}");
        }
    }
}
