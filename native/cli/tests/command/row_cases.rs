//! The table of cases for rows, which the npm package and the console run too.

use crate::schemas::serve;
use allcall_tests::servers::fixture;
use serde_json::Value;

fn flags(options: &Value) -> String {
    let flag = |(name, value): (&String, &Value)| {
        let kebab = name
            .chars()
            .flat_map(|letter| letter.is_uppercase().then_some('-').into_iter().chain(letter.to_lowercase()));
        let name = String::from_iter(kebab);
        match value {
            Value::Bool(true) => format!(" --{name}"),
            Value::Bool(false) => format!(" --no-{name}"),
            _ => format!(" --{name} {value}"),
        }
    };
    options.as_object().into_iter().flatten().map(flag).collect()
}

#[test]
fn each_case_gives_its_rows_notes_and_error() {
    let cases: Vec<Value> = serde_json::from_slice(&std::fs::read(fixture("rows/cases.json")).unwrap()).unwrap();
    let (shell, _server) = serve(&[]);
    for case in cases {
        let (name, file) = (&case["name"], case["file"].as_str().unwrap());
        shell.write(file, case["text"].as_str().unwrap());
        let ran = shell.run(&format!(
            "allcall call $A shop.Shop/Echo --protoset all.binpb --requests {file}{}",
            flags(&case["options"])
        ));

        let (rows, expected) = (ran.rows(), case["rows"].as_array().unwrap());
        assert_eq!(rows.len(), expected.len(), "{name}: {ran:?}");
        for (row, expected) in rows.iter().zip(expected) {
            match expected.as_str() {
                Some(words) => {
                    assert!(row["message"].as_str().unwrap().contains(words) && row["sent"] == false, "{name}: {row}")
                }
                None => assert_eq!(&row["response"], expected, "{name}: {row}"),
            }
        }
        let told = Vec::from_iter(case["notes"].as_array().into_iter().flatten().chain(case.get("error")));
        assert_eq!(ran.stderr.lines().count(), told.len(), "{name}: {}", ran.stderr);
        for (line, words) in ran.stderr.lines().zip(told) {
            assert!(line.contains(words.as_str().unwrap()), "{name}: {line}");
        }
        let has_failed = expected.iter().any(Value::is_string);
        assert_eq!(ran.code, if case.get("error").is_some() { 2 } else { has_failed.into() }, "{name}");
    }
}
