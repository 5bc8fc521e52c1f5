//! `allcall ui`: serves the console on loopback, and relays its calls.

mod guard;
mod page;
mod server;
mod session;
mod socket;

use crate::args::{self, ConnectionArgs, GivenFlag};
use crate::demo::Fleet;
use crate::exit::{Exit, cannot};
use crate::schema::SchemaArgs;
use crate::{advice, interrupt, terminal};
use allcall::{Address, Status};
use allcall_relay::{Relay, Wording};
use guard::Guard;
use page::Page;
use server::Server;
use session::Session;
use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::sync::Arc;
use tokio::net::TcpListener;

/// The id of this `--allow`. Variables and profiles do not set it, since they may hold the worker's flag of that name.
pub(crate) const ALLOWED_ADDRESSES: &str = "allowed_addresses";

#[derive(clap::Args)]
pub(crate) struct UiArgs {
    /// The servers, as a comma list or @FILE [default: a demo fleet inside this process]
    addresses: Option<String>,

    /// Let the page call these addresses too, without filling them in; may be repeated
    #[arg(id = ALLOWED_ADDRESSES, long = "allow", value_name = "ADDRESSES")]
    allow: Vec<String>,

    /// The page's port on 127.0.0.1; with the same one next time, the browser still has your history [default: any free one]
    // Not a fixed one by default: whoever served a page on it earlier could have left a service worker that reads the token.
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    port: u16,

    /// Serve the built console in this folder [default: the one inside the program, or its checkout's]
    #[arg(long, value_name = "FOLDER")]
    page: Option<PathBuf>,

    #[command(flatten)]
    schema: SchemaArgs,

    #[command(flatten)]
    connection: ConnectionArgs,
}

impl UiArgs {
    pub(crate) async fn run(self, flags: Vec<GivenFlag>) -> Result<Exit, Status> {
        if self.schema.is_saved() {
            return Err(Status::invalid_argument(
                "`allcall ui` saves no schema; give --protoset-out to `allcall list`",
            ));
        }
        let client = self.connection.client()?;
        let descriptor_set = self.schema.read_files()?.descriptor_set();
        let mut page = Page::load(self.page.as_deref())?;

        let demo = (self.addresses.is_none() && self.allow.is_empty()).then(|| Fleet::start(0)).transpose()?;
        let addresses = match &demo {
            Some(fleet) => fleet.addresses().iter().map(Address::from).collect(),
            None => servers(self.addresses.iter())?,
        };
        let allowed = [addresses.clone(), servers(self.allow.iter())?].concat();
        let session = Session {
            addresses: &addresses,
            allowed: &allowed,
            is_demo: demo.is_some(),
            schema: &self.schema,
            options: client.options(),
            flags: &flags,
        };
        page.add("session.json", session.json());
        page.add("schema.binpb", descriptor_set);
        let wording = Wording { failure: explained, not_allowed };
        let relay = Relay::new(&client, &self.schema.reflection_client(&client)?, &allowed, wording);

        let listener = listen(self.port).await?;
        let guard = Guard::new(listener.local_addr().map_err(|error| cannot("listen", error))?.port())?;
        let stop = interrupt::on_signal();
        terminal::print(&format!("{}\n", guard.url()))?;
        let callable = match &demo {
            Some(fleet) => format!("this demo fleet:\n\n{}", fleet.member_list()),
            None if allowed.len() == 1 => format!("{}.\n", allowed[0]),
            None => format!("the {} addresses that were given.\n", allowed.len()),
        };
        let history =
            if self.port == 0 { " To keep its history for next time, give the same --port each time." } else { "" };
        terminal::note(format_args!(
            "\nOpen that address in a browser. Whoever has it can call {callable}\nCtrl-C stops the console.{history}"
        ));
        tokio::spawn(Arc::new(Server { guard, page, relay }).serve(listener));
        stop.cancelled().await;
        Ok(Exit::Interrupted)
    }
}

/// Each server that the lists name.
fn servers<'a>(lists: impl Iterator<Item = &'a String>) -> Result<Vec<Address>, Status> {
    let mut servers = Vec::new();
    for list in lists {
        let addresses = args::addresses(list)?;
        if addresses.is_empty() {
            return Err(Status::invalid_argument(format!("{list} names no address")));
        }
        servers.extend(addresses.iter().flat_map(Address::replicas).cloned());
    }
    Ok(servers)
}

async fn listen(port: u16) -> Result<TcpListener, Status> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(|error| {
        cannot(format_args!("listen on port {port}"), format_args!("{error}; choose another with --port"))
    })
}

/// A failure's message for the page. Its remedy names flags, which the page cannot set.
fn explained(status: &Status) -> String {
    let message = advice::explained(status);
    if message == status.message() {
        message
    } else {
        format!("{message}. Flags and other addresses go to `allcall ui`")
    }
}

fn not_allowed(address: &Address) -> String {
    format!("`allcall ui` may not call {address}; start it with that address, or with --allow {address}")
}
