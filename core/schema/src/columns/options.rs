//! What a table cannot say about itself.

/// How cells are read where they could be read in more than one way.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct CellOptions {
    pub(super) unknown_columns: UnknownColumns,
    pub(super) decimal_mark: DecimalMark,
    pub(super) date_order: Option<DateOrder>,
    pub(super) utc_offset: Option<i32>,
}

impl CellOptions {
    /// The defaults, which each method states.
    pub fn new() -> Self {
        Self::default()
    }

    /// What becomes of a column that names no field. By default it is refused.
    pub fn unknown_columns(self, unknown_columns: UnknownColumns) -> Self {
        Self { unknown_columns, ..self }
    }

    /// What is known of the mark before a fraction. Defaults to [`DecimalMark::ProbablyPoint`].
    pub fn decimal_mark(self, decimal_mark: DecimalMark) -> Self {
        Self { decimal_mark, ..self }
    }

    /// How to read a date such as `01/02/2030`. By default it is refused.
    pub fn date_order(self, order: impl Into<Option<DateOrder>>) -> Self {
        Self { date_order: order.into(), ..self }
    }

    /// The zone of times that name none, in minutes east of UTC. By default they are refused.
    pub fn utc_offset(self, minutes: impl Into<Option<i32>>) -> Self {
        Self { utc_offset: minutes.into(), ..self }
    }
}

/// What becomes of a column that names no field.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum UnknownColumns {
    /// The header is an error.
    #[default]
    Refuse,
    /// A row with a value there is an error. This suits a table whose rows call different methods.
    RefuseValues,
    /// It is passed over.
    Ignore,
}

/// The mark before a number's fraction. The other mark may group thousands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum DecimalMark {
    /// `1.234` is a fraction, as programs write it. `1,234` and `12,5` are refused.
    #[default]
    ProbablyPoint,
    /// Either, as in a file with semicolons. `12,5` and `12.5` are read; `1,234` and `1.234` are refused.
    Unknown,
    /// `1,234.5`
    Point,
    /// `1.234,5`
    Comma,
}

/// Which comes first in a date that ends with its year.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DateOrder {
    /// `31/01/2030`
    DayFirst,
    /// `01/31/2030`
    MonthFirst,
}
