//! From JSON text to a cell.

use super::cell::{self, END, NULL, SET};
use super::leaves;
use super::types::{Length, Members, Type};
use allcall_schema::BytesAs;
use allcall_schema::parts::{Fault, Scanner, Token};
use arrow_schema::DataType;

/// Writes cells. After a fault, what it has appended means nothing.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct FromJson {
    pub(super) bytes: BytesAs,
    /// Whether the user chose the type. Then a time is rounded down to its unit, and a name may have either spelling.
    pub(super) is_given: bool,
}

impl FromJson {
    pub(super) fn text(self, of_type: &Type, json: &str, out: &mut Vec<u8>) -> Result<(), Fault> {
        let mut scanner = Scanner::new(json);
        self.value(of_type, &mut scanner, out)?;
        scanner.end()
    }

    pub(super) fn value(self, of_type: &Type, json: &mut Scanner<'_>, out: &mut Vec<u8>) -> Result<(), Fault> {
        if json.peek() == Some(b'n') && json.take("null") {
            out.push(NULL);
            return Ok(());
        }
        match of_type {
            Type::Json => cell::push_sized(out, json.skip()?.as_bytes()),
            Type::List(items, length) => self.list(items, *length, json, out)?,
            Type::Map(keys, values) => self.map(keys, values, json, out)?,
            Type::Struct(members) => self.object(members, json, out)?,
            _ => self.leaf(of_type, &json.token()?, out)?,
        }
        Ok(())
    }

    fn leaf(self, of_type: &Type, token: &Token<'_>, out: &mut Vec<u8>) -> Result<(), Fault> {
        let pushed = match of_type {
            Type::Plain(plain) if plain.is_binary() => leaves::push_bytes(plain, token, self.bytes, out),
            Type::Plain(plain) => leaves::push(plain, token, self.is_given, out),
            Type::Base64(plain) => leaves::push_bytes(plain, token, BytesAs::Base64, out),
            Type::Guessed(guess) => leaves::push_guessed(*guess, token, out),
            Type::Enum if token.json.starts_with('"') || token.json.parse::<i32>().is_ok() => {
                cell::push_sized(out, token.text.as_bytes());
                Some(())
            }
            _ => None,
        };
        pushed.ok_or_else(|| Fault::expected(&format!("a value of the type {}", of_type.data_type()), token.json))
    }

    fn list(self, items: &Type, length: Length, json: &mut Scanner<'_>, out: &mut Vec<u8>) -> Result<(), Fault> {
        let (mark, mut count, mut has_more) = (cell::start_list(out), 0, json.open_list()?);
        while has_more {
            self.value(items, json, out).map_err(|fault| fault.at(count))?;
            count += 1;
            has_more = json.has_more("]")?;
        }
        cell::end_list(out, mark, count);
        match length {
            Length::Fixed(length) if count != length as usize => {
                Err(Fault::new(format!("the list has a length of {count}, not {length}")))
            }
            _ => Ok(()),
        }
    }

    fn map(self, keys: &DataType, values: &Type, json: &mut Scanner<'_>, out: &mut Vec<u8>) -> Result<(), Fault> {
        let (mark, mut count, mut has_more) = (cell::start_list(out), 0, json.open_object()?);
        while has_more {
            let key = json.name()?;
            out.push(SET);
            cell::push_count(out, 0);
            // JSON has every key in quotes.
            let json_of_key = if *keys == DataType::Boolean { key.json.trim_matches('"') } else { key.json };
            self.leaf(&Type::Plain(keys.clone()), &Token { json: json_of_key, text: key.text.clone() }, out)?;
            cell::push_count(out, 1);
            self.value(values, json, out).map_err(|fault| fault.at(&key.text))?;
            cell::push_count(out, END);
            count += 1;
            has_more = json.has_more("}")?;
        }
        cell::end_list(out, mark, count);
        Ok(())
    }

    fn object(self, members: &Members, json: &mut Scanner<'_>, out: &mut Vec<u8>) -> Result<(), Fault> {
        let mut has_more = json.open_object()?;
        if members.all().is_empty() && !has_more {
            cell::push_sized(out, b"{}");
            return Ok(());
        }
        out.push(SET);
        let (mut next, mut seen) = (0, Seen::default());
        while has_more {
            let name = json.name()?.text;
            let position = match members.all().get(next) {
                Some(member) if member.name == name => Some(next),
                _ => self.position(members, &name),
            };
            let position = position.ok_or_else(|| Fault::new("the type has no such member").in_field(&name))?;
            if !seen.insert(position) {
                return Err(Fault::new("it is given twice").in_field(&name));
            }
            cell::push_count(out, position);
            match &members.all()[position].of_type {
                // A message has null only for a `google.protobuf.Value` that is set to it.
                Type::Json if members.is_message => cell::push_sized(out, json.skip()?.as_bytes()),
                of_type => self.value(of_type, json, out).map_err(|fault| fault.in_field(&name))?,
            }
            next = position + 1;
            has_more = json.has_more("}")?;
        }
        cell::push_count(out, END);
        Ok(())
    }

    /// The member that takes the value of this name.
    pub(super) fn position(self, members: &Members, name: &str) -> Option<usize> {
        match members.position(name) {
            None if self.is_given || members.is_message => members.position_by_any_spelling(name),
            found => found,
        }
    }
}

/// A set of positions, which allocates only for wide structs.
#[derive(Default)]
pub(super) struct Seen {
    first: u128,
    later: Vec<bool>,
}

impl Seen {
    /// Adds `position`, and says whether it is new.
    pub(super) fn insert(&mut self, position: usize) -> bool {
        let Some(later) = position.checked_sub(128) else {
            let before = self.first;
            self.first |= 1 << position;
            return self.first != before;
        };
        if self.later.len() <= later {
            self.later.resize(later + 1, false);
        }
        !std::mem::replace(&mut self.later[later], true)
    }
}
