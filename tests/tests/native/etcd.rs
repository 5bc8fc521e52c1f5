//! A real etcd, whose gRPC and TLS are Go's.

use crate::checks::*;
use allcall::{Batch, Call, Client, ClientBuilder, Code, Hint, Outcome, encode, encode_all};
use allcall_tests::servers::{Certificates, Etcd, EtcdTls};
use std::net::{Ipv4Addr, TcpListener};

const STATUS: &str = "etcdserverpb.Maintenance/Status";

/// A `PutRequest`, or without its value a `RangeRequest`.
#[derive(prost::Message)]
struct Entry {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(string, tag = "2")]
    value: String,
}

#[derive(prost::Message)]
struct RangeResponse {
    #[prost(message, repeated, tag = "2")]
    kvs: Vec<KeyValue>,
}

#[derive(prost::Message)]
struct KeyValue {
    #[prost(string, tag = "5")]
    value: String,
}

async fn status(builder: ClientBuilder, etcd: &Etcd) -> Outcome {
    builder.build().unwrap().call(Call::new(&etcd.address, STATUS, "")).await
}

async fn put_and_read_back(client: &Client, address: &str, count: u32) {
    let entries: Vec<_> = (0..count).map(|n| Entry { key: format!("key{n}"), value: format!("value{n}") }).collect();
    client.responses(Batch::new(address, "etcdserverpb.KV/Put", encode_all(&entries)).unwrap()).await.unwrap();
    let keys: Vec<_> = entries.iter().map(|entry| Entry { key: entry.key.clone(), ..Entry::default() }).collect();
    let outcomes = client.gather(Batch::new(address, "etcdserverpb.KV/Range", encode_all(&keys)).unwrap()).await;
    let values = outcomes.iter().map(|outcome| outcome.decode::<RangeResponse>().unwrap().kvs.remove(0).value);
    assert!(values.eq(entries.into_iter().map(|entry| entry.value)));
}

#[tokio::test]
async fn two_thousand_keys_go_in_and_come_back_in_order_over_one_connection() {
    let etcd = Etcd::start();
    // A door that lets one connection through, and then refuses all others.
    let door = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let (address, behind) = (door.local_addr().unwrap().to_string(), etcd.address.clone());
    door.set_nonblocking(true).unwrap();
    tokio::spawn(async move {
        let (mut outside, _) = tokio::net::TcpListener::from_std(door)?.accept().await?;
        tokio::io::copy_bidirectional(&mut outside, &mut tokio::net::TcpStream::connect(behind).await?).await
    });
    put_and_read_back(&Client::new(), &address, 2000).await;
}

#[tokio::test]
async fn large_replies_arrive_while_the_window_changes() {
    let (etcd, client) = (Etcd::start(), Client::new());
    let entry = Entry { key: "big".into(), value: "x".repeat(1 << 20) };
    assert_ok(&client.call(Call::new(&etcd.address, "etcdserverpb.KV/Put", encode(&entry))).await);
    let key = encode(&Entry { key: entry.key, ..Entry::default() });
    for count in [1, 80, 2, 20] {
        let batch = Batch::new(&etcd.address, "etcdserverpb.KV/Range", vec![key.clone(); count]).unwrap();
        for outcome in client.gather(batch).await {
            assert!(outcome.decode::<RangeResponse>().unwrap().kvs[0].value == entry.value);
        }
    }
}

#[tokio::test]
async fn a_cluster_with_a_stopped_and_a_frozen_member_gives_a_row_for_each() {
    let mut members = Etcd::cluster(3);
    members[1].process.kill();
    members[2].process.signal("STOP");
    let addresses: Vec<_> = members.iter().map(|member| &member.address).collect();
    let client = Client::new().with(|options| options.timeout(2 * AMPLE));
    let outcomes = client.gather(Batch::new(addresses, STATUS, "").unwrap()).await;
    let rows: Vec<_> = outcomes.iter().map(|outcome| (outcome.code(), outcome.sent)).collect();
    assert_eq!(rows, [(Code::Ok, true), (Code::Unavailable, false), (Code::DeadlineExceeded, false)]);
}

#[tokio::test]
async fn tls_carries_more_calls_than_the_server_has_streams() {
    let files = Certificates::generate();
    let etcd = Etcd::start_with(EtcdTls::Server(&files));
    let client = Client::builder().ca_file(files.path("ca.pem")).build().unwrap();
    put_and_read_back(&client.with(|options| options.concurrency(600)), &etcd.address, 600).await;
    assert_hinted(&status(Client::builder(), &etcd).await, Hint::UseTls);
}

#[tokio::test]
async fn tls_to_a_plaintext_member_has_a_hint() {
    assert_hinted(&status(Client::builder().insecure(true), &Etcd::start()).await, Hint::UsePlaintext);
}

#[tokio::test]
async fn mutual_tls_needs_a_certificate_from_the_right_authority() {
    let (files, others) = (Certificates::generate(), Certificates::generate());
    let etcd = Etcd::start_with(EtcdTls::Mutual(&files));
    let trusting = || Client::builder().ca_file(files.path("ca.pem"));
    let identified = |by: &Certificates| trusting().identity_files(by.path("client.pem"), by.path("client.key"));
    assert_ok(&status(identified(&files), &etcd).await);
    assert_hinted(&status(trusting(), &etcd).await, Hint::GiveIdentity);
    assert_unreached(&status(identified(&others), &etcd).await, "the client certificate");
}

#[tokio::test]
async fn the_p521_certificate_of_auto_tls_can_be_skipped_or_checked() {
    let etcd = Etcd::start_with(EtcdTls::Auto);
    assert_ok(&status(Client::builder().insecure(true), &etcd).await);
    assert_hinted(&status(Client::builder().tls(true), &etcd).await, Hint::GiveCaCertificate);

    let mut openssl = allcall_tests::servers::tool("servers", "openssl");
    let shown = openssl.args(["s_client", "-connect", &etcd.address]).output().unwrap();
    assert_ok(&status(Client::builder().ca_pem(shown.stdout), &etcd).await);
}
