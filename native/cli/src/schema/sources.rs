//! Parses `.proto` files and their imports into a descriptor set, which the core then links.

use crate::exit::cannot;
use crate::read_limited;
use allcall::Status;
use allcall::schema::parse_proto;
use allcall::schema::prost_reflect::prost_types::{FileDescriptorProto, FileDescriptorSet};
use prost::Message;
use std::collections::{HashSet, VecDeque};
use std::fs::File;
use std::path::{Path, PathBuf};

const MOST_MIB: u64 = 64;

/// An import that is in none of the folders is left out: it may only supply options.
pub(super) fn compile(files: &[PathBuf], import_paths: &[PathBuf]) -> Result<Vec<u8>, Status> {
    if let Some(absent) = import_paths.iter().find(|folder| !folder.is_dir()) {
        return Err(cannot(format_args!("look for imports in {}", absent.display()), "it is not a folder"));
    }
    let mut folders = import_paths.to_vec();
    let mut pending = VecDeque::new();
    for file in files {
        // As with protoc, a file may be named as it would be imported.
        let path = if file.exists() { None } else { find(import_paths, file) }.unwrap_or_else(|| file.clone());
        let name = import_paths.iter().find_map(|folder| name_in(folder, &path));
        pending.push_back((
            name.unwrap_or_else(|| path.file_name().unwrap_or_default().to_string_lossy().into_owned()),
            path.clone(),
        ));
        folders.extend(path.parent().map(Path::to_owned));
    }
    let mut seen: HashSet<String> = pending.iter().map(|(name, _)| name.clone()).collect();
    let mut set = FileDescriptorSet::default();
    while let Some((name, path)) = pending.pop_front() {
        let bytes = read(&path)?;
        // Only comments may hold more than ASCII, and protoc does not mind their encoding.
        let file = parse(&name, &encoding_rs::UTF_8.decode(&bytes).0, &path)?;
        for import in file.dependency.iter().filter(|&import| seen.insert(import.clone())) {
            let found = find(&folders, Path::new(import)).or_else(|| in_same_tree(&path, Path::new(import)));
            pending.extend(found.map(|path| (import.clone(), path)));
        }
        set.file.push(file);
    }
    Ok(set.encode_to_vec())
}

/// The descriptor set of one file that imports only built-in types.
pub(crate) fn compile_source(name: &str, source: &str) -> Result<Vec<u8>, Status> {
    Ok(FileDescriptorSet { file: vec![parse(name, source, Path::new(name))?] }.encode_to_vec())
}

pub(super) fn read_descriptor_set(path: &Path) -> Result<Vec<u8>, Status> {
    let bytes = read(path)?;
    if FileDescriptorSet::decode(&*bytes).is_ok_and(|set| !set.file.is_empty()) {
        return Ok(bytes);
    }
    let cause = "it is not a binary FileDescriptorSet; a .proto file goes with --proto";
    Err(cannot(format_args!("read {}", path.display()), cause))
}

fn read(path: &Path) -> Result<Vec<u8>, Status> {
    let read = File::open(path).and_then(|file| read_limited::read(file, MOST_MIB));
    read.map_err(|error| cannot(format_args!("read {}", path.display()), error))
}

fn parse(name: &str, source: &str, path: &Path) -> Result<FileDescriptorProto, Status> {
    parse_proto(name, source)
        .map_err(|error| Status::invalid_argument(format!("{}:{}: {}", path.display(), error.line, error.cause)))
}

fn find(folders: &[PathBuf], name: &Path) -> Option<PathBuf> {
    folders.iter().map(|folder| folder.join(name)).find(|path| path.is_file())
}

/// Finds `etcd/mvccpb/kv.proto` for a file that is itself somewhere inside a folder called `etcd`.
fn in_same_tree(importer: &Path, import: &Path) -> Option<PathBuf> {
    let (top, importer) = (import.iter().next()?, std::path::absolute(importer).ok()?);
    let roots = importer.ancestors().skip(1).filter(|folder| folder.file_name() == Some(top)).filter_map(Path::parent);
    roots.map(|root| root.join(import)).find(|path| path.is_file())
}

fn name_in(folder: &Path, file: &Path) -> Option<String> {
    let (folder, file) = (folder.canonicalize().ok()?, file.canonicalize().ok()?);
    let parts: Vec<_> = file.strip_prefix(folder).ok()?.iter().map(|part| part.to_string_lossy()).collect();
    Some(parts.join("/"))
}
