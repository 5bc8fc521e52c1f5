//! From an encoded reply straight to cells, for expressions that are paths, objects of paths and comparisons.
//!
//! It gives up on anything unusual and on every error. The reply then goes the general way, through JSON and jq.

use super::cell::{self, DENSE, END, NULL, SET};
use super::foresee::unpacked;
use super::leaves::{push_time, push_whole};
use super::types::{Length, Type};
use crate::Expression;
use allcall_jq::outline::{Comparison, Literal, Step};
use allcall_schema::parts::{Items, Part, Unusual, Walk, Walker};
use allcall_schema::{Json, MessageDescriptor};
use arrow_schema::DataType;

type Done<T = ()> = Result<T, Unusual>;

pub(super) struct Direct {
    walker: Walker,
    conditions: Vec<Vec<Step>>,
    /// Those of `each`, and then of each `select`.
    steps: Vec<Step>,
    rounds_times: bool,
}

/// Cells that follow one another.
pub(super) struct Cells {
    pub(super) bytes: Vec<u8>,
    /// Where each starts, but the first.
    pub(super) starts: Vec<usize>,
}

/// Where the results of some steps go.
struct Sink<'a> {
    of_type: &'a Type,
    out: &'a mut Vec<u8>,
    count: usize,
    starts: Option<&'a mut Vec<usize>>,
    rounds_times: bool,
}

impl Direct {
    /// `None` unless all the expressions are plain. The first of `expressions` may have several results if `has_each`.
    pub(super) fn new(
        (json, reply): (&Json, &MessageDescriptor),
        conditions: &[Expression],
        (expressions, has_each): (&[Expression], bool),
        rounds_times: bool,
    ) -> Option<Self> {
        let conditions = Vec::from_iter(conditions.iter().map(Expression::outline));
        let outlines = Vec::from_iter(expressions.iter().map(Expression::outline));
        let steps = outlines.concat();
        let mut singles = conditions.iter().chain(outlines.iter().skip(has_each.into()));
        (is_plain(&steps) && singles.all(|steps| is_plain_and_single(steps))).then(|| Self {
            walker: Walker::new(json, reply),
            conditions,
            steps,
            rounds_times,
        })
    }

    /// The cell of each result, if the reply meets the conditions.
    pub(super) fn cells(&self, of_type: &Type, reply: &[u8]) -> Option<Cells> {
        let (mut bytes, mut starts) = (Vec::with_capacity(128), Vec::new());
        let walked = self.walker.walk(reply, |walk, whole| {
            for condition in &self.conditions {
                let of_type = &Type::Plain(DataType::Boolean);
                Sink { of_type, out: &mut bytes, count: 0, starts: None, rounds_times: false }.run(
                    walk,
                    condition,
                    whole.clone(),
                )?;
                if bytes != [SET, 1] {
                    return Err(Unusual);
                }
                bytes.clear();
            }
            let (starts, rounds_times) = (Some(&mut starts), self.rounds_times);
            Sink { of_type, out: &mut bytes, count: 0, starts, rounds_times }.run(walk, &self.steps, whole)
        });
        walked.ok().map(|()| Cells { bytes, starts })
    }
}

fn is_plain(steps: &[Step]) -> bool {
    match steps {
        [] | [Step::Unpack(_)] | [Step::Unpack(_), Step::Each] => true,
        [Step::Object(members)] => members.iter().all(|(_, steps)| is_plain_and_single(steps)),
        [Step::Collect(steps)] => is_plain(steps),
        [Step::Name(_) | Step::Index(_) | Step::Each | Step::Length | Step::Compare(..), rest @ ..] => is_plain(rest),
        _ => false,
    }
}

fn is_plain_and_single(steps: &[Step]) -> bool {
    is_plain(steps) && !steps.iter().any(|step| matches!(step, Step::Each))
}

impl Sink<'_> {
    /// Writes a cell for each result of `steps`.
    fn run<'a>(&mut self, walk: &mut Walk<'a>, steps: &[Step], part: Part<'a>) -> Done {
        let Some((step, rest)) = steps.split_first() else {
            self.start();
            return self.write(walk, self.of_type, part);
        };
        match (step, part) {
            (Step::Name(name), Part::Message(message)) => {
                walk.field(message, name, |walk, part| self.run(walk, rest, part))
            }
            (Step::Name(name), Part::Map(items)) => {
                let mut found = Part::Null;
                for (key, value) in walk.entries(&items)? {
                    let Part::Text(key) = key else { return Err(Unusual) };
                    if key == name {
                        found = value;
                    }
                }
                self.run(walk, rest, found)
            }
            (Step::Name(_) | Step::Index(_), Part::Null) => self.run(walk, rest, Part::Null),
            (Step::Index(index), Part::List(items)) => {
                let item = item(walk, items, *index)?;
                self.run(walk, rest, item)
            }
            (Step::Each, Part::List(mut items)) => {
                while let Some(item) = walk.next(&mut items)? {
                    self.run(walk, rest, item)?;
                }
                Ok(())
            }
            (Step::Each, Part::Map(items)) => {
                walk.entries(&items)?.into_iter().try_for_each(|(_, value)| self.run(walk, rest, value))
            }
            (Step::Length, part) => {
                let length = match part {
                    Part::Null => 0,
                    Part::Text(text) => text.chars().count(),
                    Part::List(items) => length(walk, items)?,
                    Part::Map(items) => walk.entries(&items)?.len(),
                    _ => return Err(Unusual),
                };
                self.run(walk, rest, Part::Whole(length as i128))
            }
            (Step::Compare(comparison, literal), part) => {
                self.run(walk, rest, Part::Bool(holds(*comparison, &part, literal)?))
            }
            (Step::Unpack(name), Part::Bytes(bytes)) => self.unpack(name, bytes, !rest.is_empty()),
            (Step::Collect(steps), part) => {
                let Type::List(items, length) = self.of_type else { return Err(Unusual) };
                self.start();
                let mark = cell::start_list(self.out);
                let count = self.inner(items, walk, steps, part)?;
                cell::end_list(self.out, mark, checked(count, *length)?);
                Ok(())
            }
            (Step::Object(members), part) => {
                let Type::Struct(known) = self.of_type else { return Err(Unusual) };
                self.start();
                self.out.push(SET);
                for (name, steps) in members {
                    let position = known.position(name).ok_or(Unusual)?;
                    cell::push_count(self.out, position);
                    self.inner(&known.all()[position].of_type, walk, steps, part.clone())?;
                }
                cell::push_count(self.out, END);
                if members.is_empty() { Err(Unusual) } else { Ok(()) }
            }
            _ => Err(Unusual),
        }
    }

    /// Writes the results of `steps` as parts of the current cell, and counts them.
    fn inner<'a>(&mut self, of_type: &Type, walk: &mut Walk<'a>, steps: &[Step], part: Part<'a>) -> Done<usize> {
        let mut inner = Sink { of_type, out: self.out, count: 0, starts: None, rounds_times: self.rounds_times };
        inner.run(walk, steps, part).map(|()| inner.count)
    }

    fn start(&mut self) {
        if let Some(starts) = self.starts.as_mut().filter(|_| self.count > 0) {
            starts.push(self.out.len());
        }
        self.count += 1;
    }

    fn unpack(&mut self, name: &str, bytes: &[u8], is_split: bool) -> Done {
        let number = unpacked(name).filter(|_| !name.ends_with("f16")).ok_or(Unusual)?;
        let width = number.primitive_width().filter(|&width| bytes.len().is_multiple_of(width)).ok_or(Unusual)?;
        let number = Type::Plain(number);
        match self.of_type {
            Type::List(items, length) if !is_split && **items == number => {
                self.start();
                self.dense(bytes, width, *length)
            }
            of_type if is_split && *of_type == number => {
                for one in bytes.chunks_exact(width) {
                    self.start();
                    cell::push_fixed(self.out, one);
                }
                Ok(())
            }
            _ => Err(Unusual),
        }
    }

    fn dense(&mut self, bytes: &[u8], width: usize, length: Length) -> Done {
        self.out.reserve(bytes.len() + 64);
        self.out.push(DENSE);
        cell::push_count(self.out, checked(bytes.len() / width, length)?);
        self.out.extend_from_slice(bytes);
        Ok(())
    }

    fn write<'a>(&mut self, walk: &mut Walk<'a>, of_type: &Type, part: Part<'a>) -> Done {
        match (of_type, part) {
            (_, Part::Null) => self.out.push(NULL),
            (Type::Plain(plain), part) => self.leaf(plain, &part).ok_or(Unusual)?,
            (Type::Enum, Part::Text(name)) => cell::push_sized(self.out, name.as_bytes()),
            (Type::Json, part) => match json(walk, &part)? {
                json if json == "null" => self.out.push(NULL),
                json => cell::push_sized(self.out, json.as_bytes()),
            },
            (Type::List(of_items, length), Part::List(items)) => self.list(walk, of_items, *length, items)?,
            (Type::Map(keys, values), Part::Map(items)) => {
                let (mark, entries) = (cell::start_list(self.out), walk.entries(&items)?);
                cell::end_list(self.out, mark, entries.len());
                for (key, value) in entries {
                    self.out.push(SET);
                    cell::push_count(self.out, 0);
                    self.leaf(keys, &key).ok_or(Unusual)?;
                    cell::push_count(self.out, 1);
                    self.write(walk, values, value)?;
                    cell::push_count(self.out, END);
                }
            }
            (Type::Struct(members), Part::Message(message)) if members.is_message => {
                self.out.push(SET);
                walk.fields(message, |walk, position, part| {
                    cell::push_count(self.out, position);
                    match &members.all().get(position).ok_or(Unusual)?.of_type {
                        // A `google.protobuf.Value` that is set to null differs from one that is not set.
                        Type::Json => json(walk, &part).map(|json| cell::push_sized(self.out, json.as_bytes())),
                        of_type => self.write(walk, of_type, part),
                    }
                })?;
                cell::push_count(self.out, END);
            }
            _ => return Err(Unusual),
        }
        Ok(())
    }

    fn list<'a>(&mut self, walk: &mut Walk<'a>, of_items: &Type, length: Length, mut items: Items<'a>) -> Done {
        if let Type::Plain(float @ (DataType::Float32 | DataType::Float64)) = of_items
            && let Some(width) = float.primitive_width()
            && let Some(bytes) = walk.packed_floats(&items, width)
        {
            return self.dense(bytes, width, length);
        }
        let (mark, mut count) = (cell::start_list(self.out), 0);
        while let Some(item) = walk.next(&mut items)? {
            self.write(walk, of_items, item)?;
            count += 1;
        }
        cell::end_list(self.out, mark, checked(count, length)?);
        Ok(())
    }

    #[inline]
    fn leaf(&mut self, data_type: &DataType, part: &Part<'_>) -> Option<()> {
        match (data_type, part) {
            (DataType::Boolean, Part::Bool(value)) => cell::push_fixed(self.out, &[(*value).into()]),
            (DataType::Float32, Part::Float(number)) => cell::push_fixed(self.out, &number.to_le_bytes()),
            (DataType::Float64, Part::Double(number)) => cell::push_fixed(self.out, &number.to_le_bytes()),
            (DataType::Utf8 | DataType::LargeUtf8, Part::Text(text)) => cell::push_sized(self.out, text.as_bytes()),
            (DataType::Binary | DataType::LargeBinary, Part::Bytes(bytes)) => cell::push_sized(self.out, bytes),
            (DataType::Timestamp(..), Part::Timestamp(time)) | (DataType::Duration(_), Part::Duration(time)) => {
                push_time(data_type, *time, self.rounds_times, self.out)?;
            }
            (_, Part::Whole(whole)) if data_type.is_integer() => push_whole(data_type, *whole, self.out)?,
            _ => return None,
        }
        Some(())
    }
}

fn json<'a>(walk: &mut Walk<'a>, part: &Part<'a>) -> Done<String> {
    let (Part::Message(message) | Part::Json(message)) = part else { return Err(Unusual) };
    let mut json = String::new();
    walk.json(*message, &mut json).map(|()| json)
}

fn checked(count: usize, length: Length) -> Done<usize> {
    if matches!(length, Length::Fixed(length) if length as usize != count) { Err(Unusual) } else { Ok(count) }
}

fn length<'a>(walk: &mut Walk<'a>, mut items: Items<'a>) -> Done<usize> {
    if let Some(count) = [4, 8].into_iter().find_map(|width| Some(walk.packed_floats(&items, width)?.len() / width)) {
        return Ok(count);
    }
    let mut count = 0;
    while walk.next(&mut items)?.is_some() {
        count += 1;
    }
    Ok(count)
}

/// The element at `index`, which counts from the end if it is negative, or else null.
fn item<'a>(walk: &mut Walk<'a>, mut items: Items<'a>, mut index: i64) -> Done<Part<'a>> {
    if index < 0 {
        index += length(walk, items.clone())? as i64;
    }
    while index >= 0
        && let Some(item) = walk.next(&mut items)?
    {
        if index == 0 {
            return Ok(item);
        }
        index -= 1;
    }
    Ok(Part::Null)
}

/// Compares values of one kind. Null comes before all others.
fn holds(comparison: Comparison, part: &Part<'_>, literal: &Literal) -> Done<bool> {
    Ok(match (part, literal) {
        (Part::Whole(left), Literal::Whole(right)) => comparison.holds(left, right),
        (Part::Bool(left), Literal::Bool(right)) => comparison.holds(left, right),
        (Part::Text(left), Literal::Text(right)) => comparison.holds(left, &right.as_str()),
        // Only its JSON tells whether such a part is null.
        (Part::Json(_), _) => return Err(Unusual),
        (Part::Null, _) | (_, Literal::Null) => {
            comparison.holds(&!matches!(part, Part::Null), &(*literal != Literal::Null))
        }
        _ => return Err(Unusual),
    })
}
