//! `.proto` files and descriptor sets, beside protoc and through the reflection of grpcio and grpc-js.

use crate::fleets::serve_protos;
use crate::shell::Shell;
use allcall_tests::servers::{Process, fixture, tool};
use serde_json::{Value, json};

/// A shell that has protoc as `$PROTOC`, and the folder of protobuf's own `.proto` files as `$INCLUDE`.
fn with_protoc(shell: Shell) -> Shell {
    let script = "import grpc_tools, sys; print(sys.executable, grpc_tools.__path__[0], sep='\\n')";
    let found =
        String::from_utf8(tool("grpcio", "$GRPCIO_PYTHON").args(["-c", script]).output().unwrap().stdout).unwrap();
    let (python, package) = found.trim().split_once('\n').unwrap();
    shell.with("PROTOC", format!("{python} -m grpc_tools.protoc")).with("INCLUDE", format!("{package}/_proto"))
}

#[test]
fn allcall_takes_what_protoc_takes_and_says_why_it_refuses() {
    let shell = with_protoc(Shell::new());
    let table = std::fs::read_to_string(fixture("schemas/beside_protoc.txt")).unwrap();
    let cases: Vec<_> = table.split("\n=== ").skip(1).map(|case| case.split_once('\n').unwrap()).collect();
    assert!(cases.len() > 30);
    for (heading, source) in cases {
        let (name, refusal) = heading.split_once(": ").map_or((heading, None), |(name, words)| (name, Some(words)));
        shell.write(&format!("{name}.proto"), source);
        let protoc =
            shell.run(&format!("$PROTOC -I. --include_imports --include_source_info -o{name}.binpb {name}.proto"));
        assert_eq!(protoc.code == 0, refusal.is_none(), "{protoc:?}");

        let describe = |schema: String| shell.run(&format!("allcall describe --format json {schema}"));
        let parsed = describe(format!("--proto {name}.proto -I . -I $INCLUDE"));
        match refusal {
            Some("lenient") => drop(parsed.exits(0)),
            Some(words) => drop(parsed.refuses(words).refuses(&format!("{name}.proto"))),
            None => {
                let (parsed, compiled) = (parsed.exits(0), describe(format!("--protoset {name}.binpb")).exits(0));
                assert_eq!((&parsed.stdout, &*parsed.stderr), (&compiled.stdout, ""), "{name}");
                assert_ne!(parsed.rows()[0]["messages"], json!([]), "{name}");
            }
        }
    }
}

#[test]
fn comments_belong_to_the_definitions_that_protoc_gives_them_to() {
    let shell = with_protoc(Shell::new());
    let source = "syntax = \"proto3\";\n// Detached.\n\n// One.\n//  Two.\nmessage M { // After.\n  int32 a = 1; // Of a.\n  \
                  int32 b = 2;\n  /* Of c,\n   * in a block.\n   */\n  int32 c = 3;\n}\n";
    shell.write("a.proto", source);
    shell.run("$PROTOC -I. --include_source_info -oa.binpb a.proto").exits(0);
    let [parsed, compiled] = ["--proto a.proto", "--protoset a.binpb"]
        .map(|schema| shell.run(&format!("allcall describe {schema} M")).stdout);
    assert!(
        parsed.starts_with("// One.\n//  Two.\nmessage M {\n  int32 a = 1;\n  int32 b = 2;\n  // Of c,\n"),
        "{parsed}"
    );
    assert_eq!(parsed, compiled);
}

#[test]
fn alike_names_keep_the_rules_of_proto3_from_every_source() {
    let shell = with_protoc(Shell::new());
    let source = r#"syntax = "proto3"; package x; enum E { ZERO = 0; }
        message M { string hostName = 1; string HOST_NAME = 2; int32 zero = 3; repeated int32 all = 4; E e = 5; }
        message Unused { string id = 1; string ID = 2; } service S { rpc Echo(M) returns (M); }"#;
    shell.write("case.proto", source);
    shell.run("$PROTOC -I. -ocase.binpb case.proto").exits(0);
    let (server, _process) = serve_protos(&shell, "case.proto");
    for schema in ["", "--proto case.proto", "--protoset case.binpb"] {
        let request = r#"{"hostName":"a","HOST_NAME":"b","zero":0,"all":[1],"e":7}"#;
        let ran = shell.run(&format!("allcall call {server} x.S/Echo -d '{request}' {schema}")).exits(0);
        assert_eq!(
            ran.rows()[0]["response"],
            json!({"hostName": "a", "HOSTNAME": "b", "all": [1], "e": 7}),
            "{schema}"
        );
    }
}

#[test]
fn a_proto2_file_works_through_nodes_reflection() {
    let shell = Shell::new();
    let source = r#"syntax = "proto2"; package p; enum E { A = 1; B = 2; }
        message M {
          required int32 a = 1; optional E e = 2 [default = B]; optional string s = 3 [default = "x"];
          optional bool b = 4 [default = true]; repeated int32 r = 5; optional bytes y = 6 [default = "ab"];
        }
        service S { rpc Do(M) returns (M); }"#;
    shell.write("p.proto", source);
    let script = r#"lines=$("$0" node-reflection) && eval "$lines" && exec node "$@""#;
    let files = [fixture("../tools"), fixture("schemas/serve.cjs"), shell.path("p.proto")];
    let mut server = Process::start(std::process::Command::new("bash").args(["-c", script]).args(files));
    let address = crate::fleets::address_of(&mut server);
    let request = json!({"a": 0, "e": "A", "s": "", "b": false, "r": [1, 2]});
    let ran = shell.run(&format!("allcall call {address} p.S/Do -d '{request}'")).exits(0);
    assert_eq!(ran.rows()[0]["response"], request);
}

#[test]
fn a_saved_schema_serves_allcall_and_protoc() {
    let (shell, _server) = crate::schemas::serve(&[]);
    let shell = with_protoc(shell);
    for command in
        ["call $A shop.Shop/Refuse", "list $A shop.Shop", "describe $A Shop/Echo", "list --proto $S/shop.proto"]
    {
        shell.run(&format!("rm -f saved.binpb; allcall {command} --protoset-out saved.binpb"));
        let echoed = shell.run(r#"allcall call $A shop.Shop/Echo --protoset saved.binpb -d '{"span":"1s"}'"#).exits(0);
        assert_eq!(echoed.rows()[0]["response"], json!({"span": "1s"}), "{command}");
        let decode = "printf '\\x10\\x05' | $PROTOC --descriptor_set_in=saved.binpb --decode=shop.Order shop.proto";
        assert_eq!(shell.run(decode).exits(0).stdout, "count: 5\n", "{command}");
        // A reflected file keeps its custom options, and a call's schema has the types that were in its reply.
        assert_eq!(shell.read("saved.binpb").contains("/echo"), command.contains("$A"), "{command}");
        assert_eq!(shell.read("saved.binpb").contains("coupon.proto"), command.starts_with("call"), "{command}");
    }
    shell.run("allcall call $A shop.Shop/Echo --protoset-out no/such.binpb").refuses("its folder does not exist");
    shell.run("allcall list $A --protoset-out shop.proto").refuses("not a .proto file");
    shell.run("allcall list $A shop.Nothing --protoset-out none.binpb; test ! -e none.binpb").exits(0);
}

#[test]
fn the_built_in_descriptor_set_is_what_protoc_makes_of_its_sources() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../core/schema/src/files/built_in");
    let shell = with_protoc(Shell::new()).with("FOLDER", folder);
    let compile = "$PROTOC -I. -o$OLDPWD/fresh google/rpc/*.proto grpc/health/v1/*.proto";
    shell.run(&format!("cd $FOLDER && {compile} && cmp grpc.binpb $OLDPWD/fresh")).exits(0);
}

#[test]
fn list_and_describe_have_a_json_form_and_a_short_one() {
    let shell = Shell::new().with("S", fixture("schemas"));
    let run = |words: &str| shell.run(&format!("allcall {words} --proto $S/shop.proto")).exits(0);
    let echo = json!({
        "name": "shop.Shop/Echo", "input": "shop.Order", "output": "shop.Order",
        "clientStreaming": false, "serverStreaming": false, "comment": "Returns its request.",
    });
    for words in ["list --format json", "list Shop --format json", "describe Shop --format json"] {
        let service = &run(words).rows()[0]["services"][0];
        assert_eq!((&service["name"], &service["methods"][0]), (&json!("shop.Shop"), &echo), "{words}");
    }
    let described = run("describe Shop.Echo --format json").rows().remove(0);
    assert_eq!((&described["method"], &described["template"]["count"]), (&echo, &json!(0)));
    assert_eq!(described["enums"][0]["values"][1], json!({"name": "RED", "number": 1}));
    let fields = described["messages"][0]["fields"].as_array().unwrap();
    let field = |name: &str| -> &Value { fields.iter().find(|field| field["name"] == name).unwrap() };
    let by_id = json!({"name": "by_id", "jsonName": "byId", "number": 26, "type": "shop.Item", "label": "map", "keyType": "int64"});
    assert_eq!((field("by_id"), &field("email")["oneof"]), (&by_id, &json!("contact")));
    assert_eq!(
        shell.run("ALLCALL_FORMAT=csv allcall list --proto $S/shop.proto Shop").exits(0).stdout,
        run("list Shop").stdout
    );

    let on_terminal = |flags: &str| {
        let spawn = "import pty, sys; pty.spawn(sys.argv[1:])";
        let command = format!("python3 -c '{spawn}' allcall describe --proto $S/shop.proto Shop/Echo {flags}");
        shell.run(&command).exits(0).stdout.replace('\r', "")
    };
    let (short, full) = (on_terminal(""), on_terminal("--full"));
    assert!(
        short.contains("message shop.Order {") && !short.contains("message shop.Item") && !short.contains("template:")
    );
    assert!(full.contains("message shop.Item") && full.contains("Request template:"), "{full}");
    assert_eq!((run("describe Shop/Echo --short").stdout, run("describe Shop/Echo").stdout), (short, full));
}

#[test]
fn the_schema_is_never_saved_over_rows_or_a_flow() {
    let shell = Shell::new();
    let files = [("rows.jsonl", "{}"), ("flow.yaml", "{steps: {}}")];
    files.iter().for_each(|(name, text)| shell.write(name, text));
    let call = "allcall call 127.0.0.1:1 grpc.health.v1.Health/Check --requests rows.jsonl";
    let flow = "allcall graph run flow.yaml --requests rows.jsonl";
    for command in [call, flow] {
        for file in ["./rows.jsonl", "out.jsonl", "again.jsonl"] {
            let line = format!("{command} -o out.jsonl --failed again.jsonl --protoset-out {file}");
            shell.run(&line).refuses("it is also an input or an output");
        }
    }
    shell.run(&format!("{flow} --protoset-out flow.yaml")).refuses("it is also an input or an output");
    assert!(files.iter().all(|(name, text)| shell.read(name) == *text));
}
