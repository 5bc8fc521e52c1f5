//! grpcurl's command lines, run by grpcurl and by allcall.

use crate::schemas::serve;
use crate::shell::{Shell, column};
use allcall_tests::servers::{Certificates, Etcd, EtcdTls, Probe, fixture};
use serde_json::Value;

fn with_grpcurl(shell: Shell) -> Shell {
    shell.with_tool("GRPCURL", "grpcurl", "grpcurl")
}

/// Runs a line under both programs, and gives the responses that they agree on.
#[track_caller]
fn responses(shell: &Shell, line: &str) -> Vec<Value> {
    let theirs = shell.run(&format!("$GRPCURL {line}")).exits(0).stdout;
    let theirs: Vec<Value> = serde_json::Deserializer::from_str(&theirs).into_iter().map(Result::unwrap).collect();
    let ours = shell.run(&format!("allcall {line}")).exits(0).rows();
    assert_eq!(Vec::from_iter(ours.iter().filter_map(|row| row.get("response").cloned())), theirs, "{line}");
    assert!(!theirs.is_empty(), "{line}");
    theirs
}

#[test]
fn calls_give_the_same_responses() {
    let (shell, _server) = serve(&[]);
    let shell = with_grpcurl(shell);
    shell.write("body", "{\n  \"count\": 1234,\n  \"tags\": [\"foo\", \"bar\"]\n}\n");
    for line in [
        "-plaintext $A shop.Shop/Echo",
        r#"-plaintext -d '{"count": 1234, "tags": ["foo","bar"]}' $A shop.Shop/Echo"#,
        "-plaintext -d @ $A shop.Shop.Echo < body",
        "--plaintext=true -max-time 30.5 -connect-timeout 20 -keepalive-time 60 -max-msg-sz 1000000 -format-error -d '' $A shop.Shop/Echo",
        r#"-plaintext -allow-unknown-fields -format json -d='{"count": 1, "new": 2}' -protoset all.binpb $A shop.Shop/Echo"#,
        "-plaintext -protoset-out saved $A shop.Shop/Echo",
        "-plaintext -protoset saved -use-reflection $A shop.Shop/Echo",
    ] {
        responses(&shell, line);
    }
    let defaults = shell.run("allcall -plaintext -emit-defaults -v $A shop.Shop/Echo").exits(0).rows();
    assert!(defaults[0]["response"]["count"] == 0 && defaults[0]["headers"].is_object(), "{defaults:?}");
    let text = shell.run("allcall -plaintext -format text -d 'count: 3' $A shop.Shop/Echo").exits(0).rows();
    assert_eq!(column(&text, "/response")[0].trim(), "count: 3");
}

#[test]
fn tls_is_the_default_and_several_messages_are_one_stream() {
    let files = Certificates::generate();
    let etcd = Etcd::start_with(EtcdTls::Mutual(&files));
    let shell =
        with_grpcurl(Shell::new()).with("A", &etcd.address).with("TLS", files.path("")).with("I", fixture("etcd"));
    let line = "-cert $TLS/client.pem -key $TLS/client.key -import-path $I -proto etcd.proto";
    responses(&shell, &format!(r#"{line} -insecure -d '{{"key": "aw=="}}' $A etcdserverpb.KV/Range"#));
    let trusting = shell.with("SSL_CERT_FILE", files.path("ca.pem"));
    assert_eq!(
        responses(&trusting, &format!(r#"{line} -d '{{"ID": 1}} {{"ID": 2}}' $A etcdserverpb.Lease/LeaseKeepAlive"#))
            .len(),
        2
    );

    let (plain, _server) = serve(&[]);
    assert!(plain.run("allcall $A shop.Shop/Echo").exits(1).stdout.contains("--plaintext"));
}

#[test]
fn each_header_goes_where_its_flag_says() {
    let probe = Probe::start("p");
    let shell = Shell::new().with("A", &probe.address).with("TOKEN", "t0ken");
    let flags =
        "-expand-headers -H 'x-both: ${TOKEN}!' -rpc-header 'x-rpc: 1' -reflect-header 'x-reflect: 1' -user-agent mine";
    let seen = shell.run(&format!("allcall -plaintext {flags} $A probe.v1.Probe/Inspect")).exits(0).stdout;
    assert!(["x-both: t0ken!", "x-rpc: 1", "user-agent: mine"].iter().all(|header| seen.contains(header)), "{seen}");
    assert!(!seen.contains("x-reflect"), "{seen}");
    shell
        .run("allcall -expand-headers -H 'a: ${UNSET}' $A probe.v1.Probe/Inspect")
        .refuses("variable UNSET, which is not set");
}

#[test]
fn list_and_describe_name_all_that_grpcurl_does() {
    let (shell, _server) = serve(&[]);
    let shell = with_grpcurl(shell).with("S", fixture("etcd"));
    for (line, words) in [
        ("-plaintext $A list", "shop.Shop"),
        ("-protoset all.binpb list", "shop.Shop"),
        ("-import-path $S -proto etcd.proto list", "etcdserverpb.Watch"),
        ("-plaintext $A list shop.Shop", "Pay"),
        ("-plaintext -msg-template $A describe shop.Shop", "shop.Payment"),
        ("-protoset all.binpb describe shop.Shop", "shop.Payment"),
        ("-import-path $S -proto etcd.proto describe etcdserverpb.KV.Put", "etcdserverpb.PutResponse"),
    ] {
        for program in ["$GRPCURL", "allcall"] {
            assert!(shell.run(&format!("{program} {line}")).exits(0).stdout.contains(words), "{program} {line}");
        }
    }
}

#[test]
fn every_flag_of_grpcurl_is_taken_or_named() {
    let shell = with_grpcurl(Shell::new());
    let help = shell.run("$GRPCURL -help 2>&1").stdout;
    let flags = Vec::from_iter(help.lines().filter_map(|line| line.strip_prefix("  -")));
    assert!(flags.len() > 30, "{help}");
    for flag in flags {
        let (name, takes_value) = flag.split_once([' ', '\t']).map_or((flag, false), |(name, _)| (name, name != "v"));
        let ran = shell.run(&format!("allcall -{name} {} localhost:1 t.S/M", if takes_value { "1" } else { "" }));
        let is_missing = name.starts_with("alts") || name == "proto-out-dir";
        assert_eq!(ran.stderr.contains(&format!("-{name} has no counterpart")), is_missing, "{ran:?}");
        assert!(
            !["unexpected argument", "no flag", "two dashes"].iter().any(|fault| ran.stderr.contains(fault)),
            "{ran:?}"
        );
    }
    let rows = shell.run("allcall -plaintext -unix missing.sock t.S/M").exits(1).rows();
    assert_eq!(rows[0]["address"], "unix:missing.sock");
}
