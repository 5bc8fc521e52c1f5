//! Everything between a user's row and a call, and back. It opens no file and no socket.
//!
//! ```text
//! Reader → Row → Job: broadcast → encode → CALL → decode → expect → next page → each → select → ResultRow → Writer
//! ```
//!
//! A [`Reader`] splits JSON or a table into [`Row`]s. A [`Job`] turns them into a batch of calls, and its [`Run`] yields
//! a [`ResultRow`] for each outcome and each message of a stream. A [`Writer`] turns those into JSON Lines or CSV.
//!
//! ```
//! use allcall_core::rows::{InputFormat, Job, JobOptions, ReadOptions, WriteOptions, Writer};
//! use futures_util::{StreamExt, stream};
//! # use allcall_core::sim::{Script, Sim};
//! # let sim = Sim::new();
//! # let client = sim.dispatcher(|_| Script::reply(&b"\x08\x01"[..]));
//! # sim.run(async {
//!
//! let options = JobOptions::new().addresses(["db:443"]).method("grpc.health.v1.Health/Check");
//! let mut job = Job::new(&client, options).await;
//!
//! let file = "service\norders\nusers\n".as_bytes();
//! let reader = job.reader(ReadOptions::new("services.csv", InputFormat::Csv)).await?;
//! let mut run = job.start(stream::iter(reader.rows(file))).await?;
//!
//! let (mut writer, mut out) = (Writer::json_lines(WriteOptions::new()), Vec::new());
//! while let Some(row) = run.next().await {
//!     assert_eq!(row.response().as_deref(), Some(r#"{"status":"SERVING"}"#));
//!     writer.write(&row, &mut out);
//! }
//! assert!(run.report().is_success());
//! # assert_eq!(run.report().succeeded(), 2);
//! # Ok::<(), allcall_core::Status>(()) }).unwrap();
//! ```
//!
//! A row that does not fit fails alone, and still gets its result row. An `Err` is for what no call could survive.

mod expression;
mod groups;
mod job;
#[doc(hidden)]
pub mod json;
#[cfg(feature = "jq")]
mod keys;
mod note;
#[doc(hidden)]
pub mod option_values;
mod read;
mod result_row;
mod tags;
mod value;
mod write;

pub use expression::Expression;
pub use groups::{Group, Groups};
pub use job::{FailedRows, IndexSet, Job, JobOptions, Pairing, Plan, Planned, Preview, Report, RowCalls, Run, Shard};
#[doc(hidden)]
pub use job::{LocalFunction, Selector, not_excluded};
#[cfg(feature = "jq")]
pub use keys::{CallKey, KeyMatch, Keys};
#[doc(hidden)]
pub use note::counted;
pub use note::{Note, Notes};
#[cfg(feature = "arrow")]
#[doc(hidden)]
pub use read::SheetCell;
pub use read::{Encoding, InputFormat, Layout, ReadOptions, Reader, Row, Rows};
#[cfg(feature = "jq")]
#[doc(hidden)]
pub use read::{Given, GivenRequest};
#[doc(hidden)]
pub use read::{LONGEST_ROW, MergedHeader, SharedFile, TextCopy, add_metadata, check_cells};
pub use result_row::{Only, ResultRow};
#[cfg(feature = "arrow")]
pub use write::arrow::{ResultColumns, ResultTypes};
#[cfg(feature = "arrow")]
#[doc(hidden)]
pub use write::arrow::{ResultTable, write_json_lines};
pub use write::{WriteOptions, Writer};
