//! The job that every client is given.

use allcall::Bytes;
use std::{fs, path::PathBuf};

/// Replies up to this size are kept to the end, in order. Larger ones are checked and dropped.
const KEPT_SIZE: usize = 32;

#[derive(clap::Args)]
pub(crate) struct Load {
    /// A file with one address a line. The calls go to each in turn.
    addresses: PathBuf,
    /// A file with the encoded request.
    request: PathBuf,
    pub(crate) calls: usize,
    #[arg(long, default_value_t = 256)]
    pub(crate) concurrency: usize,
    /// The size of a right reply, if that is not the request's.
    #[arg(long)]
    reply_size: Option<usize>,
}

impl Load {
    pub(crate) fn addresses(&self) -> Vec<String> {
        fs::read_to_string(&self.addresses).expect("the addresses read").lines().map(str::to_owned).collect()
    }

    pub(crate) fn request(&self) -> Bytes {
        fs::read(&self.request).expect("the request reads").into()
    }

    pub(crate) fn reply_size(&self) -> usize {
        self.reply_size.unwrap_or_else(|| self.request().len())
    }

    pub(crate) fn keeps_replies(&self) -> bool {
        self.reply_size() <= KEPT_SIZE
    }
}
