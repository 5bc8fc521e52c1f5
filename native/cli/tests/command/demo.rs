//! `allcall demo`, and the fleet that it keeps up.

use crate::shell::{Running, Shell, column, rows};
use allcall_tests::servers::tool;
use serde_json::json;

/// A shell in which `$FLEET` is all five members, and `$A` the first.
fn fleet() -> (Shell, Running) {
    let shell = Shell::new();
    let running = shell.start("allcall demo --serve --port 0");
    let addresses = running.line();
    (shell.with("A", addresses.split(',').next().unwrap()).with("FLEET", addresses), running)
}

#[test]
fn the_tour_shows_commands_that_give_the_same_rows_when_typed() {
    let tour = Shell::new().run("allcall demo").exits(0).stdout;
    let (shell, _fleet) = fleet();
    let stops: Vec<&str> = tour.split("\n# ").skip(1).collect();
    let expected = [["OK", "OK", "OK", "OK", "UNAVAILABLE"], ["OK"; 5]];
    assert_eq!(stops.len(), 3);
    for (stop, expected) in stops.into_iter().zip(expected) {
        let (command, shown) = stop.split_once("\n$ ").unwrap().1.split_once("\n{").unwrap();
        assert_eq!(column(&rows(&format!("{{{shown}")), "/status"), expected);
        assert_eq!(column(&shell.run(command).rows(), "/status"), expected, "{command}");
    }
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
