//! Rows as aligned columns. Each is printed as it comes, so the widths are settled beforehand.

use super::indented::indented;
use super::short_time;
use crate::advice;
use crate::terminal::inert_line;
use allcall::rows::{ResultRow, WriteOptions, json};
use allcall::{Code, Method};
use console::{Alignment, Style, measure_text_width, pad_str};
use std::borrow::Cow;
use std::time::{Duration, Instant};

/// A longer address, method or member sticks out, so that it does not widen every row.
const WIDEST_COLUMN: usize = 60;
/// Selected responses are held back for so long, or until there are so many, to find their members and widths.
const LONGEST_HOLD: Duration = Duration::from_millis(500);
const MOST_HELD: usize = 500;
const MOST_MEMBER_COLUMNS: usize = 100;

/// What a table shows, besides the usual.
#[derive(Default)]
pub(crate) struct TableOptions {
    pub(crate) has_metadata: bool,
    pub(crate) has_colour: bool,
    /// Whether replies are held to an expectation.
    pub(crate) expects: bool,
    /// Whether the members of a response are columns.
    pub(crate) has_members: bool,
    /// Whether a response stands indented below its row.
    pub(crate) indents: bool,
    /// Gives the rows' times of arrival, if they have any.
    pub(crate) times: WriteOptions,
}

/// Writes the table. Its last column is never cut short, since that holds the answer.
pub(crate) struct Table {
    options: TableOptions,
    address_width: usize,
    /// Only calls that differ in their method show it.
    method_width: Option<usize>,
    /// The names and widths of the members' columns.
    members: Vec<(String, usize)>,
    /// The rows that wait for those to be settled, and when the first of them came.
    held: Option<(Vec<ResultRow>, Option<Instant>)>,
    has_header: bool,
}

impl Table {
    /// A table with room for such addresses and methods. It grows if a later address needs more.
    pub(crate) fn new(longest_address: usize, methods: &[Method], options: TableOptions) -> Self {
        let longest_method = methods.iter().map(|method| method.as_str().len()).max().filter(|_| methods.len() > 1);
        Self {
            address_width: longest_address.clamp("ADDRESS".len(), WIDEST_COLUMN),
            method_width: longest_method.map(|width| width.clamp("METHOD".len(), 2 * WIDEST_COLUMN)),
            members: Vec::new(),
            held: (options.has_members && !options.indents).then(Default::default),
            has_header: false,
            options,
        }
    }

    pub(super) fn write(&mut self, row: ResultRow, out: &mut Vec<u8>) {
        let Some((held, since)) = &mut self.held else { return self.write_now(&row, out) };
        since.get_or_insert_with(Instant::now);
        held.push(row);
        if held.len() >= MOST_HELD {
            self.finish(out);
        }
    }

    pub(super) fn release_if_due(&mut self, out: &mut Vec<u8>) {
        if matches!(self.held, Some((_, Some(since))) if since.elapsed() >= LONGEST_HOLD) {
            self.finish(out);
        }
    }

    /// Writes the rows that are held. They settle the columns, unless none of them has a response.
    pub(super) fn finish(&mut self, out: &mut Vec<u8>) {
        let Some((held, _)) = self.held.take() else { return };
        let responses = Vec::from_iter(held.iter().filter(|row| !row.is_unselected()).filter_map(ResultRow::response));
        if responses.is_empty() {
            self.held = Some(Default::default());
        }
        for response in responses {
            for (name, value) in json::members(&response).unwrap_or_default() {
                let width = measure_text_width(&cell(value)).min(WIDEST_COLUMN);
                if let Some((_, widest)) = self.members.iter_mut().find(|(known, _)| *known == name) {
                    *widest = width.max(*widest);
                } else if self.members.len() < MOST_MEMBER_COLUMNS {
                    self.members.push((name.to_string(), width.max(measure_text_width(&name))));
                }
            }
        }
        // A header that stands above earlier rows has none of these columns.
        self.has_header &= self.members.is_empty();
        for row in &held {
            self.write_now(row, out);
        }
    }

    fn write_now(&mut self, row: &ResultRow, out: &mut Vec<u8>) {
        let (address, arrival) = (row.address(), self.options.times.time_of(row));
        self.address_width = self.address_width.max(address.len().min(WIDEST_COLUMN));
        let arrival_cell = |text: &str| arrival.as_ref().map_or_else(String::new, |time| left(text, time.len()) + "  ");
        if !std::mem::replace(&mut self.has_header, true) {
            let names = self.member_cells(|name| Some(inert_line(name).into_owned()));
            let last = if self.members.is_empty() { "RESPONSE" } else { &names };
            let line = self.line(["INDEX", "ADDRESS", "METHOD", "STATUS", "TIME", last], &Style::new());
            out.extend(format!("{}\n", self.paint(&Style::new().bold(), &(arrival_cell("ARRIVED") + &line))).bytes());
        }
        let (method, status, time, style) = match row.outcome() {
            None => ("", format!("message {}", row.seq().unwrap_or_default()), String::new(), Style::new().dim()),
            Some(outcome) => {
                let style = if outcome.is_ok() { Style::new().green() } else { Style::new().red() };
                (outcome.method.as_str(), outcome.code().name().to_owned(), short_time(outcome.elapsed), style)
            }
        };
        let response = row.response();
        let below =
            response.as_deref().filter(|json| self.options.indents && json.starts_with(['{', '[']) && json.len() > 2);
        let last = self.last_cell(row, response.as_deref().filter(|_| below.is_none()));
        let line = self.line([&row.index().to_string(), &address, method, &status, &time, &last], &style);
        out.extend(arrival_cell(arrival.as_deref().unwrap_or_default()).bytes().chain(line.bytes()).chain([b'\n']));
        if let Some(json) = below {
            out.extend(indented(json, self.options.has_colour).bytes().chain([b'\n']));
        }
    }

    /// The response or the failure, and whatever else the row has.
    fn last_cell(&self, row: &ResultRow, response: Option<&str>) -> String {
        let mut parts = Vec::new();
        match response.filter(|_| !self.members.is_empty() && !row.is_unselected()).and_then(json::members) {
            Some(members) => {
                parts.push(self.member_cells(|column| {
                    members.iter().find(|(name, _)| name == column).map(|(_, value)| cell(value))
                }));
                let others = members.iter().filter(|(name, _)| self.members.iter().all(|(column, _)| column != name));
                parts.extend(others.map(|(name, value)| format!("{name}: {value}")));
            }
            None => parts.extend(response.map(String::from)),
        }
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
        if self.options.has_metadata
            && let Some([headers, trailers]) = row.metadata()
        {
            parts.extend([format!("headers: {headers}"), format!("trailers: {trailers}")]);
        }
        parts.extend(row.input().map(|input| format!("input: {input}")));
        parts.join("  ")
    }

    fn member_cells(&self, text_of: impl Fn(&str) -> Option<String>) -> String {
        Vec::from_iter(self.members.iter().map(|(name, width)| left(&text_of(name).unwrap_or_default(), *width)))
            .join("  ")
    }

    fn line(&self, cells: [&str; 6], status_style: &Style) -> String {
        let [index, address, method, status, time, last] = cells.map(inert_line);
        let address = left(&address, self.address_width);
        let method = self.method_width.map_or_else(String::new, |width| left(&method, width) + "  ");
        // The column fits the longest status that is common. A rarer, longer one sticks out.
        let longest_status = if self.options.expects { Code::FailedPrecondition } else { Code::DeadlineExceeded };
        let status = left(&self.paint(status_style, &status), longest_status.name().len());
        format!("{index:>5}  {address}  {method}{status}  {time:>7}  {last}").trim_end().to_owned()
    }

    fn paint(&self, style: &Style, text: &str) -> String {
        style.apply_to(text).force_styling(self.options.has_colour).to_string()
    }
}

/// A member's JSON as the text of its cell.
fn cell(value: &str) -> String {
    inert_line(&json::string(value).unwrap_or(Cow::Borrowed(value))).into_owned()
}

fn left(text: &str, width: usize) -> String {
    pad_str(text, width, Alignment::Left, None).into_owned()
}
