//! Parses a `.proto` file into a descriptor, whose names are resolved when it is added to a schema.
//!
//! No Rust library parses editions, or all that protoc takes of proto2 and proto3. This parser is short because it keeps
//! only the options that bear on messages. It leaves `features` to [`crate::files`], as for a compiled descriptor.

mod definitions;
mod fields;
mod loose_files;
mod options;
mod tokens;

pub(crate) use definitions::add_oneofs_of_optional_fields;
pub use loose_files::compile_loose_files;
pub(crate) use options::boolean;

use prost_reflect::prost_types::source_code_info::Location;
use prost_reflect::prost_types::{FileDescriptorProto, SourceCodeInfo};
use tokens::{Sort, Token, Tokens};

/// The parser recurses, and a descriptor may only be 100 messages deep.
const DEEPEST: usize = 64;

/// What is wrong in a `.proto` file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SourceError {
    /// From 1.
    pub line: usize,
    /// What is wrong there.
    pub cause: String,
}

impl SourceError {
    fn new(line_from_zero: usize, cause: impl Into<String>) -> Self {
        Self { line: line_from_zero + 1, cause: cause.into() }
    }
}

type Parsed<T = ()> = Result<T, SourceError>;

/// The descriptor of the file that is imported as `name`. It is meant only for a [`Schema`](crate::Schema).
pub fn parse_proto(name: &str, source: &str) -> Result<FileDescriptorProto, SourceError> {
    // With old Mac line ends, a file would be one long comment.
    let source = source.replace("\r\n", "\n").replace('\r', "\n");
    let mut tokens = Tokens::new(&source);
    let mut parser = Parser { token: tokens.next()?, tokens, syntax: Syntax::Proto2, depth: 0, locations: Vec::new() };
    let file = parser.file()?;
    let source_code_info = Some(SourceCodeInfo { location: parser.locations });
    Ok(FileDescriptorProto { name: Some(name.to_owned()), source_code_info, ..file })
}

#[derive(Clone, Copy, PartialEq)]
enum Syntax {
    Proto2,
    Proto3,
    Editions,
}

struct Parser<'a> {
    /// The next token, and those after it.
    token: Token<'a>,
    tokens: Tokens<'a>,
    syntax: Syntax,
    /// How many blocks are open.
    depth: usize,
    locations: Vec<Location>,
}

impl<'a> Parser<'a> {
    fn advance(&mut self) -> Parsed<Token<'a>> {
        Ok(std::mem::replace(&mut self.token, self.tokens.next()?))
    }

    /// The text of the token after the next.
    fn second(&self) -> &'a str {
        self.tokens.clone().next().map_or("", |token| token.text)
    }

    fn take(&mut self, text: &str) -> Parsed<bool> {
        if self.token.text != text {
            return Ok(false);
        }
        self.advance().map(|_| true)
    }

    fn expect(&mut self, text: &str) -> Parsed {
        if self.take(text)? { Ok(()) } else { Err(self.unexpected(&format!("'{text}'"))) }
    }

    fn name(&mut self) -> Parsed<String> {
        if self.token.sort != Sort::Word {
            return Err(self.unexpected("a name"));
        }
        Ok(self.advance()?.text.to_owned())
    }

    /// Names joined by dots, perhaps after one.
    fn dotted_name(&mut self) -> Parsed<String> {
        let mut name = if self.take(".")? { ".".to_owned() } else { String::new() };
        name += &self.name()?;
        while self.take(".")? {
            name.extend([".", &self.name()?]);
        }
        Ok(name)
    }

    fn integer(&mut self) -> Parsed<i32> {
        let sign = if self.take("-")? { -1 } else { 1 };
        let size = tokens::integer(self.token.text).ok_or_else(|| self.unexpected("an integer"))?;
        let number = i32::try_from(sign * i128::from(size)).map_err(|_| self.error(format!("{size} is too large")))?;
        self.advance().map(|_| number)
    }

    /// Strings that follow one another are joined.
    fn bytes(&mut self) -> Parsed<Vec<u8>> {
        if self.token.sort != Sort::String {
            return Err(self.unexpected("a string"));
        }
        let mut bytes = Vec::new();
        while self.token.sort == Sort::String {
            tokens::unescape(self.token.text, &mut bytes)
                .ok_or_else(|| self.error("a string has a malformed escape"))?;
            self.advance()?;
        }
        Ok(bytes)
    }

    fn string(&mut self) -> Parsed<String> {
        Ok(String::from_utf8_lossy(&self.bytes()?).into_owned())
    }

    /// Calls `statement` for each statement between braces.
    fn block(&mut self, mut statement: impl FnMut(&mut Self) -> Parsed) -> Parsed {
        if self.depth == DEEPEST {
            return Err(self.error(format!("nested more than {DEEPEST} deep")));
        }
        self.expect("{")?;
        self.depth += 1;
        while !self.take("}")? {
            if self.token.sort == Sort::End {
                return Err(self.unexpected("'}'"));
            }
            if !self.take(";")? {
                statement(self)?;
            }
        }
        self.depth -= 1;
        Ok(())
    }

    /// Records that the definition at `path` starts with the next token, for its comment and for the line of an error.
    /// `parts` are the numbers, in its descriptor, of the parts that an error may be about.
    fn locate(&mut self, path: &[i32], parts: &[i32]) {
        let span = vec![self.token.line as i32, 0, 0];
        for &part in parts {
            self.locations.push(Location { path: [path, &[part]].concat(), span: span.clone(), ..Default::default() });
        }
        let leading_comments = self.token.comment();
        self.locations.push(Location { path: path.to_vec(), span, leading_comments, ..Default::default() });
    }

    fn error(&self, cause: impl Into<String>) -> SourceError {
        SourceError::new(self.token.line, cause)
    }

    fn unexpected(&self, expected: &str) -> SourceError {
        match self.token.sort {
            Sort::End => self.error(format!("expected {expected}, but the file ends")),
            _ => self.error(format!("expected {expected}, but found '{}'", crate::json::excerpt(self.token.text))),
        }
    }
}

/// The path of the definition that comes after `siblings`, in field `number` of the descriptor at `parent`.
fn next_path<T>(parent: &[i32], number: i32, siblings: &[T]) -> Vec<i32> {
    [parent, &[number, siblings.len() as i32]].concat()
}
