//! A build without `allcall graph` has no flows.

use allcall::rows::{Job, JobOptions};
use allcall::{Client, Status};

pub(crate) struct FlowJob {
    pub(super) settings: Vec<(&'static str, String)>,
    pub(super) client: Client,
    never: std::convert::Infallible,
}

impl FlowJob {
    pub(super) async fn job(&self, _: &Client, _: JobOptions) -> Result<Job, Status> {
        match self.never {}
    }
}
