//! Makes explicit what JSON would leave out of a value.

use super::{Array, Object, Val};

impl Val {
    /// The same value, which prints each number so that it reads back as one, and with `has_defaults`, the defaults of messages.
    pub(crate) fn explicit(&self, has_defaults: bool) -> Self {
        match self {
            Self::Number(number) if !number.float().is_finite() => Self::Quoted(*number),
            Self::Quoted(number) if number.float().is_finite() => Self::Number(*number),
            Self::Array(array) => {
                let mut explicit = Array::default();
                array.items().iter().for_each(|item| explicit.push(item.explicit(has_defaults)));
                explicit.into()
            }
            Self::Message(message) if has_defaults => Self::Object(message.object()).explicit(true),
            Self::Object(object) => {
                let members = object.members().iter();
                let mut explicit: Object =
                    members.map(|(name, value)| (name.clone(), value.explicit(has_defaults))).collect();
                if let Some(of_type) = object.of_type.as_ref().filter(|_| has_defaults) {
                    for name in of_type.message().fields.iter().map(|field| field.name.as_str()) {
                        if !explicit.members().contains_key(name.as_bytes())
                            && let Ok(default) = of_type.absent(name.as_bytes())
                            && !default.is_null()
                        {
                            explicit.insert(name.into(), default);
                        }
                    }
                }
                explicit.into()
            }
            _ => self.clone(),
        }
    }
}
