//! One element of any type, for code that should be compiled once and not once per dtype.

use super::{DataType, Element, Tensor, with_type};
use allcall_batch::Status;
use bytes::Bytes;
use std::cmp::Ordering;

/// An element, widened without loss.
#[derive(Clone, Debug)]
pub(crate) enum Scalar {
    /// Also a `bool`, as 0 or 1.
    Int(i128),
    Float(f64),
    Text(Bytes),
}

impl Scalar {
    pub(crate) fn is_zero(&self) -> bool {
        match self {
            Scalar::Int(value) => *value == 0,
            Scalar::Float(value) => *value == 0.0,
            Scalar::Text(text) => text.is_empty(),
        }
    }

    pub(crate) fn is_nan(&self) -> bool {
        matches!(self, Scalar::Float(value) if value.is_nan())
    }
}

/// The usual order among elements of one type, made total by putting NaN last.
impl Ord for Scalar {
    fn cmp(&self, other: &Scalar) -> Ordering {
        match (self, other) {
            (Scalar::Int(a), Scalar::Int(b)) => a.cmp(b),
            (Scalar::Float(a), Scalar::Float(b)) => a.partial_cmp(b).unwrap_or(a.is_nan().cmp(&b.is_nan())),
            (Scalar::Text(a), Scalar::Text(b)) => a.cmp(b),
            (Scalar::Int(_), _) | (_, Scalar::Text(_)) => Ordering::Less,
            _ => Ordering::Greater,
        }
    }
}

impl PartialOrd for Scalar {
    fn partial_cmp(&self, other: &Scalar) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Scalar {
    fn eq(&self, other: &Scalar) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Scalar {}

impl From<usize> for Scalar {
    fn from(value: usize) -> Scalar {
        Scalar::Int(value as i128)
    }
}

/// Converts an element to and from a [`Scalar`], as `as` would. Converting between text and a number gives the default
/// value.
pub(crate) trait Widen: Element {
    fn widen(&self) -> Scalar;
    fn narrow(scalar: Scalar) -> Self;
}

macro_rules! widen {
    ($variant:ident: $($number:ty)*) => {$(
        impl Widen for $number {
            fn widen(&self) -> Scalar {
                Scalar::$variant((*self).into())
            }

            fn narrow(scalar: Scalar) -> Self {
                match scalar {
                    Scalar::Int(value) => value as Self,
                    Scalar::Float(value) => value as Self,
                    Scalar::Text(_) => Self::default(),
                }
            }
        }
    )*};
}
widen!(Int: i8 i16 i32 i64 u8 u16 u32 u64);
widen!(Float: f32 f64);

impl Widen for bool {
    fn widen(&self) -> Scalar {
        Scalar::Int((*self).into())
    }

    fn narrow(scalar: Scalar) -> bool {
        !scalar.is_zero()
    }
}

impl Widen for Bytes {
    fn widen(&self) -> Scalar {
        Scalar::Text(self.clone())
    }

    fn narrow(scalar: Scalar) -> Bytes {
        if let Scalar::Text(text) = scalar { text } else { Bytes::new() }
    }
}

impl Tensor {
    /// Reads the element at a position in row order, which must be less than the length.
    pub(crate) fn reader(&self) -> Box<dyn Fn(usize) -> Scalar + '_> {
        with_type!(self.dtype(), T => {
            let values = self.as_slice::<T>().unwrap_or_default();
            Box::new(move |position| values[position].widen())
        })
    }

    /// The elements in row order.
    pub(crate) fn scalars(&self) -> impl Iterator<Item = Scalar> {
        (0..self.len()).map(self.reader())
    }

    /// A tensor of these values, converted to the dtype.
    pub(crate) fn from_scalars(
        dtype: DataType,
        shape: &[usize],
        values: &mut dyn Iterator<Item = Scalar>,
    ) -> Result<Tensor, Status> {
        with_type!(dtype, T => Tensor::new(shape, values.map(T::narrow).collect()))
    }
}
