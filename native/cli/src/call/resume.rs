//! Before the first call: the stamp for a result file's rows, the check of the keys, and the calls that are done.

use super::args::CallArgs;
use super::requests::Requests;
use super::settings::settings;
use crate::input::read_on_thread;
use crate::results::{ResultFile, Stamp};
use allcall::rows::{Job, Keys};
use allcall::{Address, Status};

/// Tells the job which calls to skip. Returns the stamp for the new rows of `file`, if there is one.
pub(super) async fn prepare(
    args: &CallArgs,
    job: &mut Job,
    servers: &[Address],
    requests: &Requests,
    file: Option<&mut ResultFile>,
) -> Result<Option<Stamp>, Status> {
    let Some(file) = file else { return read_keys(args, job, requests).await.map(|_| None) };
    // Keys tell which rows have changed, so the input's bytes need not stay the same.
    let has_key = args.input.key_column.is_some();
    let mut input = requests.source().filter(|_| !has_key);
    let first = if args.output.resume { file.first_stamp()? } else { None };
    let own = settings(args, servers, requests.data());
    let mut stamp = Stamp::new(&own, input, first.as_deref())?;

    // Another job is refused here, before the rest of the file and the keys are read.
    if let Some(first) = &first
        && let Err(cause) = own.check_version(first).and_then(|()| stamp.check(first, input))
    {
        // An earlier run may have read a `-d @-` with one message whole, and stamped it as a plain `-d`. Try that too.
        let single = requests.as_single(args.request_format()).ok_or_else(|| file.refusal(&cause))?;
        (stamp, input) = (Stamp::new(&settings(args, servers, &[single]), None, Some(first))?, None);
        // If neither stamp fits, the shorter refusal is the right one: the other also lists the way `-d` was read.
        let refusal = |other| file.refusal(std::cmp::min_by_key(cause, other, String::len));
        stamp.check(first, None).map_err(refusal)?;
    }
    let names_may_move = args.input.has_calls() && args.batch.each_ip && !args.batch.spread;
    let stamp = stamp.with_input_rows(names_may_move && !has_key);

    let keys = read_keys(args, job, requests).await?;
    if args.output.resume {
        job.skip(file.read(&stamp, input, keys)?);
        if args.messages.raw && !args.replies.selects() {
            file.check_kind(args.messages.stream)?;
        }
    }
    Ok(Some(stamp))
}

/// The keys of a file, if the job has a key. Those of a pipe are checked as they come.
async fn read_keys(args: &CallArgs, job: &mut Job, requests: &Requests) -> Result<Option<Keys>, Status> {
    let (Some(_), Requests::Rows { source, options, .. }) = (&args.input.key_column, requests) else { return Ok(None) };
    let Some(rows) = source.rows_again(&job.reader(options.clone()).await?) else { return Ok(None) };
    job.read_keys(read_on_thread(rows)).await.map(Some)
}
