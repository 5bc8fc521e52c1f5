//! Servers that are silent, retiring, local, or not speaking what the client speaks.

use crate::scripted::{Scripted, responses};
use crate::shell::{Shell, column, numbers, wait_until};
use allcall_tests::echo::{Behaviour, Echo, Mishap};
use allcall_tests::servers::{Probe, free_port};
use serde_json::json;
use std::net::TcpListener;

#[test]
fn a_silent_server_uses_up_only_its_own_timeout() {
    let server = Scripted::start();
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let shell = server.shell(["message hi\nok"]).with("SILENT", silent.local_addr().unwrap().to_string());
    shell.write_lines("fleet", [silent.local_addr().unwrap().to_string()].into_iter().chain(vec![server.address(); 9]));
    let rows = shell.run("allcall call @fleet t.S/M --raw -d @in --concurrency 1 --timeout 2s").exits(1).rows();
    assert_eq!(column(&rows, "/code").join(" "), "4 0 0 0 0 0 0 0 0 0");

    let rows =
        shell.run("allcall call $SILENT,$A,$A t.S/M --raw -d @in --connect-timeout 2s --unordered").exits(1).rows();
    assert_eq!(column(&rows, "/status"), ["OK", "OK", "UNAVAILABLE"]);
    assert_eq!(rows[2]["sent"], false);
}

#[test]
fn calls_that_race_a_goaway_run_exactly_once() {
    let server = Scripted::start();
    let script = |n| format!("track k\n{}\nmessage {n}\nok", if n % 100 == 99 { "goaway" } else { "#" });
    let rows = server.shell((0..1000).map(script)).run("$CALL --requests in").exits(0).rows();
    assert_eq!(responses(&rows), numbers(1000));
    assert!(server.server.connections() > 1);
    assert_eq!(server.count("k")[0], 1000);
}

#[test]
fn a_unix_socket_is_an_address() {
    let server = Scripted::start();
    let shell = server.shell(["message hi\nok"]);
    let listener = server.runtime.block_on(async { tokio::net::UnixListener::bind(shell.path("s.sock")) }).unwrap();
    server.runtime.spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            tokio::spawn(allcall_conformance::server::serve(socket));
        }
    });
    let rows = shell.run("allcall call unix:s.sock,unix://$PWD/s.sock t.S/M --raw -d @in").exits(0).rows();
    assert_eq!(responses(&rows), ["hi", "hi"]);
}

#[test]
fn a_pipe_outlasts_an_outage_that_kept_the_schema_from_it() {
    let port = free_port();
    let mut running = Shell::new().start(&format!("allcall call 127.0.0.1:{port} probe.v1.Probe/WhoAmI --requests -"));
    let mut status = || {
        running.send("{}\n");
        running.row()["status"].clone()
    };
    assert_eq!(status(), "UNAVAILABLE");
    let _probe = Probe::start_on("late", port);
    wait_until("the server's return", || status() == "OK");
}

#[test]
fn the_schemas_of_several_services_are_asked_for_side_by_side() {
    let frozen = [(); 3].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let shell = Shell::new();
    let row = |(n, server): (usize, &TcpListener)| json!({"address": server.local_addr().unwrap().to_string(), "method": format!("t.S{n}/M")});
    shell.write_lines("calls", frozen.iter().enumerate().map(row));
    let _running = shell.start("allcall call --calls calls --timeout none --connect-timeout none");
    frozen[2].set_nonblocking(true).unwrap();
    wait_until("a dial to the last server", || frozen[2].accept().is_ok());
}

#[test]
fn the_number_of_connections_can_be_fixed() {
    let server = Echo::healthy();
    let shell = Shell::new().with("A", server.address().as_str());
    shell.write_lines("in", ["\"\""; 30]);
    assert_eq!(shell.run("allcall call $A a.B/C --raw --requests in --connections 3").exits(0).rows().len(), 30);
    assert_eq!(server.tally().connections, 3);
    shell.run("allcall call $A a.B/C --raw --connections 0").refuses("at least 1");
}

#[test]
fn keepalive_ends_a_stream_whose_server_is_frozen() {
    let freeze = Mishap::Stall(std::time::Duration::from_secs(3600));
    let server = Echo::start(Behaviour { mishap: Some((1, freeze)), ..Behaviour::default() });
    let shell = Shell::new().with("A", server.address().as_str());
    let rows = shell.run("allcall call $A a.B/C --raw --stream --keepalive 1s").exits(1).rows();
    assert!(rows[0]["message"].as_str().unwrap().contains("a keepalive ping got no answer in 1s"), "{rows:?}");
}

#[test]
fn a_low_soft_limit_on_open_files_costs_no_dials() {
    let server = Echo::start_on(["127.0.0.1:0"; 60], Behaviour::default());
    let shell = Shell::new();
    shell.write_lines("replicas", &server.addresses);
    shell.write_lines("in", ["\"\""; 600]);
    shell.run("ulimit -Sn 40; allcall call @replicas a.B/C --raw --spread -c 8 --requests in").exits(0);
    assert!(server.tally().connections <= 60, "{}", server.tally().connections);
}
