//! What only the console needs. Its other side is `../console/src/engine`.

mod addresses;
mod queued;
mod relay;
mod result_store;
mod schemas;
mod stored_run;

pub use addresses::addresses_outside;
pub use relay::RelayLink;
pub use schemas::{compile_protos, describe_request, package_of, take_schema_warnings};
