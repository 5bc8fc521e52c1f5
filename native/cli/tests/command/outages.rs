//! A table that is read while no server can give the schema.

use crate::schemas::serve;
use crate::shell::{Shell, column, rows, wait_until};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::time::Duration;

const CALL: &str = "allcall call $GATE shop.Shop/Echo --requests - --input-format csv --ignore-unknown-columns -o out";

/// Adds `$GATE`, which leads to `$A` while the file `up` exists, and otherwise drops each connection.
fn with_gate(shell: Shell) -> Shell {
    let (server, up) = (shell.run("printf $A").stdout.trim().to_owned(), shell.path("up"));
    let gate = TcpListener::bind("127.0.0.1:0").unwrap();
    let shell = shell.with("GATE", gate.local_addr().unwrap().to_string());
    std::thread::spawn(move || {
        for near in gate.incoming().map_while(Result::ok).filter(|_| up.exists()) {
            let far = TcpStream::connect(&server).unwrap();
            for (mut from, mut to) in [(near.try_clone().unwrap(), far.try_clone().unwrap()), (far, near)] {
                std::thread::spawn(move || std::io::copy(&mut from, &mut to).and_then(|_| to.shutdown(Shutdown::Both)));
            }
        }
    });
    shell
}

/// Pipes in `start` during an outage, and then more rows until `is_over`. The file `in` gets a copy.
fn outlast(shell: &Shell, start: &str, is_over: impl Fn() -> bool) {
    let mut running = shell.start(&format!("tee -p in > >({CALL} 2> errors; echo $? > status)"));
    running.send(start);
    wait_until("a failed row", || shell.read("out").ends_with('\n'));
    shell.write("up", "");
    wait_until("the server to be found", || {
        running.send("more,2\n");
        std::thread::sleep(Duration::from_millis(100));
        is_over()
    });
    running.close_stdin();
    wait_until("the end", || shell.read("status").ends_with('\n'));
    running.finish();
}

#[test]
fn nothing_is_sent_under_a_header_that_the_schema_does_not_confirm() {
    let (shell, _server) = serve(&[]);
    let shell = with_gate(shell);
    let has_sent = || shell.read("out").contains("\"code\":0");
    outlast(&shell, "Queries,March\nexample_field,count\napple,1\n", || has_sent() || shell.path("status").exists());
    assert!(!has_sent() && shell.read("errors").contains("line 1: this line was taken as the header"));
    assert_eq!(shell.read("status"), "2\n");

    shell.run(&format!("{CALL} --resume < in")).exits(0);
    let (whole, input) = (shell.read("out"), shell.read("in"));
    let sent = Vec::from_iter(input.lines().skip(2).map(|line| line.split(',').next().unwrap()));
    assert_eq!(column(&rows(&whole), "/response/exampleField"), sent);

    shell.run(&format!("rm up; {CALL} --resume < in")).refuses("a header on line 2");
    assert_eq!(shell.read("out"), whole);
}

#[test]
fn a_pipe_under_a_good_header_outlasts_an_outage() {
    let (shell, _server) = serve(&[]);
    let shell = with_gate(shell);
    outlast(&shell, "example_field,count\napple,1\n", || shell.read("out").contains("\"code\":0"));
    assert_eq!(shell.read("status"), "1\n");
    assert_eq!(rows(&shell.read("out")).last().unwrap()["response"]["count"], 2);
}
