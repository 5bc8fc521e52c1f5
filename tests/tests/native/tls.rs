//! Certificates as people make them, and the mistakes that they make with them.

use crate::checks::*;
use allcall::{Client, ClientBuilder, Hint, Outcome};
use allcall_tests::echo::{self, Behaviour, Echo};
use allcall_tests::servers::{Certificates, tool};
use std::net::Ipv4Addr;
use std::path::PathBuf;
use tempfile::TempDir;

fn serving(certificate: PathBuf, key: PathBuf) -> Echo {
    Echo::start(Behaviour { tls: Some(echo::tls(&certificate, &key)), ..Behaviour::default() })
}

async fn call_with(builder: ClientBuilder, server: &Echo) -> Outcome {
    call(&builder.build().unwrap(), server.address()).await
}

/// A server with the certificate of a one-line `openssl req -x509`, and that certificate.
fn self_signed(folder: &TempDir, arguments: &str) -> (Echo, PathBuf) {
    let line = format!("req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem {arguments}");
    let made = tool("servers", "openssl").args(line.split_whitespace()).current_dir(folder).output().unwrap();
    assert!(made.status.success(), "{}", String::from_utf8_lossy(&made.stderr));
    (serving(folder.path().join("cert.pem"), folder.path().join("key.pem")), folder.path().join("cert.pem"))
}

#[tokio::test]
async fn tls_against_plaintext_has_a_hint_in_both_directions() {
    let files = Certificates::generate();
    let secure = serving(files.path("server.pem"), files.path("server.key"));
    assert_hinted(&call_with(Client::builder(), &secure).await, Hint::UseTls);
    assert_hinted(&call_with(Client::builder().insecure(true), &Echo::healthy()).await, Hint::UsePlaintext);
}

#[tokio::test]
async fn a_certificate_needs_a_trusted_authority_and_the_right_name() {
    let (files, others) = (Certificates::generate(), Certificates::generate());
    let server = serving(files.path("server.pem"), files.path("server.key"));
    let trusting = || Client::builder().ca_file(files.path("ca.pem"));
    assert_ok(&call_with(trusting(), &server).await);
    assert_ok(&call_with(trusting().server_name("server.test"), &server).await);
    assert_ok(&call_with(Client::builder().insecure(true), &server).await);
    assert_hinted(&call_with(trusting().server_name("other.test"), &server).await, Hint::GiveServerName);
    assert_hinted(&call_with(Client::builder().tls(true), &server).await, Hint::GiveCaCertificate);
    assert_hinted(&call_with(Client::builder().ca_file(others.path("ca.pem")), &server).await, Hint::GiveCaCertificate);
}

#[tokio::test]
async fn a_self_signed_certificate_can_be_its_own_authority() {
    let folders = [(); 2].map(|()| TempDir::new().unwrap());
    let names = "-subj /CN=ignored.test -addext subjectAltName=DNS:app.test";
    let [(server, certificate), (impostor, _)] = folders.each_ref().map(|folder| self_signed(folder, names));
    let trusting = || Client::builder().ca_file(&certificate);
    assert_ok(&call_with(trusting().server_name("app.test"), &server).await);
    assert_hinted(&call_with(trusting(), &server).await, Hint::GiveServerName);
    assert_hinted(&call_with(trusting().server_name("ignored.test"), &server).await, Hint::GiveServerName);
    assert_hinted(&call_with(trusting().server_name("app.test"), &impostor).await, Hint::GiveCaCertificate);
}

#[tokio::test]
async fn a_self_signed_certificate_may_have_only_a_common_name() {
    let folder = TempDir::new().unwrap();
    let (server, certificate) = self_signed(&folder, "-subj /O=other.test/CN=localhost");
    let client = Client::builder().ca_file(&certificate).build().unwrap();
    assert_ok(&call(&client, format!("localhost:{}", server.port())).await);
    for name in ["local", "other.test"] {
        let builder = Client::builder().ca_file(&certificate).server_name(name);
        assert_hinted(&call_with(builder, &server).await, Hint::GiveServerName);
    }
}

#[tokio::test]
async fn a_server_need_not_negotiate_alpn() {
    let files = Certificates::generate();
    for (protocols, hint) in [(vec![], None), (vec![b"http/1.1".to_vec()], Some(Hint::UseGrpcWeb))] {
        let mut tls = echo::tls(&files.path("server.pem"), &files.path("server.key"));
        tls.alpn_protocols = protocols;
        let server = Echo::start(Behaviour { tls: Some(tls), ..Behaviour::default() });
        let outcome = call_with(Client::builder().ca_file(files.path("ca.pem")), &server).await;
        hint.map_or_else(|| assert_ok(&outcome), |hint| assert_hinted(&outcome, hint));
    }
}

#[tokio::test]
async fn each_ip_checks_the_certificate_against_the_name() {
    let files = Certificates::generate();
    let tls = Some(echo::tls(&files.path("server.pem"), &files.path("server.key")));
    // The certificate does not list this IP.
    let server = Echo::start_on(["127.0.0.2:0"], Behaviour { tls, ..Behaviour::default() });
    let resolver = |_| async { Ok(vec![Ipv4Addr::new(127, 0, 0, 2).into()]) };
    let client = Client::builder().ca_file(files.path("ca.pem")).resolver(resolver).build().unwrap();
    assert_ok(&call(&client, &client.each_ip([format!("server.test:{}", server.port())]).await[0]).await);
    assert_hinted(&call(&client, server.address()).await, Hint::GiveServerName);
}

#[tokio::test]
async fn a_certificate_saved_on_windows_reads_the_same() {
    let files = Certificates::generate();
    let server = serving(files.path("server.pem"), files.path("server.key"));
    let saved = format!("\u{feff}{}", std::fs::read_to_string(files.path("ca.pem")).unwrap().replace('\n', "\r\n"));
    assert_ok(&call_with(Client::builder().ca_pem(saved), &server).await);
}

#[test]
fn files_that_cannot_be_used_are_refused_by_name() {
    let files = Certificates::generate();
    let identity = |certificate, key| Client::builder().identity_files(files.path(certificate), files.path(key));
    for (builder, words) in [
        (Client::builder().ca_file(files.path("none.pem")), "none.pem: No such file"),
        (Client::builder().ca_file(files.path("ca.key")), "ca.key: it must be PEM"),
        (Client::builder().ca_file("/dev/zero"), "larger than 16 MiB"),
        (identity("client.pem", "client.pem"), "client.pem: it must be PEM, with a `PRIVATE KEY`"),
        (identity("client.pem", "server.key"), "server.key: it does not belong to the client certificate"),
        (Client::builder().server_name("app.test:443"), "without a port"),
    ] {
        let error = builder.build().unwrap_err();
        assert!(error.message().contains(words), "{error}");
    }
}
