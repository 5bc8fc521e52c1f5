//! `allcall graph`, and graphs from the builder.

use crate::shell::{Shell, column, wait_until};
use allcall::Status;
use allcall::graph::{Ask, Builder};
use allcall::tensor::DataType;
use serde_json::{Value, json};

const SUM: &str = r#"# The sum of two vectors.
node { name: "a" op: "Placeholder" attr { key: "dtype" value { type: DT_INT64 } } }
node { name: "b" op: "Placeholder" attr { key: "dtype" value { type: DT_INT64 } } }
node {
  name: "c" op: "Add" input: ["a", "b"] attr { key: "T" value { type: DT_INT64 } }
  experimental_debug_info { original_node_names: "} \" {" }
}
"#;

fn shell() -> Shell {
    let shell = Shell::new();
    shell.write("sum.pbtxt", SUM);
    shell
}

fn top_ten(descriptor_set: &[u8]) -> Result<Vec<u8>, Status> {
    let mut graph = Builder::new();
    graph.schema(descriptor_set)?;
    let router = graph.input("router", DataType::String)?;
    let query = graph.input("query", DataType::String)?;
    let route = graph.call(Ask::new("demo.Router/Route", router).send("query", query).want("shards"))?;
    let search = Ask::new("demo.Shard/Search", route.field("shards")?).send("query", query);
    let hits = graph.call(search.want("titles").want("scores").skip_failures(true))?;
    let (scores, best) = graph.top_k(hits.field("scores")?, 10)?;
    let titles = graph.gather(hits.field("titles")?, best)?;
    graph.output("titles", titles)?;
    graph.output("scores", scores)?;
    graph.output("codes", hits.codes)?;
    Ok(graph.to_bytes())
}

#[test]
fn a_built_graph_finds_the_same_top_ten_as_plain_calls() {
    let fleet = Shell::new().start("allcall demo --serve --port 0");
    let addresses = fleet.line();
    let shell = Shell::new().with("ROUTER", addresses.split(',').next().unwrap()).with("FLEET", &addresses);
    let mut file = allcall::schema::parse_proto("demo.proto", include_str!("../../src/demo/demo.proto")).unwrap();
    for method in file.service.iter_mut().flat_map(|service| &mut service.method) {
        method.input_type = Some(format!(".demo.{}", method.input_type()));
        method.output_type = Some(format!(".demo.{}", method.output_type()));
    }
    let mut set = Vec::new();
    prost::encoding::message::encode(1, &file, &mut set);
    shell.write("top.pb", top_ten(&set).unwrap());

    let run =
        "allcall graph run top.pb --feed router=$ROUTER --feed query=rust --fetch titles --fetch scores --fetch codes";
    let outputs = shell.run(run).exits(0).rows().remove(0)["outputs"].take();
    assert_eq!(outputs["codes"]["values"], json!([0, 0, 0, 0, 14]));
    let over_web = shell.run(&format!("{run} --protocol grpc-web")).exits(0).rows();
    assert_eq!(over_web[0]["outputs"], outputs);

    let rows = shell.run(r#"allcall call $FLEET demo.Shard/Search -d '{"query":"rust"}'"#).exits(1).rows();
    let list = |row: &Value, field: &str| row["response"][field].as_array().cloned().unwrap_or_default();
    let mut hits: Vec<_> =
        rows.iter().flat_map(|row| list(row, "scores").into_iter().zip(list(row, "titles"))).collect();
    hits.sort_by(|a, b| b.0.as_f64().partial_cmp(&a.0.as_f64()).unwrap());
    assert_eq!(outputs["titles"]["values"], hits[..10].iter().map(|hit| hit.1.clone()).collect::<Value>());

    let shown = shell.run("allcall graph show top.pb").exits(0).stdout;
    assert!(
        shown.contains("outputs:\n  titles  Identity\n  scores  Identity\n  codes  Identity\nunsupported"),
        "{shown}"
    );
}

#[test]
fn outputs_are_keyed_as_the_fetches_were_spelled() {
    let shell = shell();
    shell.write("feeds.json", r#"{"a:0": {"dtype": "int64", "shape": [2], "values": [1, 2]}, "b": 0}"#);
    let ran =
        shell.run("allcall graph run sum.pbtxt --feeds feeds.json --feed b:0=[3,4] --fetch c --fetch c:0").exits(0);
    let sum = json!({"dtype": "int64", "shape": [2], "values": [4, 6]});
    assert_eq!(ran.rows(), [json!({"code": 0, "status": "OK", "message": "", "outputs": {"c": sum, "c:0": sum}})]);
}

#[test]
fn without_a_fetch_the_listed_outputs_are_fetched() {
    let shell = shell();
    let more = r#"
        node { name: "distinct" op: "Unique" input: "a" attr { key: "T" value { type: DT_INT64 } } }
        node { name: "done" op: "NoOp" }"#;
    shell.write("more.pbtxt", SUM.to_owned() + more);
    let shown = shell.run("allcall graph show more.pbtxt").exits(0).stdout;
    let listed = "outputs:\n  c  Add\n  distinct  Unique\n  distinct:1  Unique\ntargets:\n  done  NoOp\n";
    assert!(shown.contains(listed), "{shown}");

    let outputs = |flags: &str| {
        let mut rows = shell.run(&format!("allcall graph run more.pbtxt --feed a=[7,7] {flags}")).exits(0).rows();
        let outputs = rows[0]["outputs"].as_object_mut().unwrap().iter_mut();
        Value::from_iter(outputs.map(|(name, tensor)| (name, tensor["values"].take())))
    };
    assert_eq!(outputs("--feed b=1"), json!({"c": [8, 8], "distinct": [7], "distinct:1": [0, 0]}));
    assert_eq!(outputs("--feed c:0=1"), json!({"distinct": [7], "distinct:1": [0, 0]}));
    assert_eq!(outputs("--target done"), json!({}));

    shell.write("effect.pbtxt", r#"node { name: "done" op: "NoOp" }"#);
    let refused = shell.run("allcall graph run effect.pbtxt").exits(2);
    assert!(refused.stderr.contains("its targets are: done"), "{refused:?}");
}

#[test]
fn a_run_by_default_first_initializes_the_variables() {
    let shell = shell();
    shell.write("count.pb", include_bytes!("../../../../tests/fixtures/tensorflow/graphs/variable_counter/graph.pb"));
    let rows = shell.run("allcall graph run count.pb --feed by=3").exits(0).rows();
    assert_eq!(rows[0]["outputs"]["out_value"]["values"], json!([3]));
}

#[test]
fn a_string_that_only_starts_as_json_does_is_fed_as_it_is() {
    let shell = shell();
    let graph = r#"
        node { name: "text" op: "Placeholder" attr { key: "dtype" value { type: DT_STRING } } }
        node { name: "same" op: "Identity" input: "text" attr { key: "T" value { type: DT_STRING } } }"#;
    shell.write("same.pbtxt", graph);
    for text in [r#""green tea" rust"#, "[draft] rust"] {
        let rows = shell.run(&format!("allcall graph run same.pbtxt --feed 'text={text}'")).exits(0).rows();
        assert_eq!(rows[0]["outputs"]["same"]["values"], json!([text]));
    }
}

/// The limit is on the memory that the command writes to. Holding the JSON of the output, or a tree of the feed, would
/// pass it.
#[cfg(target_os = "linux")]
#[test]
fn a_tensor_is_read_and_printed_in_about_its_own_size() {
    let shell = shell();
    shell.write("sum.pbtxt", SUM.replace("DT_INT64", "DT_FLOAT"));
    shell.write("feeds.json", format!(r#"{{"a": [{}1], "b": 0.1}}"#, "1,".repeat(1_999_999)));
    let ran = shell.run("ulimit -d 60000 && allcall graph run sum.pbtxt --feeds feeds.json | tr , '\\n' | uniq -c");
    assert!(ran.stdout.contains("1999998 1.100000023841858\n"), "{ran:?}");
}

#[test]
fn files_are_read_however_an_editor_saved_them() {
    let shell = shell();
    let utf16 = |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    type Saver<'a> = &'a dyn Fn(&str) -> Vec<u8>;
    let savers: [Saver; 3] =
        [&|text| format!("\u{feff}{text}").into(), &|text| text.replace('\n', "\r\n").into(), &utf16];
    for save in savers {
        shell.write("saved.pbtxt", save(SUM));
        shell.write("feeds.json", save("\n{\"a\": 1,\n \"b\": 2}\n"));
        let rows = shell.run("allcall graph run saved.pbtxt --feeds feeds.json --fetch c").exits(0).rows();
        assert_eq!(column(&rows, "/outputs/c/values/0"), ["3"]);
    }
}

#[test]
fn a_failed_step_exits_1_and_a_refusal_exits_2() {
    let shell = shell();
    let rows = shell.run("allcall graph run sum.pbtxt --feed a=[1,2] --feed b=[1,2,3] --fetch c").exits(1).rows();
    assert_eq!(column(&rows, "/status"), ["INVALID_ARGUMENT"]);
    shell.write("odd.pbtxt", SUM.replace("Add", "Frobnicate"));
    assert_eq!(column(&shell.run("allcall graph run odd.pbtxt --fetch c").exits(2).rows(), "/status"), ["NOT_FOUND"]);
    assert!(shell.run("allcall graph show odd.pbtxt").exits(0).stdout.contains("Frobnicate  at c"));
    for (arguments, cause) in [
        ("sum.pbtxt --feed a=1.5 --fetch c", "does not fit the dtype int64"),
        ("sum.pbtxt --feed a=[[1],2] --fetch c", "differ in length"),
        ("sum.pbtxt --fetch c --trace sum.pbtxt", "also an input"),
        ("absent.pb --fetch c", "absent.pb"),
    ] {
        let refused = shell.run(&format!("allcall graph run {arguments}")).exits(2);
        let messages = column(&refused.rows(), "/message");
        assert!(messages.len() == 1 && messages[0].contains(cause) && refused.stderr.contains(cause), "{refused:?}");
    }
    shell.run("allcall graph run sum.pbtxt --fetch c --devices 1025").refuses("from 1 to 1024");
    shell.write("deep.pbtxt", "node {".to_owned() + &"attr { value { func {".repeat(100_000));
    shell.run("allcall graph show deep.pbtxt").refuses("nested at most");
}

#[test]
fn flags_set_the_limits_of_a_step() {
    let shell = shell();
    shell.write("loop.pb", include_bytes!("../../../../tests/fixtures/tensorflow/graphs/while_functional/graph.pb"));
    for (step, limit) in [
        ("loop.pb --feed n=1000 --fetch out_i", "--max-iterations 100"),
        ("sum.pbtxt --feed a=[[1],[2],[3]] --feed b=[1,2,3] --fetch c", "--max-tensor-size 64"),
        ("sum.pbtxt --feed a=[[1],[2],[3]] --feed b=[1,2,3] --fetch c", "--max-step-size 64"),
    ] {
        shell.run(&format!("allcall graph run {step}")).exits(0);
        let rows = shell.run(&format!("allcall graph run {step} {limit}")).exits(1).rows();
        assert_eq!(column(&rows, "/status"), ["RESOURCE_EXHAUSTED"]);
    }
}

#[test]
fn a_trace_has_an_event_for_the_node() {
    let shell = shell();
    shell.run("allcall graph run sum.pbtxt --feed a=1 --feed b=2 --fetch c --trace trace.json").exits(0);
    let trace: Value = serde_json::from_str(&shell.read("trace.json")).unwrap();
    let event = trace["traceEvents"].as_array().unwrap().iter().find(|event| event["name"] == "c").unwrap();
    assert_eq!((&event["ph"], &event["args"]["bytes"]), (&json!("X"), &json!(8)));
}

#[test]
fn names_stay_text_in_drawings() {
    let shell = shell();
    shell.write("odd.pbtxt", r#"node { name: 'a"]<b>' op: "NoOp" } node { name: "z" op: "NoOp" input: '^a"]<b>' }"#);
    let dot = shell.run("allcall graph show odd.pbtxt --dot").exits(0).stdout;
    assert!(dot.contains(r#"label="a\"]<b>\nNoOp""#) && dot.contains("n0 -> n1 [style=dashed]"), "{dot}");
    let mermaid = shell.run("allcall graph show odd.pbtxt --mermaid").exits(0).stdout;
    assert!(mermaid.contains("a#34;#93;#60;b#62;<br>NoOp") && mermaid.contains("n0 -.-> n1"), "{mermaid}");
}

#[test]
fn the_outputs_of_a_partitioned_graph_can_be_fetched() {
    let shell = shell();
    let parts = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/fixtures/tensorflow/graphs/two_devices/partition_");
    let shown = shell.run(&format!("cat {parts}?.pb > parts.pb && allcall graph show parts.pb")).exits(0).stdout;
    let listed = shown.split("outputs:\n").nth(1).unwrap().lines().map_while(|line| line.strip_prefix("  "));
    let fetches = Vec::from_iter(listed.map(|line| format!("--fetch {}", line.split(' ').next().unwrap())));
    assert_eq!(fetches.len(), 2, "{shown}");
    let feeds = "--feed _arg_a_0_0=[1] --feed _arg_b_0_1=[2]";
    shell.run(&format!("allcall graph run parts.pb --devices 2 {feeds} {}", fetches.join(" "))).exits(0);
}

#[test]
fn a_second_signal_ends_an_op_that_would_run_for_hours() {
    let shell = shell();
    let graph = r#"
        node { name: "text" op: "Placeholder" attr { key: "dtype" value { type: DT_STRING } } }
        node { name: "slow" op: "StaticRegexReplace" input: "text"
               attr { key: "pattern" value { s: ".*x|y" } } attr { key: "rewrite" value { s: "" } } }"#;
    shell.write("slow.pbtxt", graph);
    shell.write("feeds.json", json!({ "text": "y".repeat(1 << 21) }).to_string());
    let running = shell.start("allcall graph run slow.pbtxt --feeds feeds.json --fetch slow --trace started");
    wait_until("the step", || shell.run("test -e started").code == 0);
    running.signal("INT");
    running.signal("TERM");
    running.finish().exits(130);
}

#[test]
fn the_help_gives_a_graphs_own_defaults() {
    for command in ["graph run", "worker"] {
        let help = Shell::new().run(&format!("allcall {command} --help | tr -s ' \\n' ' '")).stdout;
        assert!(help.contains("the default for a graph") && !help.contains("default: 30s"), "{help}");
    }
}
