//! XLA's values, to and from `LiteralProto`.

use super::layout::Layout;
use super::messages::{self, LiteralProto, MAX_DEPTH, Nesting, too_deep};
use super::shape::{Shape, ShapeKind};
use crate::tensor::{DataType, Element, Tensor, element_count, invalid};
use allcall_batch::{Code, Status, encode};
use bytes::Bytes;

/// A value that a computation takes or gives.
///
/// ```
/// use allcall_core::{tensor::Tensor, xla::Literal};
///
/// let pair = Literal::Tuple(vec![Tensor::vector(vec![1f32, 2.0]).into(), Tensor::scalar(true).into()]);
/// assert_eq!(pair.shape()?.to_string(), "(f32[2], pred[])");
/// assert_eq!(Literal::decode(pair.encode(None)?)?, pair);
/// # Ok::<(), allcall_core::Status>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Literal {
    /// An array of numbers or booleans.
    Array(Tensor),
    /// A tuple. Tuples may be nested 32 deep.
    Tuple(Vec<Literal>),
    /// A token, which orders side effects and has no data.
    Token,
}

impl From<Tensor> for Literal {
    fn from(tensor: Tensor) -> Self {
        Self::Array(tensor)
    }
}

impl Literal {
    /// The tensor, if this is an array.
    pub fn tensor(&self) -> Option<&Tensor> {
        if let Self::Array(tensor) = self { Some(tensor) } else { None }
    }

    /// The elements, if this is a tuple.
    pub fn elements(&self) -> Option<&[Literal]> {
        if let Self::Tuple(elements) = self { Some(elements) } else { None }
    }

    /// The shape, in row order.
    ///
    /// # Errors
    /// If a tensor holds strings, or tuples are nested too deep.
    pub fn shape(&self) -> Result<Shape, Status> {
        self.shape_at(0)
    }

    /// A serialised `LiteralProto`, in the layouts of `layout` or else in row order.
    ///
    /// # Errors
    /// If this has no [`shape`](Self::shape), or `layout` is not compatible with it.
    pub fn encode(&self, layout: Option<&Shape>) -> Result<Bytes, Status> {
        Ok(encode(&self.to_proto(layout)?))
    }

    /// Reads a serialised `LiteralProto` in any dense layout. Memory is allocated for the data that is there, not for
    /// what the shape claims.
    ///
    /// # Errors
    /// `INVALID_ARGUMENT` if its shape and data disagree, `UNIMPLEMENTED` for an element type that tensors
    /// lack, and `RESOURCE_EXHAUSTED` past a limit.
    pub fn decode(bytes: impl Into<Bytes>) -> Result<Self, Status> {
        Self::from_proto(messages::decode(bytes.into(), Nesting::Literal)?)
    }

    fn shape_at(&self, depth: usize) -> Result<Shape, Status> {
        match self {
            Self::Array(tensor) => Shape::array(tensor.dtype(), tensor.shape()),
            Self::Tuple(_) if depth == MAX_DEPTH => Err(too_deep()),
            Self::Tuple(elements) => {
                let shapes = elements.iter().map(|element| element.shape_at(depth + 1));
                Ok(Shape(ShapeKind::Tuple(shapes.collect::<Result<_, _>>()?)))
            }
            Self::Token => Ok(Shape::token()),
        }
    }

    pub(super) fn to_proto(&self, layout: Option<&Shape>) -> Result<LiteralProto, Status> {
        let own = self.shape()?;
        match layout {
            Some(layout) if !layout.is_compatible(&own) => {
                Err(invalid!("the value has the shape {own}, but its layout is for {layout}"))
            }
            _ => self.write(layout.unwrap_or(&own)),
        }
    }

    /// `shape` must be compatible with the value.
    fn write(&self, shape: &Shape) -> Result<LiteralProto, Status> {
        let mut proto = LiteralProto { shape: Some(shape.to_proto()), ..LiteralProto::default() };
        match (self, &shape.0) {
            (Self::Array(tensor), ShapeKind::Array { layout, .. }) => write_array(tensor, layout, &mut proto)?,
            (Self::Tuple(elements), ShapeKind::Tuple(shapes)) => {
                let written = elements.iter().zip(shapes).map(|(element, shape)| element.write(shape));
                proto.tuple_literals = written.collect::<Result<_, _>>()?;
            }
            _ => {}
        }
        Ok(proto)
    }

    pub(super) fn from_proto(proto: LiteralProto) -> Result<Self, Status> {
        Self::read(&Shape::from_proto(proto.shape.as_ref())?, proto)
    }

    fn read(shape: &Shape, mut proto: LiteralProto) -> Result<Self, Status> {
        let literal = match &shape.0 {
            ShapeKind::Array { dimensions, layout, .. } => {
                Self::Array(StoredArray { shape, dimensions, layout }.take_from(&mut proto)?)
            }
            ShapeKind::Tuple(shapes) => {
                let elements = std::mem::take(&mut proto.tuple_literals);
                if elements.len() != shapes.len() {
                    let (expected, found) = (shapes.len(), elements.len());
                    return Err(invalid!("the shape {shape} has {expected} elements, but the literal has {found}"));
                }
                let elements = elements.into_iter().zip(shapes).map(|(element, declared)| {
                    let own = Shape::from_proto(element.shape.as_ref())?;
                    if !own.is_compatible(declared) {
                        return Err(invalid!("a tuple's element has the shape {own}, but the tuple says {declared}"));
                    }
                    Self::read(&own, element)
                });
                Self::Tuple(elements.collect::<Result<_, _>>()?)
            }
            ShapeKind::Token => Self::Token,
        };
        proto.shape = None;
        if proto != LiteralProto::default() {
            return Err(invalid!("a literal of the shape {shape} also holds values of another type"));
        }
        Ok(literal)
    }
}

fn write_array(tensor: &Tensor, layout: &Layout, proto: &mut LiteralProto) -> Result<(), Status> {
    fn stored<T: Element + Copy>(tensor: &Tensor, layout: &Layout) -> Result<Vec<T>, Status> {
        Ok(layout.write(tensor.shape(), tensor.as_slice()?))
    }
    match tensor.dtype() {
        DataType::Bool => proto.preds = stored(tensor, layout)?,
        DataType::Int8 => proto.s8s = stored(tensor, layout)?.into_iter().flat_map(i8::to_le_bytes).collect(),
        DataType::Int16 => proto.s16s = stored(tensor, layout)?.into_iter().flat_map(i16::to_le_bytes).collect(),
        DataType::Int32 => proto.s32s = stored(tensor, layout)?,
        DataType::Int64 => proto.s64s = stored(tensor, layout)?,
        DataType::Uint8 => proto.u8s = stored::<u8>(tensor, layout)?.into(),
        DataType::Uint16 => proto.u16s = stored(tensor, layout)?.into_iter().flat_map(u16::to_le_bytes).collect(),
        DataType::Uint32 => proto.u32s = stored(tensor, layout)?,
        DataType::Uint64 => proto.u64s = stored(tensor, layout)?,
        DataType::Float32 => proto.f32s = stored(tensor, layout)?,
        DataType::Float64 => proto.f64s = stored(tensor, layout)?,
        other => return Err(invalid!("XLA has no arrays of {other}")),
    }
    Ok(())
}

/// The element type, dimensions and layout of an array in a `LiteralProto`.
struct StoredArray<'a> {
    shape: &'a Shape,
    dimensions: &'a [usize],
    layout: &'a Layout,
}

impl StoredArray<'_> {
    /// Moves the array's values out of the field for its element type.
    fn take_from(&self, proto: &mut LiteralProto) -> Result<Tensor, Status> {
        use std::mem::take;
        match self.shape.dtype() {
            Some(DataType::Bool) => self.tensor(take(&mut proto.preds)),
            Some(DataType::Int8) => self.unpack(&take(&mut proto.s8s), i8::from_le_bytes),
            Some(DataType::Int16) => self.unpack(&take(&mut proto.s16s), i16::from_le_bytes),
            Some(DataType::Int32) => self.tensor(take(&mut proto.s32s)),
            Some(DataType::Int64) => self.tensor(take(&mut proto.s64s)),
            Some(DataType::Uint8) => self.tensor(take(&mut proto.u8s).to_vec()),
            Some(DataType::Uint16) => self.unpack(&take(&mut proto.u16s), u16::from_le_bytes),
            Some(DataType::Uint32) => self.tensor(take(&mut proto.u32s)),
            Some(DataType::Uint64) => self.tensor(take(&mut proto.u64s)),
            Some(DataType::Float32) => self.tensor(take(&mut proto.f32s)),
            Some(DataType::Float64) => self.tensor(take(&mut proto.f64s)),
            _ => Err(no_tensor_for(self.shape)),
        }
    }

    fn unpack<T: Element + Copy, const N: usize>(
        &self,
        bytes: &[u8],
        read: fn([u8; N]) -> T,
    ) -> Result<Tensor, Status> {
        let (values, []) = bytes.as_chunks() else {
            return Err(invalid!(
                "the shape {} has values of {N} bytes, but the literal has {}",
                self.shape,
                bytes.len()
            ));
        };
        self.tensor(values.iter().copied().map(read).collect())
    }

    fn tensor<T: Element + Copy>(&self, values: Vec<T>) -> Result<Tensor, Status> {
        let (count, found) = (element_count(self.dimensions)?, values.len());
        if count != found {
            return Err(invalid!("the shape {} holds {count} values, but the literal has {found}", self.shape));
        }
        Tensor::new(self.dimensions, self.layout.read(self.dimensions, values))
    }
}

pub(super) fn no_tensor_for(shape: &Shape) -> Status {
    let message = format!("tensors lack the element type of {shape}; convert it inside the computation");
    Status::new(Code::Unimplemented, message)
}
