//! Rows as aligned columns. Each is printed as it comes, so the widths are settled beforehand.

use super::{Kind, Row, metadata_json, short_time};
use crate::terminal::inert_line;
use console::{Style, pad_str};

/// The length of `DEADLINE_EXCEEDED`; the two longer names are rare.
const STATUS_WIDTH: usize = 17;

/// Writes the table. Its last column is never cut short, since that holds the answer.
pub(crate) struct Table {
    address_width: usize,
    /// Only calls that differ in their method show it.
    method_width: Option<usize>,
    has_colour: bool,
    has_header: bool,
}

impl Table {
    /// A table with room for these widths. It grows if a later row needs more.
    pub(crate) fn new(address_width: usize, method_width: Option<usize>, has_colour: bool) -> Self {
        let method_width = method_width.map(|width| width.max("METHOD".len()));
        Self { address_width: address_width.max("ADDRESS".len()), method_width, has_colour, has_header: false }
    }

    pub(super) fn write(&mut self, row: &Row<'_>, out: &mut Vec<u8>) {
        self.address_width = self.address_width.max(row.address.len().min(60));
        if !std::mem::replace(&mut self.has_header, true) {
            let line = self.line(["INDEX", "ADDRESS", "METHOD", "STATUS", "TIME", "RESPONSE"], &Style::new());
            out.extend(format!("{}\n", self.paint(&Style::new().bold(), &line)).bytes());
        }
        let mut last = Vec::from_iter(row.response.map(str::to_owned));
        let (method, status, time, style) = match row.kind {
            Kind::Message { seq } => ("", format!("message {seq}"), String::new(), Style::new().dim()),
            Kind::Outcome { outcome, shows_metadata } => {
                last.extend((!outcome.message().is_empty()).then(|| outcome.message().to_owned()));
                last.extend(row.details.map(str::to_owned));
                last.extend((!outcome.is_ok() && !outcome.sent).then(|| "(not sent)".to_owned()));
                last.extend((outcome.attempts > 1).then(|| format!("({} attempts)", outcome.attempts)));
                if shows_metadata {
                    last.push(format!("headers: {}", metadata_json(&outcome.headers)));
                    last.push(format!("trailers: {}", metadata_json(&outcome.trailers)));
                }
                let style = if outcome.is_ok() { Style::new().green() } else { Style::new().red() };
                (outcome.method.as_str(), outcome.code().name().to_owned(), short_time(outcome.elapsed), style)
            }
        };
        last.extend(row.input.map(|input| format!("input: {input}")));
        let line = self.line([&row.index.to_string(), row.address, method, &status, &time, &last.join("  ")], &style);
        out.extend(line.bytes().chain([b'\n']));
    }

    fn line(&self, cells: [&str; 6], status_style: &Style) -> String {
        let [index, address, method, status, time, last] = cells.map(inert_line);
        let left = |text: &str, width| pad_str(text, width, console::Alignment::Left, None).into_owned();
        let address = left(&address, self.address_width);
        let method = self.method_width.map_or_else(String::new, |width| left(&method, width) + "  ");
        let status = left(&self.paint(status_style, &status), STATUS_WIDTH);
        format!("{index:>5}  {address}  {method}{status}  {time:>7}  {last}").trim_end().to_owned()
    }

    fn paint(&self, style: &Style, text: &str) -> String {
        style.apply_to(text).force_styling(self.has_colour).to_string()
    }
}
