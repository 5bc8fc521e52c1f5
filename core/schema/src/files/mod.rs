//! The descriptor files of a schema, as they really come: in any order, twice, or with gaps.

mod built_in;
mod editions;
mod link;
mod read;
mod symbols;
mod syntax;

pub(super) use read::{is_full_name, read};
pub(super) use syntax::{has_presence, is_closed};

use crate::json::Plans;
use allcall_batch::{Hint, Status};
use link::Linked;
use prost::Message;
use prost_reflect::prost_types::{FileDescriptorProto, FileDescriptorSet};
use prost_reflect::{DescriptorError, DescriptorPool};
use std::collections::HashSet;
use std::sync::Arc;

/// Each added file makes a new pool, and the descriptors that callers hold are of the older ones.
const MOST_PLANNED_POOLS: usize = 256;

pub(super) struct Files {
    added: Vec<FileDescriptorProto>,
    linked: Linked,
    /// The plans for each pool whose messages have been converted, the latest last.
    plans: Vec<Arc<Plans>>,
    warned_of: HashSet<String>,
    warnings: Vec<String>,
    /// The types of the replies that have had a warning: of enum values, and of fields.
    replies_warned_of: [HashSet<String>; 2],
    reply_warnings: Vec<String>,
}

impl Files {
    pub(super) fn new() -> Self {
        let linked = link::link(&[]).expect("the built-in files are valid");
        Self {
            added: Vec::new(),
            linked,
            plans: Vec::new(),
            warned_of: HashSet::new(),
            warnings: Vec::new(),
            replies_warned_of: Default::default(),
            reply_warnings: Vec::new(),
        }
    }

    pub(super) fn add_set(&mut self, set: &[u8]) -> Result<(), Status> {
        #[derive(Message)]
        struct Set {
            #[prost(bytes = "vec", repeated, tag = "1")]
            files: Vec<Vec<u8>>,
        }
        let encoded = Set::decode(set).map(|set| set.files).unwrap_or_default();
        if encoded.is_empty() {
            return Err(Status::invalid_argument(
                "not a binary FileDescriptorSet, as written by `protoc --descriptor_set_out` or `buf build`",
            ));
        }
        let files: Vec<_> = encoded.iter().filter_map(|file| read(file).transpose()).collect::<Result<_, _>>()?;
        self.add(files).map_err(|error| describe(&error))
    }

    /// Adds what a server sent. An invalid file counts as absent, since it may only supply options.
    pub(super) fn add_reflected(&mut self, mut files: Vec<FileDescriptorProto>, symbol: &str) -> Result<(), Status> {
        const MOST_INVALID: usize = 8;
        let mut invalid = Vec::new();
        while let Err(error) = self.add(files.clone()) {
            invalid.push(describe(&error));
            match files.iter().position(|file| Some(file.name()) == error.file()) {
                Some(position) if invalid.len() < MOST_INVALID => drop(files.remove(position)),
                _ => break,
            }
        }
        if self.defines(symbol) {
            self.warnings.extend(invalid.iter().map(|status| status.message().to_owned()));
            return Ok(());
        }
        let undefined = || Status::invalid_argument(format!("the files that the server sent do not define `{symbol}`"));
        Err(invalid.into_iter().next().unwrap_or_else(undefined))
    }

    fn add(&mut self, files: Vec<FileDescriptorProto>) -> Result<(), DescriptorError> {
        let before = self.added.len();
        for file in files {
            if !self.added.contains(&file) {
                self.added.push(file);
            }
        }
        if self.added.len() == before {
            return Ok(());
        }
        self.linked = link::link(&self.added).inspect_err(|_| self.added.truncate(before))?;
        // Plans keep their pool alive. Those that are still needed are soon made again.
        self.plans.clear();
        self.warn_of_absent_imports();
        Ok(())
    }

    fn warn_of_absent_imports(&mut self) {
        let fresh: Vec<_> = self.linked.absent.iter().filter(|&name| self.warned_of.insert(name.clone())).collect();
        if !fresh.is_empty() {
            let effect = match self.linked.incomplete.is_empty() {
                true => "no message needs them",
                false => "methods that need their types cannot be called",
            };
            self.warnings.push(format!("imports not found: {}; {effect}", listed(fresh)));
        }
    }

    pub(super) fn take_warnings(&mut self) -> Vec<String> {
        let mut warnings = std::mem::take(&mut self.warnings);
        warnings.append(&mut self.reply_warnings);
        warnings
    }

    /// Adds a warning of what the schema lacks for replies of one type, unless they have had it.
    pub(super) fn warn_of_reply(&mut self, type_name: &str, is_field: bool, warning: impl FnOnce() -> String) {
        let warned_of = &mut self.replies_warned_of[usize::from(is_field)];
        if !warned_of.contains(type_name) {
            warned_of.insert(type_name.to_owned());
            self.reply_warnings.push(warning());
        }
    }

    pub(super) fn pool(&self) -> &DescriptorPool {
        &self.linked.pool
    }

    pub(super) fn plans(&mut self, pool: &DescriptorPool) -> Arc<Plans> {
        if let Some(plans) = self.plans.iter().rfind(|plans| plans.pool == *pool) {
            return plans.clone();
        }
        if self.plans.len() == MOST_PLANNED_POOLS {
            self.plans.remove(0);
        }
        let plans = Arc::new(Plans::new(pool));
        self.plans.push(plans.clone());
        plans
    }

    pub(super) fn has_file(&self, name: &str) -> bool {
        self.pool().get_file_by_name(name).is_some()
    }

    pub(super) fn defines(&self, name: &str) -> bool {
        let pool = self.pool();
        pool.get_service_by_name(name).is_some()
            || pool.get_message_by_name(name).is_some()
            || pool.get_enum_by_name(name).is_some()
    }

    /// Fails for a message or method that needs, at any depth, a type that no file defines.
    pub(super) fn check_complete(&self, name: &str) -> Result<(), Status> {
        match self.linked.incomplete.get(name) {
            Some(gap) => Err(Status::invalid_argument(format!("`{name}` needs {}", gap.missing))
                .with_hint(gap.is_import.then_some(Hint::GiveImport))),
            None => Ok(()),
        }
    }

    /// The services that are not built in.
    pub(super) fn services(&self) -> Vec<String> {
        let of_file = |file: &FileDescriptorProto| -> Vec<String> {
            file.service.iter().map(|service| symbols::join(file.package(), service.name())).collect()
        };
        self.added.iter().flat_map(of_file).collect()
    }

    pub(super) fn encode(&self) -> Vec<u8> {
        let file = if self.added.is_empty() { built_in::fallbacks() } else { self.added.clone() };
        FileDescriptorSet { file }.encode_to_vec()
    }
}

fn listed<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    names.into_iter().map(|name| format!("`{}`", name.escape_debug())).collect::<Vec<_>>().join(", ")
}

fn describe(error: &DescriptorError) -> Status {
    let file = error.file().unwrap_or("the schema").escape_debug();
    let line = error.line().map(|line| format!(":{}", line.saturating_add(1))).unwrap_or_default();
    Status::invalid_argument(format!("{file}{line}: {error}"))
}
