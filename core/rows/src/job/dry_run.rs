//! Reads and encodes a job's whole input, and makes no call but those of reflection.

use super::Job;
use super::calls::Calls;
use super::input_progress::InputProgress;
use super::prepared::Prepared;
use crate::result_row::base64_string;
use crate::{Row, json};
use allcall_batch::{Address, MaybeSend, Status};
use futures_util::{Stream, StreamExt, stream};
use std::pin::pin;
use std::sync::Arc;

/// What a [dry run](Job::dry_run) has found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Planned {
    /// A call that would be made, as one line of JSON in the [layout of calls](crate::Layout::Calls). It lacks the row's
    /// own headers, which may be secrets.
    Call(String),
    /// A row that would fail without being sent.
    Misfit(Status),
}

/// The counts of a [dry run](Job::dry_run).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Plan {
    /// The calls that would be made.
    pub calls: u64,
    /// The rows that do not fit.
    pub misfits: u64,
    /// The calls that are [excluded](crate::JobOptions::exclude).
    pub excluded: u64,
}

impl Job {
    /// Does all that [`start`](Self::start) and its run would, but tells `visit` of each call in place of making it.
    /// It ends early when `visit` returns false.
    ///
    /// # Errors
    /// As `start`, and if the input is broken further on.
    pub async fn dry_run(
        mut self,
        rows: impl Stream<Item = Result<Row, Status>> + MaybeSend + 'static,
        mut visit: impl FnMut(Planned) -> bool,
    ) -> Result<Plan, Status> {
        let (input, _) = self.look_ahead(Box::pin(rows)).await?;
        let (progress, mut plan) = (Arc::<InputProgress>::default(), Plan::default());
        let mut calls = Calls::new(self, input, progress.clone());
        let (mut last_row, mut request, mut has_warned) = (None, None, false);
        while let Some((job, row, place)) = calls.next().await? {
            if last_row.replace(row.first.position) != Some(row.first.position) {
                let shown = job.request_json(row).await;
                request = shown.clone().ok();
                if let Err(misfit) = shown {
                    plan.misfits += 1;
                    if !visit(Planned::Misfit(misfit)) {
                        break;
                    }
                }
                if !row.metadata.is_empty() && !std::mem::replace(&mut has_warned, true) {
                    job.notes.warn("the rows' own `metadata` is not shown, since it may hold secrets".to_owned(), None);
                }
            }
            if let Some(request) = &request {
                plan.calls += 1;
                if request.as_ref().is_some_and(|request| !visit(Planned::Call(job.call_json(row, place, request)))) {
                    break;
                }
            }
        }
        Ok(Plan { excluded: progress.excluded(), ..plan })
    }

    /// As [`dry_run`](Self::dry_run), for [`start_stream`](Self::start_stream). No row of calls can hold a stream, so
    /// `visit` only hears of the messages that do not fit.
    ///
    /// # Errors
    /// As `start_stream`, and if the input is broken further on.
    pub async fn dry_run_stream(
        mut self,
        rows: impl Stream<Item = Result<Row, Status>>,
        mut visit: impl FnMut(Planned) -> bool,
    ) -> Result<Plan, Status> {
        let (method, addresses) = self.stream_target()?;
        let (indices, excluded) = self.taken(&addresses);
        let signature = self.signature(&method, &[], Vec::new).await??;
        let mut plan = Plan { calls: indices.len() as u64, misfits: 0, excluded };
        // The closing `None` gives an input without rows its turn to be refused.
        let mut rows = pin!(rows.map(Some).chain(stream::iter([None])).enumerate());
        while let Some((position, row)) = rows.next().await {
            let misfit = match row.transpose()? {
                Some(row) => self.encode_message(&row, &signature).await.err(),
                None => (position == 0).then(|| self.no_messages()),
            };
            plan.misfits += u64::from(misfit.is_some());
            if misfit.is_some_and(|misfit| !visit(Planned::Misfit(misfit))) {
                break;
            }
        }
        Ok(plan)
    }

    /// The request as it would be sent, read back. No row of calls can hold a stream of several.
    async fn request_json(&self, row: &Prepared) -> Result<Option<String>, Status> {
        let (signature, encoded) = row.request.as_ref().map_err(Status::clone)?;
        let [request] = encoded.messages() else { return Ok(None) };
        let Some((json, message)) = self.methods.json().zip(signature.request.as_ref()) else {
            return Ok(Some(base64_string(request)));
        };
        let mut text = String::new();
        json.decode(message, request, &mut text).await.map(|()| Some(text))
    }

    fn call_json(&self, row: &Prepared, place: usize, request: &str) -> String {
        let replicas = Vec::from_iter(row.addresses[place].replicas().iter().map(Address::as_str));
        let method = self.methods.full_name(&row.method).as_str();
        json::object([
            ("address", &*json::quoted(&replicas.join(","))),
            ("method", &json::quoted(method)),
            ("request", request),
        ])
    }
}
