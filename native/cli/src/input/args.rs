//! The flags that say how an input file is written.

use allcall::rows::option_values::parsed;
use allcall::rows::{Encoding, InputFormat, ReadOptions};
use allcall::schema::{DateOrder, DecimalMark};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "Input files")]
pub(crate) struct ReadArgs {
    /// The format of --requests and --calls [default: by the extension, the first bytes, or else json]
    #[arg(long, value_name = "FORMAT", ignore_case = true)]
    pub(super) input_format: Option<Format>,

    /// The sheet of an xlsx workbook [default: the first]
    #[arg(long, value_name = "NAME")]
    pub(super) sheet: Option<String>,

    /// The input's encoding, such as windows-1252 [default: UTF-8, or as a byte-order mark says]
    #[arg(long, value_name = "NAME", value_parser = parsed::<Encoding>)]
    encoding: Option<Encoding>,

    /// Pass over CSV columns, and members of JSON rows, that name no field
    #[arg(long)]
    ignore_unknown_columns: bool,

    /// Send every row of a CSV, also blank ones and those that look like totals
    #[arg(long)]
    all_rows: bool,

    /// Read the double quotes in a CSV or TSV as text
    #[arg(long)]
    no_quotes: bool,

    /// The mark before a fraction in CSV, for numbers such as 1,234 that could be read two ways
    #[arg(long, value_name = "MARK")]
    decimal_mark: Option<Mark>,

    /// The order in CSV dates such as 01/02/2030
    #[arg(long, value_name = "ORDER", ignore_case = true)]
    date_order: Option<Order>,

    /// The zone of CSV times that name none, such as +00:00 or -05:00
    #[arg(long, value_name = "OFFSET", value_parser = utc_offset, allow_hyphen_values = true)]
    utc_offset: Option<i32>,
}

#[derive(clap::ValueEnum, Clone, Copy, Debug, PartialEq)]
pub(super) enum Format {
    #[value(alias = "jsonl")]
    Json,
    Csv,
    Tsv,
    Parquet,
    #[value(alias = "ipc", alias = "feather")]
    Arrow,
    Xlsx,
}

#[derive(clap::ValueEnum, Clone, Copy, Debug)]
enum Mark {
    #[value(alias = ".")]
    Point,
    #[value(alias = ",")]
    Comma,
}

#[derive(clap::ValueEnum, Clone, Copy, Debug)]
enum Order {
    Dmy,
    Mdy,
}

impl ReadArgs {
    /// How to read the input that is called `name`. `usual` is the format of text whose name and flags say nothing.
    pub(crate) fn options(&self, name: &str, usual: InputFormat) -> ReadOptions {
        let mark = self.decimal_mark.map(|mark| match mark {
            Mark::Point => DecimalMark::Point,
            Mark::Comma => DecimalMark::Comma,
        });
        let order = self.date_order.map(|order| match order {
            Order::Dmy => DateOrder::DayFirst,
            Order::Mdy => DateOrder::MonthFirst,
        });
        ReadOptions::new(name, usual)
            .encoding(self.encoding)
            .ignore_unknown_columns(self.ignore_unknown_columns)
            .all_rows(self.all_rows)
            .quotes(!self.no_quotes)
            .decimal_mark(mark)
            .date_order(order)
            .utc_offset(self.utc_offset)
    }

    /// The flags that were given and decide what the input means, each with its value.
    pub(crate) fn readings(&self) -> Vec<(&'static str, String)> {
        let offset = |minutes: i32| {
            format!("{}{:02}:{:02}", if minutes < 0 { '-' } else { '+' }, minutes.abs() / 60, minutes.abs() % 60)
        };
        let flags = [
            ("encoding", self.encoding.map(|encoding| encoding.name().to_owned())),
            ("decimal-mark", self.decimal_mark.map(|mark| format!("{mark:?}"))),
            ("date-order", self.date_order.map(|order| format!("{order:?}"))),
            ("utc-offset", self.utc_offset.map(offset)),
            (
                "sheet",
                self.sheet.as_ref().map(|name| utf8_percent_encode(&name.to_lowercase(), NON_ALPHANUMERIC).to_string()),
            ),
            ("all-rows", self.all_rows.then(|| "on".to_owned())),
            ("no-quotes", self.no_quotes.then(|| "on".to_owned())),
        ];
        flags.into_iter().filter_map(|(name, value)| Some((name, value?.to_lowercase()))).collect()
    }
}

fn utc_offset(text: &str) -> Result<i32, &'static str> {
    if ["z", "utc", "0"].iter().any(|zero| text.eq_ignore_ascii_case(zero)) {
        return Ok(0);
    }
    let minutes = || {
        let (hours, minutes) = text.strip_prefix(['+', '-'])?.split_once(':')?;
        let (hours, minutes) = (hours.parse::<u8>().ok()?, minutes.parse::<u8>().ok()?);
        (hours < 24 && minutes < 60).then_some(i32::from(hours) * 60 + i32::from(minutes))
    };
    let sign = if text.starts_with('-') { -1 } else { 1 };
    minutes().map(|minutes| sign * minutes).ok_or("give an offset such as +00:00, +05:30 or -08:00")
}
