//! A job whose calls are answered in this process, as the runs of a flow are.

use super::JobOptions;
use crate::{Notes, Row};
use allcall_batch::{MaybeSendSync, Status};
use std::sync::Arc;

/// What a job needs to know of a transport that works out each reply itself, as a JSON object.
pub trait LocalFunction: MaybeSendSync {
    /// The members of every reply.
    fn members(&self) -> Vec<String>;

    /// Sees the first row before any call, and fails if no row of such an input would do.
    fn check_input(&self, first: &Row) -> Result<(), Status>;

    /// Its notes, which become the job's.
    fn notes(&self) -> Notes;
}

impl JobOptions {
    /// Makes the job [raw](Self::raw), but takes each reply for JSON text.
    #[doc(hidden)]
    pub fn local_function(self, function: Arc<dyn LocalFunction>) -> Self {
        Self { function: Some(function), ..self.raw(true) }
    }
}
