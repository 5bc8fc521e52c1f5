//! Sample requests.

use super::json::push_string;
use prost_reflect::{FieldDescriptor, Kind, MessageDescriptor};

/// A schema can branch exponentially; past this many bytes, messages are left empty.
const FULL: usize = 64 << 10;
const DEEPEST: usize = 6;

/// A valid request to edit, as indented JSON.
///
/// It shows each field with a zero value, each list and map empty, and the first field of
/// each `oneof`. A message inside itself, or more than six deep, shows only its required fields.
///
/// ```
/// use allcall_core::schema::{Schema, template};
///
/// let request = Schema::new().message("grpc.health.v1.HealthCheckRequest")?;
/// assert_eq!(template(&request), "{\n  \"service\": \"\"\n}");
/// # Ok::<(), allcall_core::Status>(())
/// ```
pub fn template(message: &MessageDescriptor) -> String {
    let mut template = Template::default();
    template.message(message);
    template.text
}

#[derive(Default)]
struct Template {
    text: String,
    enclosing: Vec<MessageDescriptor>,
}

impl Template {
    fn message(&mut self, message: &MessageDescriptor) {
        if let Some(sample) = well_known(message) {
            return self.text.push_str(sample);
        }
        let is_brief = self.enclosing.len() >= DEEPEST || self.enclosing.contains(message);
        let is_shown = |field: &FieldDescriptor| match field.containing_oneof() {
            _ if is_brief => field.is_required(),
            Some(oneof) => oneof.fields().next().as_ref() == Some(field),
            None => true,
        };
        if self.text.len() > FULL || !message.fields().any(|field| is_shown(&field)) {
            return self.text.push_str("{}");
        }
        self.text.push('{');
        self.enclosing.push(message.clone());
        for (position, field) in message.fields().filter(is_shown).enumerate() {
            self.new_line(if position == 0 { "" } else { "," });
            push_string(&mut self.text, field.json_name());
            self.text.push_str(": ");
            self.field(&field);
        }
        self.enclosing.pop();
        self.new_line("");
        self.text.push('}');
    }

    fn field(&mut self, field: &FieldDescriptor) {
        // An element would not be neutral: in a list of filters, it is a filter.
        match field.kind() {
            _ if field.is_map() => self.text.push_str("{}"),
            _ if field.is_list() => self.text.push_str("[]"),
            kind => self.value(&kind),
        }
    }

    fn value(&mut self, kind: &Kind) {
        match kind {
            Kind::Message(message) => self.message(message),
            Kind::Enum(values) => push_string(&mut self.text, values.default_value().name()),
            Kind::String | Kind::Bytes => self.text.push_str(r#""""#),
            Kind::Bool => self.text.push_str("false"),
            Kind::Int64 | Kind::Uint64 | Kind::Sint64 | Kind::Fixed64 | Kind::Sfixed64 => self.text.push_str(r#""0""#),
            _ => self.text.push('0'),
        }
    }

    fn new_line(&mut self, after: &str) {
        self.text.push_str(after);
        self.text.push('\n');
        self.text.push_str(&"  ".repeat(self.enclosing.len()));
    }
}

fn well_known(message: &MessageDescriptor) -> Option<&'static str> {
    Some(match message.full_name().strip_prefix("google.protobuf.")? {
        "Timestamp" => r#""1970-01-01T00:00:00Z""#,
        "Duration" => r#""0s""#,
        "FieldMask" | "StringValue" | "BytesValue" => r#""""#,
        "Any" => r#"{"@type": "type.googleapis.com/google.protobuf.Empty"}"#,
        "Struct" => "{}",
        "ListValue" => "[]",
        "Value" => "null",
        "BoolValue" => "false",
        "Int64Value" | "UInt64Value" => r#""0""#,
        "Int32Value" | "UInt32Value" | "FloatValue" | "DoubleValue" => "0",
        _ => return None,
    })
}
