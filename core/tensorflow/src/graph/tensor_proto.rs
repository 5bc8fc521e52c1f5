//! Tensors to and from `TensorProto`.

use super::proto::{self, TensorProto, TensorShapeProto, tensor_shape_proto::Dim};
use crate::tensor::{DataType, Element, Limit, Tensor, dimension, invalid, with_type};
use allcall_batch::{Code, Status};
use bytes::Bytes;
use prost::encoding::decode_varint;

impl DataType {
    /// The type with this number in TensorFlow's `DataType`.
    pub(crate) fn from_proto(number: i32) -> Result<DataType, Status> {
        DataType::ALL.iter().copied().find(|&dtype| dtype as i32 == number).ok_or_else(|| {
            match proto::DataType::try_from(number) {
                Ok(proto::DataType::DtInvalid) | Err(_) => invalid!("{number} is not the number of a known dtype"),
                Ok(known) => Status::new(Code::Unimplemented, format!("{} is not supported", known.as_str_name())),
            }
        })
    }
}

impl TensorShapeProto {
    /// The message for a fully known shape.
    pub(crate) fn of(shape: &[usize]) -> Self {
        let dim = shape.iter().map(|&size| Dim { size: size as i64, name: String::new() }).collect();
        Self { dim, unknown_rank: false }
    }

    /// The sizes if the rank is known, with -1 for an unknown one.
    pub(crate) fn sizes(&self) -> Option<Vec<i64>> {
        (!self.unknown_rank).then(|| self.dim.iter().map(|dim| dim.size).collect())
    }
}

impl TensorProto {
    pub(super) fn shape(&self) -> Result<Vec<usize>, Status> {
        let sizes = self.tensor_shape.as_ref().map_or(Some(Vec::new()), TensorShapeProto::sizes);
        sizes.ok_or_else(|| invalid!("a tensor's rank cannot be unknown"))?.into_iter().map(dimension).collect()
    }
}

impl Tensor {
    /// The tensor that a message holds.
    ///
    /// # Errors
    /// If the shape and the values disagree, or the tensor would pass the limit.
    #[doc(hidden)]
    pub fn from_proto(proto: &TensorProto, limit: Limit) -> Result<Tensor, Status> {
        Tensor::from_owned_proto(proto.clone(), limit)
    }

    /// As [`from_proto`](Self::from_proto), without copying a list of values.
    #[doc(hidden)]
    pub fn from_owned_proto(proto: TensorProto, limit: Limit) -> Result<Tensor, Status> {
        let dtype = DataType::from_proto(proto.dtype)?;
        let shape = proto.shape()?;
        let count = limit.elements(dtype, &shape)?;
        let tensor = match count > 0 && !proto.tensor_content.is_empty() {
            true => from_content(dtype, &shape, count, proto.tensor_content),
            false => from_list(dtype, &shape, count, proto),
        }?;
        limit.check(tensor.byte_size())?;
        Ok(tensor)
    }

    /// The message for this tensor. It shares the tensor's numbers.
    #[doc(hidden)]
    pub fn to_proto(&self) -> TensorProto {
        // TensorFlow's Python code reads strings only from this field.
        let string_val = self.as_slice::<Bytes>().unwrap_or_default().to_vec();
        TensorProto { tensor_content: self.content(), string_val, ..self.to_proto_without_values() }
    }

    /// A message with only this tensor's dtype and shape.
    #[doc(hidden)]
    pub fn to_proto_without_values(&self) -> TensorProto {
        let tensor_shape = Some(TensorShapeProto::of(self.shape()));
        TensorProto { dtype: self.dtype() as i32, tensor_shape, ..TensorProto::default() }
    }

    /// The bytes of its numbers or booleans, little-endian. Strings have none.
    #[doc(hidden)]
    pub fn content(&self) -> Bytes {
        if cfg!(target_endian = "little") {
            return Bytes::from_owner(InMemory(self.clone()));
        }
        let in_memory = InMemory(self.clone());
        in_memory.as_ref().chunks(self.dtype().size()).flat_map(|value| value.iter().rev().copied()).collect()
    }
}

/// A tensor's numbers or booleans, as the bytes that they are in memory.
struct InMemory(Tensor);

impl AsRef<[u8]> for InMemory {
    fn as_ref(&self) -> &[u8] {
        with_type!(self.0.dtype(), numbers T => bytemuck::cast_slice(self.0.as_slice::<T>().unwrap_or_default()),
            else bytemuck::cast_slice(self.0.as_slice::<bool>().unwrap_or_default()))
    }
}

fn from_content(dtype: DataType, shape: &[usize], count: usize, content: Bytes) -> Result<Tensor, Status> {
    let size = content.len();
    let mismatch = || invalid!("{size} bytes are not the content of a {dtype} tensor of shape {shape:?}");
    if dtype.stored() == DataType::String {
        return Tensor::new(shape, split_strings(content, count).ok_or_else(mismatch)?);
    }
    if size != count * dtype.size() {
        return Err(mismatch());
    }
    with_type!(dtype, numbers T => {
        Tensor::new(shape, content.as_chunks().0.iter().map(|&chunk| T::from_le_bytes(chunk)).collect())
    }, else Tensor::new(shape, content.iter().map(|&byte| byte != 0).collect()))
}

/// Packed strings are every length as a varint, then all the text.
fn split_strings(mut content: Bytes, count: usize) -> Option<Vec<Bytes>> {
    let lengths: Option<Vec<usize>> = (0..count).map(|_| decode_varint(&mut content).ok()?.try_into().ok()).collect();
    let strings = lengths?.into_iter().map(|length| (length <= content.len()).then(|| content.split_to(length)));
    strings.collect::<Option<_>>().filter(|_| content.is_empty())
}

fn from_list(dtype: DataType, shape: &[usize], count: usize, proto: TensorProto) -> Result<Tensor, Status> {
    // As in TensorFlow, a short list repeats its last value and a long one is cut.
    fn padded<T: Element>(shape: &[usize], count: usize, mut values: Vec<T>) -> Result<Tensor, Status> {
        values.reserve_exact(count.saturating_sub(values.len()));
        values.resize(count, values.last().cloned().unwrap_or_default());
        values.shrink_to_fit();
        Tensor::new(shape, values)
    }
    let small = proto.int_val.iter();
    match dtype {
        DataType::Float32 => padded(shape, count, proto.float_val),
        DataType::Float64 => padded(shape, count, proto.double_val),
        DataType::Int8 => padded(shape, count, small.map(|&value| value as i8).collect()),
        DataType::Int16 => padded(shape, count, small.map(|&value| value as i16).collect()),
        DataType::Int32 => padded(shape, count, proto.int_val),
        DataType::Int64 => padded(shape, count, proto.int64_val),
        DataType::Uint8 => padded(shape, count, small.map(|&value| value as u8).collect()),
        DataType::Uint16 => padded(shape, count, small.map(|&value| value as u16).collect()),
        DataType::Uint32 => padded(shape, count, proto.uint32_val),
        DataType::Uint64 => padded(shape, count, proto.uint64_val),
        DataType::Bool => padded(shape, count, proto.bool_val),
        DataType::String => padded(shape, count, proto.string_val),
        DataType::Resource => Err(Status::new(Code::Unimplemented, "a resource handle cannot be a constant or a feed")),
    }
}
