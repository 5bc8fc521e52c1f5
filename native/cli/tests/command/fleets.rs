//! Servers whose schemas differ from one another's or from the one at hand, short names, and the text format.

use crate::shell::{Shell, column};
use allcall_tests::servers::{Process, fixture, tool};
use serde_json::json;

/// Starts a grpcio server of the `.proto` files in the shell's folder, and gives its address.
pub(crate) fn serve_protos(shell: &Shell, arguments: &str) -> (String, Process) {
    let mut python = tool("grpcio", "$GRPCIO_PYTHON");
    python.arg(fixture("schemas/serve.py"));
    for word in arguments.split(' ') {
        python.arg(if word.ends_with(".proto") { shell.path(word) } else { word.into() });
    }
    let mut server = Process::start(&mut python);
    (address_of(&mut server), server)
}

pub(crate) fn address_of(server: &mut Process) -> String {
    let port = |server: &Process| server.log().lines().find_map(|line| Some(line.strip_prefix("port ")?.to_owned()));
    server.wait_until(|server| port(server).is_some());
    format!("127.0.0.1:{}", port(server).unwrap())
}

const OLD: &str = r#"syntax = "proto3"; package x; enum State { UNSET = 0; }
    message M { string name = 1; State state = 2; Part part = 3; } message Part {}
    service S { rpc Echo(M) returns (M); }"#;
const NEW: &str = r#"syntax = "proto3"; package x; enum State { UNSET = 0; DRAINING = 1; }
    message M { string name = 1; State state = 2; Part part = 3; string zone = 4; } message Part { int32 load = 1; }
    service S { rpc Echo(M) returns (M); rpc Drain(M) returns (M); }"#;

/// `$OLD` and `$NEW`, whose replies have a value, a field and a nested field that `$OLD` does not know.
fn mixed_fleet() -> (Shell, [Process; 2]) {
    let shell = Shell::new();
    shell.run("mkdir old new").exits(0);
    shell.write("old/x.proto", OLD);
    shell.write("new/x.proto", NEW);
    let (old, new) =
        (serve_protos(&shell, "old/x.proto"), serve_protos(&shell, "new/x.proto --append 10011a020807220162"));
    (shell.with("OLD", old.0).with("NEW", new.0), [old.1, new.1])
}

#[test]
fn each_reply_of_a_mixed_fleet_is_whole_in_either_order() {
    let (shell, [_old, new]) = mixed_fleet();
    let newer = json!({"name": "a", "state": "DRAINING", "part": {"load": 7}, "zone": "b"});
    shell.write_lines("in", [r#"{"name":"a"}"#; 50]);
    let ran = shell.run("allcall call $OLD,$NEW x.S/Echo --cross --requests in").exits(0);
    for pair in ran.rows().chunks(2) {
        assert_eq!((&pair[0]["response"], &pair[1]["response"]), (&json!({"name": "a"}), &newer));
    }
    assert_eq!((ran.rows().len(), &*ran.stderr, new.log().matches("asked").count()), (100, "", 1));

    let reversed = shell.run(r#"allcall call $NEW,$OLD x.S/Echo -d '{"name":"a"}'"#).exits(0).rows();
    assert_eq!((&reversed[0]["response"], &reversed[1]["response"]), (&newer, &json!({"name": "a"})));
    let beside_files = shell.run(r#"allcall call $NEW x.S/Echo -d '{"name":"a"}' --proto old/x.proto --reflect"#);
    assert_eq!(beside_files.exits(0).rows()[0]["response"], newer);

    let csv = shell.run("allcall call $OLD,$NEW x.S/Echo --format csv").exits(0).stdout;
    let of_new = csv.lines().nth(2).unwrap();
    assert!(["DRAINING", r#"""load"":7"#, r#"zone"":""b"""#].iter().all(|part| of_new.contains(part)), "{csv}");
}

#[test]
fn without_reflection_what_the_schema_lacks_gets_one_warning() {
    let (shell, _servers) = mixed_fleet();
    shell.write_lines("in", ["{}"; 50]);
    let ran = shell.run("allcall call $OLD,$NEW x.S/Echo --cross --requests in --proto old/x.proto -q").exits(0);
    assert_eq!(ran.rows()[1]["response"], json!({"state": 1, "part": {}}));
    let warnings: Vec<_> = ran.stderr.lines().collect();
    assert!(
        matches!(warnings[..], [only] if only.contains("fields that the schema lacks, such as number 4 of x.M")),
        "{ran:?}"
    );
}

#[test]
fn a_method_that_only_some_servers_have_is_found() {
    let (shell, _servers) = mixed_fleet();
    for method in ["x.S/Drain", "S/Drain"] {
        let rows = shell.run(&format!("allcall call $OLD,$NEW {method} --protoset-out saved.binpb")).exits(1).rows();
        assert_eq!(column(&rows, "/status"), ["UNIMPLEMENTED", "OK"]);
        assert_eq!((&rows[1]["method"], &rows[1]["response"]["zone"]), (&json!("x.S/Drain"), &json!("b")));
        shell.run("allcall call $NEW x.S/Drain --protoset saved.binpb").exits(0);
    }
    shell.run("allcall describe $OLD,$NEW x.S/Drain").exits(0);
    shell.run("allcall call $OLD,$NEW x.S/Ecko").refuses("did you mean `Echo`");
}

#[test]
fn reflection_finds_the_extensions_of_other_files() {
    let shell = Shell::new();
    let base = "message M { optional string name = 1; extensions 100 to 199; } service S { rpc Echo(M) returns (M); }";
    shell.write("base.proto", format!(r#"syntax = "proto2"; package x; {base}"#));
    shell.write(
        "plugin.proto",
        r#"syntax = "proto2"; package x; import "base.proto"; extend M { optional string tag = 100; }"#,
    );
    let (server, _process) = serve_protos(&shell, "base.proto plugin.proto");
    let request = json!({"name": "a", "[x.tag]": "hi"});
    let ran = shell.run(&format!("allcall call {server} x.S/Echo -d '{request}'")).exits(0);
    assert_eq!((&ran.rows()[0]["response"], &*ran.stderr), (&request, ""));

    let (server, _process) = serve_protos(&shell, "base.proto plugin.proto --append a206026869");
    let call = format!(r#"allcall call {server} x.S/Echo -d '{{"name":"a"}}'"#);
    for schema in ["", "--proto base.proto --reflect"] {
        assert_eq!(shell.run(&format!("{call} {schema}")).exits(0).rows()[0]["response"], request, "{schema}");
    }
    assert!(shell.run(&format!("{call} --proto base.proto")).exits(0).stderr.contains("number 100 of x.M"));
}

#[test]
fn a_short_name_is_enough_if_it_is_unique() {
    let shell = Shell::new();
    for (package, own) in [("a.v1", "One"), ("b.v1", "Two")] {
        let services = format!("service Store {{ rpc Get(M) returns (M); rpc {own}(M) returns (M); }}");
        let source = format!(r#"syntax = "proto3"; package {package}; message M {{ int32 n = 1; }} {services}"#);
        shell.write(&format!("{own}.proto"), source);
    }
    let (server, _process) = serve_protos(&shell, "One.proto Two.proto");
    let shell = shell.with("A", server);
    for schema in ["", "--proto One.proto --proto Two.proto"] {
        let run = |words: &str| shell.run(&format!("allcall {words} {schema}"));
        let rows = run(r#"call $A Store/Two -d '{"n":1}' -d '{"m":1}'"#).exits(1).rows();
        assert_eq!(column(&rows, "/method"), ["b.v1.Store/Two"; 2]);
        assert_eq!(column(&rows, "/status"), ["OK", "INVALID_ARGUMENT"]);
        run("call $A v1.Store/Get").refuses("`v1.Store/Get` could be a.v1.Store/Get or b.v1.Store/Get");
        run("call $A Store/Three").refuses("none of a.v1.Store, b.v1.Store has a method `Three`");
        run("call $A tore/One").refuses("has no `tore`");
        run("list $A Store").refuses("could be a.v1.Store or b.v1.Store");
        assert!(run("describe $A Store/One").exits(0).stdout.starts_with("rpc a.v1.Store/One("));

        shell.write_lines("in", ["Store/One", "Store/Get", "Store.Two"].map(|method| json!({"method": method})));
        let rows = run("call $A --calls in").exits(1).rows();
        assert_eq!(column(&rows, "/method"), ["a.v1.Store/One", "Store/Get", "b.v1.Store/Two"]);
        assert_eq!(column(&rows, "/code"), ["0", "3", "0"]);
    }
    assert_eq!(shell.run("allcall call $A Health/Check").exits(1).rows()[0]["method"], "grpc.health.v1.Health/Check");
}

#[test]
fn messages_may_be_in_the_text_format() {
    let (shell, _server) = crate::schemas::serve(&[]);
    let call = "allcall call $A shop.Shop/Echo --message-format text";
    let any = r#"attachment { [type.googleapis.com/coupon.Coupon] { code: "TEN" } }"#;
    let rows = shell.run(&format!("{call} -d 'count: 1, item <name: \"é\"> {any} # Done.' -d ''")).exits(0).rows();
    let expected = "count: 1\nitem {\n  name: \"\\303\\251\"\n}\nattachment {\n  [type.googleapis.com/coupon.Coupon] {\n    code: \"TEN\"\n  }\n}";
    assert_eq!(column(&rows, "/response"), [expected, ""]);

    shell.write("in", "count: 1\n\u{1e}\ncuont: 2\u{1e}count: 3");
    let rows = shell.run(&format!("{call} --requests in")).exits(1).rows();
    assert_eq!(column(&rows, "/response"), ["count: 1", "-", "count: 3"]);
    assert!(["line 3", "cuont"].iter().all(|part| rows[1]["message"].as_str().unwrap().contains(part)), "{rows:?}");
    shell.run(&format!("{call} -d @in")).refuses("more than one request");
    assert!(shell.run(&format!("{call} -d 'count: 4' --format csv")).exits(0).stdout.contains(",count: 4,"));

    shell.write("deep", "item {".to_owned() + &"part {".repeat(100_000));
    assert!(shell.run(&format!("{call} -d @deep")).exits(1).stdout.contains("nested more than 100 deep"));
}

#[test]
fn a_stream_of_requests_in_the_text_format_is_split_as_grpcurl_splits_it() {
    let shell = Shell::new();
    let source = "message M { int32 n = 1; } service S { rpc Chat(stream M) returns (stream M); }";
    shell.write("x.proto", format!(r#"syntax = "proto3"; package x; {source}"#));
    let (server, _process) = serve_protos(&shell, "x.proto --append 1005");
    let ran =
        shell.run(&format!(r"printf 'n: 1\036n: 2\036' | allcall call {server} S/Chat --message-format text -d @-"));
    assert_eq!(column(&ran.exits(0).rows(), "/response"), ["n: 1\n2: 5", "n: 2\n2: 5", "2: 5", "-"]);
}
