//! Tensors: the arrays that graphs and XLA computations take and give.
//!
//! ```
//! use allcall_core::tensor::{DataType, Tensor};
//!
//! let matrix = Tensor::new(&[2, 2], vec![1, 2, 3, 4])?;
//! assert_eq!((matrix.dtype(), matrix.shape()), (DataType::Int32, &[2, 2][..]));
//! assert_eq!(matrix.as_slice::<i32>()?, [1, 2, 3, 4]);
//! assert_eq!(matrix.view::<i32>()?.sum(), 10);
//! # Ok::<(), allcall_core::Status>(())
//! ```
// Graphs use all of the crate-private parts, and XLA only some.
#![cfg_attr(not(feature = "graph"), allow(dead_code, unused_imports))]

/// A status with `INVALID_ARGUMENT` and a formatted message.
macro_rules! invalid {
    ($($message:tt)*) => { allcall_batch::Status::invalid_argument(format!($($message)*)) };
}
pub(crate) use invalid;

mod dtype;
mod json;
mod limit;
mod nested_arrays;
mod scalar;
mod strides;

pub(crate) use dtype::with_type;
pub use dtype::{DataType, Element};
pub use limit::Limit;
pub(crate) use limit::{dimension, element_count};
pub use ndarray;
pub(crate) use {
    json::integer,
    scalar::{Scalar, Widen},
    strides::{StridedAxis, StridedPositions, row_order_axes},
};

use allcall_batch::Status;
use bytes::Bytes;
use ndarray::{ArcArray, Array, ArrayViewD, Dimension, IxDyn};
use std::fmt;
use storage::Data;

mod storage {
    use super::{ArcArray, Bytes, IxDyn};

    /// Every array is contiguous and in row order.
    #[derive(Clone)]
    pub enum Data {
        Float32(ArcArray<f32, IxDyn>),
        Float64(ArcArray<f64, IxDyn>),
        Int8(ArcArray<i8, IxDyn>),
        Int16(ArcArray<i16, IxDyn>),
        Int32(ArcArray<i32, IxDyn>),
        Int64(ArcArray<i64, IxDyn>),
        Uint8(ArcArray<u8, IxDyn>),
        Uint16(ArcArray<u16, IxDyn>),
        Uint32(ArcArray<u32, IxDyn>),
        Uint64(ArcArray<u64, IxDyn>),
        Bool(ArcArray<bool, IxDyn>),
        String(ArcArray<Bytes, IxDyn>),
    }
}

/// Evaluates `$body` with the array inside, whatever its element type.
macro_rules! with_array {
    ($data:expr, $array:ident => $body:expr) => {
        with_array!($data, $array, $body, Float32 Float64 Int8 Int16 Int32 Int64 Uint8 Uint16 Uint32 Uint64 Bool String)
    };
    ($data:expr, $array:ident, $body:expr, $($variant:ident)*) => {
        match $data {
            $(Data::$variant($array) => $body,)*
        }
    };
}

/// An immutable array of any rank. Clones share their elements, and strings are [`Bytes`].
#[derive(Clone)]
pub struct Tensor(Data);

impl Tensor {
    /// A tensor with these values, in row order.
    ///
    /// # Errors
    /// If the shape does not hold exactly that many values.
    pub fn new<T: Element>(shape: &[usize], values: Vec<T>) -> Result<Tensor, Status> {
        check_count(shape, values.len())?;
        let array = ArcArray::from_shape_vec(IxDyn(shape), values).expect("the shape matches the values");
        Ok(Tensor(T::wrap(array)))
    }

    /// A tensor of rank 0.
    pub fn scalar<T: Element>(value: T) -> Tensor {
        Tensor::new(&[], vec![value]).expect("a scalar has one value")
    }

    /// A tensor of rank 1.
    pub fn vector<T: Element>(values: Vec<T>) -> Tensor {
        Tensor::new(&[values.len()], values).expect("a vector has its own length")
    }

    /// A vector of strings.
    pub fn strings<S: AsRef<[u8]>>(values: impl IntoIterator<Item = S>) -> Tensor {
        Tensor::vector(values.into_iter().map(|value| Bytes::copy_from_slice(value.as_ref())).collect())
    }

    /// A tensor with the elements of an `ndarray` array.
    ///
    /// # Errors
    /// If the array has more than 254 dimensions.
    pub fn from_array<T: Element, D: Dimension>(array: Array<T, D>) -> Result<Tensor, Status> {
        let shape = array.shape().to_vec();
        Tensor::new(&shape, array.into_iter().collect())
    }

    /// The type of the elements.
    #[inline]
    pub fn dtype(&self) -> DataType {
        self.0.dtype()
    }

    /// The size of each dimension.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        with_array!(&self.0, array => array.shape())
    }

    /// The number of dimensions.
    pub fn rank(&self) -> usize {
        self.shape().len()
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.shape().iter().product()
    }

    /// Whether a dimension has the size 0.
    pub fn is_empty(&self) -> bool {
        self.shape().contains(&0)
    }

    /// The bytes that the elements take, as a [`Limit`] counts them.
    pub fn byte_size(&self) -> usize {
        let fixed = self.len() * self.dtype().size();
        match &self.0 {
            Data::String(_) => {
                let strings = self.as_slice::<Bytes>().unwrap_or_default();
                strings.iter().fold(fixed, |sum, text| sum.saturating_add(text.len()))
            }
            _ => fixed,
        }
    }

    /// The elements in row order.
    ///
    /// # Errors
    /// If they are not of type `T`.
    pub fn as_slice<T: Element>(&self) -> Result<&[T], Status> {
        Ok(self.array()?.as_slice().expect("tensors are in row order"))
    }

    /// The elements as an `ndarray` view.
    ///
    /// # Errors
    /// If they are not of type `T`.
    pub fn view<T: Element>(&self) -> Result<ArrayViewD<'_, T>, Status> {
        Ok(self.array()?.view())
    }

    /// The value of a scalar.
    ///
    /// # Errors
    /// If the tensor has dimensions, or is not of type `T`.
    pub fn item<T: Element>(&self) -> Result<T, Status> {
        match (self.as_slice::<T>()?, self.shape()) {
            ([value], []) => Ok(value.clone()),
            (_, shape) => Err(invalid!("expected a scalar, but the shape is {shape:?}")),
        }
    }

    /// The same elements in another shape, without a copy.
    ///
    /// # Errors
    /// If the shape holds another number of elements.
    pub fn reshape(&self, shape: &[usize]) -> Result<Tensor, Status> {
        fn reshaped<T: Element>(array: &ArcArray<T, IxDyn>, shape: &[usize]) -> Data {
            T::wrap(array.clone().into_shape_with_order(IxDyn(shape)).expect("the sizes match, in row order"))
        }
        check_count(shape, self.len())?;
        Ok(Tensor(with_array!(&self.0, array => reshaped(array, shape))))
    }

    /// The elements for overwriting, if they are of type `T` and no other tensor shares them.
    pub(crate) fn unshared<T: Element>(&mut self) -> Option<&mut [T]> {
        T::array_mut(&mut self.0).filter(|array| array.is_unique())?.as_slice_mut()
    }

    fn array<T: Element>(&self) -> Result<&ArcArray<T, IxDyn>, Status> {
        T::array(&self.0).ok_or_else(|| wrong_type(T::DTYPE, self.dtype()))
    }
}

/// Puts `place` before the status's message.
pub(crate) fn within(place: impl fmt::Display, fault: &Status) -> Status {
    fault.clone().within(place)
}

fn wrong_type(expected: DataType, found: DataType) -> Status {
    invalid!("expected a tensor of {expected}, but it holds {found}")
}

fn check_count(shape: &[usize], found: usize) -> Result<(), Status> {
    match element_count(shape)? {
        count if count == found => Ok(()),
        count => Err(invalid!("the shape {shape:?} holds {count} values, but there are {found}")),
    }
}

impl<T: Element> From<T> for Tensor {
    fn from(value: T) -> Tensor {
        Tensor::scalar(value)
    }
}

impl<T: Element> From<Vec<T>> for Tensor {
    fn from(values: Vec<T>) -> Tensor {
        Tensor::vector(values)
    }
}

impl From<&str> for Tensor {
    fn from(text: &str) -> Tensor {
        Tensor::scalar(Bytes::copy_from_slice(text.as_bytes()))
    }
}

impl PartialEq for Tensor {
    fn eq(&self, other: &Tensor) -> bool {
        self.shape() == other.shape()
            && with_type!(self.dtype(), T => self.as_slice::<T>().ok() == other.as_slice::<T>().ok())
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:?} ", self.dtype(), self.shape())?;
        with_type!(self.dtype(), T => self.as_slice::<T>().unwrap_or_default().fmt(f))
    }
}
