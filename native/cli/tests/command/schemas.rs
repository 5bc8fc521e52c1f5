//! Reflection, `.proto` files and ProtoJSON, against grpcio, protoc and Python's protobuf.

use crate::shell::{Shell, column, rows};
use allcall_tests::servers::{Process, Temporal, dead_address, fixture, tool};
use serde_json::{Value, json};
use std::net::TcpListener;

/// A shell in which `$A` is the server of `fixtures/schemas`, and `$S` that folder.
pub(crate) fn serve(flags: &[&str]) -> (Shell, Process) {
    let shell = Shell::new().with("S", fixture("schemas"));
    let mut python = tool("grpcio", "$GRPCIO_PYTHON");
    let mut server =
        Process::start(python.arg(fixture("schemas/server.py")).arg("--out").arg(shell.path("")).args(flags));
    (shell.with("A", crate::fleets::address_of(&mut server)), server)
}

/// `1.0` and `1` are the same number.
fn normalized(value: &Value) -> Value {
    match value {
        Value::Number(number) => json!(number.as_f64()),
        Value::Array(values) => values.iter().map(normalized).collect(),
        Value::Object(members) => members.iter().map(|(name, value)| (name.clone(), normalized(value))).collect(),
        other => other.clone(),
    }
}

#[test]
fn random_messages_match_pythons_bytes_and_json_from_every_source_of_schema() {
    let (shell, _server) = serve(&[]);
    for (service, file) in [("shop.Shop", "shop"), ("legacy.Legacy", "legacy"), ("modern.Modern", "modern")] {
        let (texts, encoded) =
            (rows(&shell.read(&format!("{service}.jsonl"))), shell.read(&format!("{service}.base64")));
        for source in ["", "--protoset all.binpb", &format!("--proto $S/{file}.proto --proto $S/coupon.proto")] {
            let command = format!("allcall call $A {service}/Echo --requests {service}.jsonl --show-metadata {source}");
            let ran = shell.run(&command).exits(0);
            assert_eq!((ran.rows().len(), &*ran.stderr), (150, ""), "{command}");
            for ((row, text), encoded) in ran.rows().iter().zip(&texts).zip(encoded.split('\n')) {
                assert_eq!(normalized(&row["response"]), normalized(text), "{command}");
                let received = &row["trailers"]["received"];
                assert_eq!(received.get(0).unwrap_or(received), encoded, "{command}: {text}");
            }
        }
    }
}

#[test]
fn names_defaults_bytes_and_masks_follow_their_switches() {
    let (shell, _server) = serve(&[]);
    let echo = |request: &str, flags: &str| {
        shell.run(&format!("allcall call $A shop.Shop/Echo -d '{request}' {flags}")).exits(0).rows()[0]["response"]
            .clone()
    };
    for request in [r#"{"example_field":"x"}"#, r#"{"exampleField":"x"}"#] {
        assert_eq!(echo(request, ""), json!({"exampleField": "x"}));
        assert_eq!(echo(request, "--proto-names"), json!({"example_field": "x"}));
    }
    assert_eq!(echo(r#"{"mask":"a.b,c"}"#, ""), json!({"mask": "a.b,c"}));
    assert_eq!(echo(r#"{"item":{}}"#, "--default-values")["item"], json!({"name": "", "data": ""}));
    let mixed = r#"{"blob":"name","items":[{"data":{"hex":"ff00"}}]}"#;
    assert_eq!(echo(mixed, "--bytes text"), json!({"blob": "name", "items": [{"data": {"base64": "/wA="}}]}));
}

#[test]
fn details_are_built_in_or_looked_up_or_kept_as_bytes() {
    let (shell, _server) = serve(&[]);
    let info = json!({"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": "SOLD_OUT"});
    let unknown = json!({"@type": "type.googleapis.com/nobody.Knows", "@value": "CgE/"});
    let coupon = "type.googleapis.com/coupon.Coupon";

    let reflected = shell.run("allcall call $A shop.Shop/Refuse").exits(1).rows();
    assert_eq!(reflected[0]["details"], json!([info, {"@type": coupon, "code": "TEN"}, unknown]));
    let local = shell.run("allcall call $A shop.Shop/Refuse --proto $S/shop.proto").exits(1).rows();
    assert_eq!(local[0]["details"], json!([info, {"@type": coupon, "@value": "CgNURU4="}, unknown]));
}

#[test]
fn an_unknown_enum_name_fails_its_row_alone_unless_lenient() {
    let (shell, _server) = serve(&[]);
    shell.write_lines("in", [r#"{"colour":"RED"}"#, r#"{"colour":"PLAID","count":2}"#, r#"{"colour":2}"#]);
    let strict = shell.run("allcall call $A shop.Shop/Echo --requests in").exits(1).rows();
    assert_eq!(column(&strict, "/response/colour"), ["RED", "-", "DARK_GREEN"]);
    let message = strict[1]["message"].as_str().unwrap();
    assert!(["line 2", "`colour`", "PLAID"].iter().all(|part| message.contains(part)), "{message}");

    let lenient = shell.run("allcall call $A shop.Shop/Echo --requests in --lenient").exits(0).rows();
    assert_eq!(lenient[1]["response"], json!({"count": 2}));
}

#[test]
fn imports_that_reflection_lacks_only_fail_the_methods_that_need_them() {
    for flaw in ["--hide", "--placeholder"] {
        let (shell, _server) = serve(&[flaw, "annotations.proto", flaw, "money.proto", flaw, "coupon.proto"]);
        let works = shell.run(r#"allcall call $A shop.Shop/Echo -d '{"count":1}'"#).exits(0);
        assert_eq!(works.stderr, "");
        shell.run("allcall call $A shop.Shop/Pay").refuses("money.proto");

        let paid =
            shell.run(r#"allcall call $A shop.Shop/Pay -d '{"amount":{"cents":5}}' --proto $S/money.proto --reflect"#);
        assert_eq!(paid.exits(0).rows()[0]["response"], json!({"amount": {"cents": "5"}}));

        let any = r#"allcall call $A shop.Shop/Echo -d '{"attachment":{"@type":"x/coupon.Coupon","code":"TEN"}}'"#;
        assert!(shell.run(any).exits(1).stdout.contains("no message `coupon.Coupon`"));
        let supplied = shell.run(&format!("{any} --proto $S/coupon.proto --reflect")).exits(0).rows();
        assert_eq!(supplied[0]["response"]["attachment"]["code"], "TEN");
    }
}

#[test]
fn list_and_describe_pass_over_dead_servers_and_bad_entries() {
    let (shell, _server) = serve(&[]);
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let shell = shell.with("BAD", format!("{},{}", dead_address(), silent.local_addr().unwrap()));
    let listed = shell.run("allcall list $BAD,$A --connect-timeout 10m --timeout 10m").exits(0);
    assert!(listed.stdout.starts_with("ghost.Ghost\nlegacy.Legacy\n  legacy.Legacy/Echo\n"), "{listed:?}");
    assert!(listed.stderr.contains("lists `ghost.Ghost`, but"), "{listed:?}");
    assert_eq!(
        shell.run("allcall list $A shop.Shop").exits(0).stdout,
        "shop.Shop/Echo\nshop.Shop/Pay\nshop.Shop/Refuse\n"
    );

    let described = shell.run("allcall describe $A shop.Shop.Echo").exits(0).stdout;
    for part in [
        "rpc shop.Shop/Echo(shop.Order)",
        "  map<int64, shop.Item> by_id = 26;",
        "enum shop.Colour",
        r#""exampleField": """#,
    ] {
        assert!(described.contains(part), "{part} in {described}");
    }
    shell.run("allcall describe $A shop.Shop/Echo --template | allcall call $A shop.Shop/Echo --requests -").exits(0);
    shell.run("allcall call $A shop.Shop/Ecko").refuses("did you mean `Echo`");
    shell.run("allcall call $A Shoq/Echo").refuses("did you mean `shop.Shop`");
    assert!(shell.run(&format!("allcall list {}", dead_address())).exits(1).stderr.contains("UNAVAILABLE"));
}

#[test]
fn local_files_may_lack_imports_that_only_supply_options() {
    let shell = Shell::new().with("S", fixture("schemas"));
    let ran =
        shell.run("cp $S/shop.proto $S/money.proto . && allcall describe --proto shop.proto shop.Shop/Echo").exits(0);
    assert!(ran.stdout.starts_with("// Returns its request.\n"), "{ran:?}");
    assert_eq!(ran.stderr, "warning: imports not found: `annotations.proto`; no message needs them\n");

    shell.run("rm money.proto; allcall describe --proto shop.proto shop.Shop/Pay").refuses("`money.proto`");
    assert_eq!(shell.run("allcall describe --proto shop.proto -I $S shop.Shop/Pay").exits(0).stderr, "");
}

#[test]
fn an_import_from_the_same_tree_needs_no_import_path() {
    let shell = Shell::new();
    shell.run("mkdir -p top/api top/types").exits(0);
    shell.write("top/types/a.proto", "message A {}");
    shell.write("top/api/s.proto", r#"import "top/types/a.proto"; service S { rpc M(A) returns (A); }"#);
    assert_eq!(shell.run("cd top/api; allcall describe --proto s.proto S/M --template").exits(0).stdout, "{}\n");
}

#[test]
fn each_name_is_asked_for_once_in_a_run() {
    let (shell, server) = serve(&[]);
    let methods = ["Echo", "Pay", "Refuse"].into_iter().cycle().take(100);
    shell.write_lines("in", methods.map(|name| json!({"method": format!("shop.Shop/{name}")})));
    assert_eq!(shell.run("allcall call $A --calls in").exits(1).rows().len(), 100);
    let mut asked =
        Vec::from_iter(server.log().lines().filter_map(|line| Some(line.strip_prefix("asked ")?.to_owned())));
    asked.sort();
    assert_eq!(asked, ["coupon.Coupon", "nobody.Knows", "shop.Shop"]);
}

#[test]
fn proto_files_are_read_as_editors_save_them_and_errors_name_their_line() {
    let shell = Shell::new();
    let source = "// caf\u{e9}\nsyntax = \"proto3\";\nservice S { rpc M(A) returns (A); }\nmessage A {}\n";
    let utf16: Vec<u8> = format!("\u{feff}{source}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin1: Vec<u8> = source.chars().map(|letter| letter as u8).collect();
    for bytes in [utf16, latin1, format!("\u{feff}{source}").into(), source.replace('\n', "\r").into()] {
        shell.write("a.proto", bytes);
        assert_eq!(shell.run("allcall list --proto a.proto").exits(0).stdout, "S\n  S/M\n");
    }
    for (source, cause) in [
        ("syntax = \"proto3\";\nmessage A {\n  int32 = 1;\n}", "a.proto:3: expected"),
        ("syntax = \"proto3\";\nmessage A {\n  int32 a = 1;\n  int32 b = 1;\n}", "a.proto:4: field number '1'"),
        ("edition = \"2099\";", "edition \"2099\" is not supported"),
        (&"message A {".repeat(10_000), "nested more than 64 deep"),
    ] {
        shell.write("a.proto", source);
        shell.run("allcall list --proto a.proto").refuses(cause);
    }
    shell.run("allcall list --protoset a.proto").refuses("goes with --proto");
    for flag in ["--proto", "--protoset"] {
        shell.run(&format!("allcall list {flag} /dev/zero")).refuses("larger than 64 MiB");
    }
}

#[test]
fn every_request_template_of_temporal_encodes() {
    let temporal = Temporal::start();
    let shell = Shell::new().with("A", &temporal.address);
    let listed = shell.run("allcall list $A").exits(0);
    assert!(listed.stdout.lines().count() > 100 && listed.stderr.is_empty(), "{listed:?}");

    let runtime = tokio::runtime::Runtime::new().unwrap();
    runtime.block_on(async {
        let client = allcall::Client::new();
        let schema = allcall::schema::Schema::new().with_reflection(&client, [&temporal.address]);
        for name in listed.stdout.lines().filter(|line| line.contains('/')) {
            let request = schema.method(&name.into()).await.unwrap().input();
            schema.json().encode(&request, &allcall::schema::template(&request)).await.expect(name);
        }
    });
}
