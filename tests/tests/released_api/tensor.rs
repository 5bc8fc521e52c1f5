//! The released items of `allcall::tensor`.

use crate::*;
use allcall::Status;
use allcall::tensor::{DataType, Element, Limit, Tensor};
use allcall::xla::Literal;

mod data_type {
    use super::*;
    implements!(DataType: AutoTraits, Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, FromStr<Err = Status>);
    const _: () = assert!(DataType::Float32 as i64 == 1);
    const _: () = assert!(DataType::Float64 as i64 == 2);
    const _: () = assert!(DataType::Int8 as i64 == 6);
    const _: () = assert!(DataType::Int16 as i64 == 5);
    const _: () = assert!(DataType::Int32 as i64 == 3);
    const _: () = assert!(DataType::Int64 as i64 == 9);
    const _: () = assert!(DataType::Uint8 as i64 == 4);
    const _: () = assert!(DataType::Uint16 as i64 == 17);
    const _: () = assert!(DataType::Uint32 as i64 == 22);
    const _: () = assert!(DataType::Uint64 as i64 == 23);
    const _: () = assert!(DataType::Bool as i64 == 10);
    const _: () = assert!(DataType::String as i64 == 7);
    const _: () = assert!(DataType::Resource as i64 == 20);
    fn variants(this: DataType) {
        match this {
            DataType::Float32 => {}
            DataType::Float64 => {}
            DataType::Int8 => {}
            DataType::Int16 => {}
            DataType::Int32 => {}
            DataType::Int64 => {}
            DataType::Uint8 => {}
            DataType::Uint16 => {}
            DataType::Uint32 => {}
            DataType::Uint64 => {}
            DataType::Bool => {}
            DataType::String => {}
            DataType::Resource => {}
            _ => {}
        }
    }
    fn name(this: DataType) -> &'static str {
        this.name()
    }
    fn is_float(this: DataType) -> bool {
        this.is_float()
    }
    fn is_integer(this: DataType) -> bool {
        this.is_integer()
    }
}

mod element {
    use super::*;
    fn dtype<This: Element>() -> DataType {
        This::DTYPE
    }
    implements!(f32: Element);
    implements!(f64: Element);
    implements!(i8: Element);
    implements!(i16: Element);
    implements!(i32: Element);
    implements!(i64: Element);
    implements!(u8: Element);
    implements!(u16: Element);
    implements!(u32: Element);
    implements!(u64: Element);
    implements!(bool: Element);
}

mod limit {
    use super::*;
    implements!(Limit: AutoTraits, Clone, Copy, Debug, PartialEq, Eq, Default);
    fn new(bytes: usize) -> Limit {
        Limit::new(bytes)
    }
    fn bytes(this: Limit) -> usize {
        this.bytes()
    }
    fn elements(this: Limit, dtype: DataType, shape: &[usize]) -> Result<usize, Status> {
        this.elements(dtype, shape)
    }
    fn check(this: Limit, bytes: usize) -> Result<(), Status> {
        this.check(bytes)
    }
}

mod tensor {
    use super::*;
    implements!(Tensor: AutoTraits, Clone, PartialEq, Debug);
    fn is_from_1<T: Element>(this: Tensor) -> impl From<T> {
        this
    }
    fn is_from_2<T: Element>(this: Tensor) -> impl From<Vec<T>> {
        this
    }
    fn is_from_3<'r>(this: Tensor) -> impl From<&'r str> {
        this
    }
    implements!(Literal: From<Tensor>);
    fn from_json(text: &str, dtype: Option<DataType>, limit: Limit) -> Result<Tensor, Status> {
        Tensor::from_json(text, dtype, limit)
    }
    fn to_json(this: &Tensor) -> String {
        this.to_json()
    }
    fn new<T: Element>(shape: &[usize], values: Vec<T>) -> Result<Tensor, Status> {
        Tensor::new::<T>(shape, values)
    }
    fn scalar<T: Element>(value: T) -> Tensor {
        Tensor::scalar::<T>(value)
    }
    fn vector<T: Element>(values: Vec<T>) -> Tensor {
        Tensor::vector::<T>(values)
    }
    fn strings<S: AsRef<[u8]>>(values: impl IntoIterator<Item = S>) -> Tensor {
        Tensor::strings::<S>(values)
    }
    fn from_array<T: Element, D: allcall::tensor::ndarray::Dimension>(
        array: allcall::tensor::ndarray::Array<T, D>,
    ) -> Result<Tensor, Status> {
        Tensor::from_array::<T, D>(array)
    }
    fn dtype(this: &Tensor) -> DataType {
        this.dtype()
    }
    fn shape(this: &Tensor) -> &[usize] {
        this.shape()
    }
    fn rank(this: &Tensor) -> usize {
        this.rank()
    }
    fn len(this: &Tensor) -> usize {
        this.len()
    }
    fn is_empty(this: &Tensor) -> bool {
        this.is_empty()
    }
    fn byte_size(this: &Tensor) -> usize {
        this.byte_size()
    }
    fn as_slice<T: Element>(this: &Tensor) -> Result<&[T], Status> {
        this.as_slice::<T>()
    }
    fn view<T: Element>(this: &Tensor) -> Result<allcall::tensor::ndarray::ArrayViewD<'_, T>, Status> {
        this.view::<T>()
    }
    fn item<T: Element>(this: &Tensor) -> Result<T, Status> {
        this.item::<T>()
    }
    fn reshape(this: &Tensor, shape: &[usize]) -> Result<Tensor, Status> {
        this.reshape(shape)
    }
}
