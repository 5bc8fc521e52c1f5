//! Plays scripts over HTTP/2.

use super::script::{Action, Plan};
use super::tally::Tallies;
use allcall_core::Bytes;
use h2::server::{Builder, SendResponse};
use h2::{Reason, RecvStream, SendStream};
use http::Request;
use std::future::poll_fn;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::{sync::mpsc, task::JoinSet};

/// What Go's servers allow, and less than a batch's default concurrency.
const MAX_STREAMS: u32 = 250;

/// What a script can do to its whole connection.
enum Order {
    Cut,
    GoAway,
}

pub(super) async fn serve(socket: impl AsyncRead + AsyncWrite + Unpin, tallies: Tallies) -> Result<(), h2::Error> {
    let mut connection = Builder::new().max_concurrent_streams(MAX_STREAMS).handshake(socket).await?;
    let (orders, mut ordered) = mpsc::unbounded_channel();
    let mut replies = JoinSet::new();
    loop {
        tokio::select! {
            accepted = connection.accept() => {
                let Some((request, respond)) = accepted.transpose()? else { return Ok(()) };
                while replies.try_join_next().is_some() {}
                replies.spawn(reply(request, respond, tallies.clone(), orders.clone()));
            }
            Some(order) = ordered.recv() => match order {
                Order::Cut => return Ok(()),
                Order::GoAway => connection.graceful_shutdown(),
            },
        }
    }
}

async fn reply(
    request: Request<RecvStream>,
    mut respond: SendResponse<Bytes>,
    tallies: Tallies,
    orders: mpsc::UnboundedSender<Order>,
) -> Result<(), h2::Error> {
    let (request, mut incoming) = request.into_parts();
    let mut body = Vec::new();
    while let Some(chunk) = incoming.data().await.transpose()? {
        incoming.flow_control().release_capacity(chunk.len())?;
        body.extend_from_slice(&chunk);
    }
    let mut plan = Plan::of(&request, &body, &tallies);
    let mut stream: Option<SendStream<Bytes>> = None;
    while let Some(action) = plan.next() {
        match (action, &mut stream) {
            (Action::Head(head), _) => stream = Some(respond.send_response(head, plan.is_done())?),
            (Action::Data(data), Some(stream)) => send(stream, data).await?,
            (Action::Trailers(trailers), Some(stream)) => return stream.send_trailers(trailers),
            (Action::Data(_) | Action::Trailers(_), None) => unreachable!("a plan sends its head first"),
            (Action::Sleep(time), stream) => {
                let reset = poll_fn(|cx| match stream {
                    Some(stream) => stream.poll_reset(cx),
                    None => respond.poll_reset(cx),
                });
                if tokio::time::timeout(time, reset).await.is_ok() {
                    return Ok(());
                }
            }
            (Action::Reset(code), _) => {
                respond.send_reset(code.into());
                return Ok(());
            }
            (Action::Cut, _) => {
                let _ = orders.send(Order::Cut);
                // Dropping the stream first would reset it.
                std::future::pending::<()>().await;
            }
            (Action::GoAway, _) => drop(orders.send(Order::GoAway)),
        }
    }
    // A trailers-only reply has ended already, and refuses this.
    stream.map_or(Ok(()), |mut stream| stream.send_data(Bytes::new(), true))
}

/// Sends no faster than the client's window allows.
async fn send(stream: &mut SendStream<Bytes>, mut data: Bytes) -> Result<(), h2::Error> {
    while !data.is_empty() {
        stream.reserve_capacity(data.len());
        let room = poll_fn(|cx| stream.poll_capacity(cx)).await.ok_or(Reason::CANCEL)??;
        stream.send_data(data.split_to(room.min(data.len())), false)?;
    }
    Ok(())
}
