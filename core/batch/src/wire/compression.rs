//! Compressed messages, after gRPC's compression specification.

use super::status::excerpt;
use crate::{Code, Status};
use bytes::Bytes;

pub(super) use codec::gzip;

/// Decompresses a frame by the encoding that the reply's headers name, to at most `limit` bytes.
pub(super) fn decompress(encoding: Option<&[u8]>, frame: &[u8], limit: usize) -> Result<Bytes, Status> {
    match encoding {
        Some(name) if name.eq_ignore_ascii_case(b"gzip") => codec::gunzip(frame, limit),
        #[cfg(feature = "gzip")]
        Some(name) if name.eq_ignore_ascii_case(b"deflate") => codec::inflate(frame, limit),
        None | Some(b"identity") => {
            Err(Status::new(Code::Internal, "the reply is marked as compressed, but no grpc-encoding says how"))
        }
        Some(name) => Err(unsupported(name)),
    }
}

fn unsupported(name: &[u8]) -> Status {
    Status::new(Code::Internal, format!("the reply is compressed with `{}`, which was not offered", excerpt(name)))
}

#[cfg(feature = "gzip")]
mod codec {
    use super::{Bytes, Code, Status};
    use flate2::bufread::{GzEncoder, MultiGzDecoder, ZlibDecoder};
    use std::io::Read;

    pub(in crate::wire) fn gzip(message: &[u8]) -> Result<Bytes, Status> {
        let mut compressed = Vec::new();
        match GzEncoder::new(message, flate2::Compression::default()).read_to_end(&mut compressed) {
            Ok(_) => Ok(compressed.into()),
            Err(error) => Err(Status::new(Code::Internal, format!("cannot compress the request: {error}"))),
        }
    }

    pub(super) fn gunzip(frame: &[u8], limit: usize) -> Result<Bytes, Status> {
        read_within(MultiGzDecoder::new(frame), limit)
    }

    /// In gRPC, as in HTTP, `deflate` is the zlib format.
    pub(super) fn inflate(frame: &[u8], limit: usize) -> Result<Bytes, Status> {
        read_within(ZlibDecoder::new(frame), limit)
    }

    fn read_within(decoder: impl Read, limit: usize) -> Result<Bytes, Status> {
        let mut message = Vec::new();
        match decoder.take((limit as u64).saturating_add(1)).read_to_end(&mut message) {
            Ok(size) if size > limit => Err(Status::new(
                Code::ResourceExhausted,
                format!("once decompressed, the reply is larger than the limit of {limit} bytes"),
            )),
            // Spare capacity would be held for as long as the reply is.
            Ok(_) => Ok(message.into_boxed_slice().into()),
            Err(error) => Err(Status::new(Code::Internal, format!("cannot decompress the reply: {error}"))),
        }
    }
}

#[cfg(not(feature = "gzip"))]
mod codec {
    use super::{Bytes, Code, Status};

    pub(in crate::wire) fn gzip(_: &[u8]) -> Result<Bytes, Status> {
        Err(Status::new(Code::Unimplemented, "cannot compress the request: this build has no `gzip` feature"))
    }

    pub(super) fn gunzip(_: &[u8], _: usize) -> Result<Bytes, Status> {
        Err(super::unsupported(b"gzip"))
    }
}
