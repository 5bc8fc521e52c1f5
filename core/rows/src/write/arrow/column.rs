//! Builds an Arrow array from cells.

use super::cell::{self, DENSE, END, NULL};
use super::types::{Length, Member, Type};
use arrow_array::{ArrayRef, make_array};
use arrow_buffer::{BooleanBufferBuilder, Buffer, MutableBuffer, NullBufferBuilder};
use arrow_data::ArrayData;
use arrow_schema::DataType;
use std::mem;

pub(super) struct Column {
    data_type: DataType,
    nulls: NullBufferBuilder,
    values: Values,
}

enum Values {
    Bits(BooleanBufferBuilder),
    Fixed {
        width: usize,
        bytes: MutableBuffer,
    },
    Sized {
        ends: Vec<usize>,
        bytes: Vec<u8>,
    },
    List {
        ends: Vec<usize>,
        items: Box<Column>,
    },
    FixedList {
        length: usize,
        items: Box<Column>,
    },
    /// Each member, and its cell when a value does not have it.
    Struct(Vec<(Column, Vec<u8>)>),
}

impl Column {
    pub(super) fn new(of_type: &Type) -> Self {
        let data_type = of_type.data_type();
        let values = match (of_type, &data_type) {
            (Type::List(items, Length::Fixed(length)), _) => {
                Values::FixedList { length: *length as usize, items: Box::new(Self::new(items)) }
            }
            (Type::List(items, _), _) => Values::List { ends: Vec::new(), items: Box::new(Self::new(items)) },
            (Type::Map(keys, values), DataType::Map(entries, _)) => {
                let pair = [Member::new("key", Type::Plain(keys.clone())), Member::new("value", (**values).clone())];
                let pairs = Self::new(&Type::Struct(pair.into_iter().collect()));
                let items = Box::new(Self { data_type: entries.data_type().clone(), ..pairs });
                Values::List { ends: Vec::new(), items }
            }
            (Type::Struct(members), DataType::Struct(_)) => {
                Values::Struct(members.all().iter().map(|one| (Self::new(&one.of_type), one.unset())).collect())
            }
            (_, DataType::Boolean) => Values::Bits(BooleanBufferBuilder::new(0)),
            (_, DataType::FixedSizeBinary(width)) => {
                Values::Fixed { width: *width as usize, bytes: MutableBuffer::new(0) }
            }
            _ => match data_type.primitive_width() {
                Some(width) => Values::Fixed { width, bytes: MutableBuffer::new(0) },
                None => Values::Sized { ends: Vec::new(), bytes: Vec::new() },
            },
        };
        Self { data_type, nulls: NullBufferBuilder::new(0), values }
    }

    pub(super) fn len(&self) -> usize {
        self.nulls.len()
    }

    /// About how much memory its values take.
    pub(super) fn size(&self) -> usize {
        match &self.values {
            Values::Bits(bits) => bits.len() / 8,
            Values::Fixed { bytes, .. } => bytes.len(),
            Values::Sized { ends, bytes } => size_of_val(&ends[..]) + bytes.len(),
            Values::List { ends, items } => size_of_val(&ends[..]) + items.size(),
            Values::FixedList { items, .. } => items.size(),
            Values::Struct(members) => members.iter().map(|(member, _)| member.size()).sum(),
        }
    }

    /// Takes one cell, which was written for this column's type, off the front of `cells`.
    pub(super) fn push(&mut self, cells: &mut &[u8]) {
        let tag = cell::take(cells, 1)[0];
        if tag == NULL {
            return self.push_null();
        }
        self.nulls.append_non_null();
        match &mut self.values {
            Values::Bits(bits) => bits.append(cell::take(cells, 1)[0] != 0),
            Values::Fixed { width, bytes } => bytes.extend_from_slice(cell::take(cells, *width)),
            Values::Sized { ends, bytes } => {
                let length = cell::take_count(cells);
                bytes.extend_from_slice(cell::take(cells, length));
                ends.push(bytes.len());
            }
            Values::List { ends, items } => {
                items.push_items(tag, cells);
                ends.push(items.len());
            }
            Values::FixedList { items, .. } => items.push_items(tag, cells),
            Values::Struct(members) => {
                loop {
                    match cell::take_count(cells) {
                        END => break,
                        position => members[position].0.push(cells),
                    }
                }
                for (member, unset) in members {
                    if member.len() < self.nulls.len() {
                        member.push(&mut &unset[..]);
                    }
                }
            }
        }
    }

    fn push_items(&mut self, tag: u8, cells: &mut &[u8]) {
        let count = cell::take_count(cells);
        match &mut self.values {
            Values::Fixed { width, bytes } if tag == DENSE => {
                bytes.extend_from_slice(cell::take(cells, count * *width));
                self.nulls.append_n_non_nulls(count);
            }
            _ => (0..count).for_each(|_| self.push(cells)),
        }
    }

    fn push_null(&mut self) {
        self.nulls.append_null();
        match &mut self.values {
            Values::Bits(bits) => bits.append(false),
            Values::Fixed { width, bytes } => bytes.extend_zeros(*width),
            Values::Sized { ends, bytes } => ends.push(bytes.len()),
            Values::List { ends, items } => ends.push(items.len()),
            Values::FixedList { length, items } => (0..*length).for_each(|_| items.push_null()),
            Values::Struct(members) => members.iter_mut().for_each(|(member, _)| member.push_null()),
        }
    }

    /// The array of what was pushed, which leaves the column empty. Take it well before its size reaches 2 GiB.
    pub(super) fn take(&mut self) -> ArrayRef {
        make_array(self.take_data())
    }

    fn take_data(&mut self) -> ArrayData {
        let is_large = matches!(self.data_type, DataType::LargeUtf8 | DataType::LargeBinary | DataType::LargeList(_));
        let offsets = |ends: &mut Vec<usize>| {
            let offsets = [0].into_iter().chain(ends.drain(..));
            match is_large {
                true => Buffer::from_vec(offsets.map(|offset| offset as i64).collect()),
                false => Buffer::from_vec(offsets.map(|offset| offset as i32).collect()),
            }
        };
        let (buffers, children) = match &mut self.values {
            Values::Bits(bits) => (vec![bits.finish().into_inner()], vec![]),
            Values::Fixed { bytes, .. } => (vec![mem::take(bytes).into()], vec![]),
            Values::Sized { ends, bytes } => (vec![offsets(ends), Buffer::from_vec(mem::take(bytes))], vec![]),
            Values::List { ends, items } => (vec![offsets(ends)], vec![items.take_data()]),
            Values::FixedList { items, .. } => (vec![], vec![items.take_data()]),
            Values::Struct(members) => (vec![], members.iter_mut().map(|(member, _)| member.take_data()).collect()),
        };
        let data = ArrayData::builder(self.data_type.clone()).len(self.len()).nulls(self.nulls.finish());
        data.buffers(buffers).child_data(children).build().expect("the cells were written for this type")
    }
}
