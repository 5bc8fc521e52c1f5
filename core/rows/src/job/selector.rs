//! Selecting from replies that a job has already given.

use super::Preview;
use super::stages::Stages;
use crate::Expression;
use crate::tags::Shown;
use crate::value::ReplyType;
use allcall_batch::Status;
use std::fmt;

/// Gives what [`JobOptions::select`](crate::JobOptions::select) would have, for the rows of a job that selected nothing.
pub struct Selector {
    stages: Stages,
    reply_type: ReplyType,
}

impl Selector {
    /// A selector for the rows of the run that has this `preview`.
    ///
    /// # Errors
    /// If `select` would fail for every reply, as when it names a field that the replies lack.
    pub fn new(select: Expression, preview: &Preview) -> Result<Self, Status> {
        let stages = Stages { selects: vec![select], ..Stages::default() };
        let reply_type = ReplyType::new(preview.response.as_ref(), preview.proto_names, preview.bytes);
        stages.try_out(&reply_type)?;
        Ok(Self { stages, reply_type })
    }

    /// The JSON of the result for a response, if there is one.
    pub(crate) fn select(&self, response: &str) -> Result<Option<String>, Status> {
        let mut accepted = self.stages.apply(response.to_owned(), &self.reply_type).map_err(|(status, _)| status)?;
        Ok(if let Some(Shown::Json(json)) = accepted.responses.pop() { Some(json) } else { None })
    }
}

impl fmt::Debug for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Selector").field(&self.stages.selects).finish()
    }
}
