//! A client for `xla.XlaService`: it runs compiled XLA computations on one server or many.
//!
//! [`Xla::run`] sends the arguments, executes a [`Computation`], fetches the result and releases what
//! it put on the server. A [`Server`] has the service's 15 methods, for anything else.
//!
//! ```no_run
//! use allcall_core::tensor::Tensor;
//! use allcall_core::xla::{self, Computation, Literal, Xla};
//!
//! # async fn example(client: &allcall_core::Dispatcher) -> Result<(), Box<dyn std::error::Error>> {
//! let axpy = Computation::new(std::fs::read("axpy.hlo.pb")?)?;
//! let arguments = [Tensor::scalar(2f32), Tensor::vector(vec![1f32; 4]), Tensor::vector(vec![5f32; 4])];
//! let servers = ["localhost:7710", "localhost:7711"];
//! for outcome in Xla::new(client).run(servers, &axpy, &arguments.map(Literal::from)).await? {
//!     println!("{}: {:?}", outcome.address, xla::result(&outcome));
//! }
//! # Ok(()) }
//! ```

mod cleanup_tasks;
mod computation;
mod data;
mod execution;
mod json;
mod layout;
mod literal;
mod messages;
mod rpc;
mod rpc_attempts;
mod run;
mod run_progress;
mod scatter;
mod server;
mod shape;

pub use computation::Computation;
pub use data::Data;
pub use execution::{ChannelType, Device, Execute, Execution, Profile, Stats};
pub use literal::Literal;
pub use scatter::{Runs, Xla, result, stats};
pub use server::Server;
pub use shape::Shape;
