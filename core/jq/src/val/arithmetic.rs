//! jq's `+`, `-`, `*`, `/` and `%`.

use super::{Computed, Error, Number, Origin, Text, Val, character_starts};
use crate::budget::{self, BYTES_PER_STEP};
use jaq_core::ops::Math;
use std::collections::BTreeSet;
use std::ops::{Add, Div, Mul, Neg, Rem, Sub};
use std::rc::Rc;

impl Val {
    fn calculate(self, operation: Math, other: Self) -> Computed {
        let Some((left, right)) = self.number().zip(other.number()) else {
            return Err(Error::math(self, operation, other));
        };
        let result = left.calculate(operation, right);
        result.map(Self::Number).ok_or_else(|| Error::str(format_args!("cannot divide {self} by zero")))
    }

    /// Adds the members of `other`. With `is_deep`, objects under the same key are merged too.
    fn merge(self, other: Self, is_deep: bool) -> Computed {
        let (mut left, right) = match (self.into_object(), other.into_object()) {
            (Ok(left), Ok(right)) => (left, right),
            (_, right) => return Ok(right.map_or_else(|other| other, Self::Object)),
        };
        budget::spend(right.members().len())?;
        let merged = Rc::make_mut(&mut left);
        if merged.of_type.is_none() && right.of_type.is_some() {
            // The result has the message's fields, so they are found by either spelling, under one key.
            let earlier = std::mem::take(merged);
            merged.of_type.clone_from(&right.of_type);
            for (name, value) in earlier.members() {
                merged.insert(merged.key(name), value.clone());
            }
        }
        for (name, value) in right.members() {
            let key = merged.key(name);
            let value = match merged.take(&key) {
                Some(earlier) if is_deep => earlier.merge(value.clone(), true)?,
                _ => value.clone(),
            };
            merged.insert(key, value);
        }
        Self::Object(left).allowed()
    }
}

impl Add for Val {
    type Output = Computed;

    fn add(self, other: Self) -> Computed {
        // This also bounds `range`, which counts by adding.
        budget::spend(1)?;
        match (self, other) {
            (Self::Null, Self::Quoted(number)) | (Self::Quoted(number), Self::Null) => Ok(Self::Number(number)),
            (Self::Null, value) | (value, Self::Null) => Ok(value),
            (left, right) if left.is_decimal() || right.is_decimal() => left.calculate(Math::Add, right),
            (Self::String(left, origin), Self::String(right, other)) => {
                budget::spend(right.len() / BYTES_PER_STEP)?;
                let is_binary = origin == Origin::Binary || other == Origin::Binary;
                Self::String(left.append(&right), if is_binary { Origin::Binary } else { Origin::Plain }).allowed()
            }
            (Self::Array(mut left), Self::Array(right)) => {
                budget::spend(right.items().len())?;
                let joined = Rc::make_mut(&mut left);
                for item in right.items() {
                    joined.push(item.clone());
                }
                Self::Array(left).allowed()
            }
            (left, right) if left.is_object() && right.is_object() => left.merge(right, false),
            (left, right) => left.calculate(Math::Add, right),
        }
    }
}

impl Sub for Val {
    type Output = Computed;

    // A message's cache of its members does not change its order.
    #[allow(clippy::mutable_key_type)]
    fn sub(self, other: Self) -> Computed {
        match (&self, &other) {
            (Self::Array(left), Self::Array(right)) => {
                let removed: BTreeSet<_> = right.items().iter().collect();
                Ok(left.items().iter().filter(|item| !removed.contains(item)).cloned().collect())
            }
            _ => self.calculate(Math::Sub, other),
        }
    }
}

impl Mul for Val {
    type Output = Computed;

    fn mul(self, other: Self) -> Computed {
        match (&self, &other) {
            _ if self.is_decimal() || other.is_decimal() => self.calculate(Math::Mul, other),
            (Self::String(text, _), Self::Number(times) | Self::Quoted(times))
            | (Self::Number(times) | Self::Quoted(times), Self::String(text, _)) => repeat(text, *times),
            _ if self.is_object() && other.is_object() => self.merge(other, true),
            _ => self.calculate(Math::Mul, other),
        }
    }
}

impl Div for Val {
    type Output = Computed;

    fn div(self, other: Self) -> Computed {
        match (&self, &other) {
            _ if self.is_decimal() || other.is_decimal() => self.calculate(Math::Div, other),
            (Self::String(text, _), Self::String(separator, _)) => Ok(split(text, separator)),
            _ => self.calculate(Math::Div, other),
        }
    }
}

impl Rem for Val {
    type Output = Computed;

    fn rem(self, other: Self) -> Computed {
        self.calculate(Math::Rem, other)
    }
}

impl Neg for Val {
    type Output = Computed;

    fn neg(self) -> Computed {
        self.number().map(|number| Self::Number(number.negated())).ok_or_else(|| Error::typ(self, "a number"))
    }
}

fn repeat(text: &Text, times: Number) -> Computed {
    if times.float() <= 0.0 {
        return Ok(Val::Null);
    }
    let times = (times.float() as usize).max(1);
    budget::allow(text.len().saturating_mul(times), 0)?;
    Ok(Val::new_text(text.repeat(times)))
}

fn split(text: &Text, separator: &[u8]) -> Val {
    let cuts: Vec<usize> = match separator {
        [] => character_starts(text).skip(1).collect(),
        _ => memchr::memmem::find_iter(text, separator).collect(),
    };
    let mut start = 0;
    let parts = cuts.into_iter().chain((!text.is_empty()).then_some(text.len())).map(|end| {
        let part = text.part(&text[start..end]);
        start = end + separator.len();
        Val::text(part)
    });
    parts.collect()
}
