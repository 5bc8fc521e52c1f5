//! gRPC over tonic: on channels from the shared pool, or on any service that its generated clients could use.

mod channels;
mod connector;
mod errors;
mod service;
mod socket_watch;
mod upload;

pub use channels::TonicChannels;
pub use service::TonicService;
