//! What the methods of `demo.proto` do. They work on JSON, which the schema converts.

use super::fleet::{Fleet, Health, Member, SLOW_DELAY};
use super::http::Messages;
use allcall::schema::prost_reflect::prost_types::Timestamp;
use allcall::{BoxStream, Code, Detail, Method, Status};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use std::collections::HashMap;
use std::sync::{Arc, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};
use xxhash_rust::xxh3::xxh3_64;

const STORE_CAPACITY: usize = 256 << 20;
const LONGEST_VERSION: usize = 64;

/// All that calls can change in the fleet.
#[derive(Default)]
pub(super) struct Store {
    entries: HashMap<String, (String, u64)>,
    revision: u64,
    size: usize,
    /// The versions of the members that were upgraded, by their names.
    versions: HashMap<&'static str, String>,
}

/// A failed call's code, message and one error detail, which is JSON.
struct CallError(Code, &'static str, Value);

pub(super) async fn answer(
    fleet: Arc<Fleet>,
    index: usize,
    method: &Method,
    mut requests: Messages,
) -> Result<Messages, Status> {
    let (member, json) = (&fleet.members[index], fleet.schema.json().default_values(true));
    let encoded = requests.next().await.unwrap_or_else(|| Err(Status::new(Code::Internal, "there is no request")))?;
    // Answering before the request's end would make the server reset the stream.
    requests.next().await;
    let unimplemented = || Status::new(Code::Unimplemented, format!("the demo has no method {method}"));
    let types = fleet.schema.method(method).await.map_err(|_| unimplemented())?;
    let mut request = String::new();
    let decoded = json.decode(&types.input(), &encoded, &mut request).await;
    decoded.map_err(|_| Status::new(Code::Internal, format!("the request is not a {}", types.input().full_name())))?;
    let request: Value = serde_json::from_str(&request).unwrap_or_default();
    let text = |field: &str| request[field].as_str().unwrap_or_default();
    let count = |field: &str| request[field].as_u64().filter(|&count| count > 0).map(|count| count as usize);
    if member.health == Health::Slow {
        tokio::time::sleep(SLOW_DELAY).await;
    }

    let once = |reply: Value| stream::iter([reply]).boxed();
    let serving = || json!({"status": "SERVING"});
    let replies = match method.as_str() {
        "demo.Fleet/Status" => Ok(once(status(&fleet, member))),
        "demo.Fleet/Upgrade" => store(&fleet).upgrade(member, text("version")).map(once),
        "demo.Store/Put" => store(&fleet).put(text("key"), text("value")).map(once),
        "demo.Store/Get" => store(&fleet).get(text("key")).map(once),
        "demo.Model/Classify" => Ok(once(classify(&request))),
        "demo.Model/ClassifyBatch" => {
            let items = request["items"].as_array().into_iter().flatten();
            Ok(once(json!({"results": Vec::from_iter(items.map(classify))})))
        }
        "demo.Logs/Tail" => Ok(log_lines(index).take(count("lines").unwrap_or(usize::MAX)).boxed()),
        "demo.Router/Route" => Ok(once(json!({"shards": fleet.addresses()}))),
        "demo.Shard/Search" => {
            Ok(once(search(index, fleet.members.len(), text("query"), count("limit").unwrap_or(10))))
        }
        "grpc.health.v1.Health/Check" => match text("service") {
            name if name.is_empty() || fleet.schema.service(name).await.is_ok() => Ok(once(serving())),
            _ => return Err(Status::new(Code::NotFound, "no such service")),
        },
        "grpc.health.v1.Health/List" => Ok(once(json!({"statuses": {"": serving()}}))),
        "grpc.health.v1.Health/Watch" => Ok(once(serving()).chain(stream::pending()).boxed()),
        _ => return Err(unimplemented()),
    };
    match replies {
        Ok(replies) => {
            let encode = move |reply: Value| {
                let (json, output) = (json.clone(), types.output());
                async move { json.encode(&output, &reply.to_string()).await }
            };
            Ok(replies.then(encode).boxed())
        }
        Err(CallError(code, message, detail)) => {
            let any = json.encode(&fleet.schema.message("google.protobuf.Any")?, &detail.to_string()).await?;
            Err(Status::new(code, message).with_details(Vec::from_iter(<Detail as prost::Message>::decode(any))))
        }
    }
}

fn store(fleet: &Fleet) -> MutexGuard<'_, Store> {
    fleet.store.lock().unwrap_or_else(PoisonError::into_inner)
}

fn status(fleet: &Fleet, Member { name, version, zone, .. }: &Member) -> Value {
    let uptime = format!("{}s", fleet.started.elapsed().as_secs());
    let store = store(fleet);
    let version = store.versions.get(name).map_or(*version, String::as_str);
    json!({"name": name, "version": version, "zone": zone, "uptime": uptime, "keys": store.entries.len()})
}

fn bad_field(message: &'static str, field: &str, rule: &str) -> CallError {
    let violations = json!([{"field": field, "description": rule}]);
    let detail = json!({"@type": "type.googleapis.com/google.rpc.BadRequest", "fieldViolations": violations});
    CallError(Code::InvalidArgument, message, detail)
}

impl Store {
    fn upgrade(&mut self, member: &Member, version: &str) -> Result<Value, CallError> {
        if !(1..=LONGEST_VERSION).contains(&version.len()) {
            let rule = format!("must have from 1 to {LONGEST_VERSION} bytes");
            return Err(bad_field("the version is empty or too long", "version", &rule));
        }
        self.versions.insert(member.name, version.to_owned());
        Ok(json!({"version": version}))
    }

    fn put(&mut self, key: &str, value: &str) -> Result<Value, CallError> {
        let cost = |value: &str| key.len() + value.len() + 100;
        let size = self.size + cost(value) - self.entries.get(key).map_or(0, |(old, _)| cost(old));
        if key.is_empty() {
            return Err(bad_field("the key is empty", "key", "must not be empty"));
        }
        if size > STORE_CAPACITY {
            let detail =
                json!({"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [{"subject": "store"}]});
            return Err(CallError(Code::ResourceExhausted, "the demo's store holds at most 256 MiB", detail));
        }
        (self.size, self.revision) = (size, self.revision + 1);
        self.entries.insert(key.to_owned(), (value.to_owned(), self.revision));
        Ok(json!({"revision": self.revision}))
    }

    fn get(&self, key: &str) -> Result<Value, CallError> {
        let (value, revision) = self.entries.get(key).ok_or_else(|| {
            // Details travel in a header, which must stay small.
            let name: String = key.chars().take(200).collect();
            let detail = json!({"@type": "type.googleapis.com/google.rpc.ResourceInfo", "resourceType": "key", "resourceName": name});
            CallError(Code::NotFound, "no such key", detail)
        })?;
        Ok(json!({"key": key, "value": value, "revision": revision}))
    }
}

fn words(text: &str) -> impl Iterator<Item = String> {
    text.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase)
}

fn classify(request: &Value) -> Value {
    const PRAISE: [&str; 10] =
        ["good", "great", "love", "fast", "reliable", "excellent", "happy", "works", "best", "easy"];
    const BLAME: [&str; 10] = ["bad", "awful", "hate", "slow", "broken", "terrible", "late", "broke", "worst", "poor"];
    let (mut mood, mut sign) = (0_i32, 1);
    for word in words(request["text"].as_str().unwrap_or_default()) {
        mood += sign * (i32::from(PRAISE.contains(&&*word)) - i32::from(BLAME.contains(&&*word)));
        sign = if word == "not" { -1 } else { 1 };
    }
    let label = ["NEGATIVE", "NEUTRAL", "POSITIVE"][(mood.signum() + 1) as usize];
    let score = 1.0 / (1.0 + f64::from(-mood.abs()).exp());
    json!({"id": request["id"], "label": label, "score": (score * 100.0).round() / 100.0})
}

fn log_lines(member: usize) -> BoxStream<'static, Value> {
    const LINES: [(&str, &str); 7] = [
        ("INFO", "served a batch of reads"),
        ("INFO", "wrote a snapshot"),
        ("WARN", "eve missed a heartbeat"),
        ("INFO", "renewed the lease"),
        ("INFO", "compacted the log"),
        ("ERROR", "cannot reach eve"),
        ("INFO", "refreshed the cache"),
    ];
    let line = move |number: usize| async move {
        if number > 0 {
            tokio::time::sleep(Duration::from_millis(210 + 30 * member as u64)).await;
        }
        let (level, message) = LINES[(number + 2 * member) % LINES.len()];
        let now = Timestamp::from(SystemTime::now());
        let time = Timestamp { nanos: now.nanos - now.nanos % 1_000_000, ..now };
        json!({"time": time.to_string(), "level": level, "message": message})
    };
    stream::iter(0..).then(line).boxed()
}

/// Searches made-up titles, one for each pair of a form and a subject. Shard `i` holds every title whose number is `i`
/// modulo `shards`.
fn search(shard: usize, shards: usize, query: &str, limit: usize) -> Value {
    const FORMS: [&str; 12] = [
        "A guide to",
        "Notes on",
        "Debugging",
        "The cost of",
        "Testing",
        "Scaling",
        "A history of",
        "Tuning",
        "Living with",
        "Measuring",
        "Rethinking",
        "Ten years of",
    ];
    const SUBJECTS: [&str; 13] = [
        "tail latency",
        "retries",
        "hedged requests",
        "quorums",
        "backpressure",
        "load balancing",
        "deadlines",
        "sharding",
        "consensus",
        "caching",
        "gRPC streams",
        "Rust",
        "dataflow graphs",
    ];
    let asked: Vec<String> = words(query).take(32).collect();
    let titles = FORMS.iter().flat_map(|form| SUBJECTS.map(|subject| format!("{form} {subject}")));
    let scored = titles.skip(shard).step_by(shards).map(|title| {
        let shared = asked.iter().filter(|asked| words(&title).any(|word| word == **asked)).count();
        let noise = xxh3_64(format!("{asked:?}{title}").as_bytes()) % 3000;
        (7000 * shared as u64 / asked.len().max(1) as u64 + noise, title)
    });
    let mut hits: Vec<(u64, String)> = scored.collect();
    hits.sort_by(|a, b| b.cmp(a));
    let (scores, titles): (Vec<f64>, Vec<String>) =
        hits.into_iter().take(limit).map(|(score, title)| (score as f64 / 1e4, title)).unzip();
    json!({"titles": titles, "scores": scores})
}
