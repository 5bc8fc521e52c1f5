//! Tells a log what each attempt sent and got, with secrets masked.

use allcall_core::transport::{Attempt, Failure, Piece, Replies, Reply, Requests, async_trait};
use allcall_core::{Metadata, Registry, Transport};
use allcall_transports::Log;
use futures_util::StreamExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

const MASK: &str = "***";
/// A header whose name has one of these may hold a secret.
const SECRET_NAMES: [&str; 14] = [
    "assertion",
    "auth",
    "cert",
    "cookie",
    "cred",
    "hmac",
    "jwt",
    "key",
    "macaroon",
    "pass",
    "secret",
    "session",
    "sig",
    "token",
];
/// So may a value that starts with one of these. The last is how a JSON Web Token starts.
const SECRET_VALUES: [&str; 3] = ["basic ", "bearer ", "eyj"];
/// A shorter secret is not looked for in other text, where it would match by chance.
const SHORTEST_SOUGHT: usize = 6;

/// The same protocols, each of which tells `log` of its attempts.
pub(crate) fn logging(registry: &Registry, log: &Log) -> Registry {
    let (mut logging, count) = (Registry::new(), Arc::new(AtomicU64::new(0)));
    for name in registry.names() {
        let (registry, protocol, log, count) = (registry.clone(), name.to_owned(), log.clone(), count.clone());
        logging.register(name, move || {
            let inner = registry.get(&protocol)?;
            Ok(Arc::new(Logged { inner, protocol: protocol.clone(), log: log.clone(), count: count.clone() }))
        });
    }
    logging
}

struct Logged {
    inner: Arc<dyn Transport>,
    protocol: String,
    log: Log,
    /// Numbers the attempts, since their lines are mixed.
    count: Arc<AtomicU64>,
}

impl Logged {
    fn begin(&self, attempt: &mut Attempt, request: &str) -> Entry {
        let secrets = attempt.metadata.iter().filter(|&(name, value)| is_secret(name, value));
        let secrets = secrets.filter_map(|(_, value)| value.rsplit(' ').next());
        let entry = Entry {
            log: self.log.clone(),
            number: self.count.fetch_add(1, Ordering::Relaxed) + 1,
            began: Instant::now(),
            secrets: secrets.filter(|secret| secret.len() >= SHORTEST_SOUGHT).map(str::to_owned).collect(),
            keeps_metadata: std::mem::replace(&mut attempt.keep_metadata, true),
            has_ended: false,
        };
        let mut line = format!("{} to {} over {}, with {request}", attempt.method, attempt.address, self.protocol);
        if let Some(timeout) = attempt.timeout {
            line += &format!(", within {timeout:.1?}");
        }
        if attempt.previous_attempts > 0 {
            line += &format!(", after {} earlier", attempt.previous_attempts);
        }
        entry.tell(&line);
        entry.tell_fields("request header", &attempt.metadata);
        entry
    }
}

#[async_trait]
impl Transport for Logged {
    async fn unary(&self, mut attempt: Attempt) -> Result<Reply, Failure> {
        let request = format!("{} bytes", attempt.request.len());
        let mut entry = self.begin(&mut attempt, &request);
        let mut reply = self.inner.unary(attempt).await.inspect_err(|failure| entry.fail(failure, true))?;
        entry.received("header", &mut reply.headers);
        entry.received("trailer", &mut reply.trailers);
        entry.end(&format!("OK, with {} bytes", reply.message.len()));
        Ok(reply)
    }

    async fn server_stream(&self, mut attempt: Attempt) -> Result<Replies, Failure> {
        let request = format!("{} bytes", attempt.request.len());
        let entry = self.begin(&mut attempt, &request);
        entry.follow(self.inner.server_stream(attempt).await)
    }

    async fn request_stream(&self, mut attempt: Attempt, requests: Requests) -> Result<Replies, Failure> {
        let entry = self.begin(&mut attempt, "a stream of requests");
        entry.follow(self.inner.request_stream(attempt, requests).await)
    }
}

/// The lines of one attempt.
struct Entry {
    log: Log,
    number: u64,
    began: Instant,
    /// The request's own, which a server may quote.
    secrets: Vec<String>,
    /// Whether the caller wants the headers and trailers of a success too.
    keeps_metadata: bool,
    has_ended: bool,
}

impl Entry {
    fn follow(mut self, opened: Result<Replies, Failure>) -> Result<Replies, Failure> {
        let replies = opened.inspect_err(|failure| self.fail(failure, true))?;
        let (mut messages, mut has_told_headers) = (0, false);
        Ok(Box::pin(replies.map(move |mut piece| {
            match &mut piece {
                Ok(Piece::Headers(headers)) => {
                    self.tell(&format!("after {:.1?}: the stream is open", self.began.elapsed()));
                    self.received("header", headers);
                    has_told_headers = true;
                }
                Ok(Piece::End(trailers)) => {
                    self.received("trailer", trailers);
                    self.end(&format!("OK, with {messages} messages"));
                }
                Ok(_) => messages += 1,
                Err(failure) => self.fail(failure, !has_told_headers),
            }
            piece
        })))
    }

    fn received(&self, kind: &str, fields: &mut Metadata) {
        self.tell_fields(kind, fields);
        if !self.keeps_metadata {
            *fields = Metadata::new();
        }
    }

    fn fail(&mut self, failure: &Failure, with_headers: bool) {
        if with_headers {
            self.tell_fields("header", &failure.headers);
        }
        self.tell_fields("trailer", &failure.trailers);
        self.end(&format!("{}{}", failure.status, if failure.progress.may_have_run() { "" } else { " (not sent)" }));
    }

    fn end(&mut self, how: &str) {
        self.has_ended = true;
        self.tell(&format!("after {:.1?}: {how}", self.began.elapsed()));
    }

    fn tell_fields(&self, kind: &str, fields: &Metadata) {
        for (name, value) in fields.iter() {
            self.tell(&format!("{kind} {name}: {}", if is_secret(name, value) { MASK } else { value }));
        }
    }

    fn tell(&self, text: &str) {
        let text = self.secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, MASK));
        (self.log)(&format!("attempt {}: {text}", self.number));
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        if !self.has_ended {
            self.end("given up, because its call has timed out or ended");
        }
    }
}

fn is_secret(name: &str, value: &str) -> bool {
    let starts_with = |start: &&str| value.get(..start.len()).is_some_and(|it| it.eq_ignore_ascii_case(start));
    SECRET_NAMES.iter().any(|word| name.contains(word)) || SECRET_VALUES.iter().any(starts_with)
}
