//! Everything that needs tokio and sockets.

mod clock;
mod dial;
mod executor;
mod grpc;

pub use clock::TokioClock;
pub use dial::{Alpn, Backoff, DialOptions, Dialer, Pem, Resolver, Socket};
pub use executor::Executor;
pub use grpc::Grpc;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks a mutex whose contents stay valid whatever a panicking holder was doing.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
