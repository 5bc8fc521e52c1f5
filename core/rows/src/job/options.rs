//! What a job does with its rows. Limits and policies are the dispatcher's [`Options`](allcall_batch::Options).

use super::stages::{Paging, Stages};
use super::{IndexSet, Shard};
use crate::Expression;
use allcall_batch::{Address, BoxFuture, Dispatcher, MaybeSend, MaybeSendSync, Method};
use allcall_schema::{BytesAs, MessageFormat, Schema};
use std::{fmt, sync::Arc};

/// Which of several addresses each row goes to. One address takes every row.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Pairing {
    /// Row `i` goes to address `i`. There must be as many rows as addresses.
    #[default]
    InOrder,
    /// Every row goes to every address. With `n` addresses, call `i` sends row `i / n` to address `i % n`.
    Cross,
    /// The addresses are replicas, and each row goes to the least busy. A row's own address may be a comma list of them.
    Spread,
}

pub(super) trait Expander: MaybeSendSync {
    fn expand(&self, addresses: Vec<Address>) -> BoxFuture<'static, Vec<Address>>;
}

impl<F, Expanding> Expander for F
where
    F: Fn(Vec<Address>) -> Expanding + MaybeSendSync,
    Expanding: Future<Output = Vec<Address>> + MaybeSend + 'static,
{
    fn expand(&self, addresses: Vec<Address>) -> BoxFuture<'static, Vec<Address>> {
        Box::pin(self(addresses))
    }
}

/// The settings of a [`Job`](super::Job).
#[derive(Clone, Default)]
#[must_use]
pub struct JobOptions {
    pub(super) addresses: Option<Vec<Address>>,
    pub(super) pairing: Pairing,
    pub(super) expander: Option<Arc<dyn Expander>>,
    pub(super) method: Option<Method>,
    pub(super) request: Option<Box<str>>,
    /// Whether `request` is also a base for the rows that have one.
    pub(super) merges_request: bool,
    pub(super) map: Option<Expression>,
    pub(super) batch_rows: Option<usize>,
    pub(super) batch_bytes: Option<usize>,
    pub(super) bisects: bool,
    pub(super) kept: Vec<String>,
    pub(super) schema: Option<Schema>,
    pub(super) reflection: Option<bool>,
    pub(super) reflection_client: Option<Dispatcher>,
    pub(super) is_raw: bool,
    pub(super) function: Option<Arc<dyn super::LocalFunction>>,
    pub(super) has_raw_streams: bool,
    pub(super) proto_names: bool,
    pub(super) default_values: bool,
    pub(super) is_lenient: bool,
    pub(super) bytes: BytesAs,
    pub(super) message_format: MessageFormat,
    pub(super) keeps_open: bool,
    pub(super) copies_input: bool,
    pub(super) is_live: bool,
    pub(super) has_one_stream_at_a_time: bool,
    pub(super) shard: Shard,
    pub(super) done: IndexSet,
    #[cfg(feature = "jq")]
    pub(super) key: Option<String>,
    /// The calls whose key is in another shard, as far as the rows have been read.
    pub(super) of_other_shards: IndexSet,
    pub(super) excluded: Vec<Address>,
    pub(super) stages: Stages,
    /// If the responses are for Arrow, the type that the user gave them.
    #[cfg(feature = "arrow")]
    pub(super) arrow_type: Option<Option<arrow_schema::DataType>>,
}

impl JobOptions {
    /// The defaults, which each method states.
    pub fn new() -> Self {
        Self::default()
    }

    /// The addresses for the rows that have none of their own.
    pub fn addresses(self, addresses: impl IntoIterator<Item = impl Into<Address>>) -> Self {
        Self { addresses: Some(addresses.into_iter().map(Into::into).collect()), ..self }
    }

    /// Which of several addresses each row goes to. Defaults to [`Pairing::InOrder`].
    pub fn pairing(self, pairing: Pairing) -> Self {
        Self { pairing, ..self }
    }

    /// Replaces the job's addresses, and each row's own, by what `expand` makes of them, such as `Client::each_ip`.
    pub fn expand_addresses<Expanding>(
        self,
        expand: impl Fn(Vec<Address>) -> Expanding + MaybeSendSync + 'static,
    ) -> Self
    where
        Expanding: Future<Output = Vec<Address>> + MaybeSend + 'static,
    {
        Self { expander: Some(Arc::new(expand)), ..self }
    }

    /// The method for the rows that have none of their own. With a schema, any method may have a
    /// [short name](Schema::with_short_names).
    pub fn method(self, method: impl Into<Method>) -> Self {
        Self { method: Some(method.into()), ..self }
    }

    /// The request, as JSON, for the rows that have none of their own. Defaults to the empty message.
    pub fn request(self, json: impl Into<Box<str>>) -> Self {
        Self { request: Some(json.into()), ..self }
    }

    /// The types that are known beforehand. Defaults to the built-in ones.
    pub fn schema(self, schema: Schema) -> Self {
        Self { schema: Some(schema), ..self }
    }

    /// Whether the servers are asked for the types that are not known. Defaults to true without a [`schema`](Self::schema).
    pub fn reflection(self, reflection: bool) -> Self {
        Self { reflection: Some(reflection), ..self }
    }

    /// Makes the calls of reflection over `client`, for headers that differ from the job's own. Defaults to the job's.
    pub fn reflection_client(self, client: Dispatcher) -> Self {
        Self { reflection_client: Some(client), ..self }
    }

    /// Whether the job uses no schema, so that a request and a response are base64 strings. Defaults to false.
    pub fn raw(self, raw: bool) -> Self {
        Self { is_raw: raw, ..self }
    }

    /// For a [`raw`](Self::raw) job, whether its methods stream their replies. Defaults to false.
    pub fn raw_streams(self, streams: bool) -> Self {
        Self { has_raw_streams: streams, ..self }
    }

    /// As [`Json::proto_names`](allcall_schema::Json::proto_names).
    pub fn proto_names(self, proto_names: bool) -> Self {
        Self { proto_names, ..self }
    }

    /// As [`Json::default_values`](allcall_schema::Json::default_values). Set it for CSV, where an empty cell would
    /// not read as 0 or false.
    pub fn default_values(self, default_values: bool) -> Self {
        Self { default_values, ..self }
    }

    /// As [`Json::lenient`](allcall_schema::Json::lenient), and also for the members of a call. A row of an input in
    /// which nothing at all is known still fails, rather than being sent as an empty request.
    pub fn lenient(self, lenient: bool) -> Self {
        Self { is_lenient: lenient, ..self }
    }

    /// As [`Json::bytes`](allcall_schema::Json::bytes).
    pub fn bytes(self, bytes: BytesAs) -> Self {
        Self { bytes, ..self }
    }

    /// As [`Json::message_format`](allcall_schema::Json::message_format). An input of messages in the text format is
    /// [`InputFormat::Text`](crate::InputFormat::Text).
    pub fn message_format(self, message_format: MessageFormat) -> Self {
        Self { message_format, ..self }
    }

    /// Whether each call is [kept open](allcall_batch::Call::keep_open) after its last request. Defaults to false.
    pub fn keep_open(self, keep: bool) -> Self {
        Self { keeps_open: keep, ..self }
    }

    /// Whether each result row has its [input](crate::ResultRow::input). Defaults to false.
    pub fn copy_input(self, copy: bool) -> Self {
        Self { copies_input: copy, ..self }
    }

    /// Whether the rows arrive over time and may never end, as from a pipe. Defaults to false.
    ///
    /// A live input's first row is not held up for those after it, and a run that stops early leaves the rest unread.
    /// Of any other input, the rest gets rows that say that they were not sent.
    pub fn live_input(self, live: bool) -> Self {
        Self { is_live: live, ..self }
    }

    /// Makes only this share of the calls. Defaults to all.
    pub fn shard(self, shard: Shard) -> Self {
        Self { shard, ..self }
    }

    /// Leaves out the calls to these servers, and takes them out of sets of replicas. The other calls keep their indices.
    ///
    /// An address that matches none of the job's is an error, so that a slip does not call the server to be spared.
    pub fn exclude(self, addresses: impl IntoIterator<Item = impl Into<Address>>) -> Self {
        Self { excluded: addresses.into_iter().map(Into::into).collect(), ..self }
    }

    /// Adds a condition for success. A reply for which it does not give `true` fails its call as FAILED_PRECONDITION,
    /// for every policy, and is kept as the row's response. A job that has a condition and no calls is no success.
    pub fn expect(mut self, condition: Expression) -> Self {
        self.stages.expects.push(condition);
        self
    }

    /// Follows page tokens: from a reply's `next_page_token` to the request's `page_token` or `next_page_token`.
    ///
    /// Each page is a row like a stream's message, with a timeout and retries of its own. A token that repeats fails
    /// the call.
    pub fn paginate(mut self) -> Self {
        self.stages.paging = Paging::Tokens;
        self
    }

    /// As [`paginate`](Self::paginate), but `next` gives the fields to change in the request for the next page, or
    /// nothing, `null` or `false` to end.
    pub fn next(mut self, next: Expression) -> Self {
        self.stages.paging = Paging::Next(next);
        self
    }

    /// Makes a row, like a stream's message, of each result that `each` gives for a reply.
    pub fn each(mut self, each: Expression) -> Self {
        self.stages.each = Some(each);
        self
    }

    /// Replaces each response by what `select` gives for it: for a reply, for a result of [`each`](Self::each), or for
    /// that of an earlier `select`. Without a result, a message gets no row. Several results fail the call.
    pub fn select(mut self, select: Expression) -> Self {
        self.stages.selects.push(select);
        self
    }

    /// Whether a row holds the [bytes](crate::ResultRow::bytes) of the `bytes` field or string that is selected, or
    /// else of the encoded reply, in place of JSON. Defaults to false.
    pub fn select_bytes(mut self, bytes: bool) -> Self {
        self.stages.gives_bytes = bytes;
        self
    }

    /// Ends a call well once it has made this many rows of messages, at least 1. Defaults to no limit.
    pub fn max_messages(mut self, most: impl Into<Option<u64>>) -> Self {
        self.stages.max_messages = most.into().map(|most| most.max(1));
        self
    }

    /// Whether a call makes all of its rows before the next call starts, if it has messages. Defaults to false.
    pub fn one_stream_at_a_time(self, one: bool) -> Self {
        Self { has_one_stream_at_a_time: one, ..self }
    }

    /// Whether the shard and the earlier runs leave the call with this index to this run.
    pub(super) fn takes(&self, index: u64) -> bool {
        self.shard.takes(index) && !self.done.contains(index) && !self.of_other_shards.contains(index)
    }

    /// How many calls are left out because an earlier run made them, or because their key is in another shard.
    pub(super) fn left_out(&self) -> u64 {
        self.done.len() + self.of_other_shards.len()
    }
}

impl fmt::Debug for JobOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JobOptions")
            .field("method", &self.method)
            .field("pairing", &self.pairing)
            .finish_non_exhaustive()
    }
}
