//! What stands for compressed and Parquet files in a build that writes only plain text.

use allcall::Status;
use allcall::rows::Preview;
use allcall::schema::BytesAs;
use std::fs::File;
use std::io::{self, BufRead, Write};
use std::path::Path;

#[derive(Clone, Copy)]
pub(crate) enum Packing {}

pub(super) enum Finished {}

impl Packing {
    pub(crate) fn parquet(_: BytesAs) -> Result<Self, Status> {
        Err(Status::invalid_argument("this build of allcall writes no Parquet"))
    }

    pub(crate) fn compression_of(path: &Path) -> Result<Option<Self>, Status> {
        match path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase().as_str() {
            "gz" | "gzip" | "zst" | "zstd" => {
                Err(Status::invalid_argument("this build of allcall compresses no files"))
            }
            _ => Ok(None),
        }
    }

    pub(crate) fn pour(self, _: &File, _: &Preview, _: &mut impl Write) -> io::Result<()> {
        match self {}
    }

    pub(super) fn pack(self, _: &File, _: &Preview, _: Option<&Finished>, _: &File) -> io::Result<()> {
        match self {}
    }

    pub(super) fn open(self, _: File, _: impl FnOnce() -> io::Result<File>) -> io::Result<Finished> {
        match self {}
    }
}

impl Finished {
    pub(super) fn rows(&self) -> io::Result<Box<dyn BufRead + '_>> {
        match *self {}
    }
}
