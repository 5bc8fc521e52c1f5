//! What the methods of a [`Server`](super::Server) take and give, besides values.

use super::messages::{ComputationStatsResponse, DeviceHandle, ExecutionProfile, bad_reply};
use super::{Computation, Data, Shape};
use crate::tensor::invalid;
use allcall_batch::Status;
use std::time::Duration;

/// A device of a server, from [`Server::get_device_handles`](super::Server::get_device_handles).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Device(pub(super) DeviceHandle);

impl Device {
    /// The server's number for the device.
    pub fn id(self) -> i64 {
        self.0.handle
    }
}

/// What a channel connects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ChannelType {
    /// Two computations.
    DeviceToDevice = 1,
    /// A computation to the host.
    DeviceToHost = 2,
    /// The host to a computation.
    HostToDevice = 3,
}

/// A request to execute a computation on values that are on the server.
#[derive(Clone, Debug)]
#[must_use]
pub struct Execute {
    pub(super) computation: Computation,
    pub(super) arguments: Vec<Data>,
    pub(super) device: Option<Device>,
    pub(super) output_layout: Option<Shape>,
    pub(super) seed: u64,
}

impl Execute {
    /// Runs `computation` on `arguments`, and holds them until this is dropped.
    pub fn new<'a>(computation: &Computation, arguments: impl IntoIterator<Item = &'a Data>) -> Self {
        let (computation, arguments) = (computation.clone(), arguments.into_iter().cloned().collect());
        Self { computation, arguments, device: None, output_layout: None, seed: 0 }
    }

    /// The device to run on. Defaults to that of [`Server::on`](super::Server::on), or the server's choice.
    pub fn device(self, device: Device) -> Self {
        Self { device: Some(device), ..self }
    }

    /// The result's shape, with the layouts that the server should keep it in. Defaults to the server's choice.
    pub fn output_layout(self, shape: Shape) -> Self {
        Self { output_layout: Some(shape), ..self }
    }

    /// The seed for random numbers. Defaults to 0, for which the server picks one.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }
}

/// A computation that has run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Execution {
    /// The result, which is still on the server.
    pub output: Data,
    /// What it cost.
    pub profile: Profile,
}

/// What an execution cost. Whatever the server did not measure is zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Profile {
    /// Whether the server had compiled the computation before.
    pub compilation_cache_hit: bool,
    /// The time to compile it.
    pub compile_time: Duration,
    /// The device's cycles.
    pub compute_cycles: u64,
    /// The time to run it.
    pub compute_time: Duration,
    /// The time to run it, with moving values to and from the device.
    pub compute_and_transfer_time: Duration,
    /// The size of the compiled program, in bytes.
    pub executable_size: u64,
}

impl Profile {
    pub(super) fn from_proto(proto: Option<ExecutionProfile>) -> Self {
        let proto = proto.unwrap_or_default();
        let count = |number: i64| u64::try_from(number).unwrap_or(0);
        Self {
            compilation_cache_hit: proto.compilation_cache_hit,
            compile_time: Duration::from_millis(count(proto.compile_time_ms)),
            compute_cycles: count(proto.compute_cycle_count),
            compute_time: Duration::from_nanos(count(proto.compute_time_ns)),
            compute_and_transfer_time: Duration::from_nanos(count(proto.compute_and_transfer_time_ns)),
            executable_size: count(proto.executable_size_in_bytes),
        }
    }
}

/// The server's count of a computation's operations.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Stats {
    /// Floating-point operations.
    pub flop_count: f64,
    /// Transcendental operations, such as `exp`.
    pub transcendental_count: f64,
}

impl Stats {
    pub(super) fn from_proto(response: ComputationStatsResponse) -> Result<Self, Status> {
        let stats = response.stats.ok_or_else(|| bad_reply(invalid!("it has no counts")))?;
        Ok(Self { flop_count: stats.flop_count, transcendental_count: stats.transcendental_count })
    }
}
