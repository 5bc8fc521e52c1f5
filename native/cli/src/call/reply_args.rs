//! The flags that say what a reply must be, and what is shown of it.

use crate::args::count;
use allcall::Status;
use allcall::rows::{Expression, JobOptions};

#[derive(clap::Args)]
pub(super) struct ReplyArgs {
    /// Fail a call as FAILED_PRECONDITION unless this jq expression is true of its reply; may be repeated
    #[arg(long, value_name = "JQ", value_parser = jq, allow_hyphen_values = true)]
    pub(super) expect: Vec<Expression>,

    /// Show the result of this jq expression in place of the response; an object's members are columns
    #[arg(long, value_name = "JQ", value_parser = jq, allow_hyphen_values = true)]
    pub(super) select: Option<Expression>,

    /// In place of the calls' rows, one for each distinct result of this jq expression, and each cause of failure
    #[arg(long, value_name = "JQ", value_parser = jq, allow_hyphen_values = true, conflicts_with_all = ["copy_input", "show_metadata", "timestamps"])]
    pub(super) group_by: Option<Expression>,

    /// Make a row of each result of this jq expression, as in '.items[]'; --select then sees each result
    #[arg(long, value_name = "JQ", value_parser = jq, allow_hyphen_values = true)]
    each: Option<Expression>,

    /// Follow page tokens to the last page; each page is a row
    #[arg(long, conflicts_with_all = ["next", "raw"])]
    paginate: bool,

    /// Follow pages by a jq expression that gives the fields to change in the request, or nothing to end
    #[arg(long, value_name = "JQ", value_parser = jq, allow_hyphen_values = true, conflicts_with = "raw")]
    next: Option<Expression>,

    /// End a call well after N rows of messages, pages or results of --each
    #[arg(long, value_name = "N", value_parser = count)]
    max_messages: Option<usize>,
}

impl ReplyArgs {
    pub(super) fn apply(&self, mut options: JobOptions) -> JobOptions {
        options = self.expect.iter().cloned().fold(options, JobOptions::expect);
        if let Some(next) = &self.next {
            options = options.next(next.clone());
        }
        if let Some(each) = &self.each {
            options = options.each(each.clone());
        }
        options = self.select.iter().chain(&self.group_by).cloned().fold(options, JobOptions::select);
        options = options.max_messages(self.max_messages.map(|most| most as u64));
        if self.paginate { options.paginate() } else { options }
    }

    /// Whether something other than the whole reply is shown.
    pub(super) fn selects(&self) -> bool {
        self.select.is_some() || self.each.is_some()
    }

    /// Whether any flag looks at the fields of a reply.
    pub(super) fn reads_fields(&self) -> bool {
        self.selects() || !self.expect.is_empty() || self.paginate || self.next.is_some()
    }

    pub(super) fn limits_messages(&self) -> bool {
        self.max_messages.is_some()
    }

    /// The flags that are given, as the settings of a result file. They decide which rows are OK, and what those hold.
    pub(super) fn settings(&self) -> Vec<String> {
        let expects = self.expect.iter().map(|expression| ("expect", Some(expression)));
        let others = [("select", self.select.as_ref()), ("each", self.each.as_ref()), ("next", self.next.as_ref())];
        let expressions =
            expects.chain(others).filter_map(|(flag, expression)| Some(format!("--{flag} {}", expression?.code()?)));
        let paginate = self.paginate.then(|| "--paginate".to_owned());
        expressions.chain(paginate).chain(self.max_messages.map(|most| format!("--max-messages {most}"))).collect()
    }
}

fn jq(code: &str) -> Result<Expression, String> {
    Expression::jq(code).map_err(|error: Status| error.message().to_owned())
}
