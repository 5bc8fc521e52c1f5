//! tonic channels that the user builds.

use allcall::{Call, Client, Code, Dispatcher, Status, TonicService};
use allcall_conformance::{Carrier, METHOD, Subject, server::Server, table};
use allcall_tests::servers::dead_address;
use std::sync::Arc;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::Channel;

fn channel(address: impl std::fmt::Display) -> Channel {
    Channel::from_shared(format!("http://{address}")).unwrap().connect_lazy()
}

#[tokio::test]
async fn an_own_channel_passes_the_table() {
    let server = Server::start().await.unwrap();
    let own = channel(server.address());
    let transport = Arc::new(TonicService::new(move |_| Ok(own.clone())));
    let client = Client::builder().register("own", move || Ok(transport.clone())).build().unwrap();
    let dispatcher = Dispatcher::clone(&client);
    table::check(&Subject { carrier: Carrier::Tonic, protocol: "own", dispatcher, server: "any name".into() }).await;
}

#[tokio::test]
async fn middleware_runs_and_an_address_picks_its_channel() {
    let server = Server::start().await.unwrap();
    let (live, dead) = (channel(server.address()), channel(dead_address()));
    let sign = |mut request: tonic::Request<()>| {
        request.metadata_mut().insert("x-signed", "yes".parse().unwrap());
        Ok(request)
    };
    let transport = Arc::new(TonicService::new(move |address| match address.as_str() {
        "live" => Ok(InterceptedService::new(live.clone(), sign)),
        "dead" => Ok(InterceptedService::new(dead.clone(), sign)),
        _ => Err(Status::new(Code::NotFound, "no such channel")),
    }));
    let calls =
        ["live", "dead", "other"].map(|name| Call::new(name, METHOD, "echo-headers\nok").via(transport.clone()));
    let outcomes = Client::new().gather(calls).await;
    assert!(String::from_utf8_lossy(outcomes[0].response().unwrap()).contains("x-signed: yes"));
    assert_eq!((outcomes[1].code(), outcomes[1].sent), (Code::Unavailable, false));
    assert_eq!((outcomes[2].code(), outcomes[2].sent), (Code::NotFound, false));
}
