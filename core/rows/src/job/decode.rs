//! Decodes replies as a call's check, so that one which does not decode is a failure for every policy.

use crate::Notes;
use crate::result_row::Decoded;
use allcall_batch::{Check, Received, Verdict};
use allcall_schema::{Json, MethodDescriptor};
use std::sync::Arc;

struct Decoder {
    json: Json,
    method: MethodDescriptor,
    cuts_streams: bool,
    notes: Notes,
}

/// The check for the replies to `method`. Fields that no schema names get a warning in `notes`.
///
/// A stream goes on past a message that does not decode, so that the later ones are not lost, and fails at its end.
/// With `cuts_streams` it fails at once, for a policy that would otherwise wait for an end that may never come.
pub(super) fn decoding(json: Json, method: MethodDescriptor, cuts_streams: bool, notes: Notes) -> Check {
    let decoder = Arc::new(Decoder { json, method, cuts_streams, notes });
    Check::new(move |reply| decoder.clone().judge(reply))
}

impl Decoder {
    async fn judge(self: Arc<Self>, reply: Received) -> Verdict {
        let mut json = String::with_capacity(64 + 2 * reply.response.len());
        let decoded = self.json.decode_reply(&self.method, &reply.address, &reply.response, &mut json).await;
        self.notes.warn_of_replies(&self.json);
        let Err(error) = decoded else {
            let size = json.capacity();
            return Verdict::accept().with_value(Decoded(json), size);
        };
        match reply.seq {
            None => Verdict::reject(error),
            Some(seq) if self.cuts_streams => Verdict::reject(error.within(format_args!("message {seq}"))),
            Some(seq) => Verdict::reject_at_end(error.within(format_args!("message {seq}"))),
        }
    }
}
