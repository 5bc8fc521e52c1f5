//! Servers that answer in Connect, in deflate or in plain HTTP.

use super::{listening, unreached};
use crate::shell::{Shell, column};
use allcall_tests::servers::{Certificates, Process, dead_address, fixture, free_port, tool};

#[test]
fn a_connect_server_is_called_over_either_version_of_http() {
    let files = Certificates::generate();
    let shell =
        Shell::new().with("CA", files.path("ca.pem")).with("PYTHON", tool("grpcio", "$GRPCIO_PYTHON").get_program());
    let shell = shell.with("HERE", fixture("reaching"));
    shell.run("$PYTHON -m grpc_tools.protoc -I ${PROBE%/*} -I $HERE -o probe.pb probe.proto reflection.proto").exits(0);
    let mut node = tool("reaching", "$CONNECT_NODE");
    node.arg(fixture("reaching/connect_server.cjs")).arg(shell.path("probe.pb"));
    node.args([files.path("server.pem"), files.path("server.key")]);
    let mut servers = Process::start(&mut node);
    servers.wait_until(|servers| servers.log().ends_with('\n') && servers.log().contains("https://"));
    let shell = shell.with("ALL", servers.log().trim());
    let call =
        |words: &str| shell.run(&format!("allcall call $ALL probe.v1.Probe/{words} --protoset probe.pb --cacert $CA"));
    let connect = |words: &str| call(&format!("{words} --protocol connect"));

    let rows = connect("WhoAmI -H 'x-name: me' --show-metadata --timeout 1000s").exits(0).rows();
    assert_eq!(column(&rows, "/response/name"), ["me"; 4]);
    for left in column(&rows, "/trailers/x-timeout") {
        assert!((900_000..=1_000_000).contains(&left.parse().unwrap()), "{rows:?}");
    }
    let large = "eHh4".repeat(10_000);
    for flags in ["", "--gzip"] {
        let rows = connect(&format!(r#"Echo -d '{{"data":"{large}"}}' {flags}"#)).exits(0).rows();
        assert!(column(&rows, "/response/data") == [large.as_str(); 4]);
        let rows = connect(&format!(r#"Count -d '{{"size":3}}' -c 1 {flags}"#)).exits(0).rows();
        assert_eq!(column(&rows, "/response/name").concat(), "012-".repeat(4));
    }
    let rows = connect(r#"Fail -d '{"code":1,"message":"é 100%"}'"#).exits(1).rows();
    assert_eq!(
        (column(&rows, "/status"), column(&rows, "/message")),
        (vec!["CANCELLED".into(); 4], vec!["é 100%".into(); 4])
    );
    assert_eq!(column(&rows, "/details/0/name"), ["why"; 4]);
    let rows = connect(r#"Count -d '{"size":-1}' -c 1"#).exits(1).rows();
    assert_eq!(column(&rows, "/status").concat(), "-ABORTED".repeat(4));
    assert_eq!(column(&connect("Add").exits(1).rows(), "/status"), ["UNIMPLEMENTED"; 4]);

    // Reflection and other streams of requests need HTTP/2.
    let urls: Vec<String> = servers.log().trim().split(',').map(str::to_owned).collect();
    let at = |url: &str, words: &str| shell.run(&format!("allcall call {url} {words} --protocol connect --cacert $CA"));
    shell
        .write("questions", r#"{"fileContainingSymbol": "probe.v1.Probe"} {"fileContainingSymbol": "probe.v1.Empty"}"#);
    let ask = "grpc.reflection.v1.ServerReflection/ServerReflectionInfo --protoset probe.pb -d @questions";
    for (http1, http2) in [(&urls[0], &urls[1]), (&urls[2], &urls[3])] {
        assert_eq!(
            column(&at(http2, "probe.v1.Probe/WhoAmI -H 'x-name: me'").exits(0).rows(), "/response/name"),
            ["me"]
        );
        assert_eq!(column(&at(http2, ask).exits(0).rows(), "/seq"), ["0", "1", "-"]);
        unreached(at(http1, ask), "does not speak HTTP/2, which a stream of requests needs");
    }

    for message in column(&call("WhoAmI").exits(1).rows(), "/message") {
        assert!(message.contains("--protocol connect"), "{message}");
    }
}

#[test]
fn replies_that_grpcio_compresses_with_deflate_are_read() {
    let (mut python, port) = (tool("grpcio", "$GRPCIO_PYTHON"), free_port());
    let mut server =
        Process::start(python.arg(fixture("reaching/grpcio_peer.py")).args(["deflate", &port.to_string()]));
    server.wait_until(|server| server.log().contains("ready"));
    let call = |flags: &str| Shell::new().run(&format!("allcall call 127.0.0.1:{port} x.S/Echo --raw {flags}"));
    for flags in ["", "--gzip", "--protocol grpc-tonic"] {
        assert_eq!(column(&call(flags).exits(0).rows(), "/response"), ["A".repeat(8000)]);
    }
    let rows = call("--max-reply-size 1kB").exits(1).rows();
    assert!(rows[0]["message"].as_str().unwrap().starts_with("once decompressed"), "{rows:?}");
}

#[test]
fn an_http_error_shows_its_text_and_is_not_taken_for_a_lack_of_reflection() {
    let address = dead_address();
    let script = "require('http2').createServer((request, response) => {
          response.writeHead(Number(request.headers['x-status']), {'content-type': 'text/plain'});
          response.end('ask the\\n gatekeeper\\n');
        }).listen(process.argv[1].split(':')[1], '127.0.0.1')";
    let _server = listening(tool("reaching", "node").args(["-e", script, &address]), &address);
    for status in [302, 401, 404] {
        for words in ["call $A x.S/Echo --raw", "call $A x.S/Echo", "list $A", "describe $A x.S"] {
            let ran = Shell::new().with("A", &address).run(&format!("allcall {words} -H 'x-status: {status}'"));
            let said = format!("{}{}", ran.stdout, ran.stderr);
            let text = format!("HTTP {status} (text/plain) without a gRPC status: ask the gatekeeper");
            assert!(ran.code != 0 && said.contains(&text) && !said.contains("no server reflection"), "{ran:?}");
        }
    }
}
