//! The header blocks of one connection's requests. The calls of a batch mostly have the same one, so it is kept.

use super::hpack::{Encoder, field_size};
use allcall_core::transport::{Attempt, Failure, Progress};
use allcall_core::wire::{self, Protocol};
use allcall_core::{Code, Metadata, Method, Status};

/// Enough for the first attempts, the retries and the hedges of a few batches.
const KEPT_HEADS: usize = 8;

/// Where a connection's requests go.
#[derive(Clone, Debug)]
pub struct Origin {
    /// What messages call the server.
    pub name: String,
    /// Whether the scheme is `https`.
    pub uses_tls: bool,
    /// The `:authority`.
    pub authority: String,
    /// What comes before a method's path.
    pub path_prefix: String,
}

pub(super) struct RequestHeads {
    protocol: Protocol,
    pub(super) origin: Origin,
    encoder: Encoder,
    /// The server's limit on a request's headers.
    max_size: usize,
    /// The last blocks that left HPACK's table as it is now, newest first.
    kept: Vec<Head>,
    /// A block that changed the table, and so cannot be sent again.
    single_use: Vec<u8>,
}

struct Head {
    method: Method,
    metadata: Metadata,
    numbers: Numbers,
    block: Vec<u8>,
}

/// All that an attempt's headers depend on, apart from its method and metadata.
#[derive(Clone, Copy, PartialEq)]
struct Numbers {
    /// Seconds and milliseconds, rounded up as on the wire.
    timeout: Option<(u64, u32)>,
    previous_attempts: u32,
    gzip: bool,
    protocol: Protocol,
}

impl RequestHeads {
    pub(super) fn new(protocol: Protocol, origin: Origin) -> Self {
        let (kept, single_use) = (Vec::new(), Vec::new());
        Self { protocol, origin, encoder: Encoder::default(), max_size: usize::MAX, kept, single_use }
    }

    pub(super) fn limit_table(&mut self, size: usize) {
        self.encoder.limit_table(size);
        self.kept.clear();
    }

    pub(super) fn limit_headers(&mut self, size: usize) {
        self.max_size = size;
        self.kept.clear();
    }

    /// The attempt's block, which must be the next to be sent.
    #[inline]
    pub(super) fn block(&mut self, attempt: &Attempt, is_stream: bool) -> Result<&[u8], Failure> {
        let timeout = attempt.timeout.map(|left| (left.as_secs(), left.subsec_nanos().div_ceil(1_000_000)));
        let protocol = self.protocol.for_call(attempt, is_stream);
        let numbers = Numbers { timeout, previous_attempts: attempt.previous_attempts, gzip: attempt.gzip, protocol };
        let is_same =
            |head: &Head| head.numbers == numbers && head.method == attempt.method && head.metadata == attempt.metadata;
        match self.kept.iter().position(is_same) {
            Some(position) => Ok(&self.kept[position].block),
            None => self.encode(attempt, numbers),
        }
    }

    fn encode(&mut self, attempt: &Attempt, numbers: Numbers) -> Result<&[u8], Failure> {
        let path = [&self.origin.path_prefix, attempt.method.path()].concat();
        let scheme = if self.origin.uses_tls { "https" } else { "http" };
        let pseudo_headers =
            [(":method", "POST"), (":scheme", scheme), (":path", &path), (":authority", &self.origin.authority)];
        self.check_size(&pseudo_headers, numbers.protocol, attempt)?;

        let (encoder, mut block) = (&mut self.encoder, Vec::with_capacity(64));
        let changes = encoder.changes();
        encoder.begin_block(&mut block);
        for (name, value) in pseudo_headers {
            encoder.write_recurring(&mut block, name, value);
        }
        wire::request_headers(numbers.protocol, attempt, |name, value| match name {
            "content-type" | "te" | "connect-protocol-version" | "grpc-encoding" | "grpc-accept-encoding" => {
                encoder.write_recurring(&mut block, name, value);
            }
            "user-agent" | "grpc-timeout" | "connect-timeout-ms" | "grpc-previous-rpc-attempts" => {
                encoder.write_varying(&mut block, name, value);
            }
            // Any of the caller's headers may be a credential.
            _ => encoder.write_secret(&mut block, name, value),
        });

        if encoder.changes() != changes {
            self.kept.clear();
            self.single_use = block;
            return Ok(&self.single_use);
        }
        self.kept.truncate(KEPT_HEADS - 1);
        self.kept
            .insert(0, Head { method: attempt.method.clone(), metadata: attempt.metadata.clone(), numbers, block });
        Ok(&self.kept[0].block)
    }

    /// Some servers answer headers over their limit by ending the connection, and so every other call.
    fn check_size(
        &self,
        pseudo_headers: &[(&str, &str)],
        protocol: Protocol,
        attempt: &Attempt,
    ) -> Result<(), Failure> {
        let mut size = 0;
        let mut count = |name: &str, value: &str| size += field_size(name.as_bytes(), value.as_bytes());
        pseudo_headers.iter().for_each(|(name, value)| count(name, value));
        wire::request_headers(protocol, attempt, count);
        if size <= self.max_size {
            return Ok(());
        }
        let message =
            format!("the call's headers have {size} bytes, more than the server's limit of {}", self.max_size);
        Err(Failure::new(Status::new(Code::ResourceExhausted, message), Progress::Rejected))
    }
}
