//! `allcall call`.
//!
//! ```text
//! input thread → Plan → the core's container → Printer → output thread
//! ```

mod args;
mod codec;
mod length;
mod misses;
mod outlet;
mod plan;
mod preview;
mod printer;
mod requests;
mod run;
mod targets;

pub(crate) use args::CallArgs;

use crate::exit::Exit;
use allcall::{Address, Method, Status};
use outlet::Outlet;
use requests::Requests;
use run::Run;
use targets::Targets;

impl CallArgs {
    /// Makes the calls and writes their rows.
    pub(crate) async fn run(self) -> Result<Exit, Status> {
        // Everything that can be refused without a server is refused first.
        let addresses = self.given_addresses()?;
        let client = self.connection.client()?;
        let mut requests = Requests::open(&self)?;
        let targets = Targets::new(addresses.clone(), &self.batch, requests.is_scalar(), &client).await;
        // What a name resolves to decides which call has which index, unless the addresses are replicas.
        let identity = if self.batch.spread { addresses.unwrap_or_default() } else { targets.servers() };
        let (outlet, done) = Outlet::open(&self, &identity, &mut requests)?;
        Run::new(&self, client, outlet).execute(targets, requests, done).await
    }

    fn given_addresses(&self) -> Result<Option<Vec<Address>>, Status> {
        let refuse = |message: &str| Err(Status::invalid_argument(message));
        let has_calls = self.input.calls.is_some();
        let Some(text) = &self.addresses else {
            return if has_calls {
                Ok(None)
            } else {
                refuse("give ADDRESSES and a METHOD, or --calls FILE; see allcall call --help")
            };
        };
        let is_method = !text.starts_with('@') && text.contains('/') && text.parse::<Method>().is_ok();
        match (self.method(), is_method, has_calls) {
            (None, true, true) => refuse(&format!("`{text}` stands where the addresses go; write --method {text}")),
            (None, true, false) => refuse(&format!("the addresses are missing: allcall call ADDRESSES {text}")),
            (None, false, false) => refuse(
                "the method is missing: allcall call ADDRESSES pkg.Service/Method; allcall list ADDRESS shows them",
            ),
            _ => crate::args::addresses(text).map(Some),
        }
    }
}
