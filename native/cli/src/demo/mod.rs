//! `allcall demo`: a small fleet inside the process, and a tour of it.

mod fleet;
mod http;
mod reflection;
mod services;
mod tour;

pub(crate) use fleet::Fleet;

use crate::exit::Exit;
use crate::{interrupt, terminal};
use allcall::Status;

const FIRST_PORT: u16 = 7701;

#[derive(clap::Args)]
pub(crate) struct DemoArgs {
    /// Keep the fleet up until interrupted, and print its addresses
    #[arg(long)]
    serve: bool,

    /// The first of the fleet's five ports; 0 takes any free ones [default: 7701 with --serve, or else 0]
    #[arg(long, value_name = "FIRST", value_parser = clap::value_parser!(u16).range(..=65531))]
    port: Option<u16>,
}

impl DemoArgs {
    pub(crate) async fn run(self) -> Result<Exit, Status> {
        let fleet = Fleet::start(self.port.unwrap_or(if self.serve { FIRST_PORT } else { 0 }))?;
        if !self.serve {
            return tour::run(&fleet).await;
        }
        let stop = interrupt::on_signal();
        let (all, first) = (fleet.addresses().join(","), fleet.members[0].address);
        terminal::print(&format!("{all}\n"))?;
        terminal::note(format_args!(
            "\nThe fleet is up, with gRPC, gRPC-Web and reflection. Ctrl-C stops it.\n\n{}\n\
             In another terminal, try:\n\n  allcall list {first}\n  allcall describe {first} demo.Store/Put\n  \
             allcall call {all} demo.Fleet/Status",
            fleet.member_list()
        ));
        stop.cancelled().await;
        Ok(Exit::Interrupted)
    }
}
