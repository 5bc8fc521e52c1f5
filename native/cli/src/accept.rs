//! Accepting connections, for the demo fleet and the console.

use std::time::Duration;
use tokio::net::{TcpListener, TcpStream};

pub(crate) async fn next_connection(listener: &TcpListener) -> TcpStream {
    loop {
        match listener.accept().await {
            Ok((socket, _)) => {
                // It fails only for a connection that is already closed.
                let _ = socket.set_nodelay(true);
                return socket;
            }
            // Most likely the process is out of file descriptors for now.
            Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
        }
    }
}
