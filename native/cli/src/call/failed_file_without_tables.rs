//! `--failed`, in a build that cannot write it.

use super::args::CallArgs;
use crate::input::Source;
use allcall::Status;
use allcall::rows::{Job, Reader, ResultRow, Run};
use std::io::Read;

pub(super) struct FailedFile;

impl FailedFile {
    pub(super) fn open(args: &CallArgs, _: Option<&Source>) -> Result<Self, Status> {
        match args.output.failed {
            Some(_) => Err(Status::invalid_argument("--failed needs a build of allcall with the feature `tables`")),
            None => Ok(Self),
        }
    }

    pub(super) fn follow(&mut self, _: &Source, _: &Reader, _: &Job) -> Result<(), Status> {
        Ok(())
    }

    pub(super) fn watch(&self, pipe: Box<dyn Read + Send>) -> Box<dyn Read + Send> {
        pipe
    }

    pub(super) fn begin(&self) -> Result<(), Status> {
        Ok(())
    }

    pub(super) fn note(&mut self, _: &ResultRow) {}

    pub(super) fn finish(self, _: &Run, _: bool) -> Result<(), Status> {
        Ok(())
    }
}
