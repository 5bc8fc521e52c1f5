//! The bounds on a tensor's size, checked before anything is allocated.

use super::DataType;
use allcall_batch::{Code, Status};

/// The most dimensions that a tensor has, as in TensorFlow.
const MAX_RANK: usize = 254;

/// The bound on the product of the other dimensions of a tensor with a dimension of 0.
///
/// Such a tensor takes no memory, but ops still loop over its dimensions.
const MAX_EMPTY_EXTENT: usize = 1 << 28;

/// The most bytes that one tensor may take. Defaults to 1 GiB, or 256 MiB on 32-bit targets.
///
/// A string counts its text plus a handle of four words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limit(usize);

impl Default for Limit {
    fn default() -> Self {
        Self(if usize::BITS > 32 { 1 << 30 } else { 1 << 28 })
    }
}

impl Limit {
    /// A limit of this many bytes.
    pub fn new(bytes: usize) -> Self {
        Self(bytes.min(isize::MAX.unsigned_abs()))
    }

    /// The limit in bytes.
    pub fn bytes(self) -> usize {
        self.0
    }

    /// The number of elements in a tensor of this type and shape.
    ///
    /// # Errors
    /// `RESOURCE_EXHAUSTED` if they would pass the limit.
    pub fn elements(self, dtype: DataType, shape: &[usize]) -> Result<usize, Status> {
        let count = element_count(shape)?;
        if count.saturating_mul(dtype.size()) > self.0 {
            return Err(self.passed(format_args!("a {dtype} tensor of shape {shape:?}")));
        }
        Ok(count)
    }

    /// Checks the size of something that grows piece by piece, such as the text of a string tensor.
    ///
    /// # Errors
    /// `RESOURCE_EXHAUSTED` if `bytes` passes the limit.
    pub fn check(self, bytes: usize) -> Result<(), Status> {
        if bytes > self.0 { Err(self.passed(format_args!("a tensor of {bytes} bytes or more"))) } else { Ok(()) }
    }

    fn passed(self, what: std::fmt::Arguments<'_>) -> Status {
        Status::new(Code::ResourceExhausted, format!("{what} passes the limit of {} bytes per tensor", self.0))
    }
}

/// The product of a shape that a tensor can have.
pub(crate) fn element_count(shape: &[usize]) -> Result<usize, Status> {
    if shape.len() > MAX_RANK {
        return Err(invalid!("a tensor has at most {MAX_RANK} dimensions, not {}", shape.len()));
    }
    let extent = shape.iter().try_fold(1_usize, |product, &size| product.checked_mul(size.max(1)));
    match extent {
        Some(extent) if !shape.contains(&0) => Ok(extent),
        Some(..=MAX_EMPTY_EXTENT) => Ok(0),
        _ => Err(Status::new(Code::ResourceExhausted, format!("the shape {shape:?} is too large"))),
    }
}

/// A dimension's size, from a number in a graph or a message.
pub(crate) fn dimension(size: i64) -> Result<usize, Status> {
    if size < 0 {
        return Err(invalid!("a dimension cannot have the size {size}"));
    }
    // A size that does not fit the target is refused by the limit.
    Ok(usize::try_from(size).unwrap_or(usize::MAX))
}
