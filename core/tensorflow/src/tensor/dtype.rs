//! The types of a tensor's elements.

use super::Data;
use allcall_batch::Status;
use bytes::Bytes;
use ndarray::{ArcArray, IxDyn};
use std::{fmt, str::FromStr};

/// A Rust type that tensors can hold: `bool`, the integers, `f32`, `f64`, and [`Bytes`] for strings.
pub trait Element: Stored + Clone + Default + PartialOrd + fmt::Debug + Send + Sync + 'static {
    /// The matching data type.
    const DTYPE: DataType;
}

/// How an element type is stored. Other crates cannot name this trait, which seals [`Element`].
pub trait Stored: Sized {
    fn wrap(array: ArcArray<Self, IxDyn>) -> Data;
    fn array(data: &Data) -> Option<&ArcArray<Self, IxDyn>>;
    fn array_mut(data: &mut Data) -> Option<&mut ArcArray<Self, IxDyn>>;
}

macro_rules! data_types {
    ($($variant:ident($element:ty) = $number:literal, $name:literal;)*) => {
        /// The type of a tensor's elements. `dtype as i32` is TensorFlow's number for it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum DataType {
            $(#[doc = concat!("`", $name, "`, held as `", stringify!($element), "`.")] $variant = $number,)*
            /// A handle to a variable. Only signatures have this type: the value is a scalar string.
            Resource = 20,
        }

        impl DataType {
            pub(crate) const ALL: &[DataType] = &[$(DataType::$variant,)* DataType::Resource];

            /// The name that TensorFlow and NumPy use, such as `int32`.
            pub fn name(self) -> &'static str {
                match self {
                    $(DataType::$variant => $name,)*
                    DataType::Resource => "resource",
                }
            }

            /// The bytes that one element takes in memory, apart from a string's text.
            pub(crate) fn size(self) -> usize {
                match self {
                    $(DataType::$variant => size_of::<$element>(),)*
                    DataType::Resource => size_of::<Bytes>(),
                }
            }
        }

        impl Data {
            pub(super) fn dtype(&self) -> DataType {
                match self {
                    $(Data::$variant(_) => DataType::$variant,)*
                }
            }
        }

        $(impl Element for $element {
            const DTYPE: DataType = DataType::$variant;
        }

        impl Stored for $element {
            fn wrap(array: ArcArray<Self, IxDyn>) -> Data {
                Data::$variant(array)
            }

            fn array(data: &Data) -> Option<&ArcArray<Self, IxDyn>> {
                if let Data::$variant(array) = data { Some(array) } else { None }
            }

            fn array_mut(data: &mut Data) -> Option<&mut ArcArray<Self, IxDyn>> {
                if let Data::$variant(array) = data { Some(array) } else { None }
            }
        })*
    };
}

data_types! {
    Float32(f32) = 1, "float32";
    Float64(f64) = 2, "float64";
    Int8(i8) = 6, "int8";
    Int16(i16) = 5, "int16";
    Int32(i32) = 3, "int32";
    Int64(i64) = 9, "int64";
    Uint8(u8) = 4, "uint8";
    Uint16(u16) = 17, "uint16";
    Uint32(u32) = 22, "uint32";
    Uint64(u64) = 23, "uint64";
    Bool(bool) = 10, "bool";
    String(Bytes) = 7, "string";
}

impl DataType {
    /// Whether this is `float32` or `float64`.
    pub fn is_float(self) -> bool {
        matches!(self, DataType::Float32 | DataType::Float64)
    }

    /// Whether this is a signed or an unsigned integer.
    pub fn is_integer(self) -> bool {
        !self.is_float() && !matches!(self, DataType::Bool | DataType::String | DataType::Resource)
    }

    /// The dtype of the tensor that holds such a value: a string for a resource handle, and otherwise this type.
    pub(crate) fn stored(self) -> DataType {
        if self == DataType::Resource { DataType::String } else { self }
    }
}

impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// Reads a name such as `int32`. `float` and `double` mean `float32` and `float64`, as in TensorFlow.
impl FromStr for DataType {
    type Err = Status;

    fn from_str(text: &str) -> Result<DataType, Status> {
        match text {
            "float" => Ok(DataType::Float32),
            "double" => Ok(DataType::Float64),
            _ => DataType::ALL.iter().copied().find(|dtype| dtype.name() == text).ok_or_else(|| {
                invalid!("`{text}` is not a dtype; give bool, string, float32, float64, or int or uint with 8 to 64")
            }),
        }
    }
}

/// Evaluates `$body` with `$T` as the Rust type of a [`DataType`].
///
/// With a family (`floats`, `integers` or `numbers`), other types go to the `else` expression.
macro_rules! with_type {
    ($dtype:expr, $T:ident => $body:expr) => {
        with_type!(@match $dtype, $T, $body, { type $T = allcall_batch::Bytes; $body }, Bool bool, Float32 f32, Float64 f64,
            Int8 i8, Int16 i16, Int32 i32, Int64 i64, Uint8 u8, Uint16 u16, Uint32 u32, Uint64 u64)
    };
    ($dtype:expr, floats $T:ident => $body:expr, else $other:expr) => {
        with_type!(@match $dtype, $T, $body, $other, Float32 f32, Float64 f64)
    };
    ($dtype:expr, integers $T:ident => $body:expr, else $other:expr) => {
        with_type!(@match $dtype, $T, $body, $other,
            Int8 i8, Int16 i16, Int32 i32, Int64 i64, Uint8 u8, Uint16 u16, Uint32 u32, Uint64 u64)
    };
    ($dtype:expr, numbers $T:ident => $body:expr, else $other:expr) => {
        with_type!(@match $dtype, $T, $body, $other, Float32 f32, Float64 f64,
            Int8 i8, Int16 i16, Int32 i32, Int64 i64, Uint8 u8, Uint16 u16, Uint32 u32, Uint64 u64)
    };
    (@match $dtype:expr, $T:ident, $body:expr, $other:expr, $($variant:ident $element:ty),*) => {
        match $dtype {
            $($crate::tensor::DataType::$variant => {
                type $T = $element;
                $body
            })*
            _ => $other,
        }
    };
}
pub(crate) use with_type;
