//! The output of `--group-by`, which is written when all calls have ended.

use super::Format;
use crate::advice;
use crate::terminal::inert_line;
use allcall::rows::{Group, Groups, WriteOptions};
use console::{Alignment, Style, measure_text_width, pad_str};

/// A group with more addresses than this names only a few, since it is the small groups that people look for.
const MOST_NAMED: usize = 10;
const NAMED_OF_MANY: usize = 2;
/// A longer value sticks out, so that it does not widen every row.
const WIDEST_VALUE: usize = 60;

pub(crate) struct Grouped {
    pub(super) groups: Groups,
    format: Format,
    options: WriteOptions,
    has_colour: bool,
}

impl Grouped {
    pub(crate) fn new(format: Format, options: WriteOptions, has_colour: bool) -> Self {
        Self { groups: Groups::new(), format, options, has_colour }
    }

    pub(super) fn finish(&self, out: &mut Vec<u8>) {
        let groups = self.groups.sorted();
        match self.format {
            Format::Table => out.extend(self.table(&groups).bytes()),
            Format::Csv | Format::Tsv => self.options.groups_as_csv(&groups, out),
            _ => self.options.groups_as_json_lines(&groups, out),
        }
    }

    fn table(&self, groups: &[&Group]) -> String {
        let header = ["COUNT", "STATUS", "VALUE", "ADDRESSES"].map(String::from);
        let lines = groups.iter().map(|group| {
            let value = inert_line(group.value.as_deref().unwrap_or_default()).into_owned();
            let last = Vec::from_iter([named_addresses(group)].into_iter().chain(cause_of(group))).join("  ");
            let style = if group.failure.is_none() { Style::new().green() } else { Style::new().red() };
            let status = style.apply_to(group.code().name()).force_styling(self.has_colour).to_string();
            [group.count.to_string(), status, value, inert_line(&last).into_owned()]
        });
        let lines = Vec::from_iter([header].into_iter().chain(lines));
        let [count, status, value] = [0, 1, 2].map(|column| {
            let widths = lines.iter().map(|line| measure_text_width(&line[column]));
            widths.filter(|&width| width <= WIDEST_VALUE).max().unwrap_or(0)
        });
        let left = |text: &str, width| pad_str(text, width, Alignment::Left, None).into_owned();
        let aligned = |line: &[String; 4]| {
            format!("{:>count$}  {}  {}  {}\n", line[0], left(&line[1], status), left(&line[2], value), line[3])
        };
        lines.iter().map(aligned).collect()
    }
}

pub(super) fn cause_of(group: &Group) -> Option<String> {
    group.failure.as_ref().map(advice::explained).filter(|cause| !cause.is_empty())
}

pub(super) fn named_addresses(group: &Group) -> String {
    match group.addresses.len() {
        _ if group.has_more_addresses => format!("{} and others", group.addresses.join(", ")),
        ..=MOST_NAMED => group.addresses.join(", "),
        all => format!("{} and {} more", group.addresses[..NAMED_OF_MANY].join(", "), all - NAMED_OF_MANY),
    }
}
