//! The tensors that `--feeds` and `--feed` give.

use crate::args::read_text;
use crate::exit::cannot;
use allcall::Status;
use allcall::rows::json;
use allcall::tensor::{DataType, Limit, Tensor};
use clap::Args;
use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::PathBuf;

#[derive(Args)]
pub(super) struct FeedArgs {
    /// A JSON object with a tensor or a plain value for each name; - is stdin
    #[arg(long, value_name = "FILE")]
    pub(super) feeds: Option<PathBuf>,
    /// One input, which overrides --feeds. A string needs no quotes. May be repeated
    #[arg(long, value_name = "NAME=JSON")]
    feed: Vec<String>,
}

impl FeedArgs {
    /// Each feed by name. A plain value gets the type that `dtype_of` gives for its name.
    pub(super) fn read(&self, dtype_of: impl Fn(&str) -> Option<DataType>) -> Result<Vec<(String, Tensor)>, Status> {
        let parse = |name: &str, text: &str| {
            let tensor = Tensor::from_json(text, dtype_of(name), Limit::default());
            tensor.map_err(|error| cannot(format_args!("feed `{name}`"), error.message()))
        };
        // `a` and `a:0` are one tensor.
        let key = |name: &str| name.strip_suffix(":0").unwrap_or(name).to_owned();
        let mut feeds = BTreeMap::new();
        if let Some(path) = &self.feeds {
            let failed = |cause: String| cannot(format_args!("read {}", path.display()), cause);
            let text = read_text(path)?;
            serde_json::from_str::<serde::de::IgnoredAny>(&text)
                .map_err(|error| failed(format!("not valid JSON: {error}")))?;
            let members =
                json::members(&text).ok_or_else(|| failed("expected a JSON object of names and tensors".into()))?;
            for (name, value) in members {
                if feeds.insert(key(&name), (name.to_string(), parse(&name, value)?)).is_some() {
                    return Err(failed(format!("`{name}` is given twice")));
                }
            }
        }
        for feed in &self.feed {
            let (name, text) =
                feed.split_once('=').ok_or_else(|| cannot(format_args!("feed `{feed}`"), "expected NAME=JSON"))?;
            let (name, is_json) = (name.trim(), serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok());
            let tensor = match (dtype_of(name), text.trim_start().starts_with(['"', '[', '{'])) {
                (Some(DataType::String), false) => text.into(),
                (Some(DataType::String), true) if text.parse::<SocketAddr>().is_ok() => text.into(),
                // A word such as `nan` is in quotes in JSON.
                (_, false) if !is_json => parse(name, &json::quoted(text.trim()))?,
                _ => parse(name, text)?,
            };
            feeds.insert(key(name), (name.to_owned(), tensor));
        }
        Ok(feeds.into_values().collect())
    }
}
