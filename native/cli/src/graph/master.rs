//! `allcall graph run --master`: one step in a session of its own on a TensorFlow master.

use crate::terminal;
use allcall::graph::{MasterSession, Ran, Run};
use allcall::{Address, Cancel, Client, Code, Status};

/// Runs the step. The outer `Err` means that the master refused the graph, and the inner one that the step failed.
pub(super) async fn run(
    client: &Client,
    master: &Address,
    graph: &[u8],
    step: Run,
    cancel: &Cancel,
) -> Result<Result<Ran, Status>, Status> {
    let opened = tokio::select! {
        opened = MasterSession::open(client, master, graph) => opened,
        () = cancel.cancelled() => Err(Status::new(Code::Cancelled, "the step was cancelled")),
    };
    let session = match opened {
        Ok(session) => session,
        Err(status) if matches!(status.code(), Code::InvalidArgument | Code::NotFound) => return Err(status),
        Err(status) => return Ok(Err(status)),
    };
    let result = session.run(step).await;
    if let Err(status) = session.close().await {
        terminal::warn(format_args!("cannot close the session on the master: {}", status.message()));
    }
    Ok(result)
}
