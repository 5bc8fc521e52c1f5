//! How an input is written.

use super::Encoding;
use allcall_schema::{DateOrder, DecimalMark};

/// The syntax of an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum InputFormat {
    /// JSON Lines, concatenated JSON, or one array.
    Json,
    /// A table under a header. Its separator is the one that the header shows, or else a comma.
    Csv,
    /// As `Csv`, but with a tab where the header shows no separator.
    Tsv,
    /// Requests in protobuf's text format, with the byte 0x1E between them. Each becomes a JSON string.
    Text,
}

impl InputFormat {
    /// The format that the extension of a file's name stands for. Any other is `Json`.
    pub fn of_name(name: &str) -> Self {
        match name.rsplit_once('.').map(|(_, extension)| extension.to_ascii_lowercase()).as_deref() {
            Some("csv") => Self::Csv,
            Some("tsv" | "tab") => Self::Tsv,
            _ => Self::Json,
        }
    }
}

/// What each row of an input is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Layout {
    /// A request.
    #[default]
    Requests,
    /// An `address`, a `method`, a `request` and `metadata`. The job gives what a row leaves out.
    Calls,
}

/// What the cells of a table come from. The method of the reader that is called decides it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "arrow"), expect(dead_code, reason = "without the feature there is only text"))]
pub(super) enum CellKind {
    Text,
    Sheet,
    Arrow,
}

/// How an input is written, and what to make of the rows that are in doubt.
#[derive(Clone, Debug)]
#[must_use]
pub struct ReadOptions {
    pub(crate) name: String,
    pub(super) format: InputFormat,
    pub(super) cells: CellKind,
    pub(crate) layout: Layout,
    pub(super) encoding: Option<Encoding>,
    pub(super) ignores_unknown_columns: bool,
    pub(super) reads_all_rows: bool,
    pub(super) has_quotes: bool,
    pub(super) decimal_mark: Option<DecimalMark>,
    pub(super) date_order: Option<DateOrder>,
    pub(super) utc_offset: Option<i32>,
}

impl ReadOptions {
    /// The defaults, which each method states. Messages call the input `name`.
    pub fn new(name: impl Into<String>, format: InputFormat) -> Self {
        Self {
            name: name.into(),
            format,
            cells: CellKind::Text,
            layout: Layout::Requests,
            encoding: None,
            ignores_unknown_columns: false,
            reads_all_rows: false,
            has_quotes: true,
            decimal_mark: None,
            date_order: None,
            utc_offset: None,
        }
    }

    /// What each row is. Defaults to a request.
    pub fn layout(self, layout: Layout) -> Self {
        Self { layout, ..self }
    }

    /// The encoding of text that has no byte-order mark. Defaults to UTF-8.
    pub fn encoding(self, encoding: impl Into<Option<Encoding>>) -> Self {
        Self { encoding: encoding.into(), ..self }
    }

    /// Whether a table's columns, and the members of a JSON row, are passed over if they name no field. At least one
    /// must name a field. Defaults to false.
    pub fn ignore_unknown_columns(self, ignore: bool) -> Self {
        Self { ignores_unknown_columns: ignore, ..self }
    }

    /// Whether every row of a table is data. Defaults to false: blank rows are passed over, and totals, rules and
    /// repeated headers fail or get a warning.
    pub fn all_rows(self, all: bool) -> Self {
        Self { reads_all_rows: all, ..self }
    }

    /// Whether double quotes enclose a table's cells. If not, they are text like any other. Defaults to true.
    pub fn quotes(self, quotes: bool) -> Self {
        Self { has_quotes: quotes, ..self }
    }

    /// The mark before a fraction in a table's cells. Defaults to [`DecimalMark::Unknown`] in a table with semicolons,
    /// and to [`DecimalMark::ProbablyPoint`] otherwise.
    pub fn decimal_mark(self, mark: impl Into<Option<DecimalMark>>) -> Self {
        Self { decimal_mark: mark.into(), ..self }
    }

    /// How to read a date such as `01/02/2030` in a cell. By default it is refused.
    pub fn date_order(self, order: impl Into<Option<DateOrder>>) -> Self {
        Self { date_order: order.into(), ..self }
    }

    /// The zone of the times in cells that name none, in minutes east of UTC. By default they are refused.
    pub fn utc_offset(self, minutes: impl Into<Option<i32>>) -> Self {
        Self { utc_offset: minutes.into(), ..self }
    }
}
