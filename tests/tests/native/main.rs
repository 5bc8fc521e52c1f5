//! The `allcall` crate's client, on real sockets.

mod cancelling;
mod checks;
mod connecting;
mod etcd;
mod pool;
mod runtimes;
mod streams;
mod stress;
mod tls;
