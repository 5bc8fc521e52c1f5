//! Against real etcd servers.

use crate::shell::{Shell, column, numbers, rows, wait_until};
use allcall_tests::servers::{Certificates, Etcd, EtcdTls};
use serde_json::json;
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

fn shell(members: &[Etcd]) -> Shell {
    let shell = Shell::new().with("A", &members[0].address).with("ALLCALL_BYTES", "text");
    shell.write_lines("members", members.iter().map(|member| &member.address));
    shell
}

/// Relays connections to `target`, and counts them.
fn relay(target: String) -> (String, Arc<AtomicUsize>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, count) = (listener.local_addr().unwrap().to_string(), Arc::<AtomicUsize>::default());
    let accepted = count.clone();
    std::thread::spawn(move || {
        for client in listener.incoming().map(Result::unwrap) {
            accepted.fetch_add(1, Ordering::SeqCst);
            let server = TcpStream::connect(&target).unwrap();
            for (mut from, mut to) in [(client.try_clone().unwrap(), server.try_clone().unwrap()), (server, client)] {
                std::thread::spawn(move || std::io::copy(&mut from, &mut to));
            }
        }
    });
    (address, count)
}

#[test]
fn two_thousand_keys_go_in_and_come_back_in_order_over_one_connection() {
    let etcd = [Etcd::start()];
    let (relay, connections) = relay(etcd[0].address.clone());
    let shell = shell(&etcd).with("A", relay);
    shell.write_lines("puts", (0..2000).map(|n| json!({"key": format!("k{n}"), "value": n.to_string()})));
    shell.write_lines("gets", (0..2000).map(|n| json!({"key": format!("k{n}")})));
    shell.run("allcall call $A etcdserverpb.KV/Put --proto $ETCD --requests puts").exits(0);
    let rows = shell.run("allcall call $A etcdserverpb.KV/Range --proto $ETCD --requests gets").exits(0).rows();
    assert_eq!(column(&rows, "/response/kvs/0/value"), numbers(2000));
    assert_eq!(connections.load(Ordering::SeqCst), 2, "one for each command");

    shell.run("allcall call $A etcdserverpb.KV/Range").refuses("--proto");
}

#[test]
fn a_stopped_and_a_frozen_member_each_get_their_row() {
    let mut members = Etcd::cluster(3);
    members[1].process.kill();
    members[2].process.signal("STOP");
    let ran = shell(&members).run("allcall call @members etcdserverpb.Maintenance/Status --proto $ETCD --timeout 3s");
    let rows = ran.exits(1).rows();
    assert_eq!(column(&rows, "/address"), Vec::from_iter(members.iter().map(|member| member.address.clone())));
    assert_eq!(column(&rows, "/status"), ["OK", "UNAVAILABLE", "DEADLINE_EXCEEDED"]);
    assert!(rows[0]["response"]["version"].as_str().unwrap().starts_with("3."));
    assert_eq!(rows[1]["sent"], false);
}

#[test]
fn tls_and_mutual_tls_work_and_mismatches_name_their_cause() {
    let certificates = Certificates::generate();
    let servers = [EtcdTls::Off, EtcdTls::Server(&certificates), EtcdTls::Mutual(&certificates)].map(Etcd::start_with);
    let [plain, tls, mutual] = servers.each_ref().map(|server| server.address.as_str());
    let others = Certificates::generate();
    let shell = Shell::new().with("C", certificates.path("")).with("OTHER", others.path(""));
    let status = |address, flags| {
        shell.run(&format!("allcall call {address} etcdserverpb.Maintenance/Status --proto $ETCD {flags}"))
    };
    status(tls, "--cacert $C/ca.pem").exits(0);
    status(tls, "--cacert $C/ca.pem --servername server.test").exits(0);
    status(tls, "--insecure").exits(0);
    status(mutual, "--cacert $C/ca.pem --cert $C/client.pem --key $C/client.key").exits(0);
    // `--key` is also the column that identifies a row.
    shell.write("in", "{\"name\": \"a\"}");
    let keyed = "--cacert $C/ca.pem --key name --cert $C/client.pem --key=$C/client.key --requests in";
    assert_eq!(status(mutual, keyed).exits(0).rows()[0]["input"]["name"], "a");
    status(mutual, "--cert $C/client.pem --key missing.key --requests in").refuses("cannot open the file");
    for (address, flags, hint) in [
        (tls, "", "--tls"),
        (tls, "--tls", "--cacert"),
        (tls, "--cacert $C/ca.pem --servername other.test", "--servername"),
        (plain, "--insecure", "--plaintext"),
        (mutual, "--cacert $C/ca.pem", "give one with --cert and --key"),
        (mutual, "--cacert $C/ca.pem --cert $OTHER/client.pem --key $OTHER/client.key", "(--cert)"),
    ] {
        let row = status(address, flags).exits(1).rows().remove(0);
        assert!(row["status"] == "UNAVAILABLE" && row["message"].as_str().unwrap().contains(hint), "{flags}: {row}");
    }
}

#[test]
fn a_csv_load_survives_a_killed_member_and_a_killed_command() {
    const KEYS: usize = 3000;
    let mut members = Etcd::cluster(3);
    let shell = shell(&members);
    shell
        .write_lines("keys.csv", ["key,value".to_owned()].into_iter().chain((0..KEYS).map(|n| format!("k{n:04},{n}"))));
    let load = "allcall call @members etcdserverpb.KV/Put --proto $ETCD --requests keys.csv --spread --retries 5 \
        --retry-on UNAVAILABLE,UNKNOWN --output out --resume";
    let running = shell.start(&format!("{load} --rate 200"));
    wait_until("the first rows", || shell.read("out").lines().count() > 100);
    members[2].process.kill();
    let before = shell.read("out").lines().count();
    wait_until("rows after the member's death", || shell.read("out").lines().count() > before + 50);
    running.signal("KILL");
    running.finish().exits(137);

    shell.run(load).exits(0);
    let written = rows(&shell.read("out"));
    assert_eq!(column(&written, "/index"), numbers(KEYS));
    assert!(written.iter().all(|row| row["code"] == 0));
    assert!(members.iter().all(|member| column(&written, "/address").contains(&member.address)));
    let all = shell
        .run(r#"allcall call $A etcdserverpb.KV/Range --proto $ETCD -d '{"key":"k","rangeEnd":"l"}'"#)
        .exits(0)
        .rows();
    assert_eq!(column(all[0]["response"]["kvs"].as_array().unwrap(), "/value"), numbers(KEYS));
}

#[test]
fn watch_streams_from_every_member() {
    let members = Etcd::cluster(3);
    let shell = shell(&members);
    let watch = shell
        .start(r#"allcall call @members etcdserverpb.Watch/Watch --proto $ETCD -d '{"createRequest":{"key":"k"}}'"#);
    assert_eq!(column(&[watch.row(), watch.row(), watch.row()], "/response/created"), ["true"; 3]);
    shell.run(r#"allcall call $A etcdserverpb.KV/Put --proto $ETCD -d '{"key":"k","value":"v"}'"#).exits(0);
    let mut events = [watch.row(), watch.row(), watch.row()];
    events.sort_by_key(|row| row["index"].as_u64());
    assert_eq!(column(&events, "/index"), numbers(3));
    assert_eq!([column(&events, "/seq"), column(&events, "/response/events/0/kv/value")], [["1"; 3], ["v"; 3]]);
    watch.signal("INT");
    assert_eq!(column(&watch.finish().exits(130).rows(), "/status"), ["CANCELLED"; 3]);
}

#[test]
fn a_short_name_and_a_template_work_and_print_no_warning() {
    let etcd = [Etcd::start()];
    let shell = shell(&etcd).with("ALLCALL_PROTO", "etcd.proto");
    // As etcd's own file does, this one imports options that are not at hand.
    shell.run(r#"{ cat $ETCD; echo 'import "gogoproto/gogo.proto";'; } > etcd.proto"#).exits(0);
    let ran = shell.run("allcall call $A Maintenance/Status").exits(0);
    assert_eq!((&ran.rows()[0]["method"], &*ran.stderr), (&json!("etcdserverpb.Maintenance/Status"), ""));

    let mut request = shell.run("allcall describe $A Watch/Watch --format json").exits(0).rows().remove(0);
    request["template"]["createRequest"]["key"] = json!("k");
    let watch = shell.start(&format!("allcall call $A Watch/Watch -d '{}'", request["template"]));
    assert_eq!(watch.row()["response"]["created"], true);
    shell.run(r#"allcall call $A KV/Put -d '{"key":"k","value":"v"}'"#).exits(0);
    assert_eq!(watch.row()["response"]["events"][0]["kv"]["value"], "v");
}
