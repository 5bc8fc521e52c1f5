//! Everything that needs tokio and sockets.

mod clock;
#[cfg(all(feature = "connect", feature = "grpc-web"))]
mod connect;
mod dial;
#[cfg(any(feature = "grpc-tonic", feature = "grpc-web"))]
mod errors;
mod executor;
#[cfg(feature = "grpc-web")]
mod http1;
mod http2;
mod pool;
#[cfg(feature = "grpc-tonic")]
mod tonic;

#[cfg(feature = "grpc-tonic")]
pub use self::tonic::{TonicChannels, TonicService};
pub use clock::TokioClock;
#[cfg(all(feature = "connect", feature = "grpc-web"))]
pub use connect::Connect;
pub use dial::{Alpn, Backoff, DialOptions, Dialer, Log, Pem, Resolver, Socket};
pub use executor::Executor;
#[cfg(feature = "grpc-web")]
pub use http1::Http1;
pub use http2::Http2;
pub use pool::PoolOptions;

use crate::lock;
