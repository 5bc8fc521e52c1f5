//! Replies from good, odd and broken servers, and what each must mean as a unary call and as a stream.

mod cases;
mod connect_cases;

use crate::{Carrier, METHOD, Subject};
use allcall_core::transport::{Attempt, Failure, Piece, Progress};
use allcall_core::{Bytes, Code, Metadata, Transport};
use futures_util::StreamExt;

/// The size limit under which the table runs.
const LIMIT: usize = 100_000;

/// Runs every row that applies to the subject, and panics with all that came out wrong.
pub async fn check(subject: &Subject) {
    let transport = subject.dispatcher.registry().get(subject.protocol).expect("the subject is registered");
    let mut faults = Vec::new();
    let cases = if subject.carrier.is_connect() { connect_cases::all() } else { cases::all() };
    for case in cases.iter().filter(|case| (case.applies)(subject.carrier)) {
        let mut attempt = Attempt::new(&subject.server, METHOD, case.script.replace("; ", "\n"));
        (attempt.keep_metadata, attempt.max_reply_size) = (true, LIMIT);
        for streaming in case.streaming.map_or(vec![false, true], |only| vec![only]) {
            let seen = Seen::of(&*transport, attempt.clone(), streaming).await;
            if let Err(expected) = case.judge(&seen, subject.carrier, streaming) {
                let form = if streaming { "stream" } else { "unary" };
                faults.push(format!("{} ({form}): expected {expected}, got {}", case.name, seen.summary()));
            }
        }
    }
    assert!(faults.is_empty(), "{:?} fails {} checks:\n{}", subject.carrier, faults.len(), faults.join("\n"));
}

/// What a transport made of a reply.
#[derive(Default)]
struct Seen {
    messages: Vec<Bytes>,
    headers: Metadata,
    trailers: Metadata,
    failure: Option<Failure>,
}

impl Seen {
    async fn of(transport: &dyn Transport, attempt: Attempt, streaming: bool) -> Self {
        let mut seen = Self::default();
        if let Err(failure) = seen.read(transport, attempt, streaming).await {
            (seen.headers, seen.trailers) = (failure.headers.clone(), failure.trailers.clone());
            seen.failure = Some(failure);
        }
        seen
    }

    async fn read(&mut self, transport: &dyn Transport, attempt: Attempt, streaming: bool) -> Result<(), Failure> {
        if !streaming {
            let reply = transport.unary(attempt).await?;
            (self.messages, self.headers, self.trailers) = (vec![reply.message], reply.headers, reply.trailers);
            return Ok(());
        }
        let mut replies = transport.server_stream(attempt).await?;
        loop {
            match replies.next().await.expect("a stream ends with a status")? {
                Piece::Headers(headers) => self.headers = headers,
                Piece::Message(message) => self.messages.push(message),
                Piece::End(trailers) => {
                    self.trailers = trailers;
                    return Ok(());
                }
                other => panic!("unknown piece {other:?}"),
            }
        }
    }

    fn code(&self) -> Code {
        self.failure.as_ref().map_or(Code::Ok, |failure| failure.status.code())
    }

    fn summary(&self) -> String {
        let sizes: Vec<_> = self.messages.iter().map(Bytes::len).collect();
        format!(
            "messages of {sizes:?} bytes, {:?} {:?}, {:?}",
            fields(&self.headers),
            fields(&self.trailers),
            self.failure
        )
    }
}

/// The entries that scripts send, without those that a browser's CORS or a server adds.
fn fields(metadata: &Metadata) -> String {
    let scripted = metadata.iter().filter(|(name, _)| name.starts_with("x-") || name.starts_with("grpc-"));
    let mut entries: Vec<_> = scripted.collect();
    // Only the order within one name is defined.
    entries.sort_by_key(|(name, _)| *name);
    entries.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" ")
}

/// One row. By default it applies to every transport, and expects no messages and OK.
struct Case {
    name: String,
    /// Steps for the scripted server, with `; ` between them.
    script: String,
    applies: fn(Carrier) -> bool,
    /// Whether it is only for streams, or only for unary calls.
    streaming: Option<bool>,
    messages: Vec<Bytes>,
    code: Code,
    /// All of the server's message, or part of one that the client makes up.
    message: &'static str,
    progress: Progress,
    from_server: bool,
    detail_types: &'static [&'static str],
    headers: &'static str,
    trailers: &'static str,
    /// Where a library under a transport is known to be wrong: the codes that it may give.
    difference: Option<(Carrier, Vec<Code>)>,
}

fn case(name: impl Into<String>, script: impl Into<String>) -> Case {
    Case {
        name: name.into(),
        script: script.into(),
        applies: |_| true,
        streaming: None,
        messages: Vec::new(),
        code: Code::Ok,
        message: "",
        progress: Progress::Committed,
        from_server: false,
        detail_types: &[],
        headers: "",
        trailers: "",
        difference: None,
    }
}

impl Case {
    fn only(self, applies: fn(Carrier) -> bool) -> Self {
        Self { applies, ..self }
    }

    fn gives<M: Into<Bytes>>(self, messages: impl IntoIterator<Item = M>) -> Self {
        Self { messages: messages.into_iter().map(Into::into).collect(), ..self }
    }

    /// The server's own status.
    fn says(self, code: Code, message: &'static str) -> Self {
        Self { from_server: true, ..self.fails(code, message) }
    }

    /// A status that the client makes up.
    fn fails(self, code: Code, message: &'static str) -> Self {
        Self { code, message, ..self }
    }

    /// The call may be retried.
    fn uncommitted(self) -> Self {
        Self { progress: Progress::MaybeProcessed, ..self }
    }

    fn unprocessed(self) -> Self {
        Self { progress: Progress::Unprocessed, ..self }
    }

    fn details(self, detail_types: &'static [&'static str]) -> Self {
        Self { detail_types, ..self }
    }

    fn metadata(self, headers: &'static str, trailers: &'static str) -> Self {
        Self { headers, trailers, ..self }
    }

    fn differs(self, carrier: Carrier, codes: impl Into<Vec<Code>>) -> Self {
        Self { difference: Some((carrier, codes.into())), ..self }
    }

    /// Fails with what was expected.
    fn judge(&self, seen: &Seen, carrier: Carrier, streaming: bool) -> Result<(), String> {
        let require = |holds: bool, expected: String| if holds { Ok(()) } else { Err(expected) };
        if let Some((_, codes)) = self.difference.as_ref().filter(|(known, _)| *known == carrier) {
            return require(codes.contains(&seen.code()), format!("the known difference, {codes:?}"));
        }
        let count = self.messages.len();
        if !streaming && (count > 1 || (count == 0 && self.code == Code::Ok)) {
            return require(seen.code() == Code::Unimplemented, format!("UNIMPLEMENTED for {count} replies"));
        }
        require(seen.code() == self.code, self.code.to_string())?;
        if streaming || self.code == Code::Ok {
            require(seen.messages == self.messages, format!("{count} messages"))?;
        }
        require(fields(&seen.headers) == self.headers, format!("headers {:?}", self.headers))?;
        require(fields(&seen.trailers) == self.trailers, format!("trailers {:?}", self.trailers))?;
        let Some(Failure { status, progress, from_server, .. }) = &seen.failure else { return Ok(()) };
        let told =
            if self.from_server { status.message() == self.message } else { status.message().contains(self.message) };
        require(told, format!("the message {:?}", self.message))?;
        require(*progress == self.progress, format!("{:?}", self.progress))?;
        require(*from_server == self.from_server, format!("from_server = {}", self.from_server))?;
        let types: Vec<_> = status.details().iter().map(|detail| detail.type_name()).collect();
        require(types == self.detail_types, format!("details {:?}", self.detail_types))
    }
}
