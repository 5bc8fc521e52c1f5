//! `.proto` files that come without their folders, as those picked in a browser do.

use super::parse_proto;
use allcall_batch::Status;
use prost::Message;
use prost_reflect::prost_types::{FileDescriptorProto, FileDescriptorSet};
use std::cmp::Reverse;
use std::collections::HashSet;

/// The descriptor set of `files`, each of which is a name and a source.
///
/// An import such as `shop/v1/money.proto` finds the file named `money.proto`. Of several with that name, it finds the one
/// whose package is most like its folders.
pub fn compile_loose_files<'a>(files: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<Vec<u8>, Status> {
    let parse = |(name, source)| {
        parse_proto(name, source)
            .map_err(|error| Status::invalid_argument(format!("{name}:{}: {}", error.line, error.cause)))
    };
    let mut files = files.into_iter().map(parse).collect::<Result<Vec<_>, _>>()?;

    let mut matches = Vec::new();
    for (importer, imports) in files.iter().map(|file| &file.dependency).enumerate() {
        for (position, file) in files.iter().enumerate().filter(|&(position, _)| position != importer) {
            let alike = imports.iter().filter_map(|import| Some((likeness(file, import)?, import)));
            matches.extend(alike.map(|(likeness, import)| (Reverse(likeness), position, import.clone())));
        }
    }
    matches.sort();
    let (mut renamed, mut found) = (HashSet::new(), HashSet::new());
    for (_, position, import) in matches {
        if !renamed.contains(&position) && found.insert(import.clone()) {
            renamed.insert(position);
            files[position].name = Some(import);
        }
    }
    Ok(FileDescriptorSet { file: files }.encode_to_vec())
}

/// How many folders of `import` are parts of the file's package, or `None` if it cannot mean this file.
fn likeness(file: &FileDescriptorProto, import: &str) -> Option<usize> {
    let (folders, name) = import.rsplit_once('/').unwrap_or(("", import));
    if name != file.name() || folders == "google/protobuf" && file.package() != "google.protobuf" {
        return None;
    }
    Some(folders.split('/').filter(|&folder| file.package().split('.').any(|part| part == folder)).count())
}
