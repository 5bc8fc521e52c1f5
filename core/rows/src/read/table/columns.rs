//! A header's columns, and whether requests may be made from them.

use super::header::Header;
use super::role::{Role, Roles};
use crate::read::json_call::check_not_misspelt;
use crate::read::{Broken, Layout, Setup, names};
use allcall_batch::{Hint, Status, support::lock};
use allcall_schema::{CellOptions, Columns, DecimalMark, FieldFinder, MessageDescriptor, UnknownColumns};
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

const NO_HEADER: &str = "(the first row must name the columns)";
const UNCONFIRMED: &str = "this line was taken as the header before the schema was known, and the schema does not \
    confirm it; run again now that a server is up, or take out the lines above the header";

/// What all the rows of a table share.
pub(in crate::read) struct TableColumns {
    pub(super) setup: Arc<Setup>,
    pub(super) header: Header,
    pub(super) roles: Vec<Role>,
    /// The header's names, with a number after each that repeats.
    pub(super) keys: Vec<String>,
    /// How many cells a row must have: the columns up to the last that has a name.
    pub(super) width: usize,
    /// The positions of the columns that are not fields or unnamed.
    pub(super) call_columns: Vec<usize>,
    pub(super) has_fields: bool,
    pub(super) cell_options: CellOptions,
    /// By the name of the request's type, since each row may have its own method.
    fields: Mutex<HashMap<String, Result<Arc<Columns>, Status>>>,
}

impl TableColumns {
    /// The columns of a table that has their names apart from its rows.
    #[cfg(feature = "arrow")]
    pub(in crate::read) fn named(names: Vec<String>, setup: Arc<Setup>) -> Result<Self, Status> {
        Self::new(Header::named(names), setup)
    }

    /// Checks the header as far as `setup` allows.
    pub(super) fn new(mut header: Header, setup: Arc<Setup>) -> Result<Self, Status> {
        if setup.request.is_some() || setup.is_raw {
            // It is only needed to confirm the header when the schema comes late.
            header.sample = Vec::new();
        }
        let by_name = Roles::new(&setup);
        let roles = Vec::from_iter(header.names.iter().map(|name| by_name.of(name)));
        let options = &setup.options;
        // Spreadsheets write semicolons where the comma is taken, as the decimal mark.
        let usual_mark = if header.dialect.separator == b';' { DecimalMark::Unknown } else { DecimalMark::default() };
        let columns = Self {
            cell_options: CellOptions::new()
                .decimal_mark(options.decimal_mark.unwrap_or(usual_mark))
                .date_order(options.date_order)
                .utc_offset(options.utc_offset),
            keys: distinct(&header.names),
            width: roles.iter().rposition(|role| *role != Role::Unnamed).map_or(0, |last| last + 1),
            call_columns: (0..roles.len()).filter(|&at| !matches!(roles[at], Role::Field(_) | Role::Unnamed)).collect(),
            has_fields: roles.iter().any(|role| matches!(role, Role::Field(_))),
            roles,
            header,
            setup: setup.clone(),
            fields: Mutex::default(),
        };
        for (single, name) in [(Role::Address, "address"), (Role::Method, "method"), (Role::Request, "request")] {
            if columns.roles.iter().filter(|role| **role == single).count() > 1 {
                return Err(columns.refusal(Status::invalid_argument(format!("two columns are named `{name}`"))));
            }
        }
        let Setup { options, request, is_raw, .. } = &*columns.setup;
        if options.layout == Layout::Calls && options.ignores_unknown_columns && (request.is_some() || *is_raw) {
            let has = |part: &str| columns.roles.contains(&by_name.of(part));
            let mut unknown = columns.header.names.iter().filter(|name| !by_name.is_known(name));
            unknown.try_for_each(|name| check_not_misspelt(name, has)).map_err(|error| columns.refusal(error))?;
        }
        match &columns.setup.request {
            Some(message) if !columns.methods_vary() => columns.check(message)?,
            None if columns.setup.is_raw => columns.check_raw()?,
            _ => {}
        }
        Ok(columns)
    }

    /// Makes the checks that had to wait for the schema.
    pub(super) fn confirm(&self, message: &MessageDescriptor) -> Result<(), Status> {
        if self.setup.request.is_some() || self.setup.map.is_some() || self.methods_vary() {
            return Ok(());
        }
        let setup = Setup { request: Some(message.clone()), ..Setup::clone(&self.setup) };
        let roles = Roles::new(&setup);
        let has_same_roles = self.header.names.iter().zip(&self.roles).all(|(name, role)| roles.of(name) == *role);
        match roles.with_clues(|clues| self.header.is_confirmed_by(clues)) {
            Some(true) if has_same_roles => return self.check(message),
            // An unknown column is the likelier fault, and its message says more.
            None if has_same_roles && !setup.options.ignores_unknown_columns => self.check(message)?,
            _ => {}
        }
        Err(self.refusal(Status::invalid_argument(UNCONFIRMED).with_hint(Hint::GiveSchema)))
    }

    /// How the cells go into the fields of `message`.
    pub(super) fn fields(&self, message: &MessageDescriptor) -> Result<Arc<Columns>, Status> {
        let mut known = lock(&self.fields);
        if let Some(columns) = known.get(message.full_name()) {
            return columns.clone();
        }
        // A column that is only kept is passed over, unless the requests would then be empty.
        let may_pass_over = self.setup.has_request || message.fields().len() == 0 || self.gives_requests(message);
        let mut fields = FieldFinder::new(message);
        let paths = Vec::from_iter(self.roles.iter().zip(&self.keys).map(|(role, key)| match role {
            Role::Field(path) if may_pass_over && names::is_among(key, &self.setup.kept) && !fields.is_field(path) => {
                ""
            }
            Role::Field(path) => path,
            _ => "",
        }));
        let columns = Columns::new(message, &paths, &self.options_for(message)).map(Arc::new);
        known.insert(message.full_name().to_owned(), columns.clone());
        columns
    }

    fn options_for(&self, message: &MessageDescriptor) -> CellOptions {
        let options = &self.setup.options;
        let needs_no_column = self.names_calls() && (self.setup.has_request || message.fields().len() == 0);
        let unknown = match options.ignores_unknown_columns {
            // To ignore every column would be to send empty requests.
            true if needs_no_column || self.gives_requests(message) => UnknownColumns::Ignore,
            _ if self.methods_vary() => UnknownColumns::RefuseValues,
            _ => UnknownColumns::Refuse,
        };
        self.cell_options.clone().unknown_columns(unknown)
    }

    fn check(&self, message: &MessageDescriptor) -> Result<(), Status> {
        let Err(error) = self.fields(message) else { return Ok(()) };
        let remarked = |remark| Status::invalid_argument(format!("{} {remark}", error.message()));
        Err(self.refusal(match (self.gives_requests(message), self.names_calls()) {
            (false, false) if self.header.line == 0 => {
                remarked("(no column names a field)").with_hint(Hint::MapColumns)
            }
            (false, false) => remarked("(no column names a field, and the first row must name the columns)")
                .with_hint(Hint::MapColumns),
            (false, true) => remarked("(no column names a field)").with_hint(Hint::SendEmptyRequests),
            (true, _) => error,
        }))
    }

    /// Without a schema, any name but `request` could itself be a request, in a file that has no header.
    fn check_raw(&self) -> Result<(), Status> {
        let may_ignore = self.names_calls() && self.setup.has_request && self.setup.options.ignores_unknown_columns;
        if !self.has_fields || may_ignore || self.roles.contains(&Role::Request) {
            return Ok(());
        }
        let cause = match self.header.line {
            0 => "the requests are bytes or base64 in a column named `request`".to_owned(),
            _ => format!("the requests are base64 in a column named `request` {NO_HEADER}"),
        };
        Err(self.refusal(Status::invalid_argument(cause).with_hint(Hint::RawRequests)))
    }

    fn methods_vary(&self) -> bool {
        self.roles.contains(&Role::Method)
    }

    /// Whether a column gives a part of the call other than its request.
    fn names_calls(&self) -> bool {
        self.call_columns.iter().any(|&at| self.roles[at] != Role::Request)
    }

    fn gives_requests(&self, message: &MessageDescriptor) -> bool {
        let mut fields = FieldFinder::new(message);
        self.roles.iter().any(|role| match role {
            Role::Field(path) => fields.is_field(path),
            role => *role == Role::Request,
        })
    }

    fn refusal(&self, cause: Status) -> Status {
        self.setup.located(Broken { line: self.header.line, cause })
    }
}

/// Numbers the names that repeat, as in `note`, `note_2`, and passes over numbers that give another column's name.
fn distinct(names: &[String]) -> Vec<String> {
    let given: HashSet<&String> = names.iter().collect();
    let mut numbers = HashMap::new();
    let key = |name: &String| {
        let number = numbers.entry(name.clone()).or_insert(0);
        loop {
            *number += 1;
            if *number == 1 {
                return name.clone();
            }
            let numbered = format!("{name}_{number}");
            if !given.contains(&numbered) {
                return numbered;
            }
        }
    };
    names.iter().map(key).collect()
}
