//! `file(PATH)`, for an expression whose front end hands it a way to read files.

use super::Data;
use crate::val::{Computed, Error, Origin, Val};
use jaq_core::native::{Fun, run, unary, v};
use std::cell::RefCell;
use std::io;
use std::sync::Arc;

/// Gives the bytes of the file at a path.
pub type ReadFile = Arc<dyn Fn(&str) -> io::Result<Vec<u8>> + Send + Sync>;

thread_local! {
    /// That of the expression which is running. jaq calls a function with no context.
    static READ: RefCell<Option<ReadFile>> = const { RefCell::new(None) };
}

pub(crate) fn function() -> Fun<Data> {
    run::<Data>(("file", v(1), |call| unary(call, |_, path| file(&path))))
}

/// Does `work`, during which `file` reads through `read`.
pub(crate) fn reading<T>(read: &ReadFile, work: impl FnOnce() -> T) -> T {
    READ.set(Some(read.clone()));
    let done = work();
    READ.set(None);
    done
}

fn file(path: &Val) -> Computed {
    let name = str::from_utf8(path.string()?).map_err(|_| Error::typ(path.clone(), "a path"))?;
    // A trial reads nothing.
    let bytes = READ.with_borrow(|read| read.as_ref().map_or(Ok(Vec::new()), |read| read(name)));
    Val::new_bytes(bytes.map_err(|error| Error::str(format_args!("cannot read {name}: {error}")))?, Origin::Binary)
}
