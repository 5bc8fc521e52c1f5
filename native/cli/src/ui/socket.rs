//! Joins a page's WebSocket to the relay.

use allcall_relay::{LARGEST_PACKET, Relay};
use futures_util::StreamExt;
use std::future::ready;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};

/// Returns when the page has gone or has sent something malformed, and then its calls are cancelled.
pub(super) async fn serve(relay: &Relay, connection: impl AsyncRead + AsyncWrite + Unpin) {
    let limits = WebSocketConfig::default().max_message_size(Some(LARGEST_PACKET)).max_frame_size(Some(LARGEST_PACKET));
    let (to_page, from_page) = WebSocketStream::from_raw_socket(connection, Role::Server, Some(limits)).await.split();
    let packets = from_page
        .take_while(|message| ready(message.is_ok()))
        .filter_map(|message| ready(if let Ok(Message::Binary(packet)) = message { Some(packet) } else { None }));
    let (serving, answers) = relay.serve(packets);
    tokio::select! {
        _ = serving => {}
        _ = answers.map(|packet| Ok(Message::binary(packet))).forward(to_page) => {}
    }
}
