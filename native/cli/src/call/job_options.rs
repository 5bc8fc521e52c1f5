//! From the flags to the options of the job and of its batch. A new flag of `call` is handed on here.

use super::args::CallArgs;
use super::destination::Destination;
use super::requests::Requests;
use crate::output::Format;
use allcall::rows::{InputFormat, JobOptions, Pairing};
use allcall::schema::Schema;
use allcall::{Address, Client, Method, Options, Status};

impl CallArgs {
    /// The command line's addresses. `None` if the rows are to bring them all.
    pub(super) fn given_addresses(&self) -> Result<Option<Vec<Address>>, Status> {
        let refuse = |message: &str| Err(Status::invalid_argument(message));
        let has_calls = self.input.has_calls();
        let Some(text) = &self.addresses else {
            return if has_calls || self.flow.is_some() {
                Ok(None)
            } else {
                refuse("give ADDRESSES and a METHOD, or --calls FILE; see allcall call --help")
            };
        };
        let is_method = !text.starts_with('@') && text.contains('/') && text.parse::<Method>().is_ok();
        match (self.method(), is_method, has_calls) {
            (None, true, true) => refuse(&format!("`{text}` stands where the addresses go; write --method {text}")),
            (None, true, false) => refuse(&format!("the addresses are missing: allcall call ADDRESSES {text}")),
            (None, false, false) => refuse(
                "the method is missing: allcall call ADDRESSES pkg.Service/Method; allcall list ADDRESS shows them",
            ),
            _ => crate::args::addresses(text).map(Some),
        }
    }

    pub(super) fn batch_options(&self, options: Options, destination: &Destination) -> Options {
        // A result file takes each row as it comes, so that a crash loses none, and is sorted at the end.
        self.shared_batch_options(options).unordered(self.output.unordered || destination.is_result_file())
    }

    /// The batch's options that do not depend on the command's input and output. Python has them too.
    pub(super) fn shared_batch_options(&self, options: Options) -> Options {
        (self.rollout.apply(self.limits.apply(options)))
            .poll(self.batch.poll)
            .quorum(self.quorum())
            .stop_on_error(self.batch.stop_on_error)
            .keep_metadata(self.output.show_metadata)
    }

    /// Whether a pipe is copied to a file before the first call, since the input is needed twice.
    pub(super) fn spools(&self) -> bool {
        self.output.resume || (self.rollout.has_shares() && !self.rollout.dry_run)
    }

    /// Whether the input is read through before the first call, if it is a file.
    pub(super) fn surveys(&self) -> bool {
        self.batch.quorum.is_some() || self.rollout.has_shares() || self.rollout.excludes()
    }

    /// Whether requests are JSON objects, so that one can be merged over another.
    pub(super) fn can_merge(&self) -> bool {
        !self.messages.raw && self.request_format() == InputFormat::Json
    }

    pub(super) fn quorum(&self) -> Option<u64> {
        self.batch.quorum.map(|quorum| quorum as u64)
    }

    pub(super) fn job_options(
        &self,
        addresses: Option<Vec<Address>>,
        schema: Option<Schema>,
        client: &Client,
        requests: &Requests,
        destination: &Destination,
    ) -> Result<JobOptions, Status> {
        if self.input.key_column.is_some() && !matches!(requests, Requests::Rows { .. }) {
            return Err(Status::invalid_argument(
                "--key COLUMN needs the rows of --requests or --calls; --key FILE needs --cert, and a file that exists",
            ));
        }
        let format = destination.format;
        // An empty cell would not tell a field's default from a field that is missing.
        let has_columns = format.has_cells() || (format == Format::Table && self.replies.selects());
        let has_columns = has_columns && !self.rollout.dry_run && self.replies.group_by.is_none();
        let mut options = (self.shared_job_options(addresses, schema, client, requests.is_one_for_all())?)
            .select_bytes(format == Format::Bytes)
            .one_stream_at_a_time(destination.joins_bytes())
            .default_values(self.messages.default_values || has_columns)
            .live_input(requests.source().is_some_and(|source| !source.is_file()) && !self.spools());
        #[cfg(feature = "tables")]
        {
            options = options.plain_numbers(format == Format::Parquet);
        }
        if let Some(request) = requests.base_request() {
            options = if self.can_merge() { options.base(request) } else { options.request(request) };
        }
        Ok(options)
    }

    /// The job's options that do not depend on the command's input and output. Python has them too.
    pub(super) fn shared_job_options(
        &self,
        addresses: Option<Vec<Address>>,
        schema: Option<Schema>,
        client: &Client,
        is_one_for_all: bool,
    ) -> Result<JobOptions, Status> {
        let Self { batch, messages, output, .. } = self;
        let pairing = match (batch.spread, batch.cross || is_one_for_all) {
            (true, _) => Pairing::Spread,
            (false, true) => Pairing::Cross,
            (false, false) => Pairing::InOrder,
        };
        let mut options = (self.replies.apply(self.table.apply(JobOptions::new())))
            .exclude(self.rollout.excluded()?)
            .pairing(pairing)
            .shard(batch.shard.unwrap_or_default())
            .raw(messages.raw)
            .raw_streams(messages.stream)
            .keep_open(messages.keep_open)
            .bytes(messages.bytes.unwrap_or_default())
            .message_format(messages.message_format.unwrap_or_default())
            .proto_names(messages.proto_names)
            .default_values(messages.default_values)
            .lenient(messages.lenient)
            .copy_input(output.copy_input);
        if let Some(addresses) = addresses {
            options = options.addresses(addresses);
        }
        if let Some(method) = self.method() {
            options = options.method(method);
        }
        if let Some(column) = &self.input.key_column {
            options = options.key(column);
        }
        if batch.each_ip {
            let client = client.clone();
            options = options.expand_addresses(move |names| {
                let client = client.clone();
                async move { client.each_ip(names).await }
            });
        }
        if let Some(schema) = schema {
            options = options.schema(schema).reflection(self.schema.uses_reflection());
            options = options.reflection_client(self.schema.reflection_client(client)?);
        }
        Ok(options)
    }
}
