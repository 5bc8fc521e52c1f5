//! The one place where `Send` bounds depend on the target: JavaScript values cannot cross threads.

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use target::{BoxFuture, BoxStream, MaybeSend, MaybeSendSync};

#[cfg(not(target_arch = "wasm32"))]
mod target {
    pub use futures_util::{future::BoxFuture, stream::BoxStream};

    /// `Send`, except on WebAssembly.
    pub trait MaybeSend: Send {}
    impl<T: Send + ?Sized> MaybeSend for T {}

    /// `Send + Sync`, except on WebAssembly.
    pub trait MaybeSendSync: Send + Sync {}
    impl<T: Send + Sync + ?Sized> MaybeSendSync for T {}
}

#[cfg(target_arch = "wasm32")]
mod target {
    pub use futures_util::{future::LocalBoxFuture as BoxFuture, stream::LocalBoxStream as BoxStream};

    /// `Send`, except on WebAssembly.
    pub trait MaybeSend {}
    impl<T: ?Sized> MaybeSend for T {}

    /// `Send + Sync`, except on WebAssembly.
    pub trait MaybeSendSync {}
    impl<T: ?Sized> MaybeSendSync for T {}
}

/// Locks a mutex whose contents stay valid whatever a panicking holder was doing.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
