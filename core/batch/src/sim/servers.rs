//! A transport that plays a script for each attempt, and records it.

use super::host::Host;
use crate::platform::lock;
use crate::transport::{Attempt, Failure, Piece, Progress, Replies, Reply, Requests, Stage, async_trait};
use crate::{Clock, Code, MaybeSendSync, Spawner, Status, Transport};
use bytes::Bytes;
use futures_channel::oneshot;
use futures_util::{StreamExt, future::select, stream};
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// What happens to one attempt. Times are in milliseconds.
///
/// If the call streams its requests, a successful script ends only after the last of them.
#[derive(Clone, Debug)]
#[must_use]
pub struct Script {
    queued: u64,
    connecting: u64,
    delay: u64,
    arriving: Option<u64>,
    messages: Vec<Bytes>,
    /// `None` never ends.
    end: Option<Result<Bytes, Failure>>,
}

impl Script {
    /// Succeeds with `response`.
    pub fn reply(response: impl Into<Bytes>) -> Self {
        Self { end: Some(Ok(response.into())), ..Self::hang() }
    }

    /// The server answers with `code` alone.
    pub fn status(code: Code) -> Self {
        let failure = Failure::new(Status::new(code, "scripted"), Progress::MaybeProcessed);
        Self::fail(Failure { from_server: true, ..failure })
    }

    /// The connection fails at `progress`, as UNAVAILABLE.
    pub fn broken(progress: Progress) -> Self {
        Self::fail(Failure::new(Status::new(Code::Unavailable, "scripted"), progress))
    }

    /// Ends with `failure`.
    pub fn fail(failure: Failure) -> Self {
        Self { end: Some(Err(failure)), ..Self::hang() }
    }

    /// Never ends.
    pub fn hang() -> Self {
        Self { queued: 0, connecting: 0, delay: 0, arriving: None, messages: Vec::new(), end: None }
    }

    /// Waits this long before each message, and before the end.
    pub fn after(self, delay: u64) -> Self {
        Self { delay, ..self }
    }

    /// First waits this long in the transport's queue.
    pub fn queued(self, queued: u64) -> Self {
        Self { queued, ..self }
    }

    /// Takes this long to connect.
    pub fn connecting(self, connecting: u64) -> Self {
        Self { connecting, ..self }
    }

    /// Sends the size of its reply first, as HTTP/2 does for a large one. The reply then takes this long to arrive.
    pub fn arriving(self, arriving: u64) -> Self {
        Self { arriving: Some(arriving), ..self }
    }

    /// As a server stream, sends these before its end.
    pub fn messages(self, messages: impl IntoIterator<Item = impl Into<Bytes>>) -> Self {
        Self { messages: messages.into_iter().map(Into::into).collect(), ..self }
    }

    /// Adds a trailer to a failure.
    pub fn trailer(mut self, name: &str, value: &str) -> Self {
        if let Some(Err(failure)) = &mut self.end {
            failure.trailers.push(name.to_owned(), value.to_owned());
        }
        self
    }

    fn reaches_server(&self) -> bool {
        !matches!(&self.end, Some(Err(failure)) if !failure.progress.may_have_run())
    }
}

/// One attempt, as the servers saw it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Record {
    /// What was asked.
    pub attempt: Attempt,
    /// The requests that have come so far, if the call streams them.
    pub requests: Vec<Bytes>,
    /// When it started.
    pub started: Duration,
    /// For [`Script::arriving`], when the batch had room for the reply and began to read it.
    pub let_in: Option<Duration>,
    /// Whether a server ran it.
    pub ran: bool,
    /// Whether it was dropped before its end.
    pub aborted: bool,
    /// Whether it has ended or been dropped.
    pub is_over: bool,
    /// How many messages have been read from it.
    pub messages_read: usize,
    /// Attempts running as it started, itself included.
    pub running: usize,
    /// Those among them that had the same address.
    pub running_at_address: usize,
}

#[derive(Default)]
pub(super) struct Records {
    pub(super) records: Vec<Record>,
    running: Vec<usize>,
}

pub(super) type Log = Arc<Mutex<Records>>;

/// A running attempt's entry in the log.
struct Entry {
    log: Log,
    position: usize,
    /// For a call that streams its requests. It is ready once they have all come.
    requests_ended: Option<oneshot::Receiver<()>>,
}

impl Entry {
    fn open(log: &Log, attempt: &Attempt, started: Duration) -> Self {
        let Records { records, running } = &mut *lock(log);
        let alongside = running.iter().filter(|&&other| records[other].attempt.address == attempt.address).count();
        running.push(records.len());
        records.push(Record {
            attempt: attempt.clone(),
            requests: Vec::new(),
            started,
            let_in: None,
            ran: false,
            aborted: true,
            is_over: false,
            messages_read: 0,
            running: running.len(),
            running_at_address: alongside + 1,
        });
        Self { log: log.clone(), position: records.len() - 1, requests_ended: None }
    }

    fn edit(&self, change: impl FnOnce(&mut Record)) {
        change(&mut lock(&self.log).records[self.position]);
    }

    /// Records each request in the background, until they end or this entry is dropped.
    fn read_requests(&mut self, host: &Host, requests: Requests) {
        let (mut reading, ended) = oneshot::channel();
        self.requests_ended = Some(ended);
        let (log, position) = (self.log.clone(), self.position);
        let read_all = requests.for_each(move |request| {
            lock(&log).records[position].requests.push(request);
            std::future::ready(())
        });
        host.spawn(Box::pin(async move { drop(select(reading.cancellation(), read_all).await) }));
    }

    async fn end(mut self, host: &Host, script: Script) -> Result<Bytes, Failure> {
        let Some(end) = script.end else { return std::future::pending().await };
        if let (Ok(_), Some(requests_ended)) = (&end, &mut self.requests_ended) {
            // The sender signals by being dropped.
            let _ = requests_ended.await;
        }
        host.sleep(script.delay).await;
        if let (Ok(reply), Some(arriving)) = (&end, script.arriving) {
            self.edit(|record| record.attempt.announce(reply.len()));
            host.yield_now().await;
            self.edit(|record| record.let_in = Some(host.now()));
            host.sleep(arriving).await;
        }
        self.edit(|record| record.aborted = false);
        end
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        self.edit(|record| record.is_over = true);
        lock(&self.log).running.retain(|&position| position != self.position);
    }
}

pub(super) struct Servers<F> {
    pub(super) host: Arc<Host>,
    pub(super) log: Log,
    pub(super) script: F,
}

impl<F: Fn(&Attempt) -> Script> Servers<F> {
    async fn connect(&self, attempt: &Attempt) -> (Entry, Script) {
        let (entry, script) = (Entry::open(&self.log, attempt, self.host.now()), (self.script)(attempt));
        for (stage, wait) in [(Stage::Queued, script.queued), (Stage::Connecting, script.connecting)] {
            attempt.report(stage);
            self.host.sleep(wait).await;
        }
        if script.reaches_server() {
            attempt.report(Stage::Sent);
            entry.edit(|record| record.ran = true);
        }
        (entry, script)
    }

    async fn play_stream(&self, entry: Entry, mut script: Script) -> Result<Replies, Failure> {
        if script.messages.is_empty() && matches!(script.end, Some(Err(_))) {
            return entry.end(&self.host, script).await.map(|_| Box::pin(stream::empty()) as Replies);
        }
        let messages = std::mem::take(&mut script.messages).into_iter();
        let pieces = stream::unfold(Some((self.host.clone(), entry, script, messages)), async |state| {
            let (host, entry, script, mut messages) = state?;
            let Some(message) = messages.next() else {
                return Some((entry.end(&host, script).await.map(|_| Piece::End(Default::default())), None));
            };
            host.sleep(script.delay).await;
            entry.edit(|record| record.messages_read += 1);
            Some((Ok(Piece::Message(message)), Some((host, entry, script, messages))))
        });
        Ok(Box::pin(pieces.fuse()))
    }
}

#[cfg_attr(not(target_arch = "wasm32"), async_trait)]
#[cfg_attr(target_arch = "wasm32", async_trait(?Send))]
impl<F: Fn(&Attempt) -> Script + MaybeSendSync + 'static> Transport for Servers<F> {
    async fn unary(&self, attempt: Attempt) -> Result<Reply, Failure> {
        let (entry, script) = self.connect(&attempt).await;
        entry.end(&self.host, script).await.map(Reply::new)
    }

    async fn server_stream(&self, attempt: Attempt) -> Result<Replies, Failure> {
        let (entry, script) = self.connect(&attempt).await;
        self.play_stream(entry, script).await
    }

    async fn request_stream(&self, attempt: Attempt, requests: Requests) -> Result<Replies, Failure> {
        let (mut entry, script) = self.connect(&attempt).await;
        if script.reaches_server() {
            entry.read_requests(&self.host, requests);
        }
        if !script.messages.is_empty() {
            return self.play_stream(entry, script).await;
        }
        let reply = entry.end(&self.host, script).await?;
        Ok(Box::pin(stream::iter([Piece::Message(reply), Piece::End(Default::default())].map(Ok))))
    }
}
