//! The echo server as a process, so that its time is not counted as a client's.

use allcall_tests::echo::{self, Behaviour, Echo, Proxy};
use allcall_tests::servers::Certificates;
use serde_json::json;
use std::{fs, io, path::PathBuf, time::Duration};

#[derive(clap::Args)]
pub(crate) struct Serve {
    /// How many ports to listen on.
    #[arg(long, default_value_t = 1)]
    ports: usize,
    /// How long each call takes.
    #[arg(long, default_value_t = 0)]
    delay_ms: u64,
    /// Stand behind a link with this round trip.
    #[arg(long)]
    round_trip_ms: Option<u64>,
    /// Accept connections and never write.
    #[arg(long)]
    silent: bool,
    /// Use TLS, and print the path of the authority's certificate too.
    #[arg(long)]
    tls: bool,
    /// Answer every call with the encoded message in this file.
    #[arg(long)]
    reply: Option<PathBuf>,
}

impl Serve {
    pub(crate) fn run(self) {
        let files = self.tls.then(Certificates::generate);
        let tls = files.as_ref().map(|files| echo::tls(&files.path("server.pem"), &files.path("server.key")));
        let reply = self.reply.map(|path| fs::read(path).expect("the reply reads").into());
        let behaviour = Behaviour { delay: Duration::from_millis(self.delay_ms), tls, reply, ..Behaviour::default() };
        let server = Echo::start_on(vec!["127.0.0.1:0"; self.ports], behaviour);
        let link = self.round_trip_ms.map(|millis| Proxy::delayed(&server, Duration::from_millis(millis)));
        let proxy = link.or_else(|| self.silent.then(Proxy::silent));

        let addresses = proxy.as_ref().map_or(&server.addresses[..], |proxy| std::slice::from_ref(&proxy.address));
        let addresses: Vec<_> = addresses.iter().map(|address| address.as_str()).collect();
        println!("{}", json!({ "addresses": addresses, "ca": files.as_ref().map(|files| files.path("ca.pem")) }));
        io::copy(&mut io::stdin(), &mut io::sink()).expect("the input reads");
    }
}
