//! Decodes replies and runs their stages as a call's check, so that one which fails there is a failure for every policy.

use super::batch_results::miscounted;
use super::options::JobOptions;
use super::pages::{self, SignOfMore, Tokens};
use super::stages::{Accepted, Paging, Stages};
use crate::Notes;
use crate::result_row::base64_string;
use crate::tags::Shown;
use crate::value::ReplyType;
use allcall_batch::support::lock;
use allcall_batch::{Bytes, Check, Received, Status, Verdict};
use allcall_schema::{Json, MessageFormat, MethodDescriptor};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

/// How the replies of one method are handled.
pub(super) struct Replies {
    /// `None` for a raw job.
    schema: Option<(Json, MethodDescriptor)>,
    /// Whether the replies of a raw job are JSON text.
    are_json: bool,
    stages: Option<Stages>,
    /// Whether whole replies are shown in the text format. The stages see JSON all the same.
    shows_text: bool,
    reply_type: ReplyType,
    tokens: Option<Tokens>,
    /// In a job that does not follow pages: the field that shows a next page, and whether the user has been warned of one.
    sign_of_more: Option<(SignOfMore, AtomicBool)>,
    /// The members of the responses, if the stages reshape them and that could be foreseen.
    pub(super) members: Option<Vec<String>>,
    /// A stream goes on past a message that does not decode, so that the later ones are not lost, and fails at its end.
    /// But it fails at once under a policy that would otherwise wait for an end that may never come.
    cuts_streams: bool,
    has_warned: AtomicBool,
    notes: Notes,
}

/// The rows that one call's messages have made. A page can be judged twice, and then counts once.
#[derive(Default)]
struct RowCount {
    seq: u64,
    before: u64,
    after: u64,
    /// For a batch, its rows, of which each must get one.
    wanted: Option<u64>,
}

impl Replies {
    /// Fails if the stages do not fit the method. Fields that no schema names get a warning in `notes`.
    pub(super) fn new(
        schema: Option<(Json, MethodDescriptor)>,
        options: &JobOptions,
        cuts_streams: bool,
        notes: Notes,
    ) -> Result<Arc<Self>, Status> {
        let (stages, method) = (&options.stages, schema.as_ref().map(|(_, method)| method));
        let is_unary = |method: &&MethodDescriptor| !method.is_server_streaming() && !method.is_client_streaming();
        let unary = method.filter(is_unary);
        if stages.are_pages() && (unary.is_none() || options.keeps_open) {
            return Err(Status::invalid_argument("only a unary method with a schema has pages to follow"));
        }
        let tokens = unary.filter(|_| matches!(stages.paging, Paging::Tokens)).map(Tokens::of).transpose()?;
        let sign_of_more = unary.filter(|_| !stages.are_pages()).and_then(SignOfMore::of);
        let fields = method.map(MethodDescriptor::output);
        let reply_type = ReplyType::new(fields.as_ref(), options.proto_names, options.bytes);
        let members = if stages.are_absent() { None } else { stages.try_out(&reply_type)? };
        let stages = Stages {
            keeps_places: options.has_batches(),
            #[cfg(feature = "arrow")]
            typed: options.typed_responses(schema.as_ref())?,
            ..stages.clone()
        };
        Ok(Arc::new(Self {
            members: members.or_else(|| Some(options.function.as_ref().filter(|_| !stages.reshape())?.members())),
            are_json: options.function.is_some(),
            stages: (!stages.are_absent()).then_some(stages),
            shows_text: options.message_format != MessageFormat::Json,
            sign_of_more: sign_of_more.map(|sign| (sign, AtomicBool::new(false))),
            schema,
            reply_type,
            tokens,
            cuts_streams,
            has_warned: AtomicBool::new(false),
            notes,
        }))
    }

    #[cfg(feature = "arrow")]
    pub(super) fn method(&self) -> Option<&MethodDescriptor> {
        self.schema.as_ref().map(|(_, method)| method)
    }

    /// The check that all calls can share, unless each must count its own rows.
    pub(super) fn shared_check(self: &Arc<Self>, yields_messages: bool) -> Option<Check> {
        let counts = |stages: &Stages| stages.each.is_some() || stages.max_messages.is_some();
        if yields_messages && self.stages.as_ref().is_some_and(counts) {
            return None;
        }
        let replies = self.clone();
        Some(Check::new(move |reply| replies.clone().judge(reply, None)))
    }

    /// The check for one call. For a batch, so many results are `wanted`.
    pub(super) fn own_check(self: &Arc<Self>, wanted: Option<u64>) -> Check {
        let (replies, count) = (self.clone(), Arc::new(Mutex::new(RowCount { wanted, ..RowCount::default() })));
        Check::new(move |reply| replies.clone().judge(reply, Some(Arc::clone(&count))))
    }

    async fn judge(self: Arc<Self>, reply: Received, count: Option<Arc<Mutex<RowCount>>>) -> Verdict {
        #[cfg(feature = "arrow")]
        if let Some(stages) = &self.stages
            && let Some(responses) = stages.typed.as_ref().and_then(|typed| typed.of_reply(&reply.response))
        {
            self.take_notes(&reply);
            return Box::pin(self.accept(stages, Accepted { responses, changes: None }, &reply, count)).await;
        }
        let json = match self.decode(&reply, self.shows_text && self.stages.is_some()).await {
            Ok(json) => json,
            Err(error) => return self.undecodable(located(error, &reply), &reply, count),
        };
        match &self.stages {
            None => with_response(Verdict::accept(), Shown::Json(json)),
            Some(stages) => Box::pin(self.run_stages(stages, json, &reply, count)).await,
        }
    }

    fn undecodable(&self, error: Status, reply: &Received, count: Option<Arc<Mutex<RowCount>>>) -> Verdict {
        let Some(seq) = reply.seq.filter(|_| !self.cuts_streams && reply.page_request.is_none()) else {
            return Verdict::reject(error);
        };
        // The stream may never end, so its last row cannot be the only one to tell.
        if !self.has_warned.swap(true, Ordering::Relaxed) {
            self.notes.warn(format!("{}: {}", reply.address, error.message()), error.hint());
        }
        let rows = count.map_or(0, |count| lock(&count).add(seq, 1) + 1);
        let is_last = self.stages.as_ref().and_then(|stages| stages.max_messages).is_some_and(|most| rows >= most);
        if is_last { Verdict::reject_at_end(error).last() } else { Verdict::reject_at_end(error) }
    }

    /// The reply as it is shown or, with `overrides_text`, as JSON.
    async fn decode(&self, reply: &Received, overrides_text: bool) -> Result<String, Status> {
        if self.are_json {
            return Ok(String::from_utf8_lossy(&reply.response).into_owned());
        }
        let Some((json, method)) = &self.schema else { return Ok(base64_string(&reply.response)) };
        let overriding = overrides_text.then(|| json.clone().message_format(MessageFormat::Json));
        let json = overriding.as_ref().unwrap_or(json);
        let mut text = String::with_capacity(64 + 2 * reply.response.len());
        // A column has no place for the fields that only the server's own schema has.
        let decoded = match self.stages.as_ref().is_some_and(Stages::are_typed) {
            true => Box::pin(json.decode(&method.output(), &reply.response, &mut text)).await,
            false => json.decode_reply(method, &reply.address, &reply.response, &mut text).await,
        };
        self.take_notes(reply);
        decoded.map(|()| text)
    }

    /// Passes on what reading a reply has shown.
    fn take_notes(&self, reply: &Received) {
        let Some((json, method)) = &self.schema else { return };
        self.notes.warn_of_replies(json);
        if let Some((sign, is_told)) = &self.sign_of_more
            && !is_told.load(Ordering::Relaxed)
            && sign.is_in(&reply.response)
        {
            is_told.store(true, Ordering::Relaxed);
            self.notes.warn(format!("a reply of {} has a next page, which is not fetched", method.name()), sign.hint);
        }
    }

    async fn run_stages(
        &self,
        stages: &Stages,
        json: String,
        reply: &Received,
        count: Option<Arc<Mutex<RowCount>>>,
    ) -> Verdict {
        let Accepted { mut responses, changes } = match stages.apply(json, &self.reply_type) {
            Ok(accepted) => accepted,
            Err((status, _)) if self.shows_text && !stages.reshape() => {
                return self.reject(stages, status, reply).await;
            }
            Err((status, response)) => return with_response(Verdict::reject(status), response),
        };
        if stages.gives_bytes && !stages.reshape() {
            responses = vec![Shown::Bytes(reply.response.clone())];
        } else if self.shows_text && !stages.reshape() {
            match self.decode(reply, false).await {
                Ok(text) => responses = vec![Shown::Json(text)],
                Err(error) => return Verdict::reject(located(error, reply)),
            }
        }
        self.accept(stages, Accepted { responses, changes }, reply, count).await
    }

    /// Finds the next page, and counts the responses of a reply that the stages have accepted.
    async fn accept(
        &self,
        stages: &Stages,
        Accepted { mut responses, changes }: Accepted,
        reply: &Received,
        count: Option<Arc<Mutex<RowCount>>>,
    ) -> Verdict {
        let next_request = match self.next_request(reply, changes).await {
            Ok(next_request) => next_request,
            Err(error) => return self.reject(stages, error, reply).await,
        };
        let mut verdict = Verdict::accept();
        if let Some(request) = next_request {
            verdict = verdict.next_request(request);
        }

        let wanted = count.as_ref().and_then(|count| lock(count).wanted);
        let earlier_rows = count.map_or(0, |count| lock(&count).add(reply.seq.unwrap_or(0), responses.len() as u64));
        // Whether a stream has too few results is only known at its end.
        let results = earlier_rows + responses.len() as u64;
        if let Some(rows) = wanted.filter(|&rows| results > rows || (results < rows && reply.seq.is_none())) {
            return self.reject(stages, miscounted(results, rows), reply).await;
        }
        let has_messages = reply.seq.is_some() || stages.each.is_some();
        if let Some(left) = stages.max_messages.filter(|_| has_messages).map(|most| most.saturating_sub(earlier_rows))
            && responses.len() as u64 >= left
        {
            responses.truncate(left as usize);
            verdict = verdict.last();
        }
        let whole = if stages.each.is_none() { responses.pop() } else { None };
        with_response(verdict, whole.unwrap_or(Shown::Rows { first_seq: earlier_rows, responses }))
    }

    /// Fails the call, and keeps the whole reply in its row.
    async fn reject(&self, stages: &Stages, status: Status, reply: &Received) -> Verdict {
        match self.decode(reply, false).await {
            Ok(json) => with_response(Verdict::reject(status), stages.whole(json)),
            Err(_) => Verdict::reject(status),
        }
    }

    async fn next_request(&self, reply: &Received, changes: Option<String>) -> Result<Option<Bytes>, Status> {
        let (Some(request), Some((json, method))) = (&reply.page_request, &self.schema) else { return Ok(None) };
        let Some(changes) = changes else {
            return Ok(self.tokens.and_then(|tokens| tokens.next_request(request, &reply.response)));
        };
        let json = json.clone().message_format(MessageFormat::Json);
        pages::changed(request, &changes, (&json, &method.input())).await.map(Some)
    }
}

impl RowCount {
    /// Counts the rows of the message `seq`, and returns how many came before them.
    fn add(&mut self, seq: u64, rows: u64) -> u64 {
        if self.seq != seq {
            (self.seq, self.before) = (seq, self.after);
        }
        self.after = self.before + rows;
        self.before
    }
}

fn with_response(verdict: Verdict, response: Shown) -> Verdict {
    let size = response.size();
    verdict.with_value(response, size)
}

fn located(error: Status, reply: &Received) -> Status {
    let Some(seq) = reply.seq else { return error };
    error.within(format_args!("{} {seq}", if reply.page_request.is_some() { "page" } else { "message" }))
}
