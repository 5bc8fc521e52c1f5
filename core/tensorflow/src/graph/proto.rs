//! TensorFlow's messages, generated from the files in `proto/`.
//!
//! They follow TensorFlow and `prost`, and are outside this crate's semantic versioning.
#![allow(missing_docs, clippy::large_enum_variant)]

include!("../../generated/tensorflow.rs");
