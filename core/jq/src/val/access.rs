//! Indexing, slicing, iterating and updating, as jaq asks for them.

use super::{Array, Computed, Error, Number, Object, Origin, Text, Val, character_starts};
use crate::{budget, trial};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jaq_core::box_iter::{BoxIter, box_once};
use jaq_core::path::Opt;
use jaq_core::val::Range;
use jaq_core::{ValT, ValX};
use std::rc::Rc;

impl Object {
    fn get(&self, name: &Text) -> Computed {
        let member = self.members().get(name).filter(|_| self.of_type.is_none());
        let value = match (member.or_else(|| self.members().get(&self.key(name))), &self.of_type) {
            (Some(Val::Object(cell)), _) if self.is_row && cell.is_unreadable => {
                trial::note_found(name);
                let cause = String::from_iter(cell.members().values().flat_map(Val::string).map(Text::lossy));
                return Err(Error::str(format_args!("column `{}`: {cause}", name.lossy())));
            }
            (Some(value), _) => value.clone(),
            (None, None) if self.is_row => return Err(self.no_such_column(name)),
            (None, Some(of_type)) => of_type.absent(name)?,
            (None, None) => match self.members().first() {
                Some((_, value)) if self.is_example => value.clone(),
                _ => Val::Null,
            },
        };
        trial::note_found(name);
        Ok(value)
    }

    #[cold]
    fn no_such_column(&self, name: &Text) -> Error {
        let shown = name.lossy();
        let hint = allcall_schema::suggestion(&shown, self.members().keys().map(|column| column.lossy().into_owned()));
        let text = Text::from(format!("the table has no column `{shown}`{hint}"));
        trial::note_missed(name, &text);
        Error::new(Val::String(text, Origin::NoSuchField))
    }

    /// Whether the member is there. For a message, a name that is no field is an error.
    pub(crate) fn has(&self, name: &Text) -> Computed<bool> {
        if self.is_row {
            trial::note_found(name);
        } else {
            self.get(name)?;
        }
        Ok(self.members().contains_key(&self.key(name)))
    }
}

impl Val {
    pub(crate) fn has(&self, key: &Self) -> Computed<bool> {
        match (self.clone().into_object(), key) {
            (Ok(object), Self::String(name, _)) => object.has(name),
            (Err(Self::Array(array)), Self::Number(index) | Self::Quoted(index)) => {
                Ok((0.0..array.items().len() as f64).contains(&index.float()))
            }
            (Err(Self::Null), _) => Ok(false),
            _ => Err(Error::str(format_args!("cannot check whether {self} has the key {key}"))),
        }
    }

    /// Whether `.[key]` reads a field of a message, which it may do even though `has` is false.
    pub(crate) fn is_typed(&self) -> bool {
        matches!(self, Self::Message(_)) || matches!(self, Self::Object(object) if object.of_type.is_some())
    }

    /// Each child, with what `key` makes of its position and name.
    fn children<K: 'static>(self, key: fn(usize, Option<&Text>) -> K) -> BoxIter<'static, Computed<(K, Self)>> {
        type ChildAt<K> = Box<dyn Fn(usize) -> (K, Val)>;
        let (count, child): (usize, ChildAt<K>) = match (self.object(), self) {
            (Some(object), _) => (object.members().len(), {
                Box::new(move |at| {
                    let members = object.members();
                    (key(at, members.get_index(at).map(|(name, _)| name)), members[at].clone())
                })
            }),
            (None, Self::Array(array)) => {
                (array.items().len(), Box::new(move |at| (key(at, None), array.items()[at].clone())))
            }
            (None, other) => return box_once(Err(Error::typ(other, "an array or an object"))),
        };
        // Once a limit is passed, there is one error and no more children, so even `.[]?` ends.
        let mut has_ended = false;
        Box::new((0..count).map_while(move |at| {
            if has_ended {
                return None;
            }
            let spent = budget::spend(1);
            has_ended = spent.is_err();
            Some(spent.map(|()| child(at)).map_err(Error::from))
        }))
    }

    /// The ends of a slice, if this is how one appears in a path.
    fn as_slice(&self) -> Option<Range<&Self>> {
        let Self::Object(slice) = self else { return None };
        let (start, end) = (slice.members().get(&b"start"[..]), slice.members().get(&b"end"[..]));
        (start.is_some() || end.is_some()).then_some(start..end)
    }
}

impl ValT for Val {
    fn from_num(text: &str) -> Computed {
        let number = Number::parse(text.as_bytes());
        number.map(Self::Number).ok_or_else(|| Error::typ(Self::text(text), "a number"))
    }

    fn from_map<I: IntoIterator<Item = (Self, Self)>>(members: I) -> Computed {
        let members = members.into_iter().map(|(key, value)| match key {
            Self::String(key, _) => Ok((key, value)),
            Self::Quoted(_) => Ok((key.to_plain_text().into(), value)),
            _ => Err(Error::typ(key, "an object's key")),
        });
        Self::from(members.collect::<Computed<Object>>()?).allowed()
    }

    fn key_values(self) -> BoxIter<'static, Computed<(Self, Self)>> {
        self.children(|at, name| name.map_or(at.into(), |name| Self::text(name.clone())))
    }

    fn values(self) -> Box<dyn Iterator<Item = Computed>> {
        Box::new(self.children(|_, _| ()).map(|child| child.map(|((), value)| value)))
    }

    fn index(self, index: &Self) -> Computed {
        match (&self, index) {
            (Self::Object(object), Self::String(name, _)) => object.get(name),
            (Self::Message(message), Self::String(name, _)) => message.object().get(name),
            // A map with numbers for keys is printed with strings.
            (Self::Object(object), Self::Quoted(_)) => object.get(&index.to_plain_text().into()),
            (Self::Array(array), Self::Number(at) | Self::Quoted(at)) => {
                let at = if array.is_example { Some(0) } else { position(*at, array.items().len()) };
                Ok(at.and_then(|at| array.items().get(at)).cloned().unwrap_or_default())
            }
            (Self::Array(array), Self::Array(part)) => Ok(indices(array.items(), part.items())),
            (Self::Null, Self::String(..) | Self::Number(_) | Self::Quoted(_) | Self::Object(_)) => Ok(Self::Null),
            // Such a string is printed as an object with this member.
            (Self::String(text, _), Self::String(name, _))
                if name[..] == *b"base64" && str::from_utf8(text).is_err() =>
            {
                Ok(STANDARD.encode(&text[..]).into())
            }
            _ => match index.as_slice() {
                Some(slice) => self.range(slice),
                None => Err(Error::index(self, index.clone())),
            },
        }
    }

    fn range(self, range: Range<&Self>) -> Computed {
        match &self {
            Self::Null => Ok(Self::Null),
            Self::Array(array) if array.is_example => Ok(self),
            Self::Array(array) => Ok(array.items()[bounds(range, array.items().len())?].iter().cloned().collect()),
            Self::String(bytes, Origin::Binary) => {
                Ok(Self::String(bytes.part(&bytes[bounds(range, bytes.len())?]), Origin::Binary))
            }
            Self::String(text, _) => {
                let bounds = bounds(range, character_starts(text).count())?;
                let byte = |character| character_starts(text).nth(character).unwrap_or(text.len());
                Ok(Self::text(text.part(&text[byte(bounds.start)..byte(bounds.end)])))
            }
            _ => Err(Error::typ(self, "an array or a string")),
        }
    }

    fn map_values<'a, I: Iterator<Item = ValX<'a, Self>>>(
        self,
        opt: Opt,
        change: impl Fn(Self) -> I,
    ) -> ValX<'a, Self> {
        let spend = || budget::spend(1).map_err(Error::from);
        if let Self::Array(array) = &self {
            let mut changed = Array::default();
            for item in array.items() {
                spend()?;
                // As in jq, only the first result counts, and with none the element is deleted.
                if let Some(item) = change(item.clone()).next() {
                    changed.push(item?);
                }
            }
            return Ok(Self::from(changed).allowed()?);
        }
        let Some(object) = self.object() else {
            return opt.fail(self, |value| Error::typ(value, "an array or an object").into());
        };
        let mut changed = Object::default();
        changed.of_type.clone_from(&object.of_type);
        for (key, value) in object.members() {
            spend()?;
            if let Some(value) = change(value.clone()).next() {
                changed.insert(key.clone(), value?);
            }
        }
        Ok(Self::from(changed).allowed()?)
    }

    fn map_index<'a, I: Iterator<Item = ValX<'a, Self>>>(
        self,
        index: &Self,
        opt: Opt,
        change: impl Fn(Self) -> I,
    ) -> ValX<'a, Self> {
        budget::spend(1).map_err(Error::from)?;
        let change_first = |value| change(value).next().transpose();
        let changed = match (self.into_object(), index) {
            (Ok(object), Self::String(name, _)) => change_member(object, name, opt, change_first)?,
            (Ok(object), Self::Quoted(_)) => change_member(object, &index.to_plain_text().into(), opt, change_first)?,
            (Err(Self::Array(array)), Self::Number(at) | Self::Quoted(at)) => change_item(array, *at, change_first)?,
            (Err(Self::Null), Self::String(name, _)) => change_member(Rc::default(), name, opt, change_first)?,
            (Err(Self::Null), Self::Number(at) | Self::Quoted(at)) => change_item(Rc::default(), *at, change_first)?,
            (value, _) => {
                let value = value.map_or_else(|other| other, Self::Object);
                return match index.as_slice() {
                    Some(slice) => value.map_range(slice, opt, change),
                    None => opt.fail(value, |value| Error::index(value, index.clone()).into()),
                };
            }
        };
        Ok(changed.allowed()?)
    }

    fn map_range<'a, I: Iterator<Item = ValX<'a, Self>>>(
        self,
        range: Range<&Self>,
        opt: Opt,
        change: impl Fn(Self) -> I,
    ) -> ValX<'a, Self> {
        let items = match &self {
            Self::Array(array) => array.items(),
            Self::Null => &[],
            _ => return opt.fail(self, |value| Error::typ(value, "an array").into()),
        };
        budget::spend(1).map_err(Error::from)?;
        let bounds = bounds(range, items.len())?;
        let middle = change(items[bounds.clone()].iter().cloned().collect()).next().transpose()?;
        let middle = middle.as_ref().map(Self::array).transpose()?.unwrap_or_default();
        Ok([&items[..bounds.start], middle, &items[bounds.end..]].into_iter().flatten().cloned().collect())
    }

    fn as_bool(&self) -> bool {
        !matches!(self, Self::Null | Self::Bool(false))
    }

    fn into_string(self) -> Self {
        match self {
            Self::String(digits, Origin::Decimal) => Self::String(digits, Origin::Plain),
            Self::String(..) => self,
            _ => self.to_plain_text().into(),
        }
    }
}

fn change_member<'a>(
    mut shared: Rc<Object>,
    name: &Text,
    opt: Opt,
    change: impl Fn(Val) -> ValX<'a, Option<Val>, Val>,
) -> ValX<'a, Val> {
    let object = Rc::make_mut(&mut shared);
    let key = object.key(name);
    let old = match object.take(&key).map_or_else(|| object.get(name), Ok) {
        Ok(old) => old,
        // A row may get a new column.
        Err(_) if object.is_row => Val::Null,
        Err(error) => return opt.fail(Val::Object(shared), |_| error.into()),
    };
    match change(old)? {
        Some(new) => object.insert(key, new),
        None => object.remove(&key),
    }
    Ok(Val::Object(shared))
}

fn change_item<'a>(
    mut shared: Rc<Array>,
    index: Number,
    change: impl Fn(Val) -> ValX<'a, Option<Val>, Val>,
) -> ValX<'a, Val> {
    let array = Rc::make_mut(&mut shared);
    let length = array.items().len();
    let at = position(index, length).ok_or_else(|| Error::typ(Val::Number(index), "an index of this array"))?;
    let old = if at < length { array.replace(at, Val::Null) } else { Val::Null };
    match change(old)? {
        Some(new) if at < length => drop(array.replace(at, new)),
        Some(new) => {
            budget::spend(at - length).map_err(Error::from)?;
            for _ in length..at {
                array.push(Val::Null);
            }
            array.push(new);
        }
        None if at < length => array.remove(at),
        None => {}
    }
    Ok(Val::Array(shared))
}

/// The position that `index` stands for, which may be past the end. A negative index counts from the end.
fn position(index: Number, length: usize) -> Option<usize> {
    if index.float().is_nan() {
        return None;
    }
    let index = index.rounded(f64::floor);
    usize::try_from(if index < 0 { index + length as i128 } else { index }).ok()
}

fn bounds(range: Range<&Val>, length: usize) -> Computed<std::ops::Range<usize>> {
    let bound = |end: Option<&Val>, default: usize, round| match end {
        None | Some(Val::Null) => Ok::<_, Error>(default),
        Some(end) => {
            let index = end.number().ok_or_else(|| Error::typ(end.clone(), "an end of a slice"))?.rounded(round);
            Ok((if index < 0 { index + length as i128 } else { index }).clamp(0, length as i128) as usize)
        }
    };
    let start = bound(range.start, 0, f64::floor as fn(f64) -> f64)?;
    Ok(start..bound(range.end, length, f64::ceil)?.max(start))
}

/// Each position at which `part` occurs in `items`.
fn indices(items: &[Val], part: &[Val]) -> Val {
    let windows = items.windows(part.len().max(1)).enumerate();
    windows.filter(|(_, window)| *window == part).map(|(at, _)| Val::from(at)).collect()
}
