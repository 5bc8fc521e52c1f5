//! What only the console needs. Its other side is `../console/src/engine`.

mod addresses;
mod edited_flow;
mod graph_files;
mod opened_graph;
mod queued;
mod relay;
mod result_store;
mod schemas;
mod stored_run;

pub use addresses::addresses_outside;
pub use edited_flow::EditedFlow;
pub use graph_files::read_graph_file;
pub use opened_graph::OpenedGraph;
pub use relay::RelayLink;
pub use schemas::{compile_protos, describe_request, package_of, take_schema_warnings};
