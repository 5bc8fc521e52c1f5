//! The files that one server has sent for a name, and what to ask it for next.

use crate::files::{self, File, Invalid, join};
use prost::Message;
use prost_reflect::prost_types::{DescriptorProto, FieldDescriptorProto, FileDescriptorProto};
use std::collections::HashSet;

/// A server could name new imports for ever.
pub(super) const MOST_FILES: usize = 4096;
pub(super) const MOST_BYTES: usize = 64 << 20;
const MOST_EXTENSION_QUESTIONS: usize = 1024;
const QUESTIONS_AT_ONCE: usize = 32;

#[derive(Default)]
pub(super) struct Fetched {
    pub(super) files: Vec<File>,
    pub(super) invalid: Vec<Invalid>,
}

#[derive(Clone)]
pub(super) enum Wanted {
    Import(String),
    /// The numbers of a message's extensions, which may be declared in files that nothing imports.
    ExtensionsOf(String),
    /// The file that declares one of them.
    Extension(String, i32),
}

#[derive(Default)]
pub(super) struct Received {
    pub(super) fetched: Fetched,
    names: HashSet<String>,
    /// Files that came or were asked for.
    seen: HashSet<String>,
    imports: Vec<String>,
    /// The extensions that have come, by their message and number.
    declared: HashSet<(String, i32)>,
    about_extensions: Vec<Wanted>,
    extension_questions: usize,
    bytes: usize,
}

impl Received {
    pub(super) fn take(&mut self, files: impl IntoIterator<Item = Vec<u8>>) {
        for encoded in files {
            let size = encoded.len();
            match files::read(encoded) {
                Ok(Some(file))
                    if !is_blank(&file.descriptor) && self.names.insert(file.descriptor.name().to_owned()) =>
                {
                    self.bytes += size;
                    self.add(file);
                }
                Err(invalid) if self.names.insert(invalid.0.clone()) => {
                    self.bytes += size;
                    self.seen.insert(invalid.0.clone());
                    self.fetched.invalid.push(invalid);
                }
                _ => {}
            }
        }
    }

    fn add(&mut self, file: File) {
        let descriptor = &file.descriptor;
        self.seen.insert(descriptor.name().to_owned());
        self.imports.extend(descriptor.dependency.iter().cloned());
        // The extensions of protobuf's own messages are custom options.
        if descriptor.package() != "google.protobuf" {
            self.find_extensions(descriptor.package(), &descriptor.message_type, &descriptor.extension);
        }
        self.fetched.files.push(file);
    }

    fn find_extensions(&mut self, scope: &str, messages: &[DescriptorProto], extensions: &[FieldDescriptorProto]) {
        for extension in extensions {
            self.declared.insert((extension.extendee().trim_start_matches('.').to_owned(), extension.number()));
        }
        for message in messages {
            let name = join(scope, message.name());
            self.find_extensions(&name, &message.nested_type, &message.extension);
            if !message.extension_range.is_empty() {
                self.about_extensions.push(Wanted::ExtensionsOf(name));
            }
        }
    }

    pub(super) fn expect_extensions(&mut self, message: &str, numbers: Vec<i32>) {
        let room = MOST_EXTENSION_QUESTIONS.saturating_sub(self.about_extensions.len());
        let wanted = numbers.into_iter().take(room).map(|number| Wanted::Extension(message.to_owned(), number));
        self.about_extensions.extend(wanted);
    }

    pub(super) fn is_too_large(&self) -> bool {
        self.seen.len() > MOST_FILES || self.bytes > MOST_BYTES
    }

    /// What to ask for at once. It is empty when the files are complete.
    pub(super) fn next_wanted(&mut self, is_known: impl Fn(&str) -> bool) -> Vec<Wanted> {
        let mut wanted = Vec::new();
        while wanted.len() < QUESTIONS_AT_ONCE
            && let Some(name) = self.imports.pop()
        {
            if !is_known(&name) && self.seen.insert(name.clone()) {
                wanted.push(Wanted::Import(name));
            }
        }
        while wanted.len() < QUESTIONS_AT_ONCE
            && self.extension_questions < MOST_EXTENSION_QUESTIONS
            && let Some(next) = self.about_extensions.pop()
        {
            if !matches!(&next, Wanted::Extension(message, number) if self.declared.contains(&(message.clone(), *number)))
            {
                self.extension_questions += 1;
                wanted.push(next);
            }
        }
        wanted
    }
}

/// Some servers send a file with only a name for an import that they do not have.
fn is_blank(file: &FileDescriptorProto) -> bool {
    FileDescriptorProto { name: None, syntax: None, package: None, ..file.clone() }.encoded_len() == 0
}
