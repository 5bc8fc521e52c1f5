//! What the user should be told, though the job goes on.

use allcall_batch::{Hint, support::lock};
use allcall_schema::Json;
use std::sync::{Arc, Mutex};

/// The most notes that wait to be taken. Later ones are dropped.
const MOST_WAITING: usize = 256;

/// A remark about a job or its input, such as rows that were passed over.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Note {
    /// What happened. It may quote the input, so escape it as any other input.
    pub message: String,
    /// What would change it.
    pub hint: Option<Hint>,
    /// Whether the results may not be what the user meant.
    pub is_warning: bool,
}

impl Note {
    /// A warning without a hint.
    #[doc(hidden)]
    pub fn warning(message: String) -> Self {
        Self { message, hint: None, is_warning: true }
    }
}

/// The notes of a job, until they are taken. Clones share them.
#[derive(Clone, Debug, Default)]
pub struct Notes(Arc<Mutex<Vec<Note>>>);

impl Notes {
    /// The notes since this was last called.
    pub fn take(&self) -> Vec<Note> {
        std::mem::take(&mut lock(&self.0))
    }

    pub(crate) fn warn(&self, message: String, hint: impl Into<Option<Hint>>) {
        self.add(Note { message, hint: hint.into(), is_warning: true });
    }

    /// Passes on what `json` has had to leave out of replies.
    pub(crate) fn warn_of_replies(&self, json: &Json) {
        for warning in json.take_reply_warnings() {
            self.warn(warning, None);
        }
    }

    pub(crate) fn inform(&self, message: String) {
        self.add(Note { message, hint: None, is_warning: false });
    }

    /// Passes on a note of another job.
    #[doc(hidden)]
    pub fn add(&self, note: Note) {
        let mut waiting = lock(&self.0);
        if waiting.len() < MOST_WAITING {
            waiting.push(note);
        }
    }
}

/// `1 call`, `2 calls`, `2 addresses`.
pub fn counted(count: u64, noun: &str) -> String {
    let ending = match count {
        1 => "",
        _ if noun.ends_with('s') => "es",
        _ => "s",
    };
    format!("{count} {noun}{ending}")
}
