//! Makes explicit what JSON would leave out of a value.

use super::{Array, Object, Val};

impl Val {
    /// The same value, which prints NaN and the infinities and, with `has_defaults`, the defaults of messages.
    pub(crate) fn exact(&self, has_defaults: bool) -> Self {
        match self {
            Self::Number(number) if !number.float().is_finite() => Self::Quoted(*number),
            Self::Array(array) => {
                let mut exact = Array::default();
                array.items().iter().for_each(|item| exact.push(item.exact(has_defaults)));
                exact.into()
            }
            Self::Message(message) if has_defaults => Self::Object(message.object()).exact(true),
            Self::Object(object) => {
                let members = object.members().iter();
                let mut exact: Object =
                    members.map(|(name, value)| (name.clone(), value.exact(has_defaults))).collect();
                if let Some(of_type) = object.of_type.as_ref().filter(|_| has_defaults) {
                    for name in of_type.message().fields.iter().map(|field| field.name.as_str()) {
                        if !exact.members().contains_key(name.as_bytes())
                            && let Ok(default) = of_type.absent(name.as_bytes())
                            && !default.is_null()
                        {
                            exact.insert(name.into(), default);
                        }
                    }
                }
                exact.into()
            }
            _ => self.clone(),
        }
    }
}
