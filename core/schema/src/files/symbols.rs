//! Which file defines each name, and protobuf's rule for resolving a name in a scope.

use prost_reflect::prost_types::{DescriptorProto, EnumDescriptorProto, FileDescriptorProto};
use std::collections::{HashMap, HashSet};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sort {
    Message,
    MapEntry,
    Enum,
    /// A service or an extension, which no field can have as its type.
    Other,
}

#[derive(Clone, Copy)]
pub(super) struct Symbol {
    pub(super) file: usize,
    pub(super) sort: Sort,
}

#[derive(Default)]
pub(super) struct Symbols(HashMap<String, Symbol>);

impl Symbols {
    /// Records the names of file number `index`, and takes out of it those that an earlier file has.
    pub(super) fn claim(&mut self, index: usize, file: &mut FileDescriptorProto) {
        let package = file.package().to_owned();
        let is_new = |name: &str| !self.0.contains_key(&join(&package, name));
        let before = definitions(file);
        file.message_type.retain(|message| is_new(message.name()));
        file.enum_type.retain(|values| is_new(values.name()));
        file.service.retain(|service| is_new(service.name()));
        file.extension.retain(|extension| is_new(extension.name()));
        if definitions(file) != before {
            // Comments are found by position.
            file.source_code_info = None;
        }
        self.record(index, &package, &file.message_type, &file.enum_type);
        let others = file.service.iter().map(|service| service.name());
        for name in others.chain(file.extension.iter().map(|extension| extension.name())) {
            self.0.insert(join(&package, name), Symbol { file: index, sort: Sort::Other });
        }
    }

    fn record(&mut self, file: usize, scope: &str, messages: &[DescriptorProto], enums: &[EnumDescriptorProto]) {
        for values in enums {
            self.0.insert(join(scope, values.name()), Symbol { file, sort: Sort::Enum });
        }
        for message in messages {
            let name = join(scope, message.name());
            self.record(file, &name, &message.nested_type, &message.enum_type);
            self.0.insert(
                name,
                Symbol { file, sort: if is_map_entry(message) { Sort::MapEntry } else { Sort::Message } },
            );
        }
    }

    /// The full name of the type that `name` means in `scope`.
    ///
    /// Types in `imported` files come first. Any other file will do after that, because servers
    /// often know a file under another path than the one that imports it.
    pub(super) fn resolve(&self, scope: &str, name: &str, imported: &HashSet<usize>) -> Option<(String, Symbol)> {
        let known =
            |full: String| self.0.get(&full).filter(|found| found.sort != Sort::Other).map(|&found| (full, found));
        if let Some(full) = name.strip_prefix('.') {
            return known(full.to_owned());
        }
        let outwards = [scope].into_iter().chain(scope.rmatch_indices('.').map(|(dot, _)| &scope[..dot])).chain([""]);
        let mut candidates = outwards.filter_map(|scope| known(join(scope, name)));
        candidates.clone().find(|(_, symbol)| imported.contains(&symbol.file)).or_else(|| candidates.next())
    }
}

pub(super) fn is_map_entry(message: &DescriptorProto) -> bool {
    message.options.as_ref().is_some_and(|options| options.map_entry())
}

pub(super) fn definitions(file: &FileDescriptorProto) -> usize {
    file.message_type.len() + file.enum_type.len() + file.service.len() + file.extension.len()
}

pub(crate) fn join(scope: &str, name: &str) -> String {
    if scope.is_empty() { name.to_owned() } else { format!("{scope}.{name}") }
}
