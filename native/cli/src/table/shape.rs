//! A header's columns, and whether requests may be made from them.

use super::Setup;
use super::header::Header;
use super::records::Broken;
use super::role::Role;
use allcall::Status;
use allcall::schema::{Columns, FieldFinder, MessageDescriptor, UnknownColumns};
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, PoisonError};

const NO_HEADER: &str = "(the first row must name the columns)";
const UNCONFIRMED: &str = "this line was taken as the header before the schema was known, and the schema does not \
    confirm it; run again now that a server is up, or give --proto, or take out the lines above the header";

/// What all the rows of a file share.
pub(super) struct Shape {
    pub(super) setup: Setup,
    pub(super) header: Header,
    pub(super) roles: Vec<Role>,
    /// The header's names, with a number after each that repeats.
    pub(super) keys: Vec<String>,
    /// By the request's type, since each row may have its own method.
    columns: Mutex<HashMap<String, Result<Arc<Columns>, Status>>>,
}

impl Shape {
    /// Checks the header as far as `setup` allows.
    pub(super) fn new(mut header: Header, setup: Setup) -> Result<Self, Status> {
        if setup.request.is_some() || setup.is_raw {
            header.sample = Vec::new();
        }
        let roles = header.names.iter().map(|name| setup.role(name)).collect();
        let shape = Self { roles, keys: distinct(&header.names), header, setup, columns: Mutex::default() };
        for single in [Role::Address, Role::Method, Role::Request] {
            if shape.roles.iter().filter(|role| **role == single).count() > 1 {
                return Err(shape.refusal(format!("two columns are named `{single:?}`").to_lowercase()));
            }
        }
        match &shape.setup.request {
            Some(message) if !shape.methods_vary() => shape.check(message)?,
            None if shape.setup.is_raw => shape.check_raw()?,
            _ => {}
        }
        Ok(shape)
    }

    /// Makes the checks that had to wait for the schema.
    pub(super) fn confirm(&self, message: &MessageDescriptor) -> Result<(), Status> {
        if self.setup.request.is_some() || self.methods_vary() {
            return Ok(());
        }
        let setup = Setup { request: Some(message.clone()), ..self.setup.clone() };
        let has_same_roles = self.header.names.iter().zip(&self.roles).all(|(name, role)| setup.role(name) == *role);
        match setup.with_clues(|clues| self.header.is_confirmed_by(clues)) {
            Some(true) if has_same_roles => self.check(message),
            None if has_same_roles && !setup.args.ignore_unknown_columns => {
                self.check(message).and_then(|()| Err(self.refusal(UNCONFIRMED.into())))
            }
            _ => Err(self.refusal(UNCONFIRMED.into())),
        }
    }

    pub(super) fn columns(&self, message: &MessageDescriptor) -> Result<Arc<Columns>, Status> {
        let mut known = self.columns.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(columns) = known.get(message.full_name()) {
            return columns.clone();
        }
        let paths: Vec<&str> =
            self.roles.iter().map(|role| if let Role::Field(path) = role { path } else { "" }).collect();
        let options = self.setup.args.cell_options(self.header.dialect.separator);
        let columns = Columns::new(message, &paths, &options.unknown_columns(self.unknown(message))).map(Arc::new);
        known.insert(message.full_name().to_owned(), columns.clone());
        columns
    }

    fn unknown(&self, message: &MessageDescriptor) -> UnknownColumns {
        let needs_no_column = self.names_calls() && (self.setup.has_data || message.fields().len() == 0);
        match self.setup.args.ignore_unknown_columns {
            // To ignore every column would be to send empty requests.
            true if needs_no_column || self.gives_requests(message) => UnknownColumns::Ignore,
            _ if self.methods_vary() => UnknownColumns::RefuseValues,
            _ => UnknownColumns::Refuse,
        }
    }

    fn check(&self, message: &MessageDescriptor) -> Result<(), Status> {
        let Err(error) = self.columns(message) else { return Ok(()) };
        let hint = match (self.gives_requests(message), self.names_calls()) {
            (false, false) => NO_HEADER,
            (false, true) => "(no column names a field; for empty requests, give --ignore-unknown-columns -d '{}')",
            _ if error.message().starts_with("unknown") => "(--ignore-unknown-columns passes over it)",
            _ => "",
        };
        Err(self.refusal(format!("{} {hint}", error.message()).trim_end().to_owned()))
    }

    /// Without a schema, any other name could be a request that has no header above it.
    fn check_raw(&self) -> Result<(), Status> {
        let may_ignore = self.names_calls() && self.setup.has_data && self.setup.args.ignore_unknown_columns;
        let has_others = self.roles.iter().any(|role| matches!(role, Role::Field(_)));
        if !has_others || may_ignore || self.roles.contains(&Role::Request) {
            return Ok(());
        }
        Err(self.refusal(format!("with --raw, the requests are base64 in a column named `request` {NO_HEADER}")))
    }

    fn methods_vary(&self) -> bool {
        self.roles.contains(&Role::Method)
    }

    /// Whether a column gives a part of the call other than its request.
    fn names_calls(&self) -> bool {
        self.roles.iter().any(|role| matches!(role, Role::Address | Role::Method) || role.is_metadata())
    }

    fn gives_requests(&self, message: &MessageDescriptor) -> bool {
        self.roles.iter().any(|role| match role {
            Role::Field(path) => FieldFinder::new(message).is_field(path),
            role => *role == Role::Request,
        })
    }

    fn refusal(&self, cause: String) -> Status {
        self.setup.located(Broken { line: self.header.line, cause })
    }
}

/// `note`, `note_2`.
fn distinct(names: &[String]) -> Vec<String> {
    let given: HashSet<&String> = names.iter().collect();
    let mut numbers = HashMap::new();
    let key = |name: &String| {
        let number = numbers.entry(name.clone()).or_insert(0);
        loop {
            *number += 1;
            match format!("{name}_{number}") {
                _ if *number == 1 => return name.clone(),
                numbered if !given.contains(&numbered) => return numbered,
                _ => {}
            }
        }
    };
    names.iter().map(key).collect()
}
