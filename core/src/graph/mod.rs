//! Graphs of calls, in TensorFlow's `GraphDef` format.

mod kernel;
mod node;
mod ops;
#[doc(hidden)]
pub mod proto;
mod signature;
mod tensor_proto;

pub use kernel::{Kernel, Ops};
pub use node::Node;
pub use signature::Signature;
