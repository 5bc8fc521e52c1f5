//! Arrays and objects, which keep count of their size and depth so that a run can bound both.

use super::{Text, Type, Val};
use allcall_schema::folded_name;
use indexmap::IndexMap;
use std::mem;

#[derive(Clone, Copy, Default)]
struct Extent {
    size: usize,
    /// The greatest depth that a part has ever had.
    inner_depth: usize,
}

impl Extent {
    fn add(&mut self, part: &Val) {
        self.size = self.size.saturating_add(part.size());
        self.inner_depth = self.inner_depth.max(part.depth());
    }

    fn remove(&mut self, part: &Val) {
        self.size = self.size.saturating_sub(part.size());
    }

    fn replace(&mut self, place: &mut Val, new: Val) -> Val {
        self.remove(place);
        self.add(&new);
        mem::replace(place, new)
    }
}

#[derive(Clone, Default)]
pub(crate) struct Array {
    items: Vec<Val>,
    extent: Extent,
    /// In an example, the one element stands for the element at any index.
    pub(super) is_example: bool,
}

impl Array {
    pub(crate) fn with_capacity(capacity: usize) -> Self {
        Self { items: Vec::with_capacity(capacity), ..Self::default() }
    }

    pub(crate) fn example(element: Val) -> Self {
        let mut array = Self { is_example: true, ..Self::default() };
        array.push(element);
        array
    }

    pub(crate) fn items(&self) -> &[Val] {
        &self.items
    }

    pub(super) fn size(&self) -> usize {
        self.extent.size
    }

    pub(super) fn depth(&self) -> usize {
        self.extent.inner_depth + 1
    }

    pub(crate) fn push(&mut self, item: Val) {
        self.extent.add(&item);
        self.items.push(item);
    }

    pub(super) fn replace(&mut self, index: usize, item: Val) -> Val {
        self.extent.replace(&mut self.items[index], item)
    }

    pub(super) fn remove(&mut self, index: usize) {
        self.extent.remove(&self.items.remove(index));
    }
}

/// Members keep the order in which they were added.
#[derive(Clone, Default)]
pub(crate) struct Object {
    members: IndexMap<Text, Val>,
    extent: Extent,
    /// The type of the message that this was made from. Its fields are still found by either spelling.
    pub(super) of_type: Option<Type>,
    /// Whether this is a table's row, in which a name that is no column is an error.
    pub(crate) is_row: bool,
    /// Whether this stands for a cell that has no value. Its one member is the cause.
    pub(crate) is_unreadable: bool,
    /// In an example of a map, the one value stands for the value of any key.
    pub(super) is_example: bool,
}

impl Object {
    pub(crate) fn members(&self) -> &IndexMap<Text, Val> {
        &self.members
    }

    pub(super) fn size(&self) -> usize {
        self.extent.size
    }

    pub(super) fn depth(&self) -> usize {
        self.extent.inner_depth + 1
    }

    pub(super) fn insert(&mut self, key: Text, value: Val) {
        if let Some(place) = self.members.get_mut(&key) {
            self.extent.replace(place, value);
        } else {
            self.extent.size = self.extent.size.saturating_add(key.len());
            self.extent.add(&value);
            self.members.insert(key, value);
        }
    }

    /// Takes a member's value and leaves null in its place, so that the value can be changed without a copy.
    pub(super) fn take(&mut self, key: &[u8]) -> Option<Val> {
        Some(self.extent.replace(self.members.get_mut(key)?, Val::Null))
    }

    pub(super) fn remove(&mut self, key: &[u8]) {
        if let Some(value) = self.members.shift_remove(key) {
            self.extent.size = self.extent.size.saturating_sub(key.len());
            self.extent.remove(&value);
        }
    }

    /// The key under which `name` is kept: for a field, the name as it is printed.
    pub(crate) fn key(&self, name: &Text) -> Text {
        match self.of_type.as_ref().and_then(|of_type| of_type.field(name)) {
            Some(field) if field.name.as_bytes() != &name[..] => field.name.as_str().into(),
            None if self.is_row && !self.members.contains_key(name) => self.column_like(name).unwrap_or(name).clone(),
            _ => name.clone(),
        }
    }

    /// The only column whose name differs from `name` just in letter case and the marks between its words.
    fn column_like(&self, name: &Text) -> Option<&Text> {
        let folded = folded_name(&name.lossy());
        let mut alike = self.members.keys().filter(|column| folded_name(&column.lossy()) == folded);
        alike.next().filter(|_| alike.next().is_none())
    }
}

impl FromIterator<(Text, Val)> for Object {
    fn from_iter<I: IntoIterator<Item = (Text, Val)>>(members: I) -> Self {
        let mut object = Self::default();
        for (key, value) in members {
            object.insert(key, value);
        }
        object
    }
}
