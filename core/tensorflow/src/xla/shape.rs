//! The types of XLA's values.

use super::layout::Layout;
use super::messages::{LayoutProto, MAX_DEPTH, ShapeProto, too_deep};
use crate::tensor::{DataType, dimension, element_count, invalid};
use allcall_batch::{Code, Status};
use std::fmt;

const TUPLE: i32 = 13;
const TOKEN: i32 = 17;
const DENSE: i32 = 1;
const SPARSE: i32 = 2;

/// XLA's `PrimitiveType`s: the number, the name, and the tensor type if there is one.
const ELEMENTS: [(i32, &str, Option<DataType>); 16] = [
    (1, "pred", Some(DataType::Bool)),
    (2, "s8", Some(DataType::Int8)),
    (3, "s16", Some(DataType::Int16)),
    (4, "s32", Some(DataType::Int32)),
    (5, "s64", Some(DataType::Int64)),
    (6, "u8", Some(DataType::Uint8)),
    (7, "u16", Some(DataType::Uint16)),
    (8, "u32", Some(DataType::Uint32)),
    (9, "u64", Some(DataType::Uint64)),
    (10, "f16", None),
    (11, "f32", Some(DataType::Float32)),
    (12, "f64", Some(DataType::Float64)),
    (14, "opaque", None),
    (15, "c64", None),
    (16, "bf16", None),
    (18, "c128", None),
];

/// An array's element type, dimensions and layout; a tuple of shapes; or a token.
///
/// It prints as in XLA, and `{:#}` adds the layouts.
///
/// ```
/// use allcall_core::{tensor::DataType, xla::Shape};
///
/// let columns = Shape::array(DataType::Float32, &[2, 3])?.with_layout(&[0, 1])?;
/// let pair = Shape::tuple([columns, Shape::array(DataType::Bool, &[])?])?;
/// assert_eq!(format!("{pair} {pair:#}"), "(f32[2,3], pred[]) (f32[2,3]{0,1}, pred[]{})");
/// # Ok::<(), allcall_core::Status>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Shape(pub(super) ShapeKind);

#[derive(Clone, PartialEq, Eq)]
pub(super) enum ShapeKind {
    Array { element: i32, dimensions: Vec<usize>, layout: Layout },
    Tuple(Vec<Shape>),
    Token,
}

impl Shape {
    /// An array in row order.
    ///
    /// # Errors
    /// If XLA has no such element type, as for strings, or no tensor could have the dimensions.
    pub fn array(dtype: DataType, dimensions: &[usize]) -> Result<Self, Status> {
        let known = ELEMENTS.iter().find(|(.., known)| *known == Some(dtype));
        let &(element, ..) = known.ok_or_else(|| invalid!("XLA has no arrays of {dtype}"))?;
        element_count(dimensions)?;
        Ok(Self(ShapeKind::Array {
            element,
            dimensions: dimensions.to_vec(),
            layout: Layout::row_order(dimensions.len()),
        }))
    }

    /// A tuple.
    ///
    /// # Errors
    /// If tuples would be nested more than 32 deep.
    pub fn tuple(elements: impl IntoIterator<Item = Shape>) -> Result<Self, Status> {
        let tuple = Self(ShapeKind::Tuple(elements.into_iter().collect()));
        if tuple.depth() > MAX_DEPTH { Err(too_deep()) } else { Ok(tuple) }
    }

    /// A token, which orders side effects and has no data.
    pub fn token() -> Self {
        Self(ShapeKind::Token)
    }

    /// The same array, with its dimensions stored from the fastest to the slowest: `[0, 1]` is column order.
    ///
    /// # Errors
    /// If this is not an array, or the list does not name each of its dimensions once.
    pub fn with_layout(self, minor_to_major: &[usize]) -> Result<Self, Status> {
        let ShapeKind::Array { element, dimensions, .. } = self.0 else {
            return Err(invalid!("only an array has a layout, not {self}"));
        };
        Ok(Self(ShapeKind::Array { element, layout: Layout::new(minor_to_major, dimensions.len())?, dimensions }))
    }

    /// The element type, for an array of a type that tensors have.
    pub fn dtype(&self) -> Option<DataType> {
        let ShapeKind::Array { element, .. } = self.0 else { return None };
        ELEMENTS.iter().find(|(number, ..)| *number == element)?.2
    }

    /// The dimensions of an array.
    pub fn dimensions(&self) -> Option<&[usize]> {
        if let ShapeKind::Array { dimensions, .. } = &self.0 { Some(dimensions) } else { None }
    }

    /// The layout of an array, from the fastest dimension to the slowest.
    pub fn layout(&self) -> Option<&[usize]> {
        if let ShapeKind::Array { layout, .. } = &self.0 { Some(layout.minor_to_major()) } else { None }
    }

    /// The elements of a tuple.
    pub fn elements(&self) -> Option<&[Shape]> {
        if let ShapeKind::Tuple(elements) = &self.0 { Some(elements) } else { None }
    }

    /// Whether the two are equal apart from their layouts.
    pub fn is_compatible(&self, other: &Shape) -> bool {
        match (&self.0, &other.0) {
            (ShapeKind::Array { element: ours, .. }, ShapeKind::Array { element: theirs, .. }) => {
                ours == theirs && self.dimensions() == other.dimensions()
            }
            (ShapeKind::Tuple(ours), ShapeKind::Tuple(theirs)) => {
                ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(ours, theirs)| ours.is_compatible(theirs))
            }
            (ShapeKind::Token, ShapeKind::Token) => true,
            _ => false,
        }
    }

    fn depth(&self) -> usize {
        self.elements().map_or(0, |elements| 1 + elements.iter().map(Self::depth).max().unwrap_or(0))
    }

    /// `proto` must come from [`decode`](super::messages::decode), which bounds the recursion.
    pub(super) fn from_proto(proto: Option<&ShapeProto>) -> Result<Self, Status> {
        let proto = proto.ok_or_else(|| invalid!("a shape is missing"))?;
        match proto.element_type {
            0 => Err(invalid!("a shape has no element type")),
            TOKEN => Ok(Self::token()),
            TUPLE => {
                let elements = proto.tuple_shapes.iter().map(|element| Self::from_proto(Some(element)));
                Self::tuple(elements.collect::<Result<Vec<_>, _>>()?)
            }
            element => {
                let dimensions = sizes(&proto.dimensions)?;
                element_count(&dimensions)?;
                let layout = read_layout(proto)?;
                Ok(Self(ShapeKind::Array { element, dimensions, layout }))
            }
        }
    }

    pub(super) fn to_proto(&self) -> ShapeProto {
        let of_type = |element_type| ShapeProto { element_type, ..ShapeProto::default() };
        match &self.0 {
            ShapeKind::Array { element, dimensions, layout } => ShapeProto {
                dimensions: numbers(dimensions),
                layout: Some(layout_proto(layout.minor_to_major())),
                ..of_type(*element)
            },
            ShapeKind::Tuple(elements) => {
                ShapeProto { tuple_shapes: elements.iter().map(Self::to_proto).collect(), ..of_type(TUPLE) }
            }
            ShapeKind::Token => of_type(TOKEN),
        }
    }
}

/// The servers of 2018 refuse a layout without a format, and later ones ignore it.
pub(super) fn layout_proto(minor_to_major: &[usize]) -> LayoutProto {
    LayoutProto { minor_to_major: numbers(minor_to_major), padded_dimensions: Vec::new(), format: DENSE }
}

fn read_layout(shape: &ShapeProto) -> Result<Layout, Status> {
    let rank = shape.dimensions.len();
    let Some(layout) = &shape.layout else { return Ok(Layout::row_order(rank)) };
    let is_padded = !layout.padded_dimensions.is_empty() && layout.padded_dimensions != shape.dimensions;
    if layout.format == SPARSE || is_padded {
        return Err(Status::new(Code::Unimplemented, "sparse and padded layouts are not supported"));
    }
    if layout.minor_to_major.is_empty() {
        return Ok(Layout::row_order(rank));
    }
    Layout::new(&sizes(&layout.minor_to_major)?, rank)
}

fn sizes(numbers: &[i64]) -> Result<Vec<usize>, Status> {
    numbers.iter().copied().map(dimension).collect()
}

fn numbers(sizes: &[usize]) -> Vec<i64> {
    sizes.iter().map(|&size| i64::try_from(size).unwrap_or(i64::MAX)).collect()
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            ShapeKind::Array { element, dimensions, layout } => {
                match ELEMENTS.iter().find(|(number, ..)| number == element) {
                    Some((_, name, _)) => f.write_str(name)?,
                    None => write!(f, "type{element}")?,
                }
                list(f, ["[", ",", "]"], dimensions)?;
                if f.alternate() { list(f, ["{", ",", "}"], layout.minor_to_major()) } else { Ok(()) }
            }
            ShapeKind::Tuple(elements) => list(f, ["(", ", ", ")"], elements),
            ShapeKind::Token => f.write_str("token[]"),
        }
    }
}

impl fmt::Debug for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self:#}")
    }
}

fn list(f: &mut fmt::Formatter<'_>, [open, between, close]: [&str; 3], items: &[impl fmt::Display]) -> fmt::Result {
    f.write_str(open)?;
    for (position, item) in items.iter().enumerate() {
        f.write_str(if position == 0 { "" } else { between })?;
        item.fmt(f)?;
    }
    f.write_str(close)
}
