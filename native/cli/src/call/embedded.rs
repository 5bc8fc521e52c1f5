//! The flags of `allcall call` as the options of a library, so that the Python package has no second copy of their rules.

use super::args::CallArgs;
use crate::Cli;
use crate::args::{Given, addresses, parse_keywords, with_headers, with_keywords};
use allcall::rows::{InputFormat, JobOptions, ReadOptions};
use allcall::schema::{BytesAs, Schema};
use allcall::{Address, Client, Status};
use clap::{CommandFactory, FromArgMatches};

/// Flags that have been read. The messages of their errors speak of keywords.
pub struct Settings(CallArgs);

impl Settings {
    /// Reads keywords, each with its values. A keyword is a flag's long name, with `_` for `-`.
    pub fn parse(keywords: &[(String, Vec<Given>)]) -> Result<Self, Status> {
        let matches = parse_keywords(&Cli::command(), "call", keywords).map_err(reworded)?;
        CallArgs::from_arg_matches(&matches).map(Self).map_err(|error| Status::invalid_argument(error.to_string()))
    }

    /// Reads a list of addresses as the command does, with commas, ranges or `@FILE`.
    pub fn addresses(list: &str) -> Result<Vec<Address>, Status> {
        addresses(list)
    }

    /// A client with connections of its own. It reads the certificates and gets the first token, but does not connect.
    pub fn client(&self) -> Result<Client, Status> {
        self.0.connection.client().map_err(reworded)
    }

    /// A client on the connections of `client`, with these limits and policies.
    pub fn batches_of(&self, client: &Client) -> Result<Client, Status> {
        let options = self.0.shared_batch_options(self.0.connection.call_options(client.options().clone())?);
        Ok(client.with(|_| options.unordered(self.0.output.unordered)))
    }

    /// The client of a job's calls, which has the headers that reflection does not get.
    pub fn calls_of(&self, batches: &Client) -> Result<Client, Status> {
        let with_headers = with_headers(batches, &self.0.input.rpc_header)?;
        Ok(batches.with(|_| with_headers.options().clone()))
    }

    /// The built-in types, and those of the files that are named.
    pub fn schema(&self) -> Result<Schema, Status> {
        self.0.schema.read_files().map_err(reworded)
    }

    /// Whether servers are asked for the types that are not known.
    pub fn uses_reflection(&self) -> bool {
        self.0.schema.uses_reflection()
    }

    /// The options of a job. With `is_one_for_all`, its only row goes to every address.
    pub fn job_options(
        &self,
        addresses: Option<Vec<Address>>,
        schema: Schema,
        client: &Client,
        is_one_for_all: bool,
    ) -> Result<JobOptions, Status> {
        let options = self.0.shared_job_options(addresses, Some(schema), client, is_one_for_all).map_err(reworded)?;
        Ok(match self.0.input.data.as_slice() {
            [] => options,
            [base] => options.base(&**base),
            _ => return Err(Status::invalid_argument("data: it takes one value")),
        })
    }

    /// The options of a flow's run.
    #[cfg(feature = "tensorflow")]
    pub fn flow_options(&self, schema: Schema, client: &Client) -> Result<allcall::flow::FlowOptions, Status> {
        self.0.schema.flow_options(schema, client).map_err(reworded)
    }

    /// How the cells of a table that is called `name` are read.
    pub fn read_options(&self, name: &str) -> ReadOptions {
        self.0.read.options(name, InputFormat::Csv)
    }

    /// How `bytes` fields are written in JSON.
    pub fn bytes(&self) -> BytesAs {
        self.0.messages.bytes.unwrap_or_default()
    }

    /// Whether a column identifies each row.
    pub fn has_key(&self) -> bool {
        self.0.input.key_column.is_some()
    }

    /// Whether the job should go through its rows before the first call, if it can.
    pub fn surveys(&self) -> bool {
        self.0.surveys()
    }

    /// Whether a response is something other than the whole reply.
    pub fn selects(&self) -> bool {
        self.0.replies.selects()
    }

    /// Whether anything looks into the replies, which needs their schema.
    pub fn reads_replies(&self) -> bool {
        self.0.replies.reads_fields()
    }

    /// Whether a call ends after a number of messages.
    pub fn limits_messages(&self) -> bool {
        self.0.replies.limits_messages()
    }
}

fn reworded(error: Status) -> Status {
    let root = Cli::command();
    let call = root.find_subcommand("call").expect("the command has `call`");
    Status::new(error.code(), with_keywords(call, error.message())).with_hint(error.hint())
}
