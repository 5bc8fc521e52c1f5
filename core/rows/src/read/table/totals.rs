//! Tells a spreadsheet's total from a row of data, by whether its numbers add up.

use super::records::Record;

/// A row whose first cell is one of these, and which adds up exactly, is surely a total.
const SURE_LABELS: [&str; 4] = ["total", "totals", "grand total", "sum"];
/// What spreadsheets call a total or a subtotal, in several languages: whole words, and parts of words.
const LABEL_WORDS: [&str; 7] = ["sum", "summa", "suma", "som", "soma", "somme", "somma"];
const LABEL_PARTS: [&str; 19] = [
    "total",
    "totaal",
    "summe",
    "gesamt",
    "ergebnis",
    "razem",
    "celkem",
    "yhteensä",
    "összesen",
    "toplam",
    "итог",
    "всего",
    "合计",
    "总计",
    "小计",
    "合計",
    "総計",
    "小計",
    "합계",
];

pub(super) enum Total {
    Exact,
    Likely,
}

/// The sums of the rows of data so far.
#[derive(Default)]
pub(super) struct Totals {
    /// The sums since the first row, and in `group` those since the last total.
    all: Sums,
    group: Sums,
    has_seen_total: bool,
    /// The numbers of the row at hand.
    numbers: Vec<Option<Number>>,
}

#[derive(Default)]
struct Sums {
    rows: u64,
    /// For each column: the sum, and how far rounding for display may have moved it.
    columns: Vec<Number>,
}

#[derive(Clone, Copy, Default)]
struct Number {
    value: f64,
    rounding: f64,
}

impl Totals {
    /// Takes in the next row, and says whether it seems to be a total.
    pub(super) fn add(&mut self, record: &Record) -> Option<Total> {
        self.numbers.clear();
        self.numbers.extend(record.cells().map(Number::read));
        let total = self.judge(record);
        if total.is_some() {
            (self.group, self.has_seen_total) = (Sums::default(), true);
        } else {
            self.all.add(&self.numbers);
            self.group.add(&self.numbers);
        }
        total
    }

    fn judge(&self, record: &Record) -> Option<Total> {
        // A column of zeros, or of nothing, adds up by itself.
        let numbers =
            || self.numbers.iter().enumerate().filter_map(|(at, n)| Some((at, n.filter(|n| n.value != 0.0)?)));
        let sums = [&self.all, &self.group].into_iter().filter(|sums| sums.rows > 0);
        let first = record.cell(0).trim();
        let has_sure_label = SURE_LABELS.iter().any(|label| first.eq_ignore_ascii_case(label));
        // Whole numbers may be rounded for display too, but so wide a margin needs a sure label.
        let margin = |sums: &Sums| if has_sure_label && sums.rows >= 2 { sums.rows as f64 / 2.0 } else { 0.0 };
        let adding_up = |sums: &Sums| numbers().filter(|&(at, number)| sums.is_near(at, number, margin(sums))).count();
        let (matches, rows) =
            sums.map(|sums| (adding_up(sums), sums.rows)).max().filter(|(matches, _)| *matches > 0)?;

        let is_exact = || numbers().any(|(at, number)| self.all.is_exactly(at, number.value));
        if has_sure_label && rows >= 2 && !self.has_seen_total && is_exact() {
            return Some(Total::Exact);
        }
        let texts =
            record.cells().zip(&self.numbers).filter(|(cell, number)| number.is_none() && !cell.trim().is_empty());
        let labels = Vec::from_iter(texts.map(|(cell, _)| cell));
        // Small numbers add up by chance, so without a known label every number must, and the row must have no text.
        let is_bare_total = first.is_empty() && labels.is_empty() && rows >= 2 && matches == numbers().count();
        (is_bare_total || labels.into_iter().any(is_label)).then_some(Total::Likely)
    }
}

fn is_label(cell: &str) -> bool {
    let is_total = |word: &str| LABEL_WORDS.contains(&word) || LABEL_PARTS.iter().any(|part| word.contains(part));
    cell.len() <= 100 && cell.to_lowercase().split(|mark: char| !mark.is_alphabetic()).any(is_total)
}

impl Sums {
    fn add(&mut self, numbers: &[Option<Number>]) {
        self.rows += 1;
        self.columns.resize(self.columns.len().max(numbers.len()), Number::default());
        for (sum, number) in self.columns.iter_mut().zip(numbers) {
            if let Some(number) = number {
                sum.value += number.value;
                sum.rounding += number.rounding;
            }
        }
    }

    fn is_near(&self, column: usize, number: Number, margin: f64) -> bool {
        let is_near = |sum: &Number| (sum.value - number.value).abs() <= margin.max(sum.rounding + number.rounding);
        self.is_exactly(column, number.value) || self.columns.get(column).is_some_and(is_near)
    }

    fn is_exactly(&self, column: usize, value: f64) -> bool {
        self.columns.get(column).is_some_and(|sum| (sum.value - value).abs() <= value.abs() * 1e-9)
    }
}

impl Number {
    /// Reads digits with a sign, a currency and marks between them. The last mark is the decimal one, unless it only groups
    /// thousands: a comma before exactly three digits, or a mark that repeats. A wrong reading costs only a warning.
    fn read(cell: &str) -> Option<Self> {
        let is_unit = |mark: char| matches!(mark, '$' | '€' | '£' | '¥' | '%' | ' ' | '\t' | '\u{a0}' | '\u{202f}');
        let text = cell.trim_matches(is_unit);
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text).trim_start_matches(is_unit);
        if unsigned.is_empty() || unsigned.len() > 48 {
            return None;
        }
        let (mut digits, mut decimals, mut last_mark, mut repeats) = (0.0, 0, None, false);
        for mark in unsigned.chars() {
            match mark {
                '0'..='9' => (digits, decimals) = (digits * 10.0 + f64::from(mark as u8 - b'0'), decimals + 1),
                '.' | ',' => (repeats, last_mark, decimals) = (last_mark == Some(mark), Some(mark), 0),
                ' ' | '\'' | '’' | '\u{a0}' | '\u{202f}' => {}
                _ => return None,
            }
        }
        let is_whole = repeats || last_mark.is_none_or(|mark| mark == ',' && decimals == 3);
        let unit = if is_whole { 1.0 } else { 0.1f64.powi(decimals) };
        let sign = if text.starts_with('-') { -1.0 } else { 1.0 };
        Some(Self { value: sign * digits * unit, rounding: if is_whole { 0.0 } else { unit / 2.0 } })
    }
}
