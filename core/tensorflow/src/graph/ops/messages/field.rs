//! What a descriptor set says about a field, and the field's values on the wire.

use crate::tensor::{DataType, Scalar, Widen, invalid};
use allcall_batch::Status;
use prost::{Message, encoding::WireType};
use prost_types::{
    DescriptorProto, EnumDescriptorProto, FieldDescriptorProto, FileDescriptorProto, FileDescriptorSet,
    field_descriptor_proto::{Label, Type},
};

/// The message types of a descriptor set.
///
/// Only the named fields are ever looked at, so the set need not hold its imports.
#[derive(Clone, Debug, Default)]
pub(crate) struct Messages(pub(crate) FileDescriptorSet);

/// One field of a message.
#[derive(Debug)]
pub(crate) struct Field {
    pub(crate) name: String,
    pub(crate) repeated: bool,
    /// The full name of the field's message type, if it has one.
    pub(crate) message: Option<String>,
    pub(super) number: u32,
    /// Whether it says `[packed = true]`. TensorFlow overlooks that this is proto3's default.
    pub(super) packed: bool,
    pub(super) default: Scalar,
    kind: Type,
}

impl Messages {
    pub(crate) fn decode(bytes: &[u8]) -> Result<Messages, Status> {
        FileDescriptorSet::decode(bytes).map(Messages).map_err(|error| invalid!("not a descriptor set: {error}"))
    }

    /// The message type of this full name, and its file.
    pub(crate) fn find(&self, name: &str) -> Result<(&FileDescriptorProto, &DescriptorProto), Status> {
        let found = self.0.file.iter().find_map(|file| {
            let mut path = within(file, name)?.split('.');
            let outermost = child(&file.message_type, path.next()?)?;
            Some((file, path.try_fold(outermost, |message, name| child(&message.nested_type, name))?))
        });
        found.ok_or_else(|| invalid!("the descriptors have no message type `{name}`"))
    }

    pub(crate) fn fields(&self, message: &str, names: &[&str]) -> Result<Vec<Field>, Status> {
        let all = &self.find(message)?.1.field;
        let fields = names.iter().map(|&name| match all.iter().find(|field| field.name() == name) {
            Some(field) => self.field(field),
            None => {
                let known: Vec<&str> = all.iter().map(FieldDescriptorProto::name).collect();
                Err(invalid!("{message} has no field `{name}`; it has: {}", known.join(", ")))
            }
        });
        fields.collect()
    }

    fn field(&self, proto: &FieldDescriptorProto) -> Result<Field, Status> {
        let (name, kind) = (proto.name(), proto.r#type());
        let number = u32::try_from(proto.number()).ok().filter(|number| (1..1 << 29).contains(number));
        let type_name = proto.type_name().trim_start_matches('.');
        let given = proto.default_value.as_deref();
        let default = match (kind, given) {
            (Type::Enum, _) => {
                let values = self.find_enum(type_name).map_or(&[][..], |found| &found.value);
                let value = values.iter().find(|value| given.is_none_or(|given| value.name() == given));
                value.map_or(0, |value| value.number()).widen()
            }
            (_, None) => Scalar::Int(0),
            (Type::String | Type::Bytes, Some(text)) => Scalar::Text(text.to_owned().into()),
            (Type::Bool, Some(text)) => (text == "true").widen(),
            (Type::Float, Some(text)) => text.parse::<f32>().unwrap_or_default().widen(),
            (Type::Double, Some(text)) => Scalar::Float(text.parse().unwrap_or_default()),
            (_, Some(text)) => Scalar::Int(text.parse().unwrap_or_default()),
        };
        Ok(Field {
            name: name.into(),
            repeated: proto.label() == Label::Repeated,
            message: (kind == Type::Message).then(|| type_name.into()),
            number: number.ok_or_else(|| invalid!("the field `{name}` cannot have the number {}", proto.number()))?,
            packed: proto.options.as_ref().is_some_and(|options| options.packed()),
            default,
            kind,
        })
    }

    fn find_enum(&self, name: &str) -> Option<&EnumDescriptorProto> {
        let at_top = self.0.file.iter().find_map(|file| {
            let name = within(file, name)?;
            file.enum_type.iter().find(|found| found.name() == name)
        });
        at_top.or_else(|| {
            let (parent, name) = name.rsplit_once('.')?;
            self.find(parent).ok()?.1.enum_type.iter().find(|found| found.name() == name)
        })
    }
}

/// `name` without the file's package, if it is in that package.
fn within<'a>(file: &FileDescriptorProto, name: &'a str) -> Option<&'a str> {
    if file.package().is_empty() { Some(name) } else { name.strip_prefix(file.package())?.strip_prefix('.') }
}

fn child<'a>(messages: &'a [DescriptorProto], name: &str) -> Option<&'a DescriptorProto> {
    messages.iter().find(|message| message.name() == name)
}

impl Field {
    /// The dtype that holds the field's values exactly. A nested message is a string of its bytes.
    pub(crate) fn dtype(&self) -> DataType {
        match self.kind {
            Type::Double => DataType::Float64,
            Type::Float => DataType::Float32,
            Type::Int32 | Type::Sint32 | Type::Sfixed32 | Type::Enum => DataType::Int32,
            Type::Int64 | Type::Sint64 | Type::Sfixed64 => DataType::Int64,
            Type::Uint32 | Type::Fixed32 => DataType::Uint32,
            Type::Uint64 | Type::Fixed64 => DataType::Uint64,
            Type::Bool => DataType::Bool,
            Type::String | Type::Bytes | Type::Message | Type::Group => DataType::String,
        }
    }

    /// Whether TensorFlow lets a tensor of this dtype stand for the field: its own, or a wider one.
    pub(super) fn fits(&self, dtype: DataType) -> bool {
        use DataType::{Float32, Float64, Int32, Int64, Uint32, Uint64};
        let wider = matches!((self.dtype(), dtype), (Float32, Float64) | (Int32, Int64) | (Uint32, Uint64));
        dtype == self.dtype() || (wider && self.kind != Type::Enum)
    }

    pub(super) fn wire_type(&self) -> WireType {
        match self.kind {
            Type::Double | Type::Fixed64 | Type::Sfixed64 => WireType::SixtyFourBit,
            Type::Float | Type::Fixed32 | Type::Sfixed32 => WireType::ThirtyTwoBit,
            Type::String | Type::Bytes | Type::Message => WireType::LengthDelimited,
            Type::Group => WireType::StartGroup,
            _ => WireType::Varint,
        }
    }

    /// The number that a varint or a fixed-size word stands for.
    pub(super) fn value_of(&self, bits: u64) -> Scalar {
        let unzigzag = |bits: u64| ((bits >> 1) as i64 ^ -((bits & 1) as i64)).widen();
        match (self.kind, self.dtype()) {
            (Type::Sint32, _) => unzigzag(u64::from(bits as u32)),
            (Type::Sint64, _) => unzigzag(bits),
            (_, DataType::Float64) => f64::from_bits(bits).widen(),
            (_, DataType::Float32) => f32::from_bits(bits as u32).widen(),
            (_, DataType::Int32) => (bits as i32).widen(),
            (_, DataType::Int64) => (bits as i64).widen(),
            (_, DataType::Uint32) => (bits as u32).widen(),
            _ => bits.widen(),
        }
    }

    /// The inverse of [`Field::value_of`].
    pub(super) fn bits_of(&self, value: Scalar) -> u64 {
        let zigzag = |value: i64| ((value << 1) ^ (value >> 63)) as u64;
        match (self.kind, self.dtype()) {
            (Type::Sint32, _) => zigzag(i32::narrow(value).into()),
            (Type::Sint64, _) => zigzag(i64::narrow(value)),
            (_, DataType::Float64) => f64::narrow(value).to_bits(),
            (_, DataType::Float32) => f32::narrow(value).to_bits().into(),
            (_, DataType::Int32) => i64::from(i32::narrow(value)) as u64,
            (_, DataType::Uint32) => u32::narrow(value).into(),
            _ => u64::narrow(value),
        }
    }
}
