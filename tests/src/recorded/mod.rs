//! Replays what was recorded from TensorFlow in `fixtures/tensorflow`.

mod rpc_cases;
mod servers;

pub use rpc_cases::{Gathered, Input, RpcCase};
pub use servers::RecordedServers;
