//! What `-v` tells.

use crate::scripted::Scripted;
use crate::shell::Shell;
use allcall_tests::echo::{self, Behaviour, Echo};
use allcall_tests::servers::{Certificates, dead_address};
use regex_lite::Regex;

#[track_caller]
fn assert_tells(log: &str, patterns: &[&str]) {
    for pattern in patterns {
        assert!(Regex::new(pattern).unwrap().is_match(log), "`{pattern}` is not in:\n{log}");
    }
}

#[test]
fn it_tells_the_steps_of_a_dial() {
    let files = Certificates::generate();
    let tls = Some(echo::tls(&files.path("server.pem"), &files.path("server.key")));
    let server = Echo::start(Behaviour { tls, ..Behaviour::default() });
    let shell = Shell::new().with("CA", files.path("ca.pem")).with("P", server.port().to_string());
    assert_tells(
        &shell.run("allcall call localhost:$P x.S/Echo --raw --cacert $CA -v").exits(0).stderr,
        &[
            r"connection to localhost:\d+, after [0-9.]+.?s: localhost resolves to .*127\.0\.0\.1",
            r"connected to 127\.0\.0\.1:\d+",
            r"TLS 1\.3 with TLS13_\w+, ALPN h2",
            r"the certificate `CN=server` is for 127\.0\.0\.1, ::1, localhost, server\.test, from `CN=ca`, until 20\d\d-",
            r"attempt 1: x\.S/Echo to localhost:\d+ over grpc, with 0 bytes, within ",
            r"attempt 1: after [0-9.]+.?s: OK, with 0 bytes",
        ],
    );
    let ran = shell.run(&format!("allcall -v call localhost:$P x.S/Echo --raw --proxy me:hunter2@{}", dead_address()));
    assert_tells(&ran.stderr, &[r"going through the proxy 127\.0\.0\.1:\d+", r"UNAVAILABLE: .* \(not sent\)"]);
    assert!(!ran.exits(1).stderr.contains("hunter2"));
}

#[test]
fn it_tells_why_a_connection_takes_no_more_calls() {
    let server = Scripted::start();
    let shell = server.shell(["goaway\nsleep 200\nmessage hi\nok"]);
    let ran = shell.run("$CALL --requests in -v --authority app.test").exits(0);
    assert_tells(&ran.stderr, &["ready for calls to app.test", "no more calls: .*GOAWAY"]);
}

#[test]
fn it_tells_headers_without_their_secrets_and_changes_no_row() {
    let server = Scripted::start();
    let shell = server.shell([
        "header set-cookie: hunter4\nheader x-a: 1\nmessage hi\ntrailers grpc-status: 0 | x-b: 2 | x-seen: hunter2",
        "trailers grpc-status: 5 | grpc-message: %1B[2J",
    ]);
    let flags =
        "-v -c 1 --token-command 'echo hunter2' -H 'X-Api-Key: hunter3' -H 'x-own: Basic hunter5' -H 'x-team: blue'";
    for kind in ["", "--stream"] {
        let ran = shell.run(&format!("$CALL --requests in {flags} {kind}")).exits(1);
        assert_tells(
            &ran.stderr,
            &[
                r"attempt 1: request header authorization: \*\*\*",
                "attempt 1: request header x-team: blue",
                "attempt 1: header x-a: 1",
                "attempt 1: trailer x-b: 2",
                r"attempt 2: after .*: NOT_FOUND: \\u001b\[2J",
            ],
        );
        assert!(!ran.stderr.contains("hunter") && !ran.stdout.contains("x-a"), "{ran:?}");
    }
}
