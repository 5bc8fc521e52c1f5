//! Forward proxies: tinyproxy for HTTP's CONNECT, and microsocks for SOCKS5.

use super::{is_isolated, listening, unreached};
use crate::shell::Shell;
use allcall_tests::echo::{self, Behaviour, Echo, Proxy};
use allcall_tests::servers::{Certificates, Process, tool};
use std::process::Command;

/// Starts a proxy that alone knows the name `server.test`.
fn proxy(shell: &Shell, program: &str, arguments: &str, port: u16) -> Process {
    shell.write("hosts", "192.0.2.1 server.test\n");
    let mut command = Command::new("unshare");
    command.args(["--mount", "sh", "-c", r#"mount --bind hosts /etc/hosts && exec "$@""#, "sh"]);
    command.arg(tool("reaching", program).get_program()).args(arguments.split(' ')).current_dir(shell.path(""));
    listening(&mut command, &format!("127.0.0.1:{port}"))
}

fn tinyproxy(shell: &Shell, port: u16, settings: &str) -> Process {
    shell.write(&format!("{port}.conf"), format!("Listen 127.0.0.1\nPort {port}\nLogLevel Connect\n{settings}\n"));
    proxy(shell, "tinyproxy", &format!("-d -c {port}.conf"), port)
}

#[test]
fn calls_go_through_a_connect_proxy_or_a_socks_proxy() {
    if !is_isolated() {
        return;
    }
    let files = Certificates::generate();
    let tls = Some(echo::tls(&files.path("server.pem"), &files.path("server.key")));
    let plain = Echo::start_on(["192.0.2.1:9000"], Behaviour::default());
    let _secure = Echo::start_on(["192.0.2.1:443"], Behaviour { tls, ..Behaviour::default() });
    let shell = Shell::new().with("CA", files.path("ca.pem"));
    let _proxies = [
        tinyproxy(&shell, 3128, ""),
        tinyproxy(&shell, 3129, "BasicAuth me hunter2\nConnectPort 443\nConnectPort 9000\nConnectPort 1"),
        proxy(&shell, "microsocks", "-i 127.0.0.1 -p 1080", 1080),
        proxy(&shell, "microsocks", "-i 127.0.0.1 -p 1081 -u me -P hunter2@/", 1081),
    ];
    let call = |words: &str| shell.run(&format!("allcall call {words} x.S/Echo --raw"));
    unreached(call("http://server.test:9000"), "the name does not resolve");

    for url in [
        "127.0.0.1:3128",
        "http://me:hunter2@localhost:3129/",
        "socks5://127.0.0.1",
        "socks5h://me:hunter2%40%2F@127.0.0.1:1081",
    ] {
        call(&format!("http://server.test:9000,http://192.0.2.1:9000 --proxy {url}")).exits(0);
        call(&format!("server.test --cacert $CA --proxy {url}")).exits(0);
        call(&format!("server.test --cacert $CA --proxy {url} --protocol grpc-tonic")).exits(0);
        unreached(call(&format!("http://server.test:1 --proxy {url}")), "cannot reach the server");
        let message = unreached(call(&format!("server.test --proxy {url}")), "not from a trusted authority");
        assert!(message.contains("server.test:443 through the proxy") && !message.contains("hunter2"), "{message}");
    }
    assert_eq!(plain.tally().started, 8);

    let silent = Proxy::silent();
    for (flags, cause) in [
        ("127.0.0.1:1", "the proxy 127.0.0.1:1 cannot be reached: Connection refused"),
        ("proxy.test:1", "the proxy proxy.test:1 cannot be reached: the name does not resolve"),
        ("127.0.0.1:3129", "the proxy 127.0.0.1:3129 requires a user name and password"),
        ("me:hunter3@127.0.0.1:3129", "the proxy 127.0.0.1:3129 refused the user name and password"),
        ("me:hunter2@127.0.0.1:3129", "the proxy 127.0.0.1:3129 refused to open a tunnel: HTTP 403"),
        ("socks5://127.0.0.1:1081", "the proxy 127.0.0.1:1081 requires a user name and password"),
        ("socks5://me:hunter3@127.0.0.1:1081", "the proxy 127.0.0.1:1081 refused the user name and password"),
        ("http://127.0.0.1:1080", "the proxy 127.0.0.1:1080 does not answer in HTTP"),
        (&format!("{} --connect-timeout 300ms", silent.address), "to reach the server (--connect-timeout)"),
    ] {
        let message = unreached(call(&format!("http://server.test:2 --proxy {flags}")), cause);
        assert!(!message.contains("hunter"), "{message}");
    }
    assert!(
        !call("server.test --proxy ftp://me:hunter2@a").refuses("must start with http://").stderr.contains("hunter2")
    );
}

#[test]
fn variables_name_the_proxy_except_for_loopback() {
    if !is_isolated() {
        return;
    }
    let _server = Echo::start_on(["192.0.2.1:9000", "127.0.0.1:9000"], Behaviour::default());
    let shell = Shell::new().with("LIVE", "http://127.0.0.1:3128").with("DEAD", "http://127.0.0.1:1");
    let _proxy = tinyproxy(&shell, 3128, "");
    let call = |variables: &str, words: &str| {
        shell.run(&format!("{variables} allcall call {words} x.S/Echo --raw --plaintext"))
    };
    for variables in
        ["HTTPS_PROXY=$LIVE", "https_proxy=$LIVE", "grpc_proxy=$LIVE HTTPS_PROXY=$DEAD", "ALLCALL_PROXY=$LIVE"]
    {
        call(variables, "server.test:9000").exits(0);
    }
    call("HTTPS_PROXY=$DEAD NO_PROXY=.test", "server.test:9000 --proxy $LIVE").exits(0);
    call("HTTPS_PROXY=$DEAD", "127.0.0.1:9000,localhost:9000").exits(0);
    call("HTTPS_PROXY=$DEAD", "192.0.2.1:9000 --proxy none").exits(0);
    call("HTTPS_PROXY=$DEAD NO_PROXY=192.0.2.0/24", "192.0.2.1:9000").exits(0);
    unreached(call("HTTPS_PROXY=$LIVE no_proxy=server.test", "server.test:9000"), "the name does not resolve");
    unreached(call("", "127.0.0.1:9000 --proxy $DEAD"), "the proxy 127.0.0.1:1 cannot be reached");
    let message =
        unreached(call("HTTPS_PROXY=$DEAD", "192.0.2.1:9000"), "127.0.0.1:1 (from HTTPS_PROXY) cannot be reached");
    assert!(message.ends_with("(--proxy none connects directly)"), "{message}");
}

#[test]
fn the_connection_to_a_proxy_may_use_tls() {
    if !is_isolated() {
        return;
    }
    let (files, _server) = (Certificates::generate(), Echo::start_on(["192.0.2.1:9000"], Behaviour::default()));
    let shell = Shell::new().with("CA", files.path("ca.pem"));
    let _proxy = tinyproxy(&shell, 3128, "");
    let front = "const read = require('fs').readFileSync;
        require('tls').createServer({cert: read('server.pem'), key: read('server.key')}, (client) => {
          require('stream').pipeline(client, require('net').connect(3128, '127.0.0.1'), client, () => {});
        }).listen(443, '127.0.0.1')";
    let _front = listening(tool("reaching", "node").args(["-e", front]).current_dir(files.path("")), "127.0.0.1:443");
    let call = "allcall call http://server.test:9000 x.S/Echo --raw --proxy https://localhost";
    shell.run(&format!("SSL_CERT_FILE=$CA {call}")).exits(0);
    unreached(
        shell.run(call),
        "the proxy localhost:443 cannot be reached: the server's certificate is not from a trusted",
    );
}
