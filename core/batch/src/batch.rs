//! Broadcasting: from scalars and vectors of addresses, methods and requests to calls.

use crate::{Address, Call, Method, Status};
use bytes::Bytes;
use std::ops::Range;

/// One argument of a [`Batch`]. Strings and bytes convert to scalars; arrays, slices and `Vec`s
/// of them convert to vectors.
#[derive(Clone, Debug)]
pub enum Broadcast<T> {
    /// The same value for every call.
    Scalar(T),
    /// One value for each call. A vector of one is not a scalar.
    Vector(Vec<T>),
}

impl<T: Clone> Broadcast<T> {
    fn vector_len(&self) -> Option<usize> {
        match self {
            Self::Scalar(_) => None,
            Self::Vector(values) => Some(values.len()),
        }
    }

    fn get(&self, index: usize) -> T {
        match self {
            Self::Scalar(value) => value.clone(),
            Self::Vector(values) => values[index].clone(),
        }
    }
}

impl<T, U: Into<T>> FromIterator<U> for Broadcast<T> {
    fn from_iter<I: IntoIterator<Item = U>>(values: I) -> Self {
        Self::Vector(values.into_iter().map(Into::into).collect())
    }
}

/// The element types are listed, since a blanket rule would read `Vec<u8>` both ways.
macro_rules! conversions {
    ($target:ty: $($source:ty),*) => {$(
        impl From<$source> for Broadcast<$target> {
            fn from(value: $source) -> Self {
                Self::Scalar(value.into())
            }
        }

        impl From<Vec<$source>> for Broadcast<$target> {
            fn from(values: Vec<$source>) -> Self {
                values.into_iter().collect()
            }
        }

        impl<const N: usize> From<[$source; N]> for Broadcast<$target> {
            fn from(values: [$source; N]) -> Self {
                values.into_iter().collect()
            }
        }

        impl From<&[$source]> for Broadcast<$target> {
            fn from(values: &[$source]) -> Self {
                values.iter().cloned().collect()
            }
        }

        impl From<&Vec<$source>> for Broadcast<$target> {
            fn from(values: &Vec<$source>) -> Self {
                values.as_slice().into()
            }
        }
    )*};
}

conversions!(Address: Address, &Address, &str, String, &String, std::net::SocketAddr);
conversions!(Method: Method, &Method, &str, String, &String);
conversions!(Bytes: Bytes, Vec<u8>, &'static [u8], &'static str, String);

/// A finite list of calls, made as they are needed.
///
/// ```
/// use allcall_core::Batch;
///
/// let batch = Batch::new(["a:1", "b:1"], "pkg.Service/Method", Vec::<u8>::new())?;
/// assert_eq!(batch.len(), 2);
///
/// let error = Batch::new(["a:1"], "pkg.Service/Method", [vec![1u8], vec![2]]).unwrap_err();
/// assert_eq!(error.message(), "cannot broadcast: 1 address but 2 requests");
/// # Ok::<(), allcall_core::Status>(())
/// ```
#[derive(Clone, Debug)]
pub struct Batch {
    addresses: Broadcast<Address>,
    methods: Broadcast<Method>,
    requests: Broadcast<Bytes>,
    len: usize,
    /// In a cross product, how many calls in a row share a method and a request.
    cross_width: Option<usize>,
}

impl Batch {
    /// Pairs the vectors element by element, and repeats the scalars.
    ///
    /// Three scalars make one call, and an empty vector makes none. Vectors of different lengths
    /// are an INVALID_ARGUMENT error that names both.
    pub fn new(
        addresses: impl Into<Broadcast<Address>>,
        methods: impl Into<Broadcast<Method>>,
        requests: impl Into<Broadcast<Bytes>>,
    ) -> Result<Self, Status> {
        let (addresses, methods, requests) = (addresses.into(), methods.into(), requests.into());
        let len = common_len([addresses.vector_len(), methods.vector_len(), requests.vector_len()])?;
        Ok(Self { addresses, methods, requests, len, cross_width: None })
    }

    /// Sends every request to every address. Methods pair with requests, as in [`Batch::new`].
    ///
    /// Addresses are interleaved: with `n` of them, call `i` sends request `i / n` to address `i % n`.
    pub fn cross(
        addresses: impl Into<Broadcast<Address>>,
        methods: impl Into<Broadcast<Method>>,
        requests: impl Into<Broadcast<Bytes>>,
    ) -> Result<Self, Status> {
        let (addresses, methods, requests) = (addresses.into(), methods.into(), requests.into());
        let width = addresses.vector_len().unwrap_or(1);
        let len = common_len([None, methods.vector_len(), requests.vector_len()])?
            .checked_mul(width)
            .ok_or_else(|| Status::invalid_argument("the cross product has too many calls to count"))?;
        Ok(Self { addresses, methods, requests, len, cross_width: Some(width) })
    }

    /// How many calls there are.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no calls.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    fn call(&self, index: usize) -> Call {
        let (column, row) = self.cross_width.map_or((index, index), |width| (index % width, index / width));
        Call::new(self.addresses.get(column), self.methods.get(row), self.requests.get(row))
    }
}

/// The length that the vectors among addresses, methods and requests share; 1 if all are scalars.
pub fn common_len(lens: [Option<usize>; 3]) -> Result<usize, Status> {
    const NOUNS: [[&str; 2]; 3] = [["address", "addresses"], ["method", "methods"], ["request", "requests"]];
    let mut vectors =
        lens.into_iter().zip(NOUNS).filter_map(|(len, nouns)| Some((len?, nouns[usize::from(len? != 1)])));
    let Some((len, noun)) = vectors.next() else { return Ok(1) };
    match vectors.find(|&(other, _)| other != len) {
        None => Ok(len),
        Some((other, other_noun)) => {
            Err(Status::invalid_argument(format!("cannot broadcast: {len} {noun} but {other} {other_noun}")))
        }
    }
}

impl IntoIterator for Batch {
    type Item = Call;
    type IntoIter = Calls;

    fn into_iter(self) -> Calls {
        Calls { indices: 0..self.len, batch: self }
    }
}

/// The calls of a [`Batch`], in order.
#[derive(Clone, Debug)]
pub struct Calls {
    batch: Batch,
    indices: Range<usize>,
}

impl Iterator for Calls {
    type Item = Call;

    fn next(&mut self) -> Option<Call> {
        self.indices.next().map(|index| self.batch.call(index))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.indices.size_hint()
    }
}

impl ExactSizeIterator for Calls {}
