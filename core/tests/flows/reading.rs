//! What the reader takes, and how it refuses the rest.

use allcall_core::Code;
use allcall_core::flow::Flow;
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

const GOOD: &str = "version: 1
inputs: [server, {limit: 3}]
steps:
  one: {call: a.B/C, to: $server}
  two:
    call: a.B/D
    to: $one[].next
    retries: 2
outputs:
  all: $two
";

fn refusal(text: &str) -> String {
    let status = Flow::parse("f.yaml", text).expect_err(text);
    assert_eq!(status.code(), Code::InvalidArgument);
    status.message().to_owned()
}

#[test]
fn a_flow_tells_its_parts() {
    let flow = Flow::parse("f.yaml", GOOD).unwrap();
    assert!(flow.inputs().map(|input| (input.name, input.default)).eq([("server", None), ("limit", Some("3"))]));
    assert!(flow.steps().map(|step| (step.name, step.needs)).eq([("one", vec![]), ("two", vec!["one"])]));
    assert!(flow.outputs().eq(["all"]));
}

#[test]
fn each_fault_has_its_line_and_a_way_out() {
    for (right, wrong, line, cause) in [
        ("version: 1", "version: 2", 1, "reads version 1"),
        ("outputs:", "ouputs:", 9, "did you mean `outputs`?"),
        ("retries", "retrys", 8, "did you mean `retries`?"),
        ("retries: 2", "retries: many", 8, "a whole number"),
        ("retries: 2", "timeout: 5", 8, "a number and a unit"),
        ("retries: 2", "after: [on]", 8, "did you mean `one`?"),
        ("retries: 2", "on_failure: ignore", 8, "`fail` or `skip`"),
        ("retries: 2", "to: $server", 8, "given twice"),
        ("call: a.B/D", "method: a.B/D", 6, "did you mean `call`?"),
        ("$one[].next", "$onee[].next", 7, "did you mean `$one`?"),
        ("$one[].next", "$one[.next", 7, "step `two`, `to`"),
        ("$one[].next", "db:443", 7, "needs quotes"),
        ("to: $server}", "to: $two}", 4, "`one` needs `two` needs `one`"),
        ("to: $server}", "to: $server, after: one}", 4, "`one` needs `one`"),
        ("to: $server}", "to: $server[]}", 4, "single quotes"),
        ("all: $two", "all: $outcomes.tow", 10, "did you mean `two`?"),
        ("retries: 2", "select: {name, version}", 8, "`name` has no value"),
        ("retries: 2", "select: {n: .name}", 8, "`.name` would be text"),
        ("retries: 2", "headers: {authorization: Bearer $server}", 8, "write `\\($server)`"),
        ("retries: 2", "request: {id: ['${limit}']}", 8, "write `\\($limit)`"),
        ("retries: 2", "when: [$limit == 1]", 8, "not true or false"),
        ("retries: 2", "expect:", 8, "it is empty"),
        ("    to: $one", "\tto: $one", 7, "not tabs"),
        ("  two:", "  server:", 5, "already the name of an input"),
        ("  two:", "  step-two:", 5, "did you mean `step_two`?"),
    ] {
        let message = refusal(&GOOD.replace(right, wrong));
        assert!(
            message.starts_with(&format!("f.yaml, line {line}: ")) && message.contains(cause),
            "{wrong}: {message}"
        );
    }
}

#[test]
fn aliases_are_written_out_and_count_towards_the_limits() {
    let shared = "x-usual: &usual {call: a.B/C, to: '\"a:1\"'}\nsteps: {one: *usual, two: {<<: *usual, call: a.B/D}}";
    let flow = Flow::parse("f.yaml", shared).unwrap();
    assert!(flow.steps().map(|step| step.method.as_str()).eq(["a.B/C", "a.B/D"]));

    let level = |n: usize, items: usize| format!("x-{n}: &a{n} [{}]\n", vec![format!("*a{}", n - 1); items].join(","));
    let levels = |count, items| format!("x-0: &a0 x\n{}", String::from_iter((1..count).map(|n| level(n, items))));
    assert!(refusal(&levels(30, 9)).contains("over 4 MiB"));
    assert!(refusal(&levels(100, 1)).contains("more than 64 deep"));
    assert!(refusal("steps: &a [*a]").contains("inside its anchor"));
    assert!(refusal(&"- ".repeat(100_000)).contains("more than 64 deep"));
    assert!(refusal(&"[".repeat(100_000)).starts_with("f.yaml, line 1: "));
    assert!(refusal(&" ".repeat(2 << 20)).contains("at most 1 MiB"));
    let steps = String::from_iter((0..501).map(|n| format!("  s{n}: {{}}\n")));
    assert!(refusal(&format!("steps:\n{steps}")).contains("at most 500 steps"));
}

#[test]
fn no_damage_to_a_flow_makes_the_reader_panic() {
    let (mut random, pieces) =
        (fastrand::Rng::with_seed(1), ["{", "]", ": ", "\n", "&a ", "*a", "'", "$", "é", "- ", "!"]);
    for _ in 0..300 {
        let (start, length) = (random.usize(..GOOD.len()), random.usize(..4));
        let end = GOOD.len().min(start + length);
        let text = [&GOOD[..start], pieces[random.usize(..pieces.len())], &GOOD[end..]].concat();
        if let Err(status) = Flow::parse("f.yaml", &text) {
            assert!(status.message().starts_with("f.yaml, line "), "{text}: {status}");
        }
    }
}
