//! A job: from rows to a batch of calls, and from its events to result rows.

#[cfg(feature = "arrow")]
mod arrow_results;
mod batch_results;
mod batches;
mod bisect;
mod calls;
mod column_check;
mod dry_run;
mod encode;
mod exclusions;
mod failed_rows;
mod fan_out;
mod input;
mod input_progress;
#[cfg(feature = "jq")]
mod keyed;
mod local_function;
mod methods;
mod options;
mod pages;
mod prepared;
mod preview;
mod replies;
mod report;
mod request_stream;
mod routing;
mod run;
mod selection;
mod selector;
mod stages;
mod start;
mod survey;
mod table_options;
mod targets;
mod time_limit;

pub use dry_run::{Plan, Planned};
pub(crate) use encode::merged;
pub use exclusions::not_excluded;
pub use failed_rows::FailedRows;
pub use local_function::LocalFunction;
pub use options::{JobOptions, Pairing};
pub use preview::Preview;
pub use report::Report;
pub use run::Run;
pub use selection::{IndexSet, Shard};
pub use selector::Selector;
pub use survey::RowCalls;

use crate::read::Setup;
use crate::{Layout, Notes, ReadOptions, Reader};
use allcall_batch::{Address, Dispatcher, Status};
use methods::{Methods, Signature};
use std::{fmt, sync::Arc};
use targets::Targets;
use time_limit::TimeLimit;

/// Turns rows into a batch of calls. See the [module's example](crate).
///
/// The limits and policies are the dispatcher's. Its deadline covers the whole job, with the search for the schema.
/// Unless it has a concurrency of its own, a job of streams runs 16,384 at once.
pub struct Job {
    dispatcher: Dispatcher,
    options: JobOptions,
    targets: Targets,
    methods: Methods,
    deadline: TimeLimit,
    notes: Notes,
    /// What its reader calls the input, and whether the rows are whole calls.
    input_name: Option<String>,
    reads_calls: bool,
    /// How many calls this run makes, if the input has been surveyed.
    length: Option<u64>,
    bisection_tally: Arc<bisect::BisectionTally>,
    #[cfg(feature = "jq")]
    keyed: Option<keyed::Keyed>,
}

impl Job {
    /// Sets a job up. It expands the addresses, if the options ask for that, and makes no call.
    pub async fn new(dispatcher: &Dispatcher, mut options: JobOptions) -> Self {
        let deadline = TimeLimit::from_now(dispatcher.clock(), dispatcher.options().get_deadline());
        let notes = options.function.as_ref().map_or_else(Notes::default, |function| function.notes());
        let targets = Targets::new(&mut options).await;
        let methods = Methods::new(dispatcher, &options, targets.servers(), deadline.clone(), notes.clone());
        if targets.given().is_some_and(|given| given.is_empty()) {
            notes.warn("the list of addresses is empty".to_owned(), None);
        }
        if let Some(address) = targets.repeated() {
            notes.warn(format!("{address} is given more than once, and is called each time"), None);
        }
        let dispatcher = dispatcher.clone();
        Self {
            #[cfg(feature = "jq")]
            keyed: keyed::Keyed::of(&mut options),
            dispatcher,
            options,
            targets,
            methods,
            deadline,
            notes,
            input_name: None,
            reads_calls: false,
            length: None,
            bisection_tally: Arc::default(),
        }
    }

    /// What the user should be told while the job runs. Take them now and then, and at the end.
    pub fn notes(&self) -> &Notes {
        &self.notes
    }

    /// Each server among the job's addresses, also those that are excluded.
    pub fn servers(&self) -> &[Address] {
        self.targets.all_servers()
    }

    /// Those of its [servers](Self::servers) that are not excluded.
    pub fn called_servers(&self) -> &[Address] {
        self.targets.servers()
    }

    /// Leaves out the calls that an earlier run finished. They count towards a quorum.
    pub fn skip(&mut self, done: IndexSet) {
        self.options.done = done;
    }

    /// For a progress bar: how many calls this run makes of a number of rows that have no addresses of their own.
    pub fn calls_of_rows(&self) -> impl Fn(u64) -> u64 + Send + use<> {
        let (shard, skipped, width) = (self.options.shard, self.options.left_out(), self.targets.calls_per_row());
        let given = self.targets.given().map_or(&[][..], |given| given);
        let excluded = given.iter().filter(|address| self.targets.exclusions().cover(address)).count() as u64;
        let is_paired = self.targets.paired_length().is_some();
        move |rows| {
            let excluded = if is_paired { excluded } else { rows.saturating_mul(excluded) };
            shard.share(rows.saturating_mul(width).saturating_sub(excluded)).saturating_sub(skipped)
        }
    }

    /// Whether the job's method streams its requests, so that [`start_stream`](Self::start_stream) suits it. A raw job
    /// cannot tell, and says true.
    ///
    /// # Errors
    /// If the job has no method, or its schema cannot be had.
    pub async fn streams_requests(&mut self) -> Result<bool, Status> {
        let method = self.options.method.clone().ok_or_else(|| Status::invalid_argument("the job has no method"))?;
        let signature = self.signature(&method, &[], Vec::new).await??;
        Ok(signature.streams_requests || signature.request.is_none())
    }

    /// A reader for the job's input. It first finds the type of the requests, if it can.
    ///
    /// # Errors
    /// If the job's method does not exist, or its servers have no reflection.
    pub async fn reader(&mut self, options: ReadOptions) -> Result<Reader, Status> {
        (self.input_name, self.reads_calls) = (Some(options.name.clone()), options.layout == Layout::Calls);
        let request = self.own_signature().await?.and_then(|signature| signature.request.clone());
        let JobOptions { is_raw, is_live, .. } = self.options;
        let (has_request, notes) = (self.options.request.is_some(), self.notes.clone());
        let (map, kept) = (self.options.map.clone(), self.options.kept.clone());
        let (request, is_raw) = (request.filter(|_| map.is_none()), is_raw && map.is_none());
        Ok(Reader::of(Setup { options, request, is_raw, has_request, map, kept, is_live, notes }))
    }

    /// The signature of the job's own method, if it can be had before any row is read.
    async fn own_signature(&mut self) -> Result<Option<Arc<Signature>>, Status> {
        let Some(method) = self.options.method.clone() else { return Ok(None) };
        if self.targets.servers().is_empty() {
            // Only the schema that was given can tell. Reflection waits for the rows' servers.
            return Ok(self.methods.now(&method, &[]).and_then(Result::ok));
        }
        Ok(self.signature(&method, &[], Vec::new).await?.ok())
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Job").field("options", &self.options).finish_non_exhaustive()
    }
}
