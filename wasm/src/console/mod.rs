//! What only the console needs. Its other side is `../console/src/engine`.

mod addresses;
mod relay;
mod schemas;

pub use addresses::addresses_outside;
pub use relay::RelayLink;
pub use schemas::{compile_protos, describe_request, package_of, take_schema_warnings};
