//! The transport under `allcall ui`. Its WebSocket is in `console/src/engine/relay.ts`.

use crate::Connections;
use crate::error::StatusError;
use crate::fields::Fields;
use allcall_relay::RelayTransport;
use futures_util::StreamExt;
use std::future::ready;
use std::sync::Arc;
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
extern "C" {
    /// An open WebSocket.
    pub type Socket;

    /// A socket that has closed drops the packet.
    #[wasm_bindgen(method)]
    fn send(this: &Socket, packet: &[u8]);
}

/// One worker's link to the process.
#[wasm_bindgen]
pub struct RelayLink {
    transport: RelayTransport,
}

#[wasm_bindgen]
impl RelayLink {
    /// A link that sends its packets on `socket`.
    #[wasm_bindgen(constructor)]
    pub fn new(socket: Socket) -> Self {
        let (transport, packets) = RelayTransport::new();
        wasm_bindgen_futures::spawn_local(packets.for_each(move |packet| {
            socket.send(&packet);
            ready(())
        }));
        Self { transport }
    }

    /// Takes a packet from the socket.
    pub fn receive(&self, packet: Vec<u8>) {
        self.transport.receive(packet.into());
    }

    /// The socket has closed.
    pub fn close(&self) {
        self.transport.close();
    }

    /// The connections of a client whose calls go over this link.
    pub fn connections(&self, settings: &Fields) -> Result<Connections, StatusError> {
        Connections::over(Arc::new(self.transport.clone()), settings)
    }
}
