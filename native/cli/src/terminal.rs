//! Text for people, which may hold what a server or a file said.

pub(crate) use allcall::rows::counted;

use crate::advice;
use crate::exit::cannot;
use allcall::Status;
use allcall::rows::{Note, Notes};
use allcall_core::support::lock;
use indicatif::ProgressBar;
use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::sync::Mutex;

static BAR: Mutex<Option<ProgressBar>> = Mutex::new(None);

/// Whether a terminal would act on `c` rather than show it: a control, or a change of text direction.
fn is_active(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Spells active characters as `\uXXXX`, which means the same inside a JSON string.
fn escape(text: &str, keep: impl Fn(char) -> bool) -> Cow<'_, str> {
    let escaped = |c| is_active(c) && !keep(c);
    if !text.chars().any(escaped) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        match c {
            '\n' if escaped(c) => shown.push_str("\\n"),
            _ if escaped(c) => shown.push_str(&format!("\\u{:04x}", c as u32)),
            _ => shown.push(c),
        }
    }
    shown.into()
}

/// `text` with nothing that a terminal would act on, apart from line ends and tabs.
pub(crate) fn inert(text: &str) -> Cow<'_, str> {
    escape(text, |c| matches!(c, '\n' | '\t'))
}

/// As [`inert`], on one line.
pub(crate) fn inert_line(text: &str) -> Cow<'_, str> {
    escape(text, |_| false)
}

/// Writes to stdout. A closed pipe is not an error.
pub(crate) fn print(text: &str) -> Result<(), Status> {
    let mut stdout = io::stdout().lock();
    let text = if stdout.is_terminal() { inert(text) } else { text.into() };
    unless_closed(stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()))
}

/// As [`print()`], for text that is too large to hold. No write may split a character.
#[cfg(feature = "tensorflow")]
pub(crate) fn print_pieces(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Status> {
    struct Inert<W>(W);

    impl<W: Write> Write for Inert<W> {
        fn write(&mut self, piece: &[u8]) -> io::Result<usize> {
            self.0.write_all(inert(&String::from_utf8_lossy(piece)).as_bytes()).map(|()| piece.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            self.0.flush()
        }
    }

    let mut stdout = io::BufWriter::with_capacity(64 << 10, io::stdout().lock());
    let written = if stdout.get_ref().is_terminal() { write(&mut Inert(&mut stdout)) } else { write(&mut stdout) };
    unless_closed(written.and_then(|()| stdout.flush()))
}

fn unless_closed(written: io::Result<()>) -> Result<(), Status> {
    match written {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(cannot("write to stdout", error)),
        _ => Ok(()),
    }
}

/// Makes [`clear_of_bar`] mind this bar.
pub(crate) fn set_bar(bar: &ProgressBar) {
    *lock(&BAR) = Some(bar.clone());
}

/// Runs `write` with any progress bar out of the way.
pub(crate) fn clear_of_bar<T>(write: impl FnOnce() -> T) -> T {
    let bar = lock(&BAR).clone();
    match bar.filter(|bar| !bar.is_finished()) {
        Some(bar) => bar.suspend(write),
        None => write(),
    }
}

/// Writes a line to stderr.
pub(crate) fn note(text: impl Display) {
    // There is nowhere left to report a failure of stderr.
    let _ = clear_of_bar(|| io::stderr().write_all(inert(&format!("{text}\n")).as_bytes()));
}

/// Writes a warning to stderr.
pub(crate) fn warn(text: impl Display) {
    note(format_args!("warning: {text}"));
}

/// Writes an error to stderr.
pub(crate) fn error(text: impl Display) {
    note(format_args!("error: {text}"));
}

/// Writes a job's notes to stderr.
pub(crate) fn show_notes(notes: &Notes) {
    notes.take().iter().for_each(show_note);
}

/// Writes one note to stderr, with its remedy.
pub(crate) fn show_note(one: &Note) {
    let text = advice::with_remedy(&one.message, one.hint);
    if one.is_warning { warn(text) } else { note(text) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_direction_changes_are_spelled_out() {
        assert_eq!(inert("a\x1b[2J\u{9b}\r\u{202e}é\n"), "a\\u001b[2J\\u009b\\u000d\\u202eé\n");
        assert_eq!(inert_line("a\nb\tc"), "a\\nb\\u0009c");
    }
}
