//! Replays what was recorded from TensorFlow in `fixtures/tensorflow`.

mod cast;
mod rpc_cases;

pub use cast::Cast;
pub use rpc_cases::{Gathered, Input, RpcCase};
