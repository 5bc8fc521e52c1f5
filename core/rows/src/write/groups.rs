//! [`Groups`] as JSON Lines or CSV.

use super::WriteOptions;
use super::csv::write_record;
use crate::{Group, json};

impl WriteOptions {
    /// Appends a line for each group, with `status`, `value`, `count` and `addresses`, and for a failure `message`.
    pub fn groups_as_json_lines(&self, groups: &[&Group], out: &mut Vec<u8>) {
        for group in groups {
            let addresses = Vec::from_iter(group.addresses.iter().map(|address| json::quoted(address)));
            let members = [
                ("status", Some(json::quoted(group.code().name()))),
                ("value", group.value.clone()),
                ("message", group.failure.as_ref().map(|status| json::quoted(&self.worded(status)))),
                ("count", Some(group.count.to_string())),
                ("addresses", Some(format!("[{}]", addresses.join(",")))),
            ];
            let line = json::object(members.into_iter().filter_map(|(name, value)| Some((name, value?))));
            out.extend(line.bytes().chain([b'\n']));
        }
    }

    /// Appends a header, and a line for each group. Its addresses are a comma list.
    pub fn groups_as_csv(&self, groups: &[&Group], out: &mut Vec<u8>) {
        write_record(
            &["status", "value", "message", "count", "addresses"].map(String::from),
            self.separator,
            false,
            out,
        );
        for group in groups {
            let value = group.value.as_deref().unwrap_or_default();
            let cells = [
                group.code().name().to_owned(),
                json::string(value).unwrap_or(value.into()).into_owned(),
                group.failure.as_ref().map(|status| self.worded(status).into_owned()).unwrap_or_default(),
                group.count.to_string(),
                group.addresses.join(","),
            ];
            write_record(&cells, self.separator, self.has_formula_guard, out);
        }
    }
}
