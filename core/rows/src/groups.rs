//! Result rows, grouped by what they say.

use crate::{ResultRow, Selector};
use allcall_batch::{Address, Code, Status};
use rustc_hash::{FxHashMap, FxHashSet};
use std::borrow::Cow;
use std::cmp::Reverse;

/// What stands for the server in a cause that several share.
const ANY_ADDRESS: &str = "ADDRESS";

/// The rows that have the same response, or failed for the same cause.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Group {
    /// The response as JSON. Failures have one if they all kept the same.
    pub value: Option<String>,
    /// Why the calls failed. If their messages differ in the address alone, it has `ADDRESS` there.
    pub failure: Option<Status>,
    /// How many rows there are.
    pub count: u64,
    /// Their addresses, each once, in the order of their first rows.
    pub addresses: Vec<String>,
    /// Whether some addresses are left out, past the [limit](Groups::limited).
    pub has_more_addresses: bool,
    /// How many groups there were before it.
    #[doc(hidden)]
    pub number: usize,
    known_addresses: FxHashSet<String>,
    first_index: u64,
}

impl Group {
    /// OK, or the code of the failure.
    pub fn code(&self) -> Code {
        self.failure.as_ref().map_or(Code::Ok, Status::code)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Key {
    code: u8,
    cause: String,
    value: Option<String>,
}

/// Counts rows by their [responses](ResultRow::response), and failures by their status and cause.
///
/// To group by a part of the replies, [select](crate::JobOptions::select) it. Each message of a stream counts, and
/// the row that ends the stream only if it failed.
#[derive(Clone, Debug)]
pub struct Groups {
    groups: FxHashMap<Key, Group>,
    most_groups: usize,
    most_addresses: usize,
    splits_failures: bool,
}

impl Groups {
    /// Keeps every group and every address.
    pub fn new() -> Self {
        Self::limited(usize::MAX, usize::MAX)
    }

    /// Groups in bounded memory. Rows that would make more than `groups` are counted by their status alone.
    pub fn limited(groups: usize, addresses_of_each: usize) -> Self {
        Self {
            groups: FxHashMap::default(),
            most_groups: groups,
            most_addresses: addresses_of_each,
            splits_failures: true,
        }
    }

    /// Makes one group of the failures that have one cause, even if the responses that they kept differ.
    #[must_use]
    pub fn by_cause_alone(self) -> Self {
        Self { splits_failures: false, ..self }
    }

    /// Counts a row.
    pub fn add(&mut self, row: &ResultRow) {
        self.count(row, failure_of(row), row.response().filter(|_| !row.is_unselected()));
    }

    /// Counts a row as if its job had selected by `selector`. Returns the [number](Group::number) of its group, if any.
    #[doc(hidden)]
    pub fn add_selected(&mut self, row: &ResultRow, selector: &Selector) -> Option<usize> {
        match row.response().map_or(Ok(None), |response| selector.select(&response)) {
            Ok(None) if row.outcome().is_none() => None,
            Ok(value) => self.count(row, failure_of(row), value.map(Cow::Owned)),
            Err(error) => self.count(row, failure_of(row).or(Some((&error, &row.address().as_ref().into()))), None),
        }
    }

    fn count(
        &mut self,
        row: &ResultRow,
        failed: Option<(&Status, &Address)>,
        response: Option<Cow<'_, str>>,
    ) -> Option<usize> {
        let mut value = match response {
            Some(response) => Some(response),
            None if failed.is_some() => None,
            None if row.ends_messages() => return None,
            None => Some("null".into()),
        };
        let mut failure = failed.map(|(status, _)| Cow::Borrowed(status));
        let mut key = Key {
            code: failed.map_or(0, |(status, _)| status.code() as u8),
            cause: failed.map_or_else(String::new, |(status, address)| cause(status.message(), address)),
            value: value.as_deref().filter(|_| failed.is_none() || self.splits_failures).map(canonical),
        };
        if self.groups.len() >= self.most_groups && !self.groups.contains_key(&key) {
            (key.cause, key.value, value) = ("other causes".to_owned(), None, None);
            failure = failure.map(|status| Cow::Owned(Status::new(status.code(), &key.cause)));
        }
        let (cause, number) = (key.cause.clone(), self.groups.len());
        let group = self.groups.entry(key).or_insert_with(|| Group {
            value: value.as_deref().map(str::to_owned),
            failure: failure.as_deref().cloned(),
            count: 0,
            addresses: Vec::new(),
            has_more_addresses: false,
            number,
            known_addresses: FxHashSet::default(),
            first_index: row.index(),
        });
        group.count += 1;
        if failed.is_some() && !self.splits_failures && group.value.as_deref() != value.as_deref() {
            group.value = None;
        }
        group.first_index = group.first_index.min(row.index());
        if group.failure.as_ref().map(Status::message) != failure.as_deref().map(Status::message) {
            group.failure = group.failure.take().map(|status| status.with_message(cause));
        }
        let address = row.address();
        if group.known_addresses.contains(address.as_ref()) {
            return Some(group.number);
        }
        if group.addresses.len() < self.most_addresses {
            group.known_addresses.insert(address.to_string());
            group.addresses.push(address.into_owned());
        } else {
            group.has_more_addresses = true;
        }
        Some(group.number)
    }

    /// The groups, the largest first.
    pub fn sorted(&self) -> Vec<&Group> {
        let mut groups = Vec::from_iter(self.groups.values());
        groups.sort_by_key(|&group| (Reverse(group.count), group.code() as u8, group.first_index, &group.value));
        groups
    }
}

impl Default for Groups {
    fn default() -> Self {
        Self::new()
    }
}

fn failure_of(row: &ResultRow) -> Option<(&Status, &Address)> {
    row.outcome().and_then(|outcome| Some((outcome.result.as_ref().err()?, &outcome.address)))
}

/// A failure's message without the address that it went to.
fn cause(message: &str, address: &Address) -> String {
    let endpoint = address.endpoint().ok();
    let (authority, socket) =
        (endpoint.map(|endpoint| endpoint.authority()), endpoint.and_then(|endpoint| endpoint.unix_path()));
    let names = [Some(address.as_str()), authority, socket];
    names
        .into_iter()
        .flatten()
        .filter(|name| !name.is_empty())
        .fold(message.to_owned(), |text, name| replace_whole(&text, name))
}

/// Replaces `name` where it is no part of a longer one.
fn replace_whole(text: &str, name: &str) -> String {
    let (mut out, mut copied) = (String::new(), 0);
    for (start, _) in text.match_indices(name) {
        let end = start + name.len();
        if !text[..start].ends_with(char::is_alphanumeric) && !text[end..].starts_with(char::is_alphanumeric) {
            out.extend([&text[copied..start], ANY_ADDRESS]);
            copied = end;
        }
    }
    out + &text[copied..]
}

/// Servers write the entries of a map in any order.
fn canonical(json: &str) -> String {
    match json.contains('{').then(|| serde_json::from_str::<serde_json::Value>(json)) {
        Some(Ok(mut value)) => {
            value.sort_all_objects();
            value.to_string()
        }
        _ => json.to_owned(),
    }
}
