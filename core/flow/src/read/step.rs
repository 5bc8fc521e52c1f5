//! Reads one step: its own keys, and the options that it shares with `allcall call`.

use super::document::{Member, Node, Read, fault, shortened};
use super::names::{Names, suggestion};
use crate::definition::{Settings, Stages, Step};
use allcall_batch::{Method, Status};
use allcall_rows::option_values::{count, duration, parsed, rate, size, time_limit};
use std::str::FromStr;

const OWN_KEYS: [&str; 12] = [
    "call",
    "to",
    "request",
    "headers",
    "when",
    "after",
    "on_failure",
    "description",
    "expect",
    "next",
    "each",
    "select",
];

type Set = fn(&mut Settings, &Node) -> Result<(), String>;

#[rustfmt::skip]
const SETTINGS: [(&str, Set); 32] = [
    ("spread", |step, node| switch(node).map(|on| step.spread = on)),
    ("cross", |step, node| switch(node).map(|on| step.cross = on)),
    ("each_ip", |step, node| switch(node).map(|on| step.each_ip = on)),
    ("exclude", |step, node| list(node).map(|addresses| step.exclude = addresses)),
    ("quorum", |step, node| read_with(node, count).map(|calls| step.quorum = Some(calls as u64))),
    ("poll", |step, node| read_with(node, duration).map(|time| step.poll = Some(time))),
    ("stop_on_error", |step, node| switch(node).map(|on| step.stop_on_error = on)),
    ("max_failures", |step, node| whole(node).map(|calls| step.max_failures = Some(calls))),
    ("waves", |step, node| list(node).map(|sizes| step.waves = sizes)),
    ("pause", |step, node| read_with(node, duration).map(|time| step.pause = Some(time))),
    ("paginate", |step, node| switch(node).map(|on| step.paginate = on)),
    ("max_messages", |step, node| read_with(node, count).map(|most| step.max_messages = Some(most as u64))),
    ("concurrency", concurrency),
    ("per_address", |step, node| read_with(node, count).map(|most| step.per_address = Some(most))),
    ("rate", |step, node| read_with(node, rate).map(|rate| step.rate = Some(rate))),
    ("deadline", |step, node| read_with(node, time_limit).map(|limit| step.deadline = limit)),
    ("timeout", |step, node| read_with(node, time_limit).map(|limit| step.timeout = Some(limit))),
    ("hedge", |step, node| read_with(node, duration).map(|time| step.hedge = Some(time))),
    ("max_reply_size", |step, node| read_with(node, size).map(|bytes| step.max_reply_size = Some(bytes))),
    ("buffer_size", |step, node| read_with(node, size).map(|bytes| step.buffer_size = Some(bytes))),
    ("gzip", |step, node| switch(node).map(|on| step.gzip = Some(on))),
    ("wait_for_ready", |step, node| switch(node).map(|on| step.wait_for_ready = Some(on))),
    ("retries", |step, node| whole(node).map(|retries| step.retries = Some(retries))),
    ("retry_on", |step, node| list(node).map(|codes| step.retry_on = Some(codes))),
    ("no_retry_throttle", |step, node| switch(node).map(|on| step.no_retry_throttle = Some(on))),
    ("protocol", |step, node| text(node).map(|name| step.protocol = Some(name.to_owned()))),
    ("keep_open", |step, node| switch(node).map(|on| step.keep_open = on)),
    ("bytes", |step, node| parsed(text(node)?).map(|bytes| step.bytes = bytes)),
    ("proto_names", |step, node| switch(node).map(|on| step.proto_names = on)),
    ("default_values", |step, node| switch(node).map(|on| step.default_values = on)),
    ("lenient", |step, node| switch(node).map(|on| step.lenient = on)),
    ("show_metadata", |step, node| switch(node).map(|on| step.show_metadata = on)),
];

pub(super) fn read(Member { name, line, value }: &Member, names: &Names) -> Read<Step> {
    let Some(members) = value.members() else {
        return fault(*line, format!("step `{name}` must be a mapping, with at least `call` and `to`"));
    };
    let (mut method, mut to, mut request, mut headers, mut when) = (None, None, None, None, None);
    let (mut after, mut skips_failures, mut seen) = (Vec::new(), false, Vec::new());
    let (mut stages, mut settings) = (Stages::default(), Settings::default());
    for Member { name: spelled, line, value } in members {
        let key = spelled.replace('-', "_");
        let place = format!("step `{name}`, `{}`", shortened(spelled));
        let refuse = |cause: String| fault(*line, format!("{place}: {cause}"));
        if seen.contains(&key) {
            refuse("it is given twice".to_owned())?;
        }
        let formula = |node| names.formula(node, Some(name), &key);
        match key.as_str() {
            "call" => match value.text().and_then(|text| text.trim().parse::<Method>().ok()) {
                Some(found) => method = Some((found, *line)),
                None => refuse("write the method as package.Service/Method".to_owned())?,
            },
            "to" => to = Some(formula(value)?),
            "request" => request = Some(formula(value)?),
            "headers" => headers = Some(formula(value)?),
            "when" => when = Some(formula(value)?),
            "expect" if value.items().is_empty() => refuse("it is empty".to_owned())?,
            "expect" => stages.expects = value.items().iter().map(formula).collect::<Read<_>>()?,
            "next" => stages.next = Some(formula(value)?),
            "each" => stages.each = Some(formula(value)?),
            "select" => stages.select = Some(formula(value)?),
            "after" => {
                let step = |item: &Node| names.step(item.text().unwrap_or("…"), item.line, &place);
                after = value.items().iter().map(step).collect::<Read<_>>()?;
            }
            "on_failure" => match value.text().unwrap_or_default() {
                choice @ ("fail" | "skip") => skips_failures = choice == "skip",
                other => refuse(format!("it is `fail` or `skip`, not `{}`", shortened(other)))?,
            },
            "description" => drop(super::description(value)?),
            _ => match SETTINGS.iter().find(|(known, _)| *known == key) {
                Some((_, set)) => set(&mut settings, value).or_else(refuse)?,
                None => return fault(*line, format!("step `{name}` has no `{}`{}", shortened(spelled), advice(&key))),
            },
        }
        seen.push(key);
    }
    let conflict = if settings.spread && settings.cross {
        Some("cannot have both `spread` and `cross`")
    } else if settings.paginate && stages.next.is_some() {
        Some("cannot have both `paginate` and `next`")
    } else if settings.pause.is_some() && settings.waves.is_empty() {
        Some("has `pause`, which needs `waves`")
    } else {
        None
    };
    match (method, to, conflict) {
        (None, ..) => fault(*line, format!("step `{name}` needs `call`, with the method as package.Service/Method")),
        (_, None, _) => fault(*line, format!("step `{name}` needs `to`, with the addresses to call")),
        (.., Some(conflict)) => fault(*line, format!("step `{name}` {conflict}")),
        (Some((method, method_line)), Some(to), None) => {
            let (name, line) = (name.clone(), *line);
            Ok(Step {
                name,
                line,
                method,
                method_line,
                to,
                request,
                headers,
                when,
                after,
                skips_failures,
                stages,
                settings,
            })
        }
    }
}

/// What to write in place of an unknown key.
fn advice(key: &str) -> String {
    let meant = match key {
        "method" | "rpc" => "call",
        "address" | "addresses" | "target" | "host" => "to",
        "data" | "body" | "map" => "request",
        "metadata" | "rpc_header" => "headers",
        "if" => "when",
        "needs" | "depends_on" => "after",
        "on_error" | "continue_on_error" => "on_failure",
        "plaintext" | "tls" => return "; start its addresses with http:// or https://".to_owned(),
        "cacert" | "cert" | "key" | "insecure" | "authority" | "servername" | "proxy" | "connect_timeout"
        | "connections" | "keepalive" | "token_file" | "token_command" | "proto" | "protoset" | "import_path" => {
            return "; connections and schemas belong to the whole run, so give it there".to_owned();
        }
        _ => return suggestion(key, &Vec::from_iter(keys().map(String::from)), ""),
    };
    format!("; did you mean `{meant}`?")
}

fn keys() -> impl Iterator<Item = &'static str> {
    OWN_KEYS.into_iter().chain(SETTINGS.iter().map(|(key, _)| *key))
}

fn text(node: &Node) -> Result<&str, String> {
    node.text().map(str::trim).ok_or_else(|| "it takes one value".to_owned())
}

fn read_with<T>(node: &Node, parse: fn(&str) -> Result<T, &'static str>) -> Result<T, String> {
    parse(text(node)?).map_err(str::to_owned)
}

/// A list, or one value with commas.
fn list<T: FromStr<Err = Status>>(node: &Node) -> Result<Vec<T>, String> {
    let items = node.items().iter().map(text).collect::<Result<Vec<_>, _>>()?;
    if items.iter().any(|item| item.starts_with('$')) {
        return Err("it is not an expression, so it cannot use a variable".to_owned());
    }
    items.into_iter().flat_map(|item| item.split(',')).map(|item| parsed(item.trim())).collect()
}

fn switch(node: &Node) -> Result<bool, String> {
    text(node)?.to_ascii_lowercase().parse().map_err(|_| "write true or false".to_owned())
}

fn whole<T: FromStr>(node: &Node) -> Result<T, String> {
    text(node)?.parse().map_err(|_| "write a whole number".to_owned())
}

fn concurrency(step: &mut Settings, node: &Node) -> Result<(), String> {
    step.auto_concurrency = text(node)?.eq_ignore_ascii_case("auto");
    if !step.auto_concurrency {
        step.concurrency = Some(read_with(node, count).map_err(|advice| advice + ", or auto")?);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    #[test]
    fn the_json_schema_has_just_the_keys_that_are_read() {
        let schema: serde_json::Value = serde_json::from_str(crate::Flow::JSON_SCHEMA).unwrap();
        let keys =
            |at| BTreeSet::from_iter(schema.pointer(at).unwrap().as_object().unwrap().keys().map(String::as_str));
        assert_eq!(keys("/definitions/step/properties"), super::keys().collect());
        assert_eq!(keys("/properties"), super::super::KEYS.into());
    }
}
