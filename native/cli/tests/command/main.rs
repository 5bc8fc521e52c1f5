//! The `allcall` command, run as a user runs it.
#![cfg(unix)]

mod advice;
mod arguments;
mod completions;
mod connections;
mod demo;
mod docs;
mod echoing;
mod etcd;
mod fleets;
mod formats;
mod graphs;
mod grpcurl;
mod input;
mod keys;
mod mapping;
mod operating;
mod outages;
mod packed_files;
mod policies;
mod profiles;
mod proto_files;
mod reaching;
mod released;
mod request_streams;
mod result_files;
mod resuming;
mod row_cases;
mod rows;
mod schemas;
mod scripted;
mod shell;
mod spreadsheets;
mod streams;
mod temporal;
mod xla;
