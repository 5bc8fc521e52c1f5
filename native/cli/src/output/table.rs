//! Rows as aligned columns. Each is printed as it comes, so the widths are settled beforehand.

use super::short_time;
use crate::advice;
use crate::terminal::inert_line;
use allcall::Method;
use allcall::rows::ResultRow;
use console::{Style, pad_str};

/// The length of `DEADLINE_EXCEEDED`; the two longer names are rare.
const STATUS_WIDTH: usize = 17;
/// A longer address or method sticks out, so that it does not widen every row.
const WIDEST_COLUMN: usize = 60;

/// Writes the table. Its last column is never cut short, since that holds the answer.
pub(crate) struct Table {
    address_width: usize,
    /// Only calls that differ in their method show it.
    method_width: Option<usize>,
    has_metadata: bool,
    has_colour: bool,
    has_header: bool,
}

impl Table {
    /// A table with room for such addresses and methods. It grows if a later address needs more.
    pub(crate) fn new(longest_address: usize, methods: &[Method], has_metadata: bool, has_colour: bool) -> Self {
        let longest_method = methods.iter().map(|method| method.as_str().len()).max().filter(|_| methods.len() > 1);
        Self {
            address_width: longest_address.clamp("ADDRESS".len(), WIDEST_COLUMN),
            method_width: longest_method.map(|width| width.clamp("METHOD".len(), 2 * WIDEST_COLUMN)),
            has_metadata,
            has_colour,
            has_header: false,
        }
    }

    pub(super) fn write(&mut self, row: &ResultRow, out: &mut Vec<u8>) {
        let address = row.address();
        self.address_width = self.address_width.max(address.len().min(WIDEST_COLUMN));
        if !std::mem::replace(&mut self.has_header, true) {
            let line = self.line(["INDEX", "ADDRESS", "METHOD", "STATUS", "TIME", "RESPONSE"], &Style::new());
            out.extend(format!("{}\n", self.paint(&Style::new().bold(), &line)).bytes());
        }
        let (method, status, time, style) = match row.outcome() {
            None => ("", format!("message {}", row.seq().unwrap_or_default()), String::new(), Style::new().dim()),
            Some(outcome) => {
                let style = if outcome.is_ok() { Style::new().green() } else { Style::new().red() };
                (outcome.method.as_str(), outcome.code().name().to_owned(), short_time(outcome.elapsed), style)
            }
        };
        let line =
            self.line([&row.index().to_string(), &address, method, &status, &time, &self.last_cell(row)], &style);
        out.extend(line.bytes().chain([b'\n']));
    }

    /// The response or the failure, and whatever else the row has.
    fn last_cell(&self, row: &ResultRow) -> String {
        let mut parts = Vec::from_iter(row.response().map(String::from));
        if let Some(outcome) = row.outcome() {
            parts.extend(outcome.result.as_ref().err().map(advice::explained).filter(|message| !message.is_empty()));
            parts.extend(row.details().map(str::to_owned));
            if !outcome.is_ok() && !outcome.sent {
                parts.push("(not sent)".to_owned());
            }
            if outcome.attempts > 1 {
                parts.push(format!("({} attempts)", outcome.attempts));
            }
        }
        if self.has_metadata
            && let Some([headers, trailers]) = row.metadata()
        {
            parts.extend([format!("headers: {headers}"), format!("trailers: {trailers}")]);
        }
        parts.extend(row.input().map(|input| format!("input: {input}")));
        parts.join("  ")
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
