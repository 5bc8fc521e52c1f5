//! The descriptor files of a schema, as they really come: in any order, twice, or with gaps.

mod built_in;
mod editions;
mod export;
mod link;
mod read;
mod symbols;
mod syntax;

pub(super) use built_in::is_protobufs_own;
pub(super) use editions::check_edition;
pub(super) use read::{File, is_full_name, read};
pub(super) use symbols::join;
pub use syntax::has_presence;
pub(super) use syntax::{is_closed, json_names};

use crate::json::Plans;
use allcall_batch::{Hint, Status};
use link::Linked;
use prost::Message;
use prost_reflect::prost_types::FileDescriptorSet;
use prost_reflect::{DescriptorError, DescriptorPool, MethodDescriptor};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, LazyLock, Mutex};

/// Each added file makes a new pool, and the descriptors that callers hold are of the older ones.
const MOST_PLANNED_POOLS: usize = 256;

/// Linked when a schema is first used before anything is added to it.
static BUILT_IN: LazyLock<Linked> = LazyLock::new(|| link::link(&[]).expect("the built-in files are valid"));

/// The name of a file that a server sent, and why it cannot be used.
pub(super) type Invalid = (String, Status);

#[derive(Default)]
pub(super) struct Files {
    added: Vec<File>,
    /// `None` until a file is added.
    linked: Option<Linked>,
    invalid: BTreeMap<String, Status>,
    /// The short names for which a server's services have been added.
    expanded: HashSet<String>,
    /// Methods that only some servers have, by their paths, and the files of the latest.
    elsewhere: HashMap<String, MethodDescriptor>,
    version_with_more_methods: Option<Arc<Mutex<Files>>>,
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
        Self::default()
    }

    fn linked(&self) -> &Linked {
        self.linked.as_ref().unwrap_or_else(|| &BUILT_IN)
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
        let files = encoded.into_iter().filter_map(|file| read(file).transpose()).collect::<Result<_, _>>();
        self.add(files.map_err(|(_, status)| status)?).map_err(|error| describe(&error))
    }

    /// Adds what a server sent. An invalid file counts as absent, since it may only supply options.
    pub(super) fn add_reflected(
        &mut self,
        mut files: Vec<File>,
        unread: &[Invalid],
        symbol: &str,
    ) -> Result<(), Status> {
        const MOST_INVALID: usize = 8;
        let mut invalid = Vec::new();
        while let Err(error) = self.add(files.clone()) {
            invalid.push((error.file().unwrap_or_default().to_owned(), describe(&error)));
            match files.iter().position(|file| Some(file.descriptor.name()) == error.file()) {
                Some(position) if invalid.len() < MOST_INVALID => drop(files.remove(position)),
                _ => break,
            }
        }
        if self.defines(symbol) {
            self.warnings.extend(invalid.iter().map(|(_, status)| status.message().to_owned()));
            self.invalid.extend(invalid.into_iter().chain(unread.iter().cloned()));
            return Ok(());
        }
        let undefined = || Status::invalid_argument(format!("the files that the server sent do not define `{symbol}`"));
        Err(invalid.into_iter().next().map_or_else(undefined, |(_, status)| status))
    }

    /// Adds the files of `other` that these lack, unless they clash.
    pub(super) fn fill_from(&mut self, other: &Self) {
        let lacking = other.added.iter().filter(|file| !self.has_file(file.descriptor.name()));
        // After a clash nothing has changed.
        let _ = self.add(lacking.cloned().collect());
    }

    fn add(&mut self, files: Vec<File>) -> Result<(), DescriptorError> {
        let before = self.added.len();
        for file in files {
            if !self.added.contains(&file) {
                self.added.push(file);
            }
        }
        if self.added.len() == before {
            return Ok(());
        }
        self.linked = Some(link::link(&self.added).inspect_err(|_| self.added.truncate(before))?);
        // Plans keep their pool alive. Those that are still needed are soon made again.
        self.plans.clear();
        self.warn_of_absent_imports();
        Ok(())
    }

    fn warn_of_absent_imports(&mut self) {
        let Some(linked) = &self.linked else { return };
        let fresh: Vec<_> = linked.absent.iter().filter(|&name| self.warned_of.insert(name.clone())).collect();
        if !fresh.is_empty() {
            let effect = match linked.incomplete.is_empty() {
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

    pub(super) fn take_reply_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.reply_warnings)
    }

    /// Whether the replies of one type have yet to get a warning of this sort. From now on they have had it.
    pub(super) fn is_first_warning(&mut self, type_name: &str, is_field: bool) -> bool {
        let warned_of = &mut self.replies_warned_of[usize::from(is_field)];
        !warned_of.contains(type_name) && warned_of.insert(type_name.to_owned())
    }

    pub(super) fn warn_of_reply(&mut self, warning: String) {
        self.reply_warnings.push(warning);
    }

    /// The names of the imports that were not found, if there are any.
    pub(super) fn absent_imports(&self) -> Option<String> {
        Some(listed(self.linked().absent.iter().take(8))).filter(|names| !names.is_empty())
    }

    pub(super) fn pool(&self) -> &DescriptorPool {
        &self.linked().pool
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

    /// Whether no server needs to be asked for `name`, which with `may_be_short` may be the end of a service's name.
    pub(super) fn is_loaded(&self, name: &str, may_be_short: bool) -> bool {
        self.defines(name) || may_be_short && self.expanded.contains(name)
    }

    /// Records that a server's services whose names end in `short_name` have been added.
    pub(super) fn set_expanded(&mut self, short_name: &str) {
        self.expanded.insert(short_name.to_owned());
    }

    /// Fails for a message or method that needs, at any depth, a type that no file defines.
    pub(super) fn check_complete(&self, name: &str) -> Result<(), Status> {
        let Some(gap) = self.linked().incomplete.get(name) else { return Ok(()) };
        let cause = match gap.imports.iter().find_map(|import| self.invalid.get(import)) {
            Some(invalid) => format!("from a file that is not valid: {}", invalid.message()),
            None if gap.imports.is_empty() => "which no file defines".to_owned(),
            None => format!("from an import that was not found: {}", listed(gap.imports.iter().take(8))),
        };
        Err(Status::invalid_argument(format!("`{name}` needs the type `{}`, {cause}", gap.type_name.escape_debug()))
            .with_hint((!gap.imports.is_empty()).then_some(Hint::GiveImport)))
    }

    /// A method that can be called.
    pub(super) fn method(&self, service: &str, name: &str) -> Result<MethodDescriptor, Status> {
        let found = self.pool().get_service_by_name(service);
        let found = found.and_then(|service| service.methods().find(|method| method.name() == name));
        let found =
            found.ok_or_else(|| Status::invalid_argument(format!("`{service}` has no method `{name}` there")))?;
        self.check_complete(found.full_name()).map(|()| found)
    }

    pub(super) fn method_elsewhere(&self, path: &str) -> Option<MethodDescriptor> {
        self.elsewhere.get(path).cloned()
    }

    /// Records a method that these files lack, and that `version` has.
    pub(super) fn add_method_elsewhere(&mut self, path: &str, method: MethodDescriptor, version: Arc<Mutex<Self>>) {
        self.elsewhere.insert(path.to_owned(), method);
        self.version_with_more_methods = Some(version);
    }

    pub(super) fn version_with_more_methods(&self) -> Option<Arc<Mutex<Self>>> {
        self.version_with_more_methods.clone()
    }

    /// The services that are not built in.
    pub(super) fn services(&self) -> Vec<String> {
        let files = self.added.iter().map(|file| &file.descriptor);
        files.flat_map(|file| file.service.iter().map(|service| join(file.package(), service.name()))).collect()
    }

    pub(super) fn encode(&self) -> Vec<u8> {
        let added = self.added.iter().map(|file| file.descriptor.clone());
        let file = if self.added.is_empty() { built_in::fallbacks() } else { added.collect() };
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
