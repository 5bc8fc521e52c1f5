//! A job: from rows to a batch of calls, and from its events to result rows.

#[cfg(feature = "arrow")]
mod arrow_results;
mod batch_results;
mod batches;
mod bisect;
mod calls;
mod dry_run;
mod encode;
mod exclusions;
mod failed_rows;
mod fan_out;
mod input;
mod input_row;
#[cfg(feature = "jq")]
mod keyed;
mod local_function;
mod methods;
mod options;
mod pages;
mod placing;
mod prepared;
mod preview;
mod replies;
mod report;
mod request_stream;
mod run;
mod selection;
mod selector;
mod stages;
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

use crate::read::Setup;
use crate::{Layout, Notes, ReadOptions, Reader, Row, counted};
use allcall_batch::{Address, BoxStream, Code, Dispatcher, Hint, MaybeSend, Status};
use calls::Calls;
use futures_util::future::{Either, select};
use futures_util::{Stream, StreamExt};
use input::Input;
use methods::{Methods, Signature};
use run::Start;
use std::{fmt, pin::pin, sync::Arc, time::Duration};
use targets::Targets;
use time_limit::TimeLimit;

/// An open stream keeps its permit, so under the usual concurrency some streams would never open.
const STREAM_CONCURRENCY: usize = 1 << 14;
/// How long the first row of a live input waits for others, so that the preview sees more than one.
const WAIT_FOR_PREVIEW: Duration = Duration::from_millis(20);
/// How long surplus rows are counted, for the message that gives the numbers of rows and addresses.
const COUNTING_TIME: Duration = Duration::from_secs(3);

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
    prospects: Arc<bisect::Prospects>,
    #[cfg(feature = "jq")]
    keyed: Option<keyed::Keyed>,
}

/// The calls that one row makes, from [`Job::survey`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct RowCalls<'a> {
    /// The row's position in the input, from 0.
    pub input_row: u64,
    /// The index of its call to the first of `addresses`. The others follow.
    pub first_index: u64,
    /// Where its calls go.
    pub addresses: &'a [Address],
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
            prospects: Arc::default(),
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

    /// Goes through the input before the run, and tells `visit` which calls each row makes. It stops at an error.
    ///
    /// The job then knows how many calls there are. With that it can end as soon as a quorum is out of reach, size
    /// waves as shares, and refuse an excluded address that no row has.
    pub async fn survey(&mut self, rows: impl Stream<Item = Result<Row, Status>>, visit: impl FnMut(RowCalls<'_>)) {
        let own_addresses = rows.map(|row| row.map(|row| row.parts().address.map(str::to_owned)));
        self.survey_addresses(own_addresses, visit).await;
    }

    /// As [`survey`](Self::survey), for rows that are held in memory.
    #[doc(hidden)]
    pub async fn survey_rows(&mut self, rows: &[Result<Row, Status>]) {
        let own_addresses = Vec::from_iter(rows.iter().flatten().map(|row| Ok(row.parts().address.map(str::to_owned))));
        self.survey_addresses(futures_util::stream::iter(own_addresses), |_| {}).await;
    }

    async fn survey_addresses(
        &mut self,
        own_addresses: impl Stream<Item = Result<Option<String>, Status>>,
        mut visit: impl FnMut(RowCalls<'_>),
    ) {
        let (mut own_addresses, mut input_row, mut first_index, mut excluded) = (pin!(own_addresses), 0, 0, 0);
        while let Some(Ok(own)) = own_addresses.next().await {
            let addresses = self.targets.of_row(input_row, own.as_deref()).await;
            visit(RowCalls { input_row, first_index, addresses: addresses.as_deref().unwrap_or_default() });
            excluded += self.count_excluded(first_index, addresses.as_deref().unwrap_or_default());
            // A row without any address makes one call, which fails.
            first_index += addresses.map_or(1, |addresses| addresses.len() as u64);
            input_row += 1;
        }
        self.length = Some(self.options.shard.share(first_index).saturating_sub(self.options.left_out() + excluded));
        #[cfg(feature = "jq")]
        if self.keyed.as_ref().is_some_and(keyed::Keyed::hides_length) {
            self.length = None;
        }
    }

    /// How many of a row's calls would be this run's to make, but are excluded.
    fn count_excluded(&self, first_index: u64, addresses: &[Address]) -> u64 {
        let exclusions = self.targets.exclusions();
        let calls = (first_index..).zip(if exclusions.is_empty() { &[] } else { addresses });
        calls.filter(|&(index, address)| exclusions.cover(address) && self.options.takes(index)).count() as u64
    }

    /// Reads the first rows, and finds their methods. The calls are made as the [`Run`] is polled.
    ///
    /// # Errors
    /// If no call could succeed or the input cannot be trusted: it is broken before its first row, its header does not
    /// fit, the method does not exist, or it has another number of rows than the addresses that they pair with.
    /// CANCELLED or DEADLINE_EXCEEDED if the dispatcher's cancel or deadline comes before a live input's first rows.
    pub async fn start(
        mut self,
        rows: impl Stream<Item = Result<Row, Status>> + MaybeSend + 'static,
    ) -> Result<Run, Status> {
        let (input, preview) = self.look_ahead(Box::pin(rows)).await?;
        let has_streams = preview.has_open_streams || self.options.keeps_open;
        let start = self.start_of(preview, has_streams, !self.options.is_live || input.has_ended());
        let calls = Calls::new(self, input, start.reading.clone());
        Ok(start.run(Box::pin(calls.into_stream())))
    }

    /// Reads the first rows, and finds their methods.
    async fn look_ahead(&mut self, rows: BoxStream<'static, Result<Row, Status>>) -> Result<(Input, Preview), Status> {
        if self.options.has_batches() && self.dispatcher.options().get_quorum().is_some() {
            return Err(Status::invalid_argument("a quorum counts calls, so it does not suit batches of rows"));
        }
        let mut input = Input::new(rows);
        self.unless_stopped(self.read_first_rows(&mut input)).await?;
        if input.ahead().next().is_none() {
            let name = self.input_name.as_deref().unwrap_or("the input");
            self.notes.warn(format!("{name} has no rows, so no call is made"), None);
        }
        if self.length.is_none() && input.has_ended() && input.error_ahead().is_none() {
            let own_addresses = Vec::from_iter(input.ahead().map(|row| Ok(row.parts().address.map(str::to_owned))));
            self.survey_addresses(futures_util::stream::iter(own_addresses), |_| {}).await;
        }
        if self.length.is_some() || !(self.reads_calls || input.ahead().any(Row::is_call)) {
            self.targets.exclusions().check_all_matched()?;
        }
        let preview = Preview::of(self, &mut input).await?;
        self.check_columns(&input)?;
        Ok((input, preview))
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

    /// Ends the wait for a live input when the job is cancelled or its deadline passes.
    async fn unless_stopped(&self, waiting: impl Future<Output = Result<(), Status>>) -> Result<(), Status> {
        if !self.options.is_live {
            return waiting.await;
        }
        let options = self.dispatcher.options();
        let [cancelled, drained] =
            [options.get_cancel(), options.get_drain()].map(|signal| signal.cloned().unwrap_or_default().cancelled());
        let cancelled = select(cancelled, drained);
        let (code, cause) = match select(pin!(self.deadline.run(waiting)), cancelled).await {
            Either::Left((Some(done), _)) => return done,
            Either::Left((None, _)) => (Code::DeadlineExceeded, "the deadline passed"),
            Either::Right(_) => (Code::Cancelled, "the job was stopped"),
        };
        Err(Status::new(code, format!("{cause} while waiting for input; nothing was sent")))
    }

    async fn read_first_rows(&self, input: &mut Input) -> Result<(), Status> {
        input.read_one_ahead().await;
        if let Some(error) = input.error_ahead() {
            return Err(error.clone());
        }
        let wait = self.options.is_live.then_some(WAIT_FOR_PREVIEW);
        TimeLimit::from_now(self.dispatcher.clock(), wait).run(input.read_ahead()).await;
        match self.targets.paired_length() {
            Some(addresses) => self.read_paired_rows(input, addresses as u64).await,
            None => Ok(()),
        }
    }

    /// Rows that pair with addresses are all read first, so that a different number of them sends nothing.
    async fn read_paired_rows(&self, input: &mut Input, addresses: u64) -> Result<(), Status> {
        let mut rows = input.ahead().count() as u64;
        while rows <= addresses && input.read_one_ahead().await {
            rows += 1;
        }
        if let Some(error) = input.error_ahead() {
            return Err(error.clone());
        }
        if rows == addresses {
            return Ok(());
        }
        let clock = self.dispatcher.clock();
        let (time_limit, mut rows) = (TimeLimit::from_now(clock, Some(COUNTING_TIME)), 0u64);
        let counting = async {
            while let Some(row) = input.next().await {
                rows += row.map(|_| 1)?;
                if rows.is_multiple_of(1024) {
                    clock.yield_now().await;
                }
            }
            Ok::<_, Status>("")
        };
        let at_least = time_limit.run(counting).await.unwrap_or(Ok("at least "))?;
        let (addresses, rows) = (counted(addresses, "address"), counted(rows, "request"));
        let message = format!("cannot broadcast: {addresses} but {at_least}{rows}");
        Err(Status::invalid_argument(message).with_hint(Hint::CrossOrSpread))
    }

    /// The batch's options follow from what the first rows have shown.
    fn start_of(&self, mut preview: Preview, has_streams: bool, input_ends: bool) -> Start {
        let skipped = self.options.done.len();
        let quorum = self.dispatcher.options().get_quorum();
        let dispatcher = self.dispatcher.with(|mut options| {
            if has_streams {
                options = options.usual_concurrency(STREAM_CONCURRENCY);
                // The window also bounds the messages that wait for a slow reader, so it is no larger than it must be.
                let window = options.get_concurrency().max(STREAM_CONCURRENCY);
                options = options.window(window);
            }
            if preview.has_streams && self.options.has_one_stream_at_a_time {
                options = options.window(1);
            }
            let still_needed = quorum.map(|quorum| quorum.saturating_sub(skipped));
            options.deadline(self.deadline.left()).quorum(still_needed).finish_input(input_ends)
        });
        let mut report = Report::new(quorum);
        (report.skipped, report.needs_calls) = (skipped, !self.options.stages.expects.is_empty());
        preview.length = self.length;
        Start {
            dispatcher,
            json: self.methods.json().cloned(),
            reading: Arc::default(),
            calls: self.length.map(|length| length.div_ceil(self.options.batch_rows.unwrap_or(1) as u64)),
            preview,
            report,
            notes: self.notes.clone(),
        }
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Job").field("options", &self.options).finish_non_exhaustive()
    }
}
