//! The load, through `allcall::Client` with its default limits and timeouts.

use crate::load::Load;
use allcall::{Address, Bytes, Call, Client, Method, Outcome, encode};
use allcall_tests::echo::{METHOD, Order};
use futures_util::StreamExt;
use serde_json::{Value, json};
use std::{iter, path::PathBuf, time::Duration};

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
    /// Have the server take this long over the first call.
    #[arg(long, default_value_t = 0)]
    first_takes_ms: u32,
    /// Stop reading outcomes for this long, after the first.
    #[arg(long, default_value_t = 0)]
    pause_ms: u64,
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
    // Joining two encoded messages merges them.
    let first = Bytes::from([request.clone(), encode(&Order::slow(0, settings.first_takes_ms))].concat());
    let requests = iter::once(first).chain(iter::repeat(request));
    let calls = addresses.iter().cycle().zip(requests).take(load.calls);
    let calls = calls.map(|(address, request)| Call::new(address, &method, request));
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
        let (mut outcomes, mut ok) = (client.scatter(calls), 0);
        while let Some(outcome) = outcomes.next().await {
            ok += usize::from(is_right(&outcome));
            if outcome.index == 0 && settings.pause_ms > 0 {
                tokio::time::sleep(Duration::from_millis(settings.pause_ms)).await;
            }
        }
        json!({ "ok": ok })
    }
}
