//! Makes one descriptor pool out of files that overlap or lack imports.
//!
//! prost-reflect wants every import and no name twice. So each name is kept once, each file's
//! imports are rewritten to the files that its types come from, and what cannot be resolved is
//! left out and remembered.

use super::symbols::{self, Sort, Symbols, join};
use super::{File, built_in};
use prost_reflect::prost_types::field_descriptor_proto::Type;
use prost_reflect::prost_types::{DescriptorProto, FieldDescriptorProto, FileDescriptorProto};
use prost_reflect::{DescriptorError, DescriptorPool};
use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

pub(super) struct Linked {
    pub(super) pool: DescriptorPool,
    /// Imports that no file answers to.
    pub(super) absent: BTreeSet<String>,
    /// For each message or method that lacks a type at some depth, which type and why.
    pub(super) incomplete: HashMap<String, Gap>,
}

pub(super) fn link(added: &[File]) -> Result<Linked, DescriptorError> {
    let mut symbols = Symbols::default();
    let mut files: Vec<FileDescriptorProto> = Vec::new();
    let mut positions = HashMap::new();
    let added = added.iter().map(|file| file.descriptor.clone());
    for mut file in built_in::well_known().into_iter().chain(added).chain(built_in::fallbacks()) {
        symbols.claim(files.len(), &mut file);
        if positions.contains_key(file.name()) {
            if symbols::definitions(&file) == 0 {
                continue;
            }
            // Two servers may each have a `service.proto`.
            file.name = Some(format!("{} ({})", file.name(), files.len()));
        }
        positions.insert(file.name().to_owned(), files.len());
        files.push(file);
    }

    let names: Vec<String> = files.iter().map(|file| file.name().to_owned()).collect();
    let imports: Vec<Imports> = (0..files.len()).map(|index| Imports::of(index, &files, &positions)).collect();
    let mut gaps = Gaps::default();
    for (index, (file, imports)) in files.iter_mut().zip(&imports).enumerate() {
        let mut linker = Linker { symbols: &symbols, imports, used: BTreeSet::new(), gaps: &mut gaps, pruned: false };
        linker.file(file);
        file.dependency = linker.used.iter().filter(|&&used| used != index).map(|&used| names[used].clone()).collect();
        file.public_dependency.clear();
        file.weak_dependency.clear();
    }
    let mut pool = DescriptorPool::new();
    pool.add_file_descriptor_protos(files)?;
    Ok(Linked {
        pool,
        absent: imports.iter().flat_map(|imports| imports.absent.iter().cloned()).collect(),
        incomplete: gaps.spread(),
    })
}

/// The files that one file sees, through `import public` too.
struct Imports {
    present: HashSet<usize>,
    absent: Arc<BTreeSet<String>>,
}

impl Imports {
    fn of(index: usize, files: &[FileDescriptorProto], positions: &HashMap<String, usize>) -> Self {
        let (mut present, mut absent) = (HashSet::from([index]), BTreeSet::new());
        let mut pending: Vec<&String> = files[index].dependency.iter().collect();
        while let Some(name) = pending.pop() {
            match positions.get(name) {
                Some(&position) if present.insert(position) => {
                    let FileDescriptorProto { dependency, public_dependency, .. } = &files[position];
                    pending
                        .extend(public_dependency.iter().filter_map(|&at| dependency.get(usize::try_from(at).ok()?)));
                }
                Some(_) => {}
                None => drop(absent.insert(name.clone())),
            }
        }
        Self { present, absent: absent.into() }
    }
}

#[derive(Default)]
struct Gaps {
    found: Vec<(String, Gap)>,
    /// The messages and methods that use each type.
    users: HashMap<String, Vec<String>>,
}

impl Gaps {
    fn spread(mut self) -> HashMap<String, Gap> {
        let mut incomplete = HashMap::new();
        while let Some((name, gap)) = self.found.pop() {
            self.found.extend(self.users.remove(&name).into_iter().flatten().map(|user| (user, gap.clone())));
            incomplete.insert(name, gap);
        }
        incomplete
    }
}

struct Linker<'a> {
    symbols: &'a Symbols,
    imports: &'a Imports,
    used: BTreeSet<usize>,
    gaps: &'a mut Gaps,
    pruned: bool,
}

impl Linker<'_> {
    fn file(&mut self, file: &mut FileDescriptorProto) {
        let package = file.package().to_owned();
        file.message_type.iter_mut().for_each(|message| self.message(&package, message));
        self.extensions(&package, &mut file.extension);
        for service in &mut file.service {
            let scope = join(&package, service.name());
            for method in &mut service.method {
                let user = join(&scope, method.name());
                for name in [&mut method.input_type, &mut method.output_type] {
                    if self.require(&user, &scope, name).is_none() {
                        // The method stays, so that it can be listed, and refused for the right reason.
                        *name = Some(".google.protobuf.Empty".to_owned());
                        self.resolve("", name);
                    }
                }
            }
        }
        if self.pruned {
            // Comments are found by position.
            file.source_code_info = None;
        }
    }

    fn message(&mut self, scope: &str, message: &mut DescriptorProto) {
        let name = join(scope, message.name());
        let in_map = symbols::is_map_entry(message);
        let before = message.field.len();
        message.field.retain_mut(|field| {
            field.type_name().is_empty()
                || self.require(&name, &name, &mut field.type_name).map(|sort| set_type(field, sort, in_map)).is_some()
        });
        if message.field.len() != before {
            self.pruned = true;
            message.options = None;
        }
        message.nested_type.iter_mut().for_each(|nested| self.message(&name, nested));
        self.extensions(&name, &mut message.extension);
    }

    /// Drops custom options, extensions that cannot be resolved, and those whose number only a `MessageSet` can have.
    fn extensions(&mut self, scope: &str, extensions: &mut Vec<FieldDescriptorProto>) {
        extensions.retain_mut(|field| {
            self.resolve(scope, &mut field.extendee).is_some()
                && field.number() < 1 << 29
                && !field.extendee().starts_with(".google.protobuf.")
                && (field.type_name().is_empty()
                    || self.resolve(scope, &mut field.type_name).map(|sort| set_type(field, sort, false)).is_some())
        });
    }

    /// Rewrites `name` in full, if it is known.
    fn resolve(&mut self, scope: &str, name: &mut Option<String>) -> Option<Sort> {
        let (full, symbol) = self.symbols.resolve(scope, name.as_deref()?, &self.imports.present)?;
        self.used.insert(symbol.file);
        *name = Some(format!(".{full}"));
        Some(symbol.sort)
    }

    /// As `resolve`, for a type that `user` cannot do without.
    fn require(&mut self, user: &str, scope: &str, name: &mut Option<String>) -> Option<Sort> {
        let sort = self.resolve(scope, name);
        let name = name.as_deref().unwrap_or_default().trim_start_matches('.');
        if sort.is_some() {
            self.gaps.users.entry(name.to_owned()).or_default().push(user.to_owned());
        } else {
            self.gaps
                .found
                .push((user.to_owned(), Gap { type_name: name.into(), imports: self.imports.absent.clone() }));
        }
        sort
    }
}

fn set_type(field: &mut FieldDescriptorProto, sort: Sort, in_map: bool) {
    field.set_type(match sort {
        Sort::Enum => Type::Enum,
        Sort::Message if field.r#type() == Type::Group && !in_map => Type::Group,
        _ => Type::Message,
    });
}

/// A type that a message or a method needs, and that no file defines.
#[derive(Clone)]
pub(super) struct Gap {
    pub(super) type_name: Arc<str>,
    /// The absent imports that may define it.
    pub(super) imports: Arc<BTreeSet<String>>,
}
