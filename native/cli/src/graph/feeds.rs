//! The tensors or values that `--feeds` and `--feed` give.

use crate::args::read_text;
use crate::exit::cannot;
use allcall::Status;
use allcall::rows::json;
use allcall::tensor::{DataType, Limit, Tensor};
use clap::Args;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

#[derive(Args)]
pub(super) struct FeedArgs {
    /// A JSON object with a plain value, or for a graph a tensor, for each name; - is stdin
    #[arg(long, value_name = "FILE")]
    pub(super) feeds: Option<PathBuf>,
    /// One input, which overrides --feeds. A string needs no quotes. May be repeated
    #[arg(long, value_name = "NAME=JSON")]
    feed: Vec<String>,
}

impl FeedArgs {
    /// Each feed by name. A plain value gets the type that `dtype_of` gives for its name.
    pub(super) fn read(&self, dtype_of: impl Fn(&str) -> Option<DataType>) -> Result<Vec<(String, Tensor)>, Status> {
        let refused = |name: &str, error: Status| cannot(format_args!("feed `{name}`"), error.message());
        // `a` and `a:0` are one tensor.
        let key = |name: &str| name.strip_suffix(":0").unwrap_or(name).to_owned();
        let mut feeds = BTreeMap::new();
        if let Some(path) = &self.feeds {
            for (name, value) in members_of(path, "tensors")? {
                let tensor = Tensor::from_json(&value, dtype_of(&name), Limit::default());
                if feeds.insert(key(&name), (name.clone(), tensor.map_err(|error| refused(&name, error))?)).is_some() {
                    return Err(given_twice(path, &name));
                }
            }
        }
        for feed in &self.feed {
            let (name, text) = split(feed)?;
            let name = name.trim();
            let tensor = Tensor::from_typed_text(text, dtype_of(name), Limit::default());
            feeds.insert(key(name), (name.to_owned(), tensor.map_err(|error| refused(name, error))?));
        }
        Ok(feeds.into_values().collect())
    }

    /// Each feed of a flow by name.
    pub(super) fn read_for_flow(&self) -> Result<BTreeMap<String, Feed>, Status> {
        let mut feeds = BTreeMap::new();
        if let Some(path) = &self.feeds {
            for (name, json) in members_of(path, "values")? {
                if feeds.insert(name.clone(), Feed::Json(json)).is_some() {
                    return Err(given_twice(path, &name));
                }
            }
        }
        for feed in &self.feed {
            let (name, text) = split(feed)?;
            feeds.insert(name.trim().to_owned(), Feed::Typed(text.to_owned()));
        }
        Ok(feeds)
    }
}

/// The value of a flow's input.
pub(super) enum Feed {
    Json(String),
    /// As it was typed, where a string needs no quotes.
    Typed(String),
}

fn split(feed: &str) -> Result<(&str, &str), Status> {
    feed.split_once('=').ok_or_else(|| cannot(format_args!("feed `{feed}`"), "expected NAME=JSON"))
}

/// The names and the JSON of the `values` in a file.
fn members_of(path: &Path, values: &str) -> Result<Vec<(String, String)>, Status> {
    let failed = |cause: String| cannot(format_args!("read {}", path.display()), cause);
    let text = read_text(path)?;
    serde_json::from_str::<serde::de::IgnoredAny>(&text).map_err(|error| failed(format!("not valid JSON: {error}")))?;
    let members =
        json::members(&text).ok_or_else(|| failed(format!("expected a JSON object of names and {values}")))?;
    Ok(members.into_iter().map(|(name, json)| (name.into_owned(), json.to_owned())).collect())
}

fn given_twice(path: &Path, name: &str) -> Status {
    cannot(format_args!("read {}", path.display()), format_args!("`{name}` is given twice"))
}
