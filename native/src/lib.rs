//! Scatter-gather gRPC: give it addresses, methods and requests, and it makes every call and
//! returns one outcome for each.
//!
//! ```
#![doc = include_str!("doctest_server.txt")]
//! use allcall::{Batch, Client};
//!
//! let batch = Batch::new([first, second], "demo.Echo/Say", "hello")?;
//! for outcome in Client::new().gather(batch).await {
//!     println!("{}: {:?}", outcome.address, outcome.result);
//! #   assert_eq!(outcome.result?, "hello");
//! }
//! # Ok(()) }
//! ```
//!
//! A **batch** has **calls**; a call makes **attempts** and ends in one **outcome**. A [`Batch`]
//! broadcasts: each of its addresses, methods and requests is one value for all calls, or a vector
//! with one for each. Any iterator or stream of [`Call`]s serves as well, and is read as it is needed.
//!
//! A failed call is data: its [`Outcome`] has a [`Status`], and says whether it may have run. Only a
//! malformed batch or client is an `Err`.
//!
//! | To | Use |
//! |---|---|
//! | get every outcome, in order | [`gather`](Dispatcher::gather) |
//! | get every response, or the first failure | [`responses`](Dispatcher::responses) |
//! | handle outcomes as they come, in bounded memory | [`scatter`](Dispatcher::scatter) |
//! | read many server streams at once | [`streams`](Dispatcher::streams) |
//! | set limits, timeouts, retries, hedging or a quorum | [`Client::with`] and [`Options`] |
//! | test your code against scripted servers | `allcall::sim`, with the feature `sim` |
//! | set up TLS, or add a protocol | [`Client::builder`] |
//!
//! Requests and responses are encoded messages. With prost:
//!
//! ```
#![doc = include_str!("doctest_server.txt")]
//! use allcall::{Batch, Client, encode_all};
//! use futures_util::StreamExt;
//!
//! #[derive(prost::Message)]
//! struct Key {
//!     #[prost(uint32, tag = "1")]
//!     id: u32,
//! }
//!
//! let keys: Vec<Key> = (0..100).map(|id| Key { id }).collect();
//! let mut outcomes = Client::new().scatter(Batch::new(first, "demo.Echo/Say", encode_all(&keys))?);
//! while let Some(outcome) = outcomes.next().await {
//!     assert_eq!(outcome.decode::<Key>()?.id, outcome.index as u32);
//! }
//! # Ok(()) }
//! ```
//!
//! Batches must be polled in a tokio runtime that has I/O and time enabled. On wasm32 the same
//! code runs on the JavaScript event loop, and speaks gRPC-Web over `fetch`.

pub use allcall_client::{Client, ClientBuilder};
#[cfg(feature = "flow")]
pub use allcall_core::flow;
#[cfg(feature = "graph")]
pub use allcall_core::graph;
#[cfg(feature = "rows")]
pub use allcall_core::rows;
#[cfg(feature = "schema")]
pub use allcall_core::schema;
/// ```
/// use allcall::sim::{Script, Sim};
/// use allcall::{Batch, Client, Code, Status};
///
/// // The code under test.
/// async fn healthy(client: &Client, servers: Vec<&str>) -> Result<Vec<String>, Status> {
///     let batch = Batch::new(servers, "grpc.health.v1.Health/Check", "")?;
///     let outcomes = client.gather(batch).await.into_iter();
///     Ok(outcomes.filter(|outcome| outcome.is_ok()).map(|outcome| outcome.address.to_string()).collect())
/// }
///
/// let sim = Sim::new();
/// let client = Client::from(sim.dispatcher(|attempt| match attempt.address.as_str() {
///     "frozen:443" => Script::hang(),
///     "broken:443" => Script::status(Code::Internal),
///     _ => Script::reply("").after(20),
/// }));
/// assert_eq!(sim.run(healthy(&client, vec!["frozen:443", "good:443", "broken:443"]))?, ["good:443"]);
/// // The frozen server's call timed out, though the test took no real time.
/// assert_eq!((sim.now_ms(), sim.attempts().len()), (30_000, 3));
/// # Ok::<(), Status>(())
/// ```
#[cfg(feature = "sim")]
#[doc(inline)]
pub use allcall_core::sim;
#[cfg(any(feature = "graph", feature = "xla"))]
pub use allcall_core::tensor;
#[cfg(feature = "xla")]
pub use allcall_core::xla;
pub use allcall_core::{
    Address, Backlog, Batch, BoxFuture, BoxStream, Broadcast, Bytes, Call, CallKind, Calls, Cancel, Check, Clock, Code,
    Detail, Dispatcher, Event, Events, Hint, MaybeSend, MaybeSendSync, Metadata, Method, Options, Outcome, Outcomes,
    Received, Registry, Spawner, Status, Stop, StreamMessage, Transport, TypedMethod, Verdict, Wave, encode,
    encode_all, transport, wire,
};
#[cfg(all(not(target_arch = "wasm32"), feature = "tables"))]
#[doc(inline)]
pub use allcall_tables as tables;
#[cfg(not(target_arch = "wasm32"))]
pub use allcall_transports::Resolver;
#[cfg(all(not(target_arch = "wasm32"), feature = "grpc-tonic"))]
pub use allcall_transports::TonicService;
#[cfg(all(target_arch = "wasm32", feature = "grpc-web-tonic"))]
pub use allcall_transports::TonicWeb;
#[cfg(target_arch = "wasm32")]
pub use allcall_transports::{Credentials, Fetch};
#[cfg(all(not(target_arch = "wasm32"), feature = "worker"))]
#[doc(inline)]
pub use allcall_worker as worker;
