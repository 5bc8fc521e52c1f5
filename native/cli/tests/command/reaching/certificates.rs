//! Certificates and keys from openssl and keytool, each tried by the command and by grpcio.

use super::unreached;
use crate::shell::Shell;
use allcall_tests::echo::{self, Behaviour, Echo};
use allcall_tests::servers::{Certificates, Process, fixture, tool};

const TAKEN: &str = "";

/// Each case of `make-certificates`, whether grpcio takes it, and the words with which the command refuses it.
const CASES: [(&str, bool, &str); 47] = [
    ("plain", true, TAKEN),
    ("sha512", true, TAKEN),
    ("p384-sha512", true, TAKEN),
    ("p521", false, TAKEN),
    ("p521-tls12", true, TAKEN),
    ("ed25519", false, TAKEN),
    ("rsa8192", true, TAKEN),
    ("rsa-pss", true, TAKEN),
    ("leaf-marked-as-authority", true, TAKEN),
    ("critical-policies", true, TAKEN),
    ("common-name-only", true, TAKEN),
    ("no-extensions", true, TAKEN),
    ("ip-as-dns-name", true, TAKEN),
    ("short-wildcard", true, TAKEN),
    ("trusted-form", true, TAKEN),
    ("der-authority", false, TAKEN),
    ("leaf-as-authority", true, TAKEN),
    ("self-signed", true, TAKEN),
    ("chain", true, TAKEN),
    ("other-authority", false, "is not from a trusted authority, but from `CN=authority`"),
    ("forged-authority", false, "is not from a trusted authority"),
    ("other-name", false, "is not for db.test, but for other.test"),
    ("expired", false, "expired"),
    ("for-clients", false, "is not meant for a server"),
    ("signed-by-a-leaf", false, "is signed by one that is not marked as an authority"),
    ("outside-constraints", false, "has a name that its authority may not vouch for"),
    ("critical-unknown", false, "unsupported critical extension"),
    ("sha1", true, "is signed with SHA-1, which can be forged"),
    ("rsa1024", true, "the server's certificate has an RSA key of 1024 bits"),
    ("rsa1024-authority", true, "the server's authority has an RSA key of 1024 bits"),
    ("client-p521", true, TAKEN),
    ("client-rsa8192", true, TAKEN),
    ("client-ed25519", true, TAKEN),
    ("client-traditional", true, TAKEN),
    ("client-no-point", true, TAKEN),
    ("client-no-extensions", true, TAKEN),
    ("client-aes", false, TAKEN),
    ("client-3des", false, TAKEN),
    ("client-old-form", false, "encrypted with a passphrase in OpenSSL's old form; convert it with"),
    ("client-rsa1024", true, "it must be RSA of 2048 to 8192 bits"),
    ("p12", false, TAKEN),
    ("p12-open", false, TAKEN),
    ("p12-legacy", false, "a PKCS #12 file that is encrypted with a passphrase by an old cipher; convert it with"),
    ("keytool", false, TAKEN),
    ("keytool-as-pem", true, TAKEN),
    ("keytool-truststore", false, TAKEN),
    ("keytool-jks", false, "it is a Java keystore (JKS); convert it with"),
];

#[test]
fn a_certificate_that_grpcio_takes_is_taken_or_refused_in_words() {
    let shell = Shell::new().with("MAKE", fixture("reaching/make-certificates"));
    let shell = shell.with("PEER", fixture("reaching/grpcio_peer.py"));
    let shell = shell.with("PYTHON", tool("servers reaching grpcio", "$GRPCIO_PYTHON").get_program());
    assert_eq!(shell.run("$MAKE >&2 && ls").exits(0).stdout.lines().count(), CASES.len());
    let mut node = tool("reaching", "node");
    let mut servers = Process::start(node.arg(fixture("reaching/tls_servers.cjs")).current_dir(shell.path("")));
    servers.wait_until(|servers| servers.log().contains("ready"));
    let by_grpcio = shell.run("$PYTHON $PEER call").exits(0).stdout;

    let call = |case: &str, flags: &str| {
        let name = if case.starts_with("ip-") { "127.0.0.1" } else { "db.test" };
        shell.run(&format!("cd {case}; allcall call 127.0.0.1:$(<port) x.S/Echo --raw --servername {name} {flags}"))
    };
    let mut faults = Vec::new();
    for (case, grpcio_takes, refusal) in CASES {
        let has = |file| shell.path(case).join(file).exists();
        let identity = match (has("client.p12"), has("client.pem")) {
            (true, _) => "--cert client.p12",
            (false, true) => "--cert client.pem --key client.key",
            (false, false) => "",
        };
        let passphrase = if case == "p12-open" { "" } else { "--passphrase sesame" };
        let ran = call(case, &format!("--cacert ca.pem {identity} {passphrase}"));
        if (ran.code == 0) != (refusal == TAKEN) || !format!("{}{}", ran.stdout, ran.stderr).contains(refusal) {
            faults.push(format!("{case}: {}{}", ran.stdout, ran.stderr));
        }
        if by_grpcio.split_whitespace().any(|taken| taken == case) != grpcio_takes {
            faults.push(format!("{case}: grpcio's answer is not {grpcio_takes}"));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));

    for (case, identity) in [("p12", "--cert client.p12"), ("client-aes", "--cert client.pem --key client.key")] {
        call(case, identity).refuses("encrypted with a passphrase; give it with --passphrase");
        let wrong = call(case, &format!("{identity} --passphrase hunter2")).refuses("the passphrase is wrong");
        assert!(!wrong.stderr.contains("hunter2"));
        call(case, &format!("{identity} --cacert ca.pem --passphrase @<(echo sesame)")).exits(0);
    }
    let trusting = |file| {
        let call = "allcall call 127.0.0.1:$(<self-signed/port) x.S/Echo --raw --servername db.test";
        shell.run(&format!("SSL_CERT_FILE={file} {call}"))
    };
    trusting("self-signed/ca.pem").exits(0);
    unreached(trusting("plain/ca.pem"), "not from a trusted authority");
    unreached(trusting("missing.pem"), "cannot use the SSL_CERT_FILE missing.pem: No such file");
    unreached(trusting("plain/ca.key"), "cannot use the SSL_CERT_FILE plain/ca.key: it must be PEM");
}

#[test]
fn tls_secrets_go_to_the_key_log_file() {
    let files = Certificates::generate();
    let tls = Some(echo::tls(&files.path("server.pem"), &files.path("server.key")));
    let server = Echo::start(Behaviour { tls, ..Behaviour::default() });
    let shell = Shell::new().with("SSLKEYLOGFILE", "keys");
    shell.run(&format!("allcall call {} x.S/Echo --raw --insecure", server.address())).exits(0);
    let line = regex_lite::Regex::new("(?m)^CLIENT_TRAFFIC_SECRET_0 [0-9a-f]{64} [0-9a-f]{64,96}$").unwrap();
    assert_eq!(line.find_iter(&shell.read("keys")).count(), 1);
}
