//! The flags that say how an input file is written.

use allcall::schema::{CellOptions, DateOrder, DecimalMark};
use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use std::io::Read;
use std::path::Path;

#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "Input files")]
pub(crate) struct TableArgs {
    /// The format of --requests and --calls [default: by the extension, or else json]
    #[arg(long, value_name = "FORMAT", ignore_case = true)]
    input_format: Option<Format>,

    /// The input's encoding, such as windows-1252 [default: UTF-8, or as a byte-order mark says]
    #[arg(long, value_name = "NAME", value_parser = encoding)]
    encoding: Option<&'static Encoding>,

    /// Pass over CSV columns that name no field
    #[arg(long)]
    pub(super) ignore_unknown_columns: bool,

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
enum Format {
    #[value(alias = "jsonl")]
    Json,
    Csv,
    Tsv,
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

impl TableArgs {
    /// Whether the file at `path` is CSV or TSV.
    pub(crate) fn is_table(&self, path: &Path) -> bool {
        self.format(path) != Format::Json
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
        ];
        flags.into_iter().filter_map(|(name, value)| Some((name, value?.to_lowercase()))).collect()
    }

    /// Turns `bytes` into UTF-8. Bytes that claim to be UTF-8 pass unchecked, for their reader to refuse.
    pub(crate) fn decode(&self, bytes: Box<dyn Read + Send>) -> Box<dyn Read + Send> {
        let mut decoder = DecodeReaderBytesBuilder::new();
        Box::new(
            decoder.encoding(self.other_encoding()).bom_override(true).utf8_passthru(true).strip_bom(true).build(bytes),
        )
    }

    pub(super) fn other_encoding(&self) -> Option<&'static Encoding> {
        self.encoding.filter(|&encoding| encoding != encoding_rs::UTF_8)
    }

    /// The separator to take when the header does not show one.
    pub(super) fn usual_separator(&self, path: &Path) -> char {
        if self.format(path) == Format::Tsv { '\t' } else { ',' }
    }

    pub(super) fn cell_options(&self, separator: char) -> CellOptions {
        let mark = match self.decimal_mark {
            Some(Mark::Point) => DecimalMark::Point,
            Some(Mark::Comma) => DecimalMark::Comma,
            // Spreadsheets write semicolons where the comma is taken, as the decimal mark.
            None if separator == ';' => DecimalMark::Unknown,
            None => DecimalMark::ProbablyPoint,
        };
        let order = self.date_order.map(|order| match order {
            Order::Dmy => DateOrder::DayFirst,
            Order::Mdy => DateOrder::MonthFirst,
        });
        CellOptions::new().decimal_mark(mark).date_order(order).utc_offset(self.utc_offset)
    }

    fn format(&self, path: &Path) -> Format {
        self.input_format.unwrap_or_else(|| match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("csv") => Format::Csv,
            Some("tsv" | "tab") => Format::Tsv,
            _ => Format::Json,
        })
    }
}

fn encoding(label: &str) -> Result<&'static Encoding, &'static str> {
    let find = |label: &str| Encoding::for_label_no_replacement(label.as_bytes());
    // Python spells `latin-1` and `utf_16_le` with marks that the Encoding Standard's labels lack.
    let bare = label.replace(['-', '_'], "").to_ascii_lowercase();
    let found = find(label).or_else(|| find(&bare)).or_else(|| find(&bare.replace("utf", "utf-").replace("sig", "")));
    found
        .or_else(|| find(&bare.replace("cp932", "ms932").replace("cp936", "gbk").replace("cp949", "windows-949")))
        .ok_or("give a name such as utf-8, utf-16le, windows-1252, macintosh, shift_jis, gbk or euc-kr")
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
