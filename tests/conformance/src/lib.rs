//! One table of replies, and one set of scenarios, that every transport must pass on every target.
//!
//! Each request carries the script of its own reply, so the table can run in a browser while the
//! server, which knows nothing of it, runs natively.

pub mod scenarios;
#[cfg(not(target_arch = "wasm32"))]
pub mod server;
pub mod table;

use allcall_core::{Address, Call, Dispatcher};

/// The scripted server answers every method alike.
pub const METHOD: &str = "allcall.test.Script/Run";

/// The HTTP client under a transport.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Carrier {
    /// gRPC on the project's own HTTP/2 client.
    H2,
    /// gRPC on tonic's `Channel`.
    Tonic,
    /// gRPC-Web on hyper.
    Hyper,
    /// gRPC-Web on a browser's `fetch`, across origins.
    Fetch,
    /// gRPC-Web on tonic-web-wasm-client, across origins.
    TonicWeb,
    /// Connect over HTTP/2.
    ConnectH2,
    /// Connect on hyper, over HTTP/1.1.
    ConnectHyper,
    /// Connect on a browser's `fetch`, across origins.
    ConnectFetch,
}

impl Carrier {
    fn is_web(self) -> bool {
        matches!(self, Self::Hyper | Self::Fetch | Self::TonicWeb)
    }

    fn is_connect(self) -> bool {
        matches!(self, Self::ConnectH2 | Self::ConnectHyper | Self::ConnectFetch)
    }

    fn is_browser(self) -> bool {
        matches!(self, Self::Fetch | Self::TonicWeb | Self::ConnectFetch)
    }
}

/// A transport under test.
pub struct Subject {
    /// What carries it.
    pub carrier: Carrier,
    /// Its name in the dispatcher's registry.
    pub protocol: &'static str,
    /// A dispatcher whose calls go over it.
    pub dispatcher: Dispatcher,
    /// A scripted server.
    pub server: Address,
}

impl Subject {
    /// A call that the server answers by `script`.
    pub fn call(&self, script: impl Into<String>) -> Call {
        Call::new(&self.server, METHOD, script.into())
    }
}
