//! The public API of release 0.1.0 of the crate `allcall`, used as a program of that time could use it.
//!
//! The check is that this compiles. Each function has the signature of a released one and calls it, each trait is
//! implemented with its released methods, and each type is held to its traits, fields and variants. So an item may be
//! added, moved behind a re-export or made more general, but not removed or narrowed. The modules were listed from the
//! release's rustdoc. Do not edit them to make a change compile.
#![cfg(not(target_arch = "wasm32"))]
#![allow(dead_code, unused_imports, reason = "the items are only type-checked")]
#![allow(deprecated, clippy::all, reason = "the signatures are the release's, word for word")]

use futures_util::stream::{Empty, Stream};
use std::error::Error;
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::net::{IpAddr, SocketAddr};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::PathBuf;
use std::pin::Pin;
use std::str::FromStr;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

/// Compiles only if the type has all of the traits.
macro_rules! implements {
    ($type:ty: $($trait:path),+) => {
        const _: () = {
            const fn check<This: ?Sized $(+ $trait)+>() {}
            check::<$type>()
        };
    };
}

mod batches;
mod graph;
mod schema;
mod tensor;
mod transport;
mod worker;
mod xla;

trait AutoTraits: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe {}
impl<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + ?Sized> AutoTraits for T {}

/// Compiles only if a future or an iterator, whose type has no name, is `Send`.
fn send<T: Send>(value: T) -> T {
    value
}

/// These futures are `Send` if their arguments are.
mod generic_futures {
    use super::send;
    use allcall::{Call, Client, graph, worker, xla};

    async fn batches(client: &Client, calls: Vec<Call>) {
        send(client.gather(calls.clone())).await;
        let _ = send(client.responses(calls)).await;
        send(client.each_ip(["a:1"])).await;
    }

    async fn graphs(client: &Client, manager: &graph::GraphManager, server: worker::Server) {
        let _ = send(graph::MasterSession::open(client, "a:1", &[])).await;
        let _ = send(manager.recv_outputs(0, ["key"])).await;
        let _ = send(server.serve(async {})).await;
    }

    async fn xla(xla: &xla::Xla, server: &xla::Server, computation: &xla::Computation) {
        let _ = send(xla.run("a:1", computation, &[])).await;
        let _ = send(server.execute_graph_parallel([])).await;
    }
}

/// What the crate re-exports from its dependencies.
mod foreign {
    use allcall::schema::{self, prost_reflect};
    use allcall::tensor::ndarray::ArrayD;
    use allcall::transport::async_trait;

    type Released = (allcall::Bytes, allcall::BoxFuture<'static, u8>, allcall::BoxStream<'static, u8>);
    type Original =
        (bytes::Bytes, futures_util::future::BoxFuture<'static, u8>, futures_util::stream::BoxStream<'static, u8>);

    fn types(values: Released) -> Original {
        values
    }

    fn descriptors(
        values: (schema::MessageDescriptor, schema::MethodDescriptor, schema::ServiceDescriptor),
    ) -> (prost_reflect::MessageDescriptor, prost_reflect::MethodDescriptor, prost_reflect::ServiceDescriptor) {
        values
    }
}

/// `GraphDef` is generated from a `.proto` file.
mod graph_def {
    use super::*;
    use allcall::graph::GraphDef;

    implements!(GraphDef: AutoTraits, Clone, Debug, Default, PartialEq, prost::Message);

    fn fields(GraphDef { node, versions, library, .. }: GraphDef) -> GraphDef {
        let _: Vec<(&String, &String, &Vec<String>, &String)> =
            node.iter().map(|node| (&node.name, &node.op, &node.input, &node.device)).collect();
        GraphDef { node, versions, library, ..Default::default() }
    }
}

#[test]
fn the_released_cargo_features_are_still_there() {
    let manifest = concat!(env!("CARGO_MANIFEST_DIR"), "/../native/Cargo.toml");
    let mut cargo = std::process::Command::new(env!("CARGO"));
    cargo.args(["metadata", "--format-version=1", "--no-deps", "--offline", "--manifest-path", manifest]);
    let metadata: serde_json::Value = serde_json::from_slice(&cargo.output().unwrap().stdout).unwrap();
    let package = metadata["packages"].as_array().unwrap().iter().find(|package| package["name"] == "allcall");
    let features = &package.unwrap()["features"];

    for name in ["grpc-tonic", "grpc-web", "grpc-web-tonic", "gzip", "schema", "graph", "worker", "xla"] {
        assert!(features[name].is_array(), "the feature {name} is gone");
    }
    for (name, implied) in [("default", "grpc-tonic"), ("default", "grpc-web"), ("worker", "graph")] {
        assert!(features[name].as_array().unwrap().contains(&implied.into()), "{name} no longer turns on {implied}");
    }
}
