//! Rows of a spreadsheet as requests: the header names the fields, and the schema types the cells.

mod cell;
mod number;
mod options;
mod time;

pub use options::{CellOptions, DateOrder, DecimalMark, UnknownColumns};

use super::json::{excerpt, push_string};
use super::suggest::{self, folded};
use crate::Status;
use cell::CellType;
use prost_reflect::{FieldDescriptor, Kind, MessageDescriptor};

const DEEPEST: usize = 32;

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
    members: Vec<Member>,
    /// Columns that must be empty, with the reason.
    unknown: Vec<(usize, Status)>,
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
        let mut columns = Self { members: Vec::new(), unknown: Vec::new(), options: options.clone() };
        for (index, name) in names.iter().map(|name| name.as_ref().trim()).enumerate() {
            if name.is_empty() {
                continue;
            }
            match (resolve(message, name, true), options.unknown_columns) {
                (Ok((path, cell)), _) => insert(&mut columns.members, &path, name, Content::Cell(index, cell))?,
                (Err(unknown), UnknownColumns::Refuse) => return Err(unknown),
                (Err(unknown), UnknownColumns::RefuseValues) => columns.unknown.push((index, unknown)),
                (Err(_), UnknownColumns::Ignore) => {}
            }
        }
        Ok(columns)
    }

    /// Whether a column called `name` would go into `message`, for telling a header from a title.
    #[doc(hidden)]
    pub fn is_field(message: &MessageDescriptor, name: &str) -> bool {
        resolve(message, name.trim(), false).is_ok()
    }

    /// One row as JSON for [`Json::encode`](super::Json::encode). An error names the column and the value.
    pub fn to_json(&self, cells: &[impl AsRef<str>]) -> Result<String, Status> {
        let cell = |index: usize| cells.get(index).map_or("", AsRef::as_ref);
        if let Some((_, unknown)) = self.unknown.iter().find(|(index, _)| !cell(*index).trim().is_empty()) {
            return Err(unknown.clone());
        }
        let mut json = String::with_capacity(128);
        self.object(&self.members, &cell, &mut json)?;
        Ok(json)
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
        for Member { key, column, content } in members {
            let start = out.len();
            out.push_str(if any { "," } else { "" });
            push_string(out, key);
            out.push(':');
            let is_set = match content {
                Content::Object(members) => self.object(members, cell, out)?,
                Content::Cell(index, kind) => kind.write(cell(*index), &self.options, out).map_err(|problem| {
                    Status::invalid_argument(format!("column `{column}`: \"{}\" {problem}", excerpt(cell(*index))))
                })?,
            };
            if !is_set {
                out.truncate(start);
            }
            any |= is_set;
        }
        out.push('}');
        Ok(any)
    }
}

/// The JSON keys that lead to a column's value, and its type.
fn resolve(message: &MessageDescriptor, column: &str, suggest: bool) -> Result<(Vec<String>, CellType), Status> {
    let unknown = |why: String| Status::invalid_argument(format!("unknown column `{}`: {why}", excerpt(column)));
    let (mut message, mut rest, mut path) = (message.clone(), column, Vec::new());
    while path.len() < DEEPEST {
        let (name, inner) = rest.split_once('.').map_or((rest, None), |(name, inner)| (name, Some(inner.trim())));
        let field = find_field(&message, name.trim()).ok_or_else(|| {
            let known = message.fields().filter(|_| suggest).map(|field| field.name().to_owned());
            unknown(format!("{} has no field `{}`{}", message.full_name(), excerpt(name), suggest::hint(name, known)))
        })?;
        path.push(field.json_name().to_owned());
        match (inner, field.kind()) {
            (None, _) if field.is_list() || field.is_map() => return Ok((path, CellType::Json)),
            (None, kind) => return Ok((path, CellType::of(&kind))),
            (Some(key), Kind::Message(entry)) if field.is_map() => {
                path.push(key.to_owned());
                return Ok((path, CellType::of(&entry.map_entry_value_field().kind())));
            }
            (Some(key), Kind::Message(nested))
                if !field.is_list() && nested.full_name() == "google.protobuf.Struct" =>
            {
                path.push(key.to_owned());
                return Ok((path, CellType::JsonOrText));
            }
            (Some(inner), Kind::Message(nested)) if !field.is_list() => (message, rest) = (nested, inner),
            (Some(_), _) if field.is_list() => {
                return Err(unknown(format!("the list `{name}` takes JSON in one column")));
            }
            (Some(_), _) => return Err(unknown(format!("`{name}` has no fields of its own"))),
        }
    }
    Err(unknown(format!("it is nested more than {DEEPEST} deep")))
}

/// The field spelled exactly so, or else the only one that differs just in case and word marks.
fn find_field(message: &MessageDescriptor, name: &str) -> Option<FieldDescriptor> {
    message.get_field_by_name(name).or_else(|| message.get_field_by_json_name(name)).or_else(|| {
        let name = folded(name);
        let mut alike =
            message.fields().filter(|field| folded(field.name()) == name || folded(field.json_name()) == name);
        alike.next().filter(|_| alike.next().is_none())
    })
}

fn insert(members: &mut Vec<Member>, path: &[String], column: &str, cell: Content) -> Result<(), Status> {
    let Some((key, inner)) = path.split_first() else { return Ok(()) };
    match members.iter_mut().find(|member| member.key == *key) {
        Some(Member { content: Content::Object(nested), .. }) if !inner.is_empty() => {
            insert(nested, inner, column, cell)
        }
        Some(Member { column: other, .. }) => {
            Err(Status::invalid_argument(format!("the columns `{other}` and `{column}` both set the field `{key}`")))
        }
        None => {
            let mut nested = Vec::new();
            let content = match inner {
                [] => cell,
                _ => insert(&mut nested, inner, column, cell).map(|()| Content::Object(nested))?,
            };
            members.push(Member { key: key.clone(), column: column.to_owned(), content });
            Ok(())
        }
    }
}
