//! The processes that `tests/bench` starts and measures. Each client prints its result as one JSON object.

mod library;
mod load;
mod serve;
mod tonic_client;

use clap::Parser;
use load::Load;
use serde_json::json;
use tokio::runtime::Builder;

#[derive(Parser)]
enum Role {
    /// The echo server. It prints its addresses, and ends when its input does.
    Serve(serve::Serve),
    /// This project's library.
    Library {
        #[command(flatten)]
        load: Load,
        #[command(flatten)]
        settings: library::Settings,
    },
    /// A tonic channel to each address, under `buffer_unordered`.
    Tonic(Load),
    /// Calls against failing servers, checked against the servers' own counts.
    Soak { calls: u32 },
}

fn main() {
    let run = |mut runtime: Builder| runtime.enable_all().build().expect("a runtime");
    let result = match Role::parse() {
        Role::Serve(serve) => return serve.run(),
        Role::Library { load, settings } if settings.current_thread => {
            run(Builder::new_current_thread()).block_on(library::run(load, settings))
        }
        Role::Library { load, settings } => run(Builder::new_multi_thread()).block_on(library::run(load, settings)),
        Role::Tonic(load) => run(Builder::new_multi_thread()).block_on(tonic_client::run(load)),
        Role::Soak { calls } => {
            let soaked = run(Builder::new_multi_thread()).block_on(allcall_tests::echo::soak(calls));
            json!({ "ends": soaked.into_iter().collect::<Vec<_>>() })
        }
    };
    println!("{result}");
}
