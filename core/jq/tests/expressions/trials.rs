//! Checking an expression before there is a reply.

use crate::{shape, shown};
use allcall_jq::{Expression, Value};

fn check(code: &str) -> Result<String, String> {
    shown(Expression::parse(code).unwrap().check(&Value::example(&shape())))
}

#[test]
fn a_name_that_is_no_field_is_found_wherever_it_is() {
    for code in [
        ".typo",
        ".header.typo == 1",
        ".child.child.item.parts[].typo",
        ".items[3].typo",
        ".items[2:][].typo",
        r#".byName["any"].typo"#,
        ".byName | to_entries | map(.value.typo)",
        r#".items[] | select(.name == "x") | .typo"#,
        r#".items | map(select(.name == "x") | {typo})"#,
        r#".state == "SERVING" and .typo"#,
        ".isLearner or .typo",
        ".version // .typo",
        "if .count > 5 then .typo else 1 end",
        "if .count > 0 then 1 elif .typo then 2 end",
        "(.extra.a | keys), .typo",
        "del(.items[] | select(.count > 5)), .typo",
        r#".items | all(.name == "x" and .typo)"#,
        "del(.header) | .items[0].typo",
    ] {
        assert!(check(code).is_err_and(|message| message.contains("has no field")), "{code}: {:?}", check(code));
    }
}

#[test]
fn faults_that_real_replies_may_not_have_are_not_reported() {
    for code in [
        ".typo?",
        "try .typo",
        ".extra.a.b[]",
        ".details[].anything",
        ".version | fromdate",
        r#"error("no")"#,
        r#"if .count == 1 then error("`x` has no field") end"#,
        "[..]",
        "[recurse(.child; . != null)]",
        "[.items[] | recurse(.parts[])]",
        ". == .child, tojson",
        ".[] | .name",
        r#"(.header, .item) | select(keys[0] == "byteCount") | .name"#,
        ". + {extra_one: 1} | .extra_one",
    ] {
        assert!(check(code).is_ok(), "{code}: {:?}", check(code));
    }
    assert_eq!(check("1, error").unwrap(), "");
}

#[test]
fn the_results_of_one_check_are_the_input_of_the_next() {
    for code in [".items[]", r#".items[] | select(.name == "x")"#] {
        let items = Expression::parse(code).unwrap().check(&Value::example(&shape())).unwrap();
        assert_eq!(items[0].member_names().unwrap(), ["name", "byteCount", "parts"]);
        assert!(Expression::parse(".byte_count").unwrap().check(&items[0]).is_ok());
        assert!(Expression::parse(".leader").unwrap().check(&items[0]).is_err());
    }
}
