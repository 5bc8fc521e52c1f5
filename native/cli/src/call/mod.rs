//! `allcall call`: a job of the rows layer, between the command line's input and its output.
//!
//! ```text
//! input thread → Job → Run → Printer → output thread
//! ```

mod args;
mod destination;
mod dry_run;
mod embedded;
#[cfg_attr(not(feature = "tables"), path = "failed_file_without_tables.rs")]
mod failed_file;
#[cfg_attr(not(feature = "tensorflow"), path = "flow_rows_without_tensorflow.rs")]
mod flow_rows;
mod form;
mod health;
mod job_options;
mod reply_args;
mod requests;
mod resume;
mod rollout_args;
mod run;
mod settings;
mod table_args;

pub use crate::args::Given;
pub(crate) use args::CallArgs;
pub use embedded::Settings;
#[cfg(feature = "tensorflow")]
pub(crate) use flow_rows::{FlowJob, FlowRowArgs};
pub(crate) use health::HealthArgs;

use crate::exit::Exit;
use crate::{advice, terminal};
use allcall::{Cancel, Status};

impl CallArgs {
    /// Makes the calls and writes their rows.
    pub(crate) async fn run(self) -> Result<Exit, Status> {
        let interrupt = Cancel::new();
        let exit = run::run(&self, &interrupt).await;
        if !interrupt.is_cancelled() {
            return exit;
        }
        if let Err(error) = exit {
            terminal::error(advice::explained(&error));
        }
        Ok(Exit::Interrupted)
    }
}
