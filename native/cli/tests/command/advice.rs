//! The libraries give typed hints, and only the command names its flags.

use crate::shell::Shell;
use allcall_tests::echo::{self, Behaviour, Echo, Proxy};
use allcall_tests::servers::{Certificates, tool};
use regex_lite::Regex;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

fn rust_files(folder: &Path, found: &mut Vec<PathBuf>) {
    for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() && !["cli", "node_modules", "target", "tests"].iter().any(|name| path.ends_with(name)) {
            rust_files(&path, found);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            found.push(path);
        }
    }
}

#[test]
fn no_library_names_a_flag_of_the_command() {
    let flag = Regex::new(r"--[a-z][a-z0-9_-]*").unwrap();
    let each = "for words in call list describe 'graph run' 'graph show' xla demo worker ui";
    let help = Shell::new().run(&format!("set -e; {each}; do allcall $words --help; done")).exits(0).stdout;
    let flags: BTreeSet<&str> = flag.find_iter(&help).map(|found| found.as_str()).collect();
    assert!(flags.contains("--cacert") && flags.contains("--listen"));

    let mut files = Vec::new();
    for folder in ["core", "native", "transports", "wasm"] {
        rust_files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(folder), &mut files);
    }
    assert!(files.iter().any(|file| file.ends_with("hint.rs")));
    for file in files {
        let source = std::fs::read_to_string(&file).unwrap();
        for line in source.lines().filter(|line| !line.trim_start().starts_with("//")) {
            assert!(!flag.find_iter(line).any(|found| flags.contains(found.as_str())), "{}: {line}", file.display());
        }
    }
}

#[test]
fn a_failed_dial_names_the_flag_that_mends_it() {
    let files = Certificates::generate();
    let for_clients = "req -x509 -key server.key -subj /CN=a -CA ca.pem -CAkey ca.key -out misused.pem \
        -addext basicConstraints=CA:FALSE -addext extendedKeyUsage=clientAuth";
    let mut openssl = tool("servers", "openssl");
    assert!(openssl.args(for_clients.split_whitespace()).current_dir(files.path("")).status().unwrap().success());
    let [secure, misused] = ["server.pem", "misused.pem"].map(|certificate| {
        let tls = echo::tls(&files.path(certificate), &files.path("server.key"));
        Echo::start(Behaviour { tls: Some(tls), ..Behaviour::default() })
    });
    let (plain, silent, http1) = (Echo::healthy(), Proxy::silent(), Proxy::saying(b"HTTP/1.1 400 Bad Request\r\n\r\n"));
    let shell = Shell::new().with("CA", files.path("ca.pem"));
    for (address, flags, advice) in [
        (secure.address(), "", "try --tls, or an https:// address"),
        (secure.address(), "--tls", "give the authority's with --cacert, or skip the check with --insecure"),
        (secure.address(), "--cacert $CA --servername other.test", "give a name that it has with --servername"),
        (secure.address(), "--protocol grpc-web", "it may expect TLS (--tls), or only speak gRPC (--protocol grpc)"),
        (misused.address(), "--cacert $CA", "have it replaced, or skip the check with --insecure"),
        (plain.address(), "--tls", "try --plaintext, or an http:// address"),
        (&http1.address, "", "try --protocol grpc-web"),
        (&silent.address, "--connect-timeout 100ms", "HTTP/2 settings (--connect-timeout)"),
    ] {
        // With and without reflection, which reports the failure in its own words.
        for command in
            [format!("call {address} t.S/M --raw"), format!("call {address} t.S/M"), format!("list {address}")]
        {
            let ran = shell.run(&format!("allcall {command} {flags}"));
            assert!(ran.code != 0 && format!("{}{}", ran.stdout, ran.stderr).contains(advice), "{ran:?}");
        }
    }
    shell.run("allcall call localhost:1 t.S/M --raw --servername 'a b'").refuses("(--servername)");
}
