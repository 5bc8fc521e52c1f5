//! What conversions need to know of each type, worked out once from its descriptor.

use super::push_string;
use super::scalar::Scalar;
use super::well_known::Form;
use crate::files::{has_presence, is_closed, json_names};
use prost::encoding::WireType;
use prost_reflect::{
    DescriptorPool, EnumDescriptor, ExtensionDescriptor, FieldDescriptor, Kind, MessageDescriptor, Syntax,
};
use rustc_hash::FxHashMap;
use std::sync::OnceLock;

/// Field numbers below this are looked up in a table, and the others by a search.
const SMALL_NUMBERS: u32 = 256;

/// The plans for one pool's types. Each is made when it is first used.
pub(crate) struct Plans {
    pub(crate) pool: DescriptorPool,
    messages: Vec<(MessageDescriptor, OnceLock<MessagePlan>)>,
    enums: Vec<(EnumDescriptor, OnceLock<EnumPlan>)>,
    /// Where each type is in `messages` or `enums`, by its full name.
    positions: FxHashMap<Box<str>, usize>,
}

impl Plans {
    pub(crate) fn new(pool: &DescriptorPool) -> Self {
        let messages: Vec<_> = pool.all_messages().map(|message| (message, OnceLock::new())).collect();
        let enums: Vec<_> = pool.all_enums().map(|values| (values, OnceLock::new())).collect();
        let mut positions = FxHashMap::default();
        positions.extend(messages.iter().map(|(message, _)| message.full_name().into()).zip(0..));
        positions.extend(enums.iter().map(|(values, _)| values.full_name().into()).zip(0..));
        Self { pool: pool.clone(), messages, enums, positions }
    }

    /// The plan of a message of this pool.
    pub(crate) fn of(&self, message: &MessageDescriptor) -> &MessagePlan {
        self.message(self.position(message))
    }

    pub(super) fn position(&self, message: &MessageDescriptor) -> usize {
        self.positions[message.full_name()]
    }

    pub(crate) fn message(&self, position: usize) -> &MessagePlan {
        let (message, plan) = &self.messages[position];
        plan.get_or_init(|| MessagePlan::new(self, message))
    }

    pub(super) fn enumeration(&self, position: usize) -> &EnumPlan {
        let (values, plan) = &self.enums[position];
        plan.get_or_init(|| EnumPlan::new(values))
    }

    fn type_of(&self, kind: &Kind) -> Type {
        match kind {
            Kind::Message(message) => Type::Message(self.positions[message.full_name()]),
            Kind::Enum(values) => Type::Enum(self.positions[values.full_name()]),
            Kind::String => Type::String,
            Kind::Bytes => Type::Bytes,
            Kind::Bool => Type::Scalar(Scalar::Bool),
            Kind::Double => Type::Scalar(Scalar::Double),
            Kind::Float => Type::Scalar(Scalar::Float),
            Kind::Int32 | Kind::Sfixed32 => Type::Scalar(Scalar::Int32),
            Kind::Int64 | Kind::Sfixed64 => Type::Scalar(Scalar::Int64),
            Kind::Sint32 => Type::Scalar(Scalar::Sint32),
            Kind::Sint64 => Type::Scalar(Scalar::Sint64),
            Kind::Uint32 | Kind::Fixed32 => Type::Scalar(Scalar::Uint32),
            Kind::Uint64 | Kind::Fixed64 => Type::Scalar(Scalar::Uint64),
        }
    }
}

pub(crate) struct MessagePlan {
    pub(super) descriptor: MessageDescriptor,
    pub(crate) form: Form,
    /// The message's own fields by number, and then its extensions.
    pub(crate) fields: Vec<FieldPlan>,
    /// Positions in `fields`, as are the values of the tables below.
    pub(super) required: Vec<usize>,
    by_name: FxHashMap<Box<str>, (usize, Spelling)>,
    by_small_number: Vec<Option<u32>>,
    by_large_number: Vec<(u32, u32)>,
}

impl MessagePlan {
    fn new(plans: &Plans, message: &MessageDescriptor) -> Self {
        let has_presence = has_presence(message);
        let own = message.fields().map(|field| FieldPlan::own(plans, &field, has_presence(&field)));
        let fields: Vec<_> = own.chain(message.extensions().map(|field| FieldPlan::extension(plans, &field))).collect();

        // Going backwards lets the first of two extensions with one number or name win. A JSON name wins over any other.
        let mut by_name = FxHashMap::default();
        for spelling in [Spelling::Proto, Spelling::Json] {
            for (position, field) in fields.iter().enumerate().rev() {
                by_name.insert(field.name(spelling).into(), (position, spelling));
            }
        }
        let mut by_large_number: Vec<_> = fields.iter().map(|field| field.number).zip(0..).collect();
        by_large_number.sort_unstable();
        by_large_number.dedup_by_key(|(number, _)| *number);
        let mut by_small_number = Vec::new();
        for &(number, position) in by_large_number.iter().take_while(|(number, _)| *number < SMALL_NUMBERS) {
            by_small_number.resize(number as usize, None);
            by_small_number.push(Some(position));
        }
        by_large_number.retain(|(number, _)| *number >= SMALL_NUMBERS);

        let required = message.fields().enumerate().filter(|(_, field)| field.is_required());
        Self {
            descriptor: message.clone(),
            form: Form::of(message),
            fields,
            required: required.map(|(position, _)| position).collect(),
            by_name,
            by_small_number,
            by_large_number,
        }
    }

    pub(crate) fn by_name(&self, name: &str) -> Option<(usize, Spelling)> {
        self.by_name.get(name).copied()
    }

    #[inline]
    pub(super) fn by_number(&self, number: u32) -> Option<u32> {
        if let Some(&position) = self.by_small_number.get(number as usize) {
            return position;
        }
        let found = self.by_large_number.binary_search_by_key(&number, |(number, _)| *number).ok()?;
        Some(self.by_large_number[found].1)
    }

    /// A field of a well-known type or of a map's entry.
    pub(super) fn known_field(&self, number: u32) -> &FieldPlan {
        &self.fields[self.by_number(number).expect("well-known types and map entries have all their fields") as usize]
    }
}

/// Which of its two names a field goes by.
#[derive(Clone, Copy)]
pub(crate) enum Spelling {
    Json,
    Proto,
}

/// The type of one value. Messages and enums are positions in [`Plans`].
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Type {
    Scalar(Scalar),
    Enum(usize),
    String,
    Bytes,
    Message(usize),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Shape {
    Single,
    List,
    PackedList,
    Map,
}

pub(crate) struct FieldPlan {
    pub(super) number: u32,
    pub(crate) holds: Type,
    /// The type as the descriptor has it, for error messages.
    pub(super) kind: Kind,
    pub(crate) shape: Shape,
    /// That of one value, when it is not packed.
    pub(super) wire_type: WireType,
    pub(super) has_presence: bool,
    pub(super) is_extension: bool,
    /// proto2 lets a string hold any bytes.
    pub(super) checks_utf8: bool,
    /// Whether JSON's `null` is a value of this field, rather than "unset".
    pub(super) holds_null: bool,
    /// The position of its `oneof` in the message.
    pub(super) oneof: Option<usize>,
    names: [Box<str>; 2],
    /// Each name as `,"name":`.
    keys: [Box<str>; 2],
}

impl FieldPlan {
    fn own(plans: &Plans, field: &FieldDescriptor, has_presence: bool) -> Self {
        let shape = if field.is_map() { Shape::Map } else { Shape::of(field.is_list(), field.is_packed()) };
        let names = [field.json_name(), field.name()];
        Self {
            has_presence,
            is_extension: false,
            checks_utf8: field.parent_file().syntax() != Syntax::Proto2,
            oneof: field.field_descriptor_proto().oneof_index.map(|position| position as usize),
            ..Self::new(plans, field.number(), field.kind(), shape, field.is_group(), names)
        }
    }

    fn extension(plans: &Plans, field: &ExtensionDescriptor) -> Self {
        let shape = Shape::of(field.is_list() || field.is_map(), field.is_packed());
        Self::new(plans, field.number(), field.kind(), shape, field.is_group(), [field.json_name(); 2])
    }

    fn new(plans: &Plans, number: u32, kind: Kind, shape: Shape, is_group: bool, names: [&str; 2]) -> Self {
        let key = |name| {
            let mut key = ",".to_owned();
            push_string(&mut key, name);
            (key + ":").into()
        };
        let holds_null = match &kind {
            Kind::Enum(values) => values.full_name() == NULL_VALUE,
            Kind::Message(message) => Form::of(message) == Form::Value,
            _ => false,
        };
        Self {
            number,
            holds: plans.type_of(&kind),
            shape,
            wire_type: if is_group { WireType::StartGroup } else { kind.wire_type() },
            kind,
            has_presence: shape == Shape::Single,
            is_extension: true,
            checks_utf8: true,
            holds_null: holds_null && shape == Shape::Single,
            oneof: None,
            names: names.map(Into::into),
            keys: names.map(key),
        }
    }

    pub(super) fn name(&self, spelling: Spelling) -> &str {
        &self.names[spelling as usize]
    }

    /// `"name":`, after a comma unless it is the first of its object.
    #[inline]
    pub(super) fn key(&self, spelling: Spelling, is_first: bool) -> &str {
        &self.keys[spelling as usize][usize::from(is_first)..]
    }
}

impl Shape {
    fn of(is_list: bool, is_packed: bool) -> Self {
        match (is_list, is_packed) {
            (false, _) => Self::Single,
            (true, false) => Self::List,
            (true, true) => Self::PackedList,
        }
    }
}

const NULL_VALUE: &str = "google.protobuf.NullValue";

pub(super) struct EnumPlan {
    pub(super) descriptor: EnumDescriptor,
    /// Whether a number without a name is refused.
    pub(super) is_closed: bool,
    pub(super) is_null: bool,
    numbers: FxHashMap<Box<str>, i32>,
    /// The JSON of each number, sorted.
    texts: Vec<(i32, Box<str>)>,
}

impl EnumPlan {
    fn new(values: &EnumDescriptor) -> Self {
        let declared = &values.enum_descriptor_proto().value;
        let json_names: FxHashMap<&str, &str> = json_names(values).collect();
        let (mut numbers, mut texts) = (FxHashMap::default(), Vec::new());
        for value in declared {
            let (json_name, mut text) = (json_names.get(value.name()).copied().unwrap_or(value.name()), String::new());
            numbers.entry(value.name().into()).or_insert(value.number());
            numbers.insert(json_name.into(), value.number());
            push_string(&mut text, json_name);
            texts.push((value.number(), text.into()));
        }
        // Of a number's aliases, the first that is declared is its name.
        texts.sort_by_key(|(number, _)| *number);
        texts.dedup_by_key(|(number, _)| *number);
        let (is_closed, is_null) = (is_closed(values), values.full_name() == NULL_VALUE);
        Self { descriptor: values.clone(), is_closed, is_null, numbers, texts }
    }

    pub(super) fn number(&self, name: &str) -> Option<i32> {
        self.numbers.get(name).copied()
    }

    /// The quoted name of `number`.
    pub(super) fn text(&self, number: i32) -> Option<&str> {
        let found = self.texts.binary_search_by_key(&number, |(number, _)| *number).ok()?;
        Some(&self.texts[found].1)
    }
}
