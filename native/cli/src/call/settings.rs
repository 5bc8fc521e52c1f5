//! The flags that decide which calls a job makes and what their rows hold, and so must stay the same when it is
//! resumed. Limits, policies, headers and certificates may change.

use super::args::{CallArgs, bytes_name};
use crate::results::{ADDRESSES, METHOD, Settings};
use allcall::Address;
use allcall::rows::{InputFormat, Shard};

/// `servers` are the job's addresses as resolved, and `data` is the JSON of each `-d`.
pub(super) fn settings(args: &CallArgs, servers: &[Address], data: &[Box<str>]) -> Settings {
    let (batch, messages) = (&args.batch, &args.messages);
    let switch = |is_on: bool| is_on.then(String::new);
    let single = [
        // Replicas are alike, so any may stand for another.
        (ADDRESSES, (!batch.spread && !servers.is_empty() && args.flow.is_none()).then(|| joined(servers.iter()))),
        (METHOD, args.method().map(ToString::to_string)),
        ("--cross", switch(batch.cross)),
        ("--spread", switch(batch.spread)),
        ("--each-ip", switch(batch.each_ip && !batch.spread)),
        ("--calls", switch(args.input.has_calls())),
        ("--raw", switch(messages.raw)),
        ("--proto-names", switch(messages.proto_names)),
        ("--message-format", switch(args.request_format() == InputFormat::Text)),
        ("--shard", batch.shard.filter(|&shard| shard != Shard::default()).map(|shard| shard.to_string())),
        ("--bytes", Some(bytes_name(messages.bytes)).filter(|&name| name != bytes_name(None)).map(str::to_owned)),
        ("-d", is_one_stream(args, data).then(|| "one stream".to_owned())),
    ];
    let single = single.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?)));
    let of_replies = args.replies.settings().into_iter().map(|setting| match setting.split_once(' ') {
        Some((flag, value)) => (flag.to_owned(), value.to_owned()),
        None => (setting, String::new()),
    });
    let key = args.input.key_column.clone().map(|column| ("--key", column));
    let since_version_2 = key.into_iter().chain(args.table.settings());
    let since_version_2 = since_version_2.chain(args.flow.iter().flat_map(|flow| flow.settings.clone()));
    let since_version_2 = Vec::from_iter(since_version_2.map(|(flag, value)| (flag.to_owned(), value)));
    let version_1 = match since_version_2.first() {
        Some((flag, _)) => Err(flag.clone()),
        None => Ok(version_1(args, servers, data)),
    };
    let data = data.iter().map(|json| ("-d".to_owned(), json.to_string()));
    Settings { given: single.chain(data).chain(of_replies).chain(since_version_2).collect(), version_1 }
}

/// The list that files of version 1 hold a hash of. It must never change.
fn version_1(args: &CallArgs, servers: &[Address], data: &[Box<str>]) -> Vec<String> {
    let (batch, messages) = (&args.batch, &args.messages);
    let mut servers = Vec::from_iter(servers);
    if batch.spread {
        servers.sort_unstable_by_key(|server| server.as_str());
    }
    let switches =
        [batch.cross, batch.spread, batch.each_ip, messages.raw, messages.proto_names, args.input.has_calls()];
    let mut settings = vec![
        joined(servers.into_iter()),
        args.method().map_or_else(String::new, ToString::to_string),
        switches.iter().map(|&on| if on { '1' } else { '0' }).collect(),
        batch.shard.unwrap_or_default().to_string(),
        bytes_name(messages.bytes).to_owned(),
    ];
    settings.extend(data.iter().map(|json| json.to_string()));
    if is_one_stream(args, data) {
        settings.push("one stream".to_owned());
    }
    if args.request_format() == InputFormat::Text {
        settings.push("text format".to_owned());
    }
    settings.extend(args.replies.settings());
    settings
}

/// The same file makes other calls as one stream than as `--requests`.
fn is_one_stream(args: &CallArgs, data: &[Box<str>]) -> bool {
    data.is_empty() && !args.input.data.is_empty()
}

fn joined<'a>(addresses: impl Iterator<Item = &'a Address>) -> String {
    Vec::from_iter(addresses.map(Address::as_str)).join(",")
}
