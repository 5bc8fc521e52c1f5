//! The load, through `allcall::Client` with its default limits and timeouts.

use crate::load::Load;
use allcall::{Address, Call, Client, Method, Outcome};
use allcall_tests::echo::METHOD;
use futures_util::StreamExt;
use serde_json::{Value, json};
use std::{path::PathBuf, time::Duration};

#[derive(clap::Args)]
pub(crate) struct Settings {
    /// Run on tokio's single-threaded runtime, not the default one.
    #[arg(long)]
    pub(crate) current_thread: bool,
    #[arg(long, default_value = "grpc")]
    protocol: String,
    #[arg(long)]
    cacert: Option<PathBuf>,
    /// Treat the addresses as replicas, and report latency.
    #[arg(long)]
    spread: bool,
    #[arg(long)]
    hedge_ms: Option<u64>,
}

pub(crate) async fn run(load: Load, settings: Settings) -> Value {
    let builder =
        settings.cacert.into_iter().fold(Client::builder().protocol(settings.protocol), |to, ca| to.ca_file(ca));
    let client = builder.build().expect("the settings are valid");
    let hedge = settings.hedge_ms.map(Duration::from_millis);
    let client = client.with(|options| options.concurrency(load.concurrency).hedge(hedge));

    let mut addresses: Vec<Address> = load.addresses().iter().map(Address::from).collect();
    if settings.spread {
        addresses = vec![Address::spread(addresses)];
    }
    let (method, request, size) = (Method::from(METHOD), load.request(), load.reply_size());
    let calls = addresses.iter().cycle().take(load.calls).map(|address| Call::new(address, &method, request.clone()));
    let is_right = |outcome: &Outcome| outcome.response().is_some_and(|reply| reply.len() == size);

    if settings.spread {
        let outcomes = client.gather(calls).await;
        let mut elapsed: Vec<_> = outcomes.iter().map(|outcome| outcome.elapsed).collect();
        elapsed.sort();
        let percentile = |percent: usize| elapsed[elapsed.len() * percent / 100].as_secs_f64() * 1000.0;
        json!({
            "ok": outcomes.iter().filter(|outcome| is_right(outcome)).count(),
            "attempts": outcomes.iter().map(|outcome| outcome.attempts).sum::<u32>(),
            "p50_ms": percentile(50),
            "p99_ms": percentile(99),
        })
    } else if load.keeps_replies() {
        let replies = client.responses(calls).await.expect("every call succeeds");
        json!({ "ok": replies.iter().filter(|reply| reply.len() == size).count() })
    } else {
        json!({ "ok": client.scatter(calls).fold(0, async |ok, outcome| ok + usize::from(is_right(&outcome))).await })
    }
}
