//! A row or a batch of rows that is encoded, and the call that it makes to each of its addresses.

use super::Job;
use super::batch_results::BatchTag;
use super::bisect::Bisection;
use super::encode::Encoded;
use super::methods::Signature;
use super::routing::RoutedRow;
use crate::Row;
use crate::tags::{InputRow, RowTag};
use allcall_batch::{Address, Bytes, Call, CallKind, Cancel, Metadata, Method, Status};
use allcall_schema::is_lookup_refused;
use std::sync::{Arc, Mutex};

pub(super) struct Prepared {
    /// The row, or the first of the batch.
    pub(super) first: InputRow,
    pub(super) addresses: Arc<[Address]>,
    pub(super) method: Method,
    pub(super) metadata: Metadata,
    pub(super) request: Result<(Arc<Signature>, Encoded), Status>,
    pub(super) batch: Option<Batch>,
    pub(super) cancel: Option<Cancel>,
}

pub(super) struct Batch {
    inputs: Arc<[InputRow]>,
    /// The rows themselves, if their call may be bisected.
    rows: Option<Arc<[Row]>>,
}

impl RoutedRow {
    /// Encodes the row for a call of its own.
    pub(super) async fn alone(self) -> Prepared {
        let Self { row, input, addresses, method, metadata, signature } = self;
        let request = match signature {
            Ok(signature) => match signature.encode_row(&row).await {
                Ok(encoded) => Ok((signature, encoded)),
                Err(error) => Err(row.located(error)),
            },
            Err(fault) => Err(fault),
        };
        Prepared { first: input, addresses, method, metadata, request, batch: None, cancel: row.cancel() }
    }
}

impl Prepared {
    /// `rows` are at least one, and go to the same place.
    pub(super) fn of_batch(rows: Vec<RoutedRow>, encoded: Encoded) -> Self {
        let RoutedRow { input, addresses, method, metadata, signature, .. } = &rows[0];
        let bisects = signature.as_ref().is_ok_and(|signature| signature.options.bisects);
        Self {
            first: input.clone(),
            addresses: addresses.clone(),
            method: method.clone(),
            metadata: metadata.clone(),
            request: signature.clone().map(|signature| (signature, encoded)),
            cancel: None,
            batch: Some(Batch {
                inputs: rows.iter().map(|routed| routed.input.clone()).collect(),
                rows: bisects.then(|| rows.into_iter().map(|routed| routed.row).collect()),
            }),
        }
    }

    /// How many input rows it holds.
    pub(super) fn rows(&self) -> usize {
        self.batch.as_ref().map_or(1, |batch| batch.inputs.len())
    }
}

impl Job {
    /// The call to the address at this `place` among those of `row`.
    pub(super) fn call(&self, row: &Prepared, place: usize) -> Call {
        let address = &row.addresses[place];
        let mut call = match (&row.request, &row.batch) {
            (Ok((signature, encoded)), Some(batch)) => {
                return self.call_of_batch(row, place, signature, encoded, batch);
            }
            (Ok((signature, encoded)), None) => {
                let call = unchecked_call(address, &row.method, &row.metadata, signature, encoded);
                if let Some(check) = signature.check() { call.check(check) } else { call }
            }
            (Err(status), _) => {
                // When no server could be asked for the schema, each call gets the error of its own server.
                let own = if is_lookup_refused(status) { None } else { self.methods.failure_at(&row.method, address) };
                let call = Call::new(address, self.methods.full_name(&row.method), Bytes::new());
                call.rejected(own.unwrap_or_else(|| status.clone())).unary()
            }
        };
        let has_messages = call.get_kind() != Some(CallKind::Unary) || self.options.stages.each.is_some();
        let has_messages = has_messages && !self.options.has_batches();
        let method = has_messages.then(|| call.get_method().clone());
        let tag = RowTag { row: row.first.at(place), is_raw: self.options.is_raw, has_messages, method };
        if let Some(cancel) = &row.cancel {
            call = call.cancel(cancel.clone());
        }
        call.sized_tag(tag, row.first.size())
    }

    fn call_of_batch(
        &self,
        row: &Prepared,
        place: usize,
        signature: &Arc<Signature>,
        encoded: &Encoded,
        batch: &Batch,
    ) -> Call {
        let (address, method, metadata) = (row.addresses[place].clone(), row.method.clone(), row.metadata.clone());
        let of_method = signature.clone();
        let make = move |encoded: &Encoded, rows| {
            let call = unchecked_call(&address, &method, &metadata, &of_method, encoded);
            if let Some(check) = of_method.check_of_batch(rows) { call.check(check) } else { call }
        };
        let mut call = make(encoded, batch.inputs.len());
        let mut size = batch.inputs.iter().map(|input| size_of::<InputRow>() + input.size()).sum();
        if let Some(rows) = &batch.rows {
            size += rows.iter().map(Row::size).sum::<usize>();
            let bisection =
                Bisection::new(rows.clone(), signature.clone(), make, self.bisection_tally.clone(), self.notes.clone());
            call = call.sequel(Arc::new(bisection));
        }
        let streamed = (signature.kind != CallKind::Unary).then(Mutex::default);
        call.sized_tag(BatchTag { rows: batch.inputs.clone(), place, is_raw: self.options.is_raw, streamed }, size)
    }
}

fn unchecked_call(
    address: &Address,
    method: &Method,
    metadata: &Metadata,
    signature: &Signature,
    encoded: &Encoded,
) -> Call {
    let method = signature.full_name.as_ref().unwrap_or(method);
    let mut call = match encoded {
        Encoded::One(request) => Call::new(address, method, request.clone()),
        Encoded::Stream(messages) => Call::new(address, method, Bytes::new()).requests(messages.iter().cloned()),
    };
    if signature.options.keeps_open {
        call = call.keep_open();
    }
    if !metadata.is_empty() {
        call = call.metadata(metadata.clone());
    }
    call.kind(signature.kind)
}
