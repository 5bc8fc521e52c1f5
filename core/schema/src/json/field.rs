//! One view of ordinary fields and extensions.

use prost_reflect::{Cardinality, ExtensionDescriptor, FieldDescriptor, Kind, MessageDescriptor, OneofDescriptor};

pub(super) enum Field {
    Own(FieldDescriptor),
    Extension(ExtensionDescriptor),
}

macro_rules! of_either {
    ($($name:ident -> $result:ty;)*) => {$(
        pub(super) fn $name(&self) -> $result {
            match self {
                Self::Own(field) => field.$name(),
                Self::Extension(field) => field.$name(),
            }
        }
    )*};
}

impl Field {
    pub(super) fn by_name(message: &MessageDescriptor, name: &str) -> Option<Self> {
        let own = message.get_field_by_json_name(name).or_else(|| message.get_field_by_name(name));
        own.map(Self::Own).or_else(|| message.get_extension_by_json_name(name).map(Self::Extension))
    }

    pub(super) fn by_number(message: &MessageDescriptor, number: u32) -> Option<Self> {
        message.get_field(number).map(Self::Own).or_else(|| message.get_extension(number).map(Self::Extension))
    }

    of_either! {
        number -> u32;
        json_name -> &str;
        kind -> Kind;
        cardinality -> Cardinality;
        is_map -> bool;
        is_group -> bool;
        is_packed -> bool;
        supports_presence -> bool;
    }

    pub(super) fn is_repeated(&self) -> bool {
        self.cardinality() == Cardinality::Repeated
    }

    pub(super) fn proto_name(&self) -> &str {
        match self {
            Self::Own(field) => field.name(),
            Self::Extension(field) => field.json_name(),
        }
    }

    pub(super) fn oneof(&self) -> Option<OneofDescriptor> {
        match self {
            Self::Own(field) => field.containing_oneof(),
            Self::Extension(_) => None,
        }
    }
}
