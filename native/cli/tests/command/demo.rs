//! `allcall demo`, and the fleet that it keeps up.

use crate::shell::{Running, Shell, column, rows};
use allcall_tests::servers::tool;
use regex_lite::Regex;
use serde_json::{Value, json};

/// A shell in which `$FLEET` is all five members, and `$A` the first.
fn fleet() -> (Shell, Running) {
    let shell = Shell::new();
    let running = shell.start("allcall demo --serve --port 0");
    let addresses = running.line();
    (shell.with("A", addresses.split(',').next().unwrap()).with("FLEET", addresses), running)
}

/// A stop of the tour: the lines to type, without their prompts, and what the tour printed for them.
fn typed_and_printed(stop: &str) -> (String, Vec<Value>) {
    let (printed, shown): (Vec<&str>, Vec<&str>) = stop.lines().partition(|line| line.starts_with("{\""));
    let typed = Vec::from_iter(shown.iter().map(|line| line.trim_start_matches("$ ")));
    (typed.join("\n"), rows(&printed.join("\n")))
}

/// The rows without what differs between two fleets or two runs.
fn comparable(rows: &[Value]) -> String {
    let varying = Regex::new(r#"127\.0\.0\.1:\d+|"elapsed_ms":[\d.]+|"attempts":\d+"#).unwrap();
    varying.replace_all(&json!(rows).to_string(), "").into_owned()
}

#[test]
fn the_tour_shows_commands_that_give_the_same_rows_when_typed() {
    let tour = Shell::new().run("allcall demo").exits(0).stdout;
    let stops = Vec::from_iter(tour.split("\n\n").filter(|part| part.starts_with("# ")).map(typed_and_printed));
    let [health, versions, labels, search] = &stops[..] else { panic!("{tour}") };
    assert_eq!(column(&health.1, "/status"), ["OK", "OK", "OK", "OK", "UNAVAILABLE"]);
    assert_eq!(column(&versions.1, "/value"), ["2.4.1", "2.3.9", "-"]);
    assert_eq!(column(&labels.1, "/response/label"), ["POSITIVE", "NEGATIVE", "NEUTRAL", "POSITIVE"]);
    let (top, failed) = (&search.1[0]["outputs"]["top"], &search.1[0]["outputs"]["failed"]);
    let matching = top.as_array().unwrap().iter().filter(|title| title.as_str().unwrap().ends_with("tail latency"));
    assert_eq!((matching.count(), failed), (10, &json!([health.1[4]["address"]])));

    let (shell, _fleet) = fleet();
    for (typed, printed) in &stops {
        let again = shell.run(&format!("ROUTER=$A\n{typed}")).rows();
        assert_eq!(comparable(&again), comparable(printed), "{typed}");
    }
}

#[test]
fn the_tour_keeps_its_own_text_to_80_columns_and_leaves_no_file() {
    let shell = Shell::new();
    let tour = shell.run("TMPDIR=$PWD allcall demo").exits(0).stdout;
    let wide = Vec::from_iter(tour.lines().filter(|line| line.len() > 80 && !line.starts_with("{\"")));
    assert_eq!(wide, [""; 0]);
    assert_eq!(shell.run("ls -A").stdout, "");
}

#[test]
fn an_interrupt_ends_the_tour_and_leaves_no_file() {
    let shell = Shell::new();
    let running = shell.start("env TMPDIR=$PWD allcall demo");
    running.line();
    running.signal("INT");
    assert!(!running.finish().exits(130).stdout.contains("--serve"));
    assert_eq!(shell.run("ls -A").stdout, "");
}

#[test]
fn an_upgrade_changes_the_version_of_one_member() {
    let (shell, _fleet) = fleet();
    shell.run(r#"allcall call $A Fleet/Upgrade -d '{"version": "3"}'"#).exits(0);
    for version in [String::new(), "9".repeat(65)] {
        let refused = shell.run(&format!("allcall call $A Fleet/Upgrade -d '{}'", json!({"version": version})));
        assert_eq!(column(&refused.rows(), "/status"), ["INVALID_ARGUMENT"]);
    }
    let members = shell.run("allcall call $FLEET Fleet/Status").rows();
    assert_eq!(column(&members, "/response/version"), ["3", "2.4.1", "2.4.1", "2.3.9", "-"]);
}

#[test]
fn every_service_answers_over_every_protocol() {
    let (shell, fleet) = fleet();
    for protocol in ["grpc", "grpc-tonic", "grpc-web"] {
        let call = |words: &str| shell.run(&format!("allcall call --protocol {protocol} {words}")).rows();
        assert_eq!(column(&call("$FLEET demo.Fleet/Status"), "/response/name"), ["ada", "bob", "cyd", "dee", "-"]);
        call(&format!(r#"$A demo.Store/Put --gzip -d '{{"key":"k","value":"{protocol}"}}'"#));
        let got = call(r#"$A demo.Store/Get -d '{"key":"k"}' -d '{"key":"é%"}'"#);
        assert_eq!([&got[0]["response"]["value"], &got[1]["details"][0]["resourceName"]], [protocol, "é%"]);
        assert_eq!(call(r#"$A demo.Model/Classify -d '{"text":"not bad"}'"#)[0]["response"]["label"], "POSITIVE");
        let batch = call(r#"$A demo.Model/ClassifyBatch -d '{"items":[{"text":"bad"},{}]}' -d {}"#);
        assert_eq!(column(batch[0]["response"]["results"].as_array().unwrap(), "/label"), ["NEGATIVE", "NEUTRAL"]);
        assert_eq!(batch[1]["response"], json!({}));
        assert_eq!(column(&call(r#"$A demo.Logs/Tail -d '{"lines":2}'"#), "/seq"), ["0", "1", "-"]);
        assert_eq!(call("$A demo.Router/Route")[0]["response"]["shards"].as_array().unwrap().len(), 5);
        let hits = call(r#"$A demo.Shard/Search -d '{"query":"quorums","limit":1}'"#);
        assert!(hits[0]["response"]["titles"][0].as_str().unwrap().ends_with("quorums"), "{hits:?}");
        assert_eq!(call("$A grpc.health.v1.Health/Check")[0]["response"], json!({"status": "SERVING"}));
        assert_eq!(call("$A demo.Fleet/Nope --raw")[0]["status"], "UNIMPLEMENTED");
    }
    shell.run("allcall demo --serve --port ${A#*:}").refuses("choose others with --port");
    fleet.signal("INT");
    fleet.finish().exits(130);
}

#[test]
fn grpcio_can_use_the_fleets_reflection() {
    const SCRIPT: &str = "
import sys, grpc
from google.protobuf import descriptor_pool, message_factory
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase
channel = grpc.insecure_channel(sys.argv[1])
database = ProtoReflectionDescriptorDatabase(channel)
pool = descriptor_pool.DescriptorPool(database)
print(len([pool.FindServiceByName(name) for name in database.get_services()]))
pool.FindMessageTypeByName('google.rpc.ResourceInfo')
reply = message_factory.GetMessageClass(pool.FindMessageTypeByName('demo.StatusResponse'))
print(reply.FromString(channel.unary_unary('/demo.Fleet/Status')(b'', timeout=60)).name)
print(channel.unary_unary('/demo.Store/Get').future(b'', timeout=60).code().name)
";
    let running = Shell::new().start("allcall demo --serve --port 0");
    let first = running.line().split(',').next().unwrap().to_owned();
    let output = tool("grpcio", "$GRPCIO_PYTHON").args(["-c", SCRIPT, &first]).output().unwrap();
    assert_eq!(
        String::from_utf8_lossy(&output.stdout),
        "7\nada\nNOT_FOUND\n",
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
}
