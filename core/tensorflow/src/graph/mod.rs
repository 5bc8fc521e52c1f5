//! Graphs of calls, in TensorFlow's `GraphDef` format.
//!
//! A [`GraphManager`] checks graphs and runs their steps. Most programs ask it for a [`Session`],
//! and feed and fetch tensors by name. A worker uses handles and step ids: see [`GraphManager::register`].

mod binary;
mod builder;
mod compile;
mod device;
mod ends;
mod executor;
mod initializers;
mod kernel;
mod manager;
mod master;
mod memory_budget;
mod node;
mod ops;
mod options;
mod outline;
#[doc(hidden)]
pub mod proto;
mod rendezvous;
mod session;
mod signature;
mod stats;
mod tensor_proto;
mod text;
mod trace;
mod variables;
mod watch;

#[doc(hidden)]
pub use binary::Received;
pub use builder::{Answer, Ask, Attr, Builder, Value};
pub use device::{Device, DeviceName};
pub use kernel::{Kernel, Ops};
pub use manager::{GraphManager, RegisteredGraph, Registration, Step, Usage};
pub use master::MasterSession;
#[doc(hidden)]
pub use memory_budget::{MemoryBudget, Reservation};
pub use node::Node;
pub use options::GraphOptions;
pub use outline::{Input, Outline};
/// A graph in TensorFlow's format. It may gain fields, so end a literal with `..Default::default()`.
#[doc(inline)]
pub use proto::GraphDef;
pub use rendezvous::{Peers, RendezvousKey};
pub use session::{Ran, Run, Session};
pub use stats::{NodeCost, NodeStats, RunStatistics, StepStats};
pub use text::read;
#[doc(hidden)]
pub use trace::{Ending, FailedCall, NodeTrace, Trace};
pub use variables::Variables;
pub use watch::{Watch, Watched};

use signature::Signature;
