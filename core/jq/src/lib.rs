//! jq expressions over protobuf messages.
//!
//! An [`Expression`] sees a message as a program would: each field by either spelling, unset fields as their defaults,
//! and 64-bit integers as exact numbers. A name that is no field is an error. What it prints stays ProtoJSON.
//!
//! ```
//! use allcall_jq::{Expression, Shape, Value};
//! use allcall_schema::{BytesAs, Schema};
//!
//! let message = Schema::new().message("grpc.health.v1.HealthCheckResponse")?;
//! let shape = Shape::new(message, false, BytesAs::Base64);
//!
//! let status = Expression::parse(".status")?;
//! assert_eq!(status.run(&Value::message("{}", &shape))?[0].to_json(), r#""UNKNOWN""#);
//!
//! let error = Expression::parse(".statsu")?.check(&Value::example(&shape)).unwrap_err();
//! assert!(error.message().ends_with("has no field `statsu`; did you mean `status`?"));
//! # Ok::<(), allcall_batch::Status>(())
//! ```

mod budget;
mod expression;
mod library;
#[doc(hidden)]
pub mod outline;
mod remainder;
mod rewrite;
mod shape;
mod shortcut;
mod syntax;
mod trial;
mod val;
mod value;
mod variables;

pub use expression::Expression;
pub use library::files::ReadFile;
pub use shape::Shape;
#[doc(hidden)]
pub use shape::unset as unset_json;
pub use value::Value;
pub use variables::Variable;
