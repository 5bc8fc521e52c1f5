//! Transports on stock HTTP clients: gRPC on tonic's `Channel`, and gRPC-Web on hyper.

#[cfg(feature = "grpc-tonic")]
mod greeting;
#[cfg(feature = "grpc-web")]
mod grpc_web;
mod pool;
#[cfg(feature = "grpc-tonic")]
mod tonic_channel;
#[cfg(feature = "grpc-tonic")]
mod tonic_service;

#[cfg(feature = "grpc-web")]
pub use grpc_web::GrpcWeb;
#[cfg(feature = "grpc-tonic")]
pub use {tonic_channel::GrpcTonic, tonic_service::TonicService};

use allcall_core::{Code, Status};
use std::error::Error;

/// An error, and then each of its causes.
fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&error| error.source())
}

/// The outer errors only name layers; the last says what happened.
fn root_cause(error: &(dyn Error + 'static)) -> String {
    causes(error).last().unwrap_or(error).to_string()
}

fn broken_connection(error: &(dyn Error + 'static)) -> Status {
    Status::new(Code::Unavailable, format!("the connection broke: {}", root_cause(error)))
}
