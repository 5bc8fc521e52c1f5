//! A job whose rows are the messages of one stream of requests, which goes to each address.

use super::encode::Encoded;
use super::fan_out::fan_out;
use super::input_progress::InputProgress;
use super::methods::Signature;
use super::prepared::Prepared;
use super::{Job, Preview, Run};
use crate::Row;
use crate::tags::InputRow;
use allcall_batch::{Address, BoxStream, Bytes, Call, MaybeSend, Metadata, Method, Status};
use futures_util::{Stream, StreamExt, stream};
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// Requests up to this size in all are held as a list, so that they can be sent again.
const LARGEST_LIST: usize = 4 << 20;

type Messages = BoxStream<'static, Result<Bytes, Status>>;

impl Job {
    /// As [`start`](Self::start), but the rows are the messages of one stream, which is sent to each address.
    ///
    /// An input that is not [live](super::JobOptions::live_input) and has at most 4 MiB of requests is checked before
    /// anything is sent, and its calls can be retried. Any other is sent as it is read, at the pace of the slowest
    /// server. A row that cannot be read or encoded then fails every call, and no server is told that the stream ended.
    /// The calls have no timeout unless the dispatcher has one.
    ///
    /// # Errors
    /// If the job lacks addresses or a method, if the method does not exist or does not stream its requests, or if
    /// the dispatcher's limits do not let an input that is sent as it is read go to all addresses at once.
    pub async fn start_stream(
        mut self,
        rows: impl Stream<Item = Result<Row, Status>> + MaybeSend + 'static,
    ) -> Result<Run, Status> {
        let (method, addresses) = self.stream_target()?;
        let (indices, excluded) = self.taken(&addresses);
        let signature = match indices.is_empty() {
            true => Err(Status::invalid_argument("there is no call to make")),
            false => self.signature(&method, &[], Vec::new).await?,
        };
        let mut preview = Preview::of_job(&self);
        if let Ok(signature) = &signature {
            if signature.request.is_some() && !signature.streams_requests {
                return Err(Status::invalid_argument(format!("{method} takes one request, not a stream of them")));
            }
            preview.add(signature);
        }
        self.length = Some(indices.len() as u64);
        let mut start = self.start_of(preview, true, true);
        start.progress.end();
        start.progress.exclude(excluded);
        if start.dispatcher.options().get_timeout().is_none() {
            start.dispatcher = start.dispatcher.with(|options| options.timeout(None));
        }

        let request = signature.clone().map(|signature| (signature, Encoded::One(Bytes::new())));
        let row = Prepared {
            cancel: None,
            first: InputRow::default(),
            addresses,
            method,
            metadata: Metadata::new(),
            request,
            batch: None,
        };
        let calls = Vec::from_iter(indices.into_iter().map(|index| self.call(&row, index as usize)));
        let Ok(signature) = signature else { return Ok(start.run(Box::pin(stream::iter(calls)))) };

        let is_live = self.options.is_live;
        let mut messages = self.messages(Box::pin(rows), signature, start.progress.clone());
        let (mut list, mut size) = (Vec::new(), 0);
        while !is_live && size <= LARGEST_LIST {
            let Some(message) = messages.next().await.transpose()? else {
                let calls = calls.into_iter().map(move |call| call.requests(list.iter().cloned()));
                return Ok(start.run(Box::pin(stream::iter(calls))));
            };
            size += message.len() + size_of::<Bytes>();
            list.push(message);
        }
        check_all_can_run(&calls, start.dispatcher.options())?;
        let copies = fan_out(
            Box::pin(stream::iter(list).map(Ok).chain(messages)),
            calls.len(),
            start.dispatcher.clock().clone(),
            start.progress.clone(),
        );
        let calls = Vec::from_iter(calls.into_iter().zip(copies).map(|(call, copy)| call.live_requests(copy)));
        Ok(start.run(Box::pin(stream::iter(calls))))
    }

    /// Where the stream goes.
    pub(super) fn stream_target(&self) -> Result<(Method, Arc<[Address]>), Status> {
        self.targets.exclusions().check_all_matched()?;
        if self.options.map.is_some() || self.options.has_batches() {
            return Err(Status::invalid_argument("the messages of one stream cannot be mapped or put in batches"));
        }
        let target = self.options.method.clone().zip(self.targets.given().cloned());
        target.ok_or_else(|| Status::invalid_argument("a stream of requests needs the job's own addresses and method"))
    }

    /// The indices of the addresses that this run calls, and how many more it would if none were excluded.
    pub(super) fn taken(&self, addresses: &[Address]) -> (Vec<u64>, u64) {
        let calls = (0..)
            .zip(addresses)
            .filter(|&(index, address)| self.options.takes(index) && !self.targets.exclusions().cover(address));
        (calls.map(|(index, _)| index).collect(), self.count_excluded(0, addresses))
    }

    pub(super) async fn encode_message(&self, row: &Row, signature: &Signature) -> Result<Bytes, Status> {
        match row.parts().fault {
            Some(fault) => Err(row.located(fault.clone())),
            None => signature.encode_plain(row).await.map_err(|error| row.located(error)),
        }
    }

    /// An input without messages is an error, since an empty upload could wipe what the server has.
    pub(super) fn no_messages(&self) -> Status {
        let name = self.input_name.as_deref().unwrap_or("the input");
        Status::invalid_argument(format!("{name} holds no request; the empty message is {{}}"))
    }

    /// The encoded rows.
    fn messages(
        self,
        rows: BoxStream<'static, Result<Row, Status>>,
        signature: Arc<Signature>,
        progress: Arc<InputProgress>,
    ) -> Messages {
        let state = Box::new((self, rows, signature, progress, true));
        Box::pin(stream::unfold(state, |mut state| async move {
            let (job, rows, signature, progress, is_first) = &mut *state;
            let message = match rows.next().await {
                Some(Ok(row)) => job.encode_message(&row, signature).await,
                Some(Err(error)) => Err(error),
                None if *is_first => Err(job.no_messages()),
                None => return None,
            };
            *is_first = false;
            Some((message.inspect_err(|error| progress.fail(error.clone())), state))
        }))
    }
}

/// A message is dropped once every call has taken it, so a call that waits for a permit would hold up those that have one.
fn check_all_can_run(calls: &[Call], options: &allcall_batch::Options) -> Result<(), Status> {
    let mut at_address = FxHashMap::<&Address, usize>::default();
    for call in calls {
        *at_address.entry(call.get_address()).or_default() += 1;
    }
    let per_address = options.get_per_address().unwrap_or(usize::MAX);
    let is_in_turns = calls.len() > 1 && (!options.get_waves().is_empty() || options.get_window() < calls.len());
    if !is_in_turns
        && calls.len() <= options.get_concurrency()
        && at_address.values().all(|&count| count <= per_address)
    {
        return Ok(());
    }
    Err(Status::invalid_argument(format!(
        "requests that are sent as they are read go to all {} addresses at once, but the limits allow fewer",
        calls.len()
    )))
}
