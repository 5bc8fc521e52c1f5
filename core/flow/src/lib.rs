//! Flows: chains of calls, written in YAML or JSON.
//!
//! A [`Flow`] has inputs, steps and outputs. It compiles to a graph with a node for each step, and the graph manager
//! runs that. The calls of a step are a job of the rows layer.
//!
//! ```
//! use allcall_core::flow::{Flow, FlowOptions};
//! # use allcall_core::sim::{Script, Sim};
//! # let sim = Sim::new();
//! # let client = sim.dispatcher(|_| Script::reply(&b"\x08\x01"[..]));
//! # sim.run(async {
//!
//! let flow = Flow::parse("serving.yaml", r#"
//! inputs: [fleet]
//! steps:
//!   health: {call: grpc.health.v1.Health/Check, to: $fleet, on_failure: skip}
//! outputs:
//!   serving: '$health | map(select(.status == "SERVING")) | length'
//! "#)?;
//! let ran = flow.run(&client, FlowOptions::new().feed("fleet", r#"["a:443", "b:443"]"#)).await?;
//! assert_eq!(ran.outputs?, r#"{"serving":2}"#);
//! # Ok::<(), allcall_core::Status>(()) }).unwrap();
//! ```

mod definition;
mod drawing;
mod file;
mod flow;
mod options;
mod read;
mod run;

#[doc(hidden)]
pub use file::GraphFile;
pub use flow::{Flow, FlowInput, FlowRun, FlowStep, StepRun};
pub use options::FlowOptions;
