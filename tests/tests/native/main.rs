//! The `allcall` crate's client, on real sockets.

mod cancelling;
mod checks;
mod connecting;
mod connection_count;
mod etcd;
mod keepalive;
mod links;
mod pool;
mod proxies;
mod runtimes;
mod streams;
mod stress;
mod tls;
mod uploads;
