//! A row whose cells are values and not text, as the request that its columns name.

use super::{Columns, Content, Member};
use crate::json::{Node, Tree, TreeEncoder, push_string};
use allcall_batch::Status;
use bytes::Bytes;
use std::borrow::Cow;

impl Columns {
    /// As [`has_value`](Self::has_value), for typed cells.
    #[doc(hidden)]
    pub fn has_typed_value(&self, cells: &[impl Tree]) -> bool {
        self.members.iter().any(|member| has_value(member, cells))
            || self.unknown.iter().any(|(index, ..)| is_set(cells, *index))
    }

    /// Encodes a row of typed `cells`, one for each column, over `base`. A null cell is unset.
    #[doc(hidden)]
    pub fn encode_typed<Cell: Tree>(
        &self,
        encoder: &mut TreeEncoder<'_>,
        cells: &[Cell],
        base: Option<&str>,
    ) -> Result<Bytes, Status> {
        if let Some((_, name, why)) = self.unknown.iter().find(|(index, ..)| is_set(cells, *index)) {
            return Err(why.status(name));
        }
        encoder.encode(&Fields { members: &self.members, cells }, base, Some(&self.options))
    }
}

/// The cells that go into one message.
struct Fields<'a, Cell> {
    members: &'a [Member],
    cells: &'a [Cell],
}

fn is_set(cells: &[impl Tree], index: usize) -> bool {
    cells.get(index).is_some_and(|cell| cell.node() != Node::Null)
}

fn has_value(member: &Member, cells: &[impl Tree]) -> bool {
    match &member.content {
        Content::Cell(index, _) => is_set(cells, *index),
        Content::Object(members) => members.iter().any(|member| has_value(member, cells)),
    }
}

impl<Cell: Tree> Tree for Fields<'_, Cell> {
    fn node(&self) -> Node<'_> {
        Node::Object
    }

    fn parts(&self, visit: &mut dyn FnMut(&str, &dyn Tree) -> bool) {
        self.members.iter().filter(|member| has_value(member, self.cells)).all(|member| match &member.content {
            Content::Cell(index, _) => visit(&member.key, &self.cells[*index]),
            Content::Object(members) => visit(&member.key, &Fields { members, cells: self.cells }),
        });
    }

    fn json(&self) -> Cow<'_, str> {
        let mut json = "{".to_owned();
        self.parts(&mut |name, part| {
            json.push_str(if json.len() > 1 { "," } else { "" });
            push_string(&mut json, name);
            json.extend([":", &part.json()]);
            true
        });
        (json + "}").into()
    }
}
