//! Reads the message of a request, within a limit on all the requests that are being read.
//!
//! A request that would pass the limit is refused. Making it wait would leave its bytes in the window of its connection,
//! and so stall the requests that it waits for.

use allcall_core::graph::{MemoryBudget, Reservation};
use allcall_core::{Code, Status};
use bytes::{Buf, Bytes};
use http_body_util::BodyExt;
use std::sync::Arc;
use std::time::Duration;
use tonic::body::Body;

/// gRPC's prefix: whether the message is compressed, and its length.
pub(super) const PREFIX_BYTES: usize = 5;
/// Requests up to this size have a budget of their own, so that large ones cannot keep a step from being cleaned up.
const SMALL_REQUEST_BYTES: usize = 64 << 10;
const SMALL_REQUESTS_BUDGET: u64 = 64 << 20;
/// A client that stops in the middle of a request must not keep its share of the budget.
const MAX_SILENCE: Duration = Duration::from_secs(60);

pub(super) struct RequestReader {
    max_message_bytes: usize,
    small: Arc<MemoryBudget>,
    large: Arc<MemoryBudget>,
}

impl RequestReader {
    pub(super) fn new(max_message_bytes: usize, max_reading_bytes: usize) -> Self {
        Self {
            max_message_bytes,
            small: MemoryBudget::new("the small requests that the worker is reading", SMALL_REQUESTS_BUDGET),
            large: MemoryBudget::new("the requests that the worker is reading", max_reading_bytes as u64),
        }
    }

    /// The message, which counts against the limit until the reservation is dropped.
    pub(super) async fn read(&self, mut body: Body) -> Result<(Bytes, Reservation), Status> {
        let (mut prefix, mut filled, mut chunk) = ([0; PREFIX_BYTES], 0, Bytes::new());
        while filled < PREFIX_BYTES {
            chunk = next_chunk(&mut body).await?.ok_or_else(|| broken("has no message"))?;
            let count = chunk.len().min(PREFIX_BYTES - filled);
            chunk.copy_to_slice(&mut prefix[filled..][..count]);
            filled += count;
        }
        let length = self.checked_length(prefix)?;
        let mut reservation = if length <= SMALL_REQUEST_BYTES { &self.small } else { &self.large }.reserve(0)?;
        let (mut message, mut next) = (Vec::new(), Some(chunk));
        while let Some(chunk) = next {
            let held = message.len() + chunk.len();
            if held > length {
                return Err(broken("has more than one message"));
            }
            if held > message.capacity() {
                // Memory follows what has arrived, and not what the prefix promises.
                let capacity = held.saturating_mul(2).min(length);
                reservation.resize(capacity)?;
                message.try_reserve_exact(capacity - message.len()).map_err(|_| {
                    Status::new(Code::ResourceExhausted, format!("there is no memory for a request of {length} bytes"))
                })?;
            }
            message.extend_from_slice(&chunk);
            drop(chunk);
            next = next_chunk(&mut body).await?;
        }
        if message.len() < length { Err(broken("ends inside its message")) } else { Ok((message.into(), reservation)) }
    }

    fn checked_length(&self, [flags, length @ ..]: [u8; PREFIX_BYTES]) -> Result<usize, Status> {
        let (length, limit) = (u32::from_be_bytes(length) as usize, self.max_message_bytes);
        if flags != 0 {
            return Err(broken("is marked as compressed, but names no encoding"));
        }
        if length > limit {
            let message = format!("the request has {length} bytes, more than the limit of {limit}");
            return Err(Status::new(Code::OutOfRange, message));
        }
        Ok(length)
    }
}

async fn next_chunk(body: &mut Body) -> Result<Option<Bytes>, Status> {
    let stalled = |_| Status::new(Code::DeadlineExceeded, format!("nothing of the request came for {MAX_SILENCE:?}"));
    match tokio::time::timeout(MAX_SILENCE, body.frame()).await.map_err(stalled)? {
        Some(Ok(frame)) => Ok(frame.into_data().ok()),
        Some(Err(error)) => {
            Err(Status::new(Code::from_number(error.code() as i32).unwrap_or(Code::Unknown), error.message()))
        }
        None => Ok(None),
    }
}

fn broken(flaw: &str) -> Status {
    Status::new(Code::Internal, format!("the request {flaw}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures_util::{FutureExt, StreamExt, stream};
    use http_body_util::StreamBody;
    use hyper::body::Frame;

    /// A body of these chunks, which then ends or stays silent.
    fn body(chunks: &[&[u8]], ends: bool) -> Body {
        let frames = Vec::from_iter(chunks.iter().map(|chunk| Frame::data(Bytes::copy_from_slice(chunk))));
        let frames = stream::iter(frames).chain(stream::pending().take(usize::from(!ends)));
        Body::new(StreamBody::new(frames.map(Ok::<_, tonic::Status>)))
    }

    fn framed(length: u32) -> Vec<u8> {
        [0].into_iter().chain(length.to_be_bytes()).chain((0..length).map(|index| index as u8)).collect()
    }

    #[tokio::test]
    async fn a_request_is_the_same_wherever_it_is_split() {
        let (reader, bytes) = (RequestReader::new(20, 20), framed(20));
        for at in 0..=bytes.len() {
            let (message, _) = reader.read(body(&[&bytes[..at], &[], &bytes[at..]], true)).await.unwrap();
            assert_eq!(message, bytes[PREFIX_BYTES..]);
        }
    }

    #[tokio::test]
    async fn a_malformed_request_is_refused() {
        let (reader, bytes) = (RequestReader::new(20, 20), framed(20));
        let cut_short = (0..bytes.len()).map(|end| bytes[..end].to_vec());
        for bytes in cut_short.chain([bytes.repeat(2), vec![1, 0, 0, 0, 0]]) {
            assert_eq!(reader.read(body(&[&bytes], true)).await.unwrap_err().code(), Code::Internal);
        }
        assert_eq!(reader.read(body(&[&framed(21)], false)).await.unwrap_err().code(), Code::OutOfRange);
    }

    #[tokio::test(start_paused = true)]
    async fn a_stalled_request_holds_its_share_for_a_minute_and_keeps_no_small_one_out() {
        let (reader, large) = (RequestReader::new(100_000, 150_000), framed(100_000));
        let read = async |bytes: &[u8], ends| reader.read(body(&[bytes], ends)).await.map(drop).map_err(|e| e.code());
        let (mut promised, mut stalled) =
            (Box::pin(read(&large[..10], false)), Box::pin(read(&large[..90_000], false)));
        assert_eq!((&mut promised).now_or_never(), None);
        assert_eq!(read(&large, true).await, Ok(()));

        let began = tokio::time::Instant::now();
        assert_eq!((&mut stalled).now_or_never(), None);
        assert_eq!(read(&large, true).await, Err(Code::ResourceExhausted));
        assert_eq!(read(&framed(60_000), true).await, Ok(()));
        assert_eq!((stalled.await, began.elapsed()), (Err(Code::DeadlineExceeded), MAX_SILENCE));
        assert_eq!(read(&large, true).await, Ok(()));
    }
}
