//! Moves a server stream's bytes out of h2 as they come, whether or not its consumer is reading.
//!
//! h2 spends hundreds of bytes on each frame that it holds, so a paused stream of tiny messages
//! would take many times its window. Here they are packed together. The server is only allowed to
//! send more as the consumer reads.

use super::incoming::Incoming;
use super::intake::LEAST_WINDOW;
use crate::native::lock;
use allcall_core::wire::{Body, Part};
use h2::FlowControl;
use http::HeaderMap;
use std::collections::VecDeque;
use std::future::poll_fn;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};

/// Frames are packed into chunks of about this size.
const CHUNK_SIZE: usize = 16 << 10;

#[derive(Default)]
struct Tank {
    chunks: VecDeque<Vec<u8>>,
    end: Option<Part<HeaderMap>>,
    reader: Option<Waker>,
    pump: Option<Waker>,
    is_abandoned: bool,
}

/// The consumer's end. Dropping it cancels the stream.
pub(super) struct Pumped {
    tank: Arc<Mutex<Tank>>,
    flow_control: FlowControl,
}

/// A future to run in the background, and the body that it fills.
pub(super) fn split(mut incoming: Incoming) -> (impl Future<Output = ()> + Send, Pumped) {
    let pumped = Pumped { tank: Arc::default(), flow_control: incoming.flow_control().clone() };
    let mut pump = Pump { incoming, tank: pumped.tank.clone(), pumped: 0 };
    (poll_fn(move |cx| pump.poll(cx)), pumped)
}

struct Pump {
    incoming: Incoming,
    tank: Arc<Mutex<Tank>>,
    pumped: usize,
}

impl Pump {
    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let mut tank = lock(&self.tank);
        while !tank.is_abandoned && tank.end.is_none() {
            match self.incoming.poll_withholding(cx) {
                Poll::Ready(Part::Data(data)) => {
                    self.pumped = self.pumped.saturating_add(data.len());
                    if self.pumped > LEAST_WINDOW {
                        self.incoming.lease.intake().saw_large();
                    }
                    match tank.chunks.back_mut() {
                        Some(last) if last.len() + data.len() <= CHUNK_SIZE => last.extend_from_slice(&data),
                        _ => tank.chunks.push_back(data.to_vec()),
                    }
                }
                Poll::Ready(end) => tank.end = Some(end),
                Poll::Pending => {
                    tank.pump = Some(cx.waker().clone());
                    return Poll::Pending;
                }
            }
            tank.reader.take().into_iter().for_each(Waker::wake);
        }
        Poll::Ready(())
    }
}

/// A pump that goes with its runtime must not leave the reader waiting.
impl Drop for Pump {
    fn drop(&mut self) {
        let mut tank = lock(&self.tank);
        tank.end.get_or_insert(Part::End);
        tank.reader.take().into_iter().for_each(Waker::wake);
    }
}

impl Body for Pumped {
    type Fields = HeaderMap;

    fn poll_part(&mut self, cx: &mut Context<'_>) -> Poll<Part<HeaderMap>> {
        let mut tank = lock(&self.tank);
        if let Some(chunk) = tank.chunks.pop_front() {
            // It only fails for more bytes than have come.
            let _ = self.flow_control.release_capacity(chunk.len());
            return Poll::Ready(Part::Data(chunk.into()));
        }
        tank.reader = Some(cx.waker().clone());
        tank.end.take().map_or(Poll::Pending, Poll::Ready)
    }
}

impl Drop for Pumped {
    fn drop(&mut self) {
        let mut tank = lock(&self.tank);
        tank.is_abandoned = true;
        tank.pump.take().into_iter().for_each(Waker::wake);
    }
}
