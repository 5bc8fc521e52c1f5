//! The process's half: makes the page's attempts, to the addresses that are allowed.

mod attempt;
mod observed;

use crate::messages::{self, FromPage, FromProcess, Order, Start};
use allcall_batch::transport::Endpoint;
use allcall_batch::{Address, Code, Dispatcher, Status};
use attempt::PageLink;
use bytes::Bytes;
use futures_channel::mpsc::{self, UnboundedSender};
use futures_util::future::{self, AbortHandle, Either};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, Stream, StreamExt};
use std::collections::{HashMap, HashSet};
use std::pin::pin;

/// Makes the attempts of any number of pages.
pub struct Relay {
    calls: Dispatcher,
    reflection: Dispatcher,
    allowed: HashSet<Endpoint>,
    wording: Wording,
}

/// How the process words errors for the page. The remedies are settings of the process, which the page cannot change.
pub struct Wording {
    /// A failure's message, with the remedy for its hint.
    pub failure: fn(&Status) -> String,
    /// Why a call to this address is refused.
    pub not_allowed: fn(&Address) -> String,
}

/// An attempt under way.
struct Running {
    orders: UnboundedSender<Order>,
    abort: AbortHandle,
}

impl Relay {
    /// A relay whose attempts have the transport, the headers and the token of `calls`, or of `reflection` if they ask
    /// for a schema. All other policies are the page's.
    pub fn new(calls: &Dispatcher, reflection: &Dispatcher, allowed: &[Address], wording: Wording) -> Self {
        // Without a spawner, an attempt stands still while it is not polled.
        let plain = |dispatcher: &Dispatcher| {
            dispatcher.without_spawner().with(|options| options.retries(0).wait_for_ready(false).timeout(None))
        };
        let servers = allowed.iter().flat_map(Address::replicas);
        let allowed = servers.filter_map(|server| server.endpoint().ok().cloned()).collect();
        Self { calls: plain(calls), reflection: plain(reflection), allowed, wording }
    }

    /// Serves one page, whose packets are `incoming`.
    ///
    /// Send the page what the stream yields, and meanwhile poll the future. That ends with `incoming`, or with an error
    /// at a malformed packet, and the page's attempts are then cancelled.
    pub fn serve(
        &self,
        incoming: impl Stream<Item = Bytes>,
    ) -> (impl Future<Output = Result<(), Status>>, impl Stream<Item = Vec<u8>>) {
        let (reports, to_send) = mpsc::unbounded();
        (self.obey(incoming, reports), messages::packed(to_send))
    }

    async fn obey(
        &self,
        incoming: impl Stream<Item = Bytes>,
        reports: UnboundedSender<FromProcess>,
    ) -> Result<(), Status> {
        let mut incoming = pin!(incoming);
        let mut running = HashMap::<u64, Running>::new();
        let mut attempts = FuturesUnordered::new();
        loop {
            let next_end =
                if attempts.is_empty() { future::pending().left_future() } else { attempts.next().right_future() };
            let packet = match future::select(incoming.next(), next_end).await {
                Either::Left((Some(packet), _)) => packet,
                Either::Left((None, _)) => return Ok(()),
                Either::Right((ended, _)) => {
                    if let Some(id) = ended {
                        running.remove(&id);
                    }
                    continue;
                }
            };
            for FromPage { id, order } in messages::unpacked(packet)? {
                match (order, running.get(&id)) {
                    (Some(Order::Start(start)), None) => {
                        let (orders, to_obey) = mpsc::unbounded();
                        let (attempt, abort) =
                            future::abortable(self.make(*start, PageLink::new(id, to_obey, reports.clone())));
                        running.insert(id, Running { orders, abort });
                        attempts.push(attempt.map(move |_| id));
                    }
                    (Some(Order::Cancel(())), Some(attempt)) => attempt.abort.abort(),
                    (Some(order), Some(attempt)) => drop(attempt.orders.unbounded_send(order)),
                    // The order crossed the attempt's last report.
                    _ => {}
                }
            }
        }
    }

    async fn make(&self, start: Start, mut link: PageLink) {
        let dispatcher = if start.method.starts_with("/grpc.reflection.") { &self.reflection } else { &self.calls };
        let ending = match self.allowed_address(&start.address) {
            Ok(address) => attempt::make(dispatcher, address, start, &mut link).await,
            Err(status) => Err(attempt::rejected(status)),
        };
        link.end(ending.map_err(|mut failure| {
            let message = (self.wording.failure)(&failure.status);
            failure.status = failure.status.with_message(message);
            failure
        }));
    }

    /// The scheme and the path count too, so a page cannot have a token sent without TLS, or to another route.
    fn allowed_address(&self, text: &str) -> Result<Address, Status> {
        let address = Address::from(text);
        if self.allowed.contains(address.endpoint()?) {
            return Ok(address);
        }
        Err(Status::new(Code::PermissionDenied, (self.wording.not_allowed)(&address)))
    }
}
