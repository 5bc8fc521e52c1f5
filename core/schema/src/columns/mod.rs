//! Rows of a spreadsheet as requests: the header names the fields, and the schema types the cells.

mod array;
mod cell;
mod duration;
mod encode;
mod fields;
mod number;
mod options;
mod time;
mod typed;

pub(crate) use cell::cell_json;
pub use cell::{bool_of_cell, number_of_cell};
pub use fields::FieldFinder;
pub use options::{CellOptions, DateOrder, DecimalMark, UnknownColumns};

use super::json::{excerpt, push_string};
use allcall_batch::{Hint, Status};
use cell::CellType;
use fields::Unknown;
use prost_reflect::MessageDescriptor;
use std::collections::HashMap;

/// The meaning of a table's columns for one type of request.
///
/// A column names a field in either spelling and any letter case, with dots for nested fields and
/// map keys. A cell holds JSON for a list, a map or a whole message. An empty cell is unset.
///
/// ```
/// use allcall_core::schema::{CellOptions, Columns, Schema};
///
/// let message = Schema::new().message("google.rpc.ErrorInfo")?;
/// let columns = Columns::new(&message, &["Reason", "domain", "metadata.zone"], &CellOptions::new())?;
/// assert_eq!(columns.to_json(&["007", "", "b"])?, r#"{"reason":"007","metadata":{"zone":"b"}}"#);
/// # Ok::<(), allcall_core::Status>(())
/// ```
#[derive(Clone, Debug)]
pub struct Columns {
    message: MessageDescriptor,
    members: Vec<Member>,
    /// The columns that must be empty, with their names and the reason.
    unknown: Vec<(usize, String, Unknown)>,
    options: CellOptions,
}

#[derive(Clone, Debug)]
struct Member {
    key: String,
    /// The first column that goes into this member.
    column: String,
    content: Content,
}

#[derive(Clone, Debug)]
enum Content {
    Cell(usize, CellType),
    Object(Vec<Member>),
}

impl Columns {
    /// Matches a header's `names` to the fields of `message`. A column with an empty name is passed over.
    pub fn new(message: &MessageDescriptor, names: &[impl AsRef<str>], options: &CellOptions) -> Result<Self, Status> {
        let (mut finder, mut tree, mut unknown) = (FieldFinder::new(message), Tree::default(), Vec::new());
        for (index, name) in names.iter().map(|name| name.as_ref().trim()).enumerate() {
            if name.is_empty() {
                continue;
            }
            match (finder.resolve(name), options.unknown_columns) {
                (Ok((path, cell)), _) => tree.insert(&path, name, Content::Cell(index, cell))?,
                (Err(why), UnknownColumns::Refuse) => {
                    return Err(why.status(name).with_hint(Hint::IgnoreUnknownColumns));
                }
                (Err(why), UnknownColumns::RefuseValues) => unknown.push((index, name.to_owned(), why)),
                (Err(_), UnknownColumns::Ignore) => {}
            }
        }
        Ok(Self { message: message.clone(), members: tree.members, unknown, options: options.clone() })
    }

    /// One row as JSON for [`Json::encode`](super::Json::encode). An error names the column and the value.
    pub fn to_json(&self, cells: &[impl AsRef<str>]) -> Result<String, Status> {
        let cell = |index: usize| cells.get(index).map_or("", AsRef::as_ref);
        self.check_unknown(&cell)?;
        let mut json = String::with_capacity(cells.iter().map(|cell| cell.as_ref().len() + 16).sum());
        self.object(&self.members, &cell, &mut json)?;
        Ok(json)
    }

    /// Whether any cell of a row sets a field, or must be empty and is not.
    pub fn has_value(&self, cells: &[impl AsRef<str>]) -> bool {
        let cell = |index: usize| cells.get(index).map_or("", AsRef::as_ref);
        has_value(&self.members, &cell) || self.check_unknown(&cell).is_err()
    }

    pub(crate) fn message(&self) -> &MessageDescriptor {
        &self.message
    }

    fn check_unknown<'a>(&self, cell: &impl Fn(usize) -> &'a str) -> Result<(), Status> {
        match self.unknown.iter().find(|(index, ..)| !cell(*index).trim().is_empty()) {
            Some((_, name, why)) => Err(why.status(name)),
            None => Ok(()),
        }
    }

    /// Appends the JSON of a member's value, and tells whether it has one.
    fn value<'a>(&self, member: &Member, cell: &impl Fn(usize) -> &'a str, out: &mut String) -> Result<bool, Status> {
        match &member.content {
            Content::Object(members) => self.object(members, cell, out),
            Content::Cell(index, kind) => kind.write(cell(*index), &self.options, out).map_err(|problem| {
                let message =
                    format!("column `{}`: \"{}\" {}", member.column, excerpt(cell(*index)), problem.message());
                problem.with_message(message)
            }),
        }
    }

    /// Tells whether any member was set.
    fn object<'a>(
        &self,
        members: &[Member],
        cell: &impl Fn(usize) -> &'a str,
        out: &mut String,
    ) -> Result<bool, Status> {
        let mut any = false;
        out.push('{');
        for member in members {
            let start = out.len();
            out.push_str(if any { "," } else { "" });
            push_string(out, &member.key);
            out.push(':');
            let is_set = self.value(member, cell, out)?;
            if !is_set {
                out.truncate(start);
            }
            any |= is_set;
        }
        out.push('}');
        Ok(any)
    }
}

fn has_value<'a>(members: &[Member], cell: &impl Fn(usize) -> &'a str) -> bool {
    members.iter().any(|member| match &member.content {
        Content::Cell(index, kind) => kind.content(cell(*index)).is_some(),
        Content::Object(members) => has_value(members, cell),
    })
}

/// Gathers the columns into a tree of members.
#[derive(Default)]
struct Tree {
    members: Vec<Member>,
    /// The position of each member among its siblings, by the keys that lead to it.
    positions: HashMap<Vec<String>, usize>,
}

impl Tree {
    fn insert(&mut self, path: &[String], column: &str, cell: Content) -> Result<(), Status> {
        let mut members = &mut self.members;
        for (depth, key) in (1..).zip(path) {
            let is_last = depth == path.len();
            let position = *self.positions.entry(path[..depth].to_vec()).or_insert(members.len());
            if position == members.len() {
                let content = if is_last { cell.clone() } else { Content::Object(Vec::new()) };
                members.push(Member { key: key.clone(), column: column.to_owned(), content });
                if is_last {
                    break;
                }
            }
            match &mut members[position] {
                Member { content: Content::Object(nested), .. } if !is_last => members = nested,
                Member { column: other, .. } => {
                    let message = format!("the columns `{other}` and `{column}` both set the field `{key}`");
                    return Err(Status::invalid_argument(message));
                }
            }
        }
        Ok(())
    }
}
