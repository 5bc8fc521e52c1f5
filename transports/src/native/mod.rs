//! Everything that needs tokio and sockets.

mod clock;
mod dial;
mod executor;
mod grpc;
#[cfg(any(feature = "grpc-tonic", feature = "grpc-web"))]
mod stock;

pub use clock::TokioClock;
pub use dial::{Alpn, Backoff, DialOptions, Dialer, Pem, Resolver, Socket};
pub use executor::Executor;
pub use grpc::Grpc;
#[cfg(any(feature = "grpc-tonic", feature = "grpc-web"))]
pub use stock::*;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks a mutex whose contents stay valid whatever a panicking holder was doing.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
