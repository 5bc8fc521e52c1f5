//! A reply whose tensors go to the socket from where they are, without being copied into a message first.

use super::request_reader::PREFIX_BYTES;
use allcall_core::graph::Reservation;
use allcall_core::tensor::Tensor;
use allcall_core::{Code, Status};
use bytes::Bytes;
use prost::Message;
use prost::encoding::{WireType, encode_key, encode_varint, encoded_len_varint, key_len};
use std::collections::VecDeque;
use std::sync::Arc;

/// The fields of `TensorProto` for numbers and for strings. TensorFlow's Python code reads strings only from the second.
const TENSOR_CONTENT: u32 = 4;
const STRING_VAL: u32 = 8;
/// Smaller pieces are copied together, since each chunk costs a frame and a write.
const CHUNK_BYTES: usize = 32 << 10;

/// An encoded message, in pieces.
#[derive(Default)]
pub(super) struct Reply {
    pieces: VecDeque<Piece>,
    length: u64,
    reservation: Option<Reservation>,
}

enum Piece {
    Bytes(Bytes),
    /// The strings of a tensor from this position on, each of which is to be a field.
    Strings(Tensor, usize),
}

impl Reply {
    pub(super) fn of(message: &impl Message) -> Self {
        Self::default().then_bytes(message.encode_to_vec().into())
    }

    /// A `TensorProto`. TensorFlow reads one without a copy only if the dtype and the shape come first.
    pub(super) fn tensor(tensor: &Tensor) -> Self {
        let mut reply = Self::of(&tensor.to_proto_without_values());
        match tensor.as_slice::<Bytes>() {
            Ok(strings) => {
                let field = |length: u64| (key_len(STRING_VAL) + encoded_len_varint(length)) as u64 + length;
                reply.length += strings.iter().map(|text| field(text.len() as u64)).sum::<u64>();
                reply.pieces.push_back(Piece::Strings(tensor.clone(), 0));
                reply
            }
            Err(_) if tensor.is_empty() => reply,
            Err(_) => reply.then_field(TENSOR_CONTENT, Self::default().then_bytes(tensor.content())),
        }
    }

    /// Appends a length-delimited field.
    pub(super) fn then_field(self, number: u32, content: Self) -> Self {
        let mut head = Vec::new();
        write_field_head(number, content.length, &mut head);
        self.then_bytes(head.into()).then(content)
    }

    /// Appends more fields.
    pub(super) fn then(mut self, fields: Self) -> Self {
        self.length += fields.length;
        self.pieces.extend(fields.pieces);
        self
    }

    /// Keeps a reservation for as long as the tensors are held.
    pub(super) fn counted(self, reservation: Reservation) -> Self {
        Self { reservation: Some(reservation), ..self }
    }

    /// The body of the response, with gRPC's prefix.
    pub(super) fn into_chunks(mut self) -> Result<Chunks, Status> {
        let length = u32::try_from(self.length).map_err(|_| {
            let message = format!("the reply has {} bytes, but a gRPC message is under 4 GiB", self.length);
            Status::new(Code::ResourceExhausted, message)
        })?;
        let mut prefix = [0; PREFIX_BYTES];
        prefix[1..].copy_from_slice(&length.to_be_bytes());
        self.pieces.push_front(Piece::Bytes(Bytes::copy_from_slice(&prefix)));
        Ok(Chunks { pieces: self.pieces, reservation: self.reservation.map(Arc::new) })
    }

    fn then_bytes(mut self, bytes: Bytes) -> Self {
        self.length += bytes.len() as u64;
        self.pieces.push_back(Piece::Bytes(bytes));
        self
    }
}

fn write_field_head(number: u32, length: u64, out: &mut Vec<u8>) {
    encode_key(number, WireType::LengthDelimited, out);
    encode_varint(length, out);
}

/// The chunks of a reply, each made when the connection asks for it.
pub(super) struct Chunks {
    pieces: VecDeque<Piece>,
    reservation: Option<Arc<Reservation>>,
}

impl Iterator for Chunks {
    type Item = Bytes;

    fn next(&mut self) -> Option<Bytes> {
        let mut chunk = Vec::new();
        while chunk.len() < CHUNK_BYTES
            && let Some(piece) = self.pieces.pop_front()
        {
            match piece {
                Piece::Bytes(bytes) if bytes.len() < CHUNK_BYTES => chunk.extend_from_slice(&bytes),
                Piece::Bytes(bytes) if chunk.is_empty() => {
                    return Some(Bytes::from_owner(Counted { bytes, _reservation: self.reservation.clone() }));
                }
                Piece::Bytes(_) => {
                    self.pieces.push_front(piece);
                    break;
                }
                Piece::Strings(tensor, start) => self.write_strings(tensor, start, &mut chunk),
            }
        }
        (!chunk.is_empty()).then(|| chunk.into())
    }
}

impl Chunks {
    /// Writes strings until the chunk is full or one is large, and puts the rest back.
    fn write_strings(&mut self, tensor: Tensor, start: usize, chunk: &mut Vec<u8>) {
        for (position, text) in (start..).zip(&tensor.as_slice::<Bytes>().unwrap_or_default()[start..]) {
            write_field_head(STRING_VAL, text.len() as u64, chunk);
            if chunk.len() + text.len() >= CHUNK_BYTES {
                self.pieces.push_front(Piece::Strings(tensor.clone(), position + 1));
                return self.pieces.push_front(Piece::Bytes(text.clone()));
            }
            chunk.extend_from_slice(text);
        }
    }
}

/// A large chunk, which the connection holds for as long as its client is slow to read.
struct Counted {
    bytes: Bytes,
    _reservation: Option<Arc<Reservation>>,
}

impl AsRef<[u8]> for Counted {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use allcall_core::graph::MemoryBudget;

    #[test]
    fn the_chunks_are_the_bytes_that_prost_writes() {
        let lengths = [0, 1, CHUNK_BYTES - 4, 200, CHUNK_BYTES, 3 * CHUNK_BYTES, 0];
        for tensor in [
            Tensor::scalar(true),
            Tensor::vector(Vec::<f64>::new()),
            Tensor::new(&[2, 20_000], (0..40_000).collect()).unwrap(),
            Tensor::strings([""; 0]),
            Tensor::strings(lengths.map(|length| "x".repeat(length))),
            Tensor::strings((0..30_000).map(|number| number.to_string())),
        ] {
            let mut expected = Vec::new();
            prost::encoding::message::encode(2, &tensor.to_proto(), &mut expected);
            let chunks = Reply::default().then_field(2, Reply::tensor(&tensor)).into_chunks().unwrap();
            let prefix = [&[0][..], &(expected.len() as u32).to_be_bytes()].concat();
            assert!(Vec::from_iter(chunks).concat() == [prefix, expected].concat(), "{:?}", tensor.shape());
        }
    }

    #[test]
    fn a_large_tensor_is_not_copied_and_counts_until_it_has_gone() {
        let (tensor, budget) = (Tensor::vector(vec![7_u8; 100_000]), MemoryBudget::new("replies", 1));
        let last = Reply::tensor(&tensor).counted(budget.reserve(1).unwrap()).into_chunks().unwrap().last().unwrap();
        assert_eq!(last.as_ptr(), tensor.as_slice::<u8>().unwrap().as_ptr());
        assert!(budget.reserve(1).is_err());
        drop(last);
        assert!(budget.reserve(1).is_ok());
    }

    #[test]
    fn a_reply_that_no_message_holds_is_refused() {
        let text = Bytes::from(vec![0; 1 << 20]);
        let refused = Reply::tensor(&Tensor::vector(vec![text; 4096])).into_chunks().err().unwrap();
        assert_eq!(refused.code(), Code::ResourceExhausted);
    }
}
