//! gRPC-Web's base64 form, which some servers send whatever was asked for.

use crate::from_base64;
use bytes::Bytes;

/// Decodes a body that is a run of base64 pieces, each with its own padding.
#[derive(Default)]
pub(super) struct TextDecoder {
    /// Less than one group of four.
    rest: Vec<u8>,
    malformed: bool,
}

impl TextDecoder {
    /// The bytes that `chunk` completes, up to any fault.
    pub(super) fn decode(&mut self, chunk: &[u8]) -> Bytes {
        self.rest.extend(chunk.iter().filter(|byte| !byte.is_ascii_whitespace()));
        let (groups, rest) = self.rest.as_chunks::<4>();
        let mut decoded = Vec::with_capacity(groups.len() * 3);
        for group in groups {
            let whole = decoded.len();
            if from_base64::decode_into(group, &mut decoded).is_none() {
                decoded.truncate(whole);
                self.malformed = true;
                break;
            }
        }
        self.rest = rest.to_vec();
        decoded.into()
    }

    /// Whether something that is not base64 follows what was decoded.
    pub(super) fn is_malformed(&self) -> bool {
        self.malformed
    }
}
