//! The stock clients against etcd and traefik, which share no code with them.

use allcall::{Batch, Call, Client, Code, Dispatcher, Event, Outcome, encode, encode_all};
use allcall_tests::servers::{Certificates, Etcd, EtcdTls, Traefik};
use futures_util::StreamExt;
use prost::Message;

const PUT: &str = "etcdserverpb.KV/Put";

/// `PutRequest`, and without a value also `RangeRequest` and `WatchCreateRequest`.
#[derive(Message)]
struct Put {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(string, tag = "2")]
    value: String,
}

#[derive(Message)]
struct RangeResponse {
    #[prost(message, repeated, tag = "2")]
    found: Vec<KeyValue>,
}

#[derive(Message)]
struct KeyValue {
    #[prost(string, tag = "5")]
    value: String,
}

#[derive(Message)]
struct WatchRequest {
    #[prost(message, optional, tag = "1")]
    create: Option<Put>,
}

fn put(key: impl ToString, value: impl ToString) -> Put {
    Put { key: key.to_string(), value: value.to_string() }
}

/// Writes and reads back, meets an error, and watches a change.
async fn exercise(client: &Dispatcher, address: &str) {
    let (puts, ranges): (Vec<_>, Vec<_>) = (0..300).map(|key| (put(key, 2 * key), put(key, ""))).unzip();
    let client = client.with(|options| options.concurrency(32));
    client.responses(Batch::new(address, PUT, encode_all(&puts)).unwrap()).await.unwrap();
    let read = client.gather(Batch::new(address, "etcdserverpb.KV/Range", encode_all(&ranges)).unwrap()).await;
    for (outcome, put) in read.iter().zip(&puts) {
        assert_eq!(outcome.decode::<RangeResponse>().unwrap().found[0].value, put.value);
    }

    let keyless = client.call(Call::new(address, PUT, "")).await;
    assert_eq!((keyless.code(), keyless.message()), (Code::InvalidArgument, "etcdserver: key is not provided"));

    let mut events = client.streams([watch(address)]);
    assert!(matches!(events.next().await, Some(Event::Message(_))));
    assert!(client.call(Call::new(address, PUT, encode(&put("watched", "news")))).await.is_ok());
    let Some(Event::Message(change)) = events.next().await else { panic!("the watch ended") };
    assert!(change.response.ends_with(b"news"));
}

fn watch(address: &str) -> Call {
    Call::new(address, "etcdserverpb.Watch/Watch", encode(&WatchRequest { create: Some(put("watched", "")) }))
}

#[track_caller]
fn assert_unavailable(outcome: &Outcome, hint: &str) {
    assert!(outcome.code() == Code::Unavailable && outcome.message().contains(hint), "{outcome:?}");
}

#[tokio::test]
async fn grpc_web_reaches_etcd_through_traefik() {
    let etcd = Etcd::start();
    let traefik = Traefik::start(&etcd.address);
    let client = Client::builder().protocol("grpc-web").build().unwrap();
    exercise(&client, &traefik.address).await;

    let mut events = client.streams([watch(&traefik.address)]);
    assert!(matches!(events.next().await, Some(Event::Message(_))));
    drop(etcd);
    let Some(Event::Outcome(cut_off)) = events.next().await else { panic!("the watch went on") };
    assert!(!cut_off.is_ok());
    assert_unavailable(&client.call(Call::new(&traefik.address, PUT, "")).await, "HTTP 502");
}

#[tokio::test]
async fn grpc_tonic_reaches_etcd_with_mutual_tls() {
    let files = Certificates::generate();
    let etcd = Etcd::start_with(EtcdTls::Mutual(&files));
    let anonymous = || Client::builder().protocol("grpc-tonic").ca_file(files.path("ca.pem"));
    let client = anonymous().identity_files(files.path("client.pem"), files.path("client.key")).build().unwrap();
    exercise(&client, &etcd.address).await;
    let outcome = anonymous().build().unwrap().call(Call::new(&etcd.address, PUT, "")).await;
    assert_unavailable(&outcome, "client certificate");
    assert_eq!(outcome.result.unwrap_err().hint(), Some(allcall::Hint::GiveIdentity));
}
