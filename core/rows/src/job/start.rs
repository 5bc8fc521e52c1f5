//! Starts a job: reads its first rows, refuses what no call could survive, and settles the options of its batch.

use super::calls::Calls;
use super::input::Input;
use super::run::Start;
use super::survey::own_address;
use super::time_limit::TimeLimit;
use super::{Job, Preview, Report, Run};
use crate::{Row, counted};
use allcall_batch::{BoxStream, Code, Hint, MaybeSend, Status};
use futures_util::Stream;
use futures_util::future::{Either, select};
use std::{pin::pin, sync::Arc, time::Duration};

/// An open stream keeps its permit, so under the usual concurrency some streams would never open.
const STREAM_CONCURRENCY: usize = 1 << 14;
/// How long the first row of a live input waits for others, so that the preview sees more than one.
const WAIT_FOR_PREVIEW: Duration = Duration::from_millis(20);
/// How long surplus rows are counted, for the message that gives the numbers of rows and addresses.
const COUNTING_TIME: Duration = Duration::from_secs(3);

impl Job {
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
        let calls = Calls::new(self, input, start.progress.clone());
        Ok(start.run(Box::pin(calls.into_stream())))
    }

    /// Reads the first rows, and finds their methods.
    pub(super) async fn look_ahead(
        &mut self,
        rows: BoxStream<'static, Result<Row, Status>>,
    ) -> Result<(Input, Preview), Status> {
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
            let own_addresses = input.ahead().map(own_address).collect();
            self.survey_held(own_addresses).await;
        }
        if self.length.is_some() || !(self.reads_calls || input.ahead().any(Row::is_call)) {
            self.targets.exclusions().check_all_matched()?;
        }
        let preview = Preview::of(self, &mut input).await?;
        self.check_columns(&input)?;
        Ok((input, preview))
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
            Ok::<_, Status>(())
        };
        let is_exact = time_limit.run(counting).await.transpose()?.is_some();
        let at_least = if is_exact { "" } else { "at least " };
        let (addresses, rows) = (counted(addresses, "address"), counted(rows, "request"));
        let message = format!("cannot broadcast: {addresses} but {at_least}{rows}");
        Err(Status::invalid_argument(message).with_hint(Hint::CrossOrSpread))
    }

    /// The batch's options follow from what the first rows have shown.
    pub(super) fn start_of(&self, mut preview: Preview, has_streams: bool, input_ends: bool) -> Start {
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
            progress: Arc::default(),
            calls: self.length.map(|length| length.div_ceil(self.options.batch_rows.unwrap_or(1) as u64)),
            preview,
            report,
            notes: self.notes.clone(),
        }
    }
}
