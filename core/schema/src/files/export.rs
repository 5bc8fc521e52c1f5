//! A schema as a descriptor set that other tools take.

use super::Files;
use prost::encoding::bytes;
use std::collections::{HashMap, HashSet};

impl Files {
    /// The added files with their imports, each after those that it imports.
    ///
    /// A compiled file is given as it came, with its options. Any other is given as it was linked.
    pub(crate) fn export(&self) -> Vec<u8> {
        let mut added = HashMap::new();
        for file in self.added.iter().rev() {
            added.insert(file.descriptor.name(), file);
        }
        let mut roots: Vec<String> = self.added.iter().map(|file| file.descriptor.name().to_owned()).collect();
        // The files that linking renamed, or else the one service that needs no file.
        let has_service = |file: &prost_reflect::FileDescriptor| file.services().len() > 0;
        let others = self.pool().files().filter(|file| has_service(file) && !added.contains_key(file.name()));
        let others = others.filter(|file| self.added.is_empty() || file.package_name() != "grpc.health.v1");
        roots.extend(others.map(|file| file.name().to_owned()));

        let (mut set, mut seen) = (Vec::new(), HashSet::new());
        let mut pending: Vec<Step> = roots.into_iter().rev().map(Step::Visit).collect();
        while let Some(step) = pending.pop() {
            let name = match step {
                Step::Write(encoded) => {
                    bytes::encode(1, &encoded, &mut set);
                    continue;
                }
                Step::Visit(name) if seen.insert(name.clone()) => name,
                Step::Visit(_) => continue,
            };
            let compiled = added.get(&*name).and_then(|file| Some((file.compiled.as_ref()?, &file.descriptor)));
            let (encoded, imports) = match (compiled, self.pool().get_file_by_name(&name)) {
                (Some((encoded, descriptor)), _) => (encoded.to_vec(), descriptor.dependency.clone()),
                (None, Some(linked)) => (linked.encode_to_vec(), linked.file_descriptor_proto().dependency.clone()),
                (None, None) => continue,
            };
            pending.push(Step::Write(encoded));
            pending.extend(imports.into_iter().rev().map(Step::Visit));
        }
        set
    }
}

enum Step {
    Visit(String),
    Write(Vec<u8>),
}
