//! Writes result rows as they come.

use super::summary::Summary;
use super::{ByteFiles, Grouped, Progress, Sink, Table};
use crate::results::Stamp;
use crate::{advice, terminal};
use allcall::Backlog;
use allcall::rows::{Notes, Only, ResultRow, Run, Writer};
use futures_util::stream::{LocalBoxStream, Stream, StreamExt};
use std::io;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

/// How often the bar and a table that holds rows back are seen to, while no row comes.
const TICK: Duration = Duration::from_millis(100);

/// Turns rows into output.
pub(crate) enum Formatter {
    /// For programs, and for a result file with its stamp.
    Text(Box<Writer>, Option<Box<Stamp>>),
    /// For people.
    Table(Box<Table>),
    Grouped(Box<Grouped>),
    /// Only the responses. This and the next two have no place for failures, which go to stderr.
    Responses(Box<Writer>),
    Bytes,
    ByteFiles(ByteFiles),
}

/// The rows that a printer takes.
pub(crate) trait Rows: Stream<Item = ResultRow> + Unpin {
    /// The calls that have ended, but wait for an earlier one.
    fn backlog(&self) -> Backlog {
        Backlog::default()
    }

    /// Whether the work was done, once the rows have ended.
    fn is_success(&self) -> bool {
        false
    }
}

impl Rows for Run {
    fn backlog(&self) -> Backlog {
        Run::backlog(self)
    }

    fn is_success(&self) -> bool {
        self.report().is_success()
    }
}

impl Rows for LocalBoxStream<'_, ResultRow> {}

/// The writing half of a run.
pub(crate) struct Printer {
    formatter: Formatter,
    only: Option<Only>,
    sink: Sink,
    progress: Progress,
    notes: Notes,
    summary: Summary,
}

/// What became of a run's output.
pub(crate) struct Printed {
    pub(crate) summary: Summary,
    /// Whether every row was written. A closed pipe is not an error, but ends the run early.
    pub(crate) is_whole: io::Result<bool>,
}

impl Printer {
    pub(crate) fn new(
        formatter: Formatter,
        sink: Sink,
        progress: Progress,
        notes: Notes,
        mut summary: Summary,
    ) -> Self {
        if matches!(formatter, Formatter::Text(..) | Formatter::Table(_)) {
            summary.group_failures();
        }
        Self { formatter, only: None, sink, progress, notes, summary }
    }

    /// Writes only these rows. The others are still counted.
    pub(crate) fn only(self, only: Option<Only>) -> Self {
        Self { only, ..self }
    }

    /// Writes `rows` until they end or the output breaks.
    pub(crate) async fn print(self, rows: &mut impl Rows) -> Printed {
        self.print_noting(rows, |_| {}).await
    }

    /// As [`print`](Self::print), and shows each row to `note`.
    pub(crate) async fn print_noting(mut self, rows: &mut impl Rows, note: impl FnMut(&ResultRow)) -> Printed {
        let has_ended = self.write_rows(rows, note).await;
        let mut written = Ok(());
        match self.formatter {
            Formatter::Text(mut writer, _) => writer.finish(&mut self.sink.buffer),
            Formatter::Table(mut table) => table.finish(&mut self.sink.buffer),
            Formatter::Grouped(grouped) => grouped.finish(&mut self.sink.buffer),
            Formatter::ByteFiles(files) => written = files.finish(has_ended && rows.is_success()).await,
            Formatter::Responses(_) | Formatter::Bytes => {}
        }
        let written = written.and(self.sink.finish().await);
        self.progress.clear();
        terminal::show_notes(&self.notes);
        let is_whole = match written {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
            written => written.map(|()| has_ended),
        };
        Printed { summary: self.summary, is_whole }
    }

    /// Returns false if the output broke first.
    async fn write_rows(&mut self, rows: &mut impl Rows, mut note: impl FnMut(&ResultRow)) -> bool {
        let mut broken = pin!(self.sink.broken());
        let mut ticks = tokio::time::interval(TICK);
        ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        let has_ticks = self.progress.is_shown() || matches!(self.formatter, Formatter::Table(_));
        loop {
            let row = match futures_util::poll!(rows.next()) {
                Poll::Ready(row) => row,
                Poll::Pending if !self.flush(rows).await => return false,
                Poll::Pending => tokio::select! {
                    biased;
                    row = rows.next() => row,
                    () = &mut broken => return false,
                    _ = ticks.tick(), if has_ticks => continue,
                },
            };
            let Some(row) = row else { return true };
            self.summary.add(&row);
            note(&row);
            if !self.write(row).await || (self.sink.is_full() && !self.flush(rows).await) {
                return false;
            }
        }
    }

    async fn write(&mut self, row: ResultRow) -> bool {
        if matches!(self.formatter, Formatter::Responses(_) | Formatter::Bytes | Formatter::ByteFiles(_)) {
            report_failure(&row);
        }
        let out = &mut self.sink.buffer;
        match &mut self.formatter {
            Formatter::ByteFiles(files) => return files.write(row).await,
            _ if self.only.is_some_and(|only| !only.takes(&row)) => {}
            Formatter::Text(writer, stamp) => {
                writer.write_stamped(&row, stamp.as_mut().map(|stamp| stamp.of_row(&row)), out)
            }
            Formatter::Table(table) => table.write(row, out),
            Formatter::Grouped(grouped) => grouped.groups.add(&row),
            Formatter::Responses(writer) => writer.write(&row, out),
            Formatter::Bytes => out.extend_from_slice(row.bytes().filter(|_| Only::Ok.takes(&row)).unwrap_or_default()),
        }
        true
    }

    async fn flush(&mut self, rows: &impl Rows) -> bool {
        if let Formatter::Table(table) = &mut self.formatter {
            table.release_if_due(&mut self.sink.buffer);
        }
        terminal::show_notes(&self.notes);
        self.progress.update(self.summary.report(), || rows.backlog());
        self.sink.flush().await
    }
}

fn report_failure(row: &ResultRow) {
    if let Some(Err(status)) = row.outcome().map(|outcome| &outcome.result) {
        let (index, address, code) = (row.index(), row.address(), status.code());
        let reply = row.response().map_or_else(String::new, |response| format!("; it was {}", shortened(&response)));
        let line = format!("call {index} to {address} failed: {code}: {}{reply}", advice::explained(status));
        terminal::warn(terminal::inert_line(&line));
    }
}

/// The start of a text that may be long.
pub(super) fn shortened(text: &str) -> String {
    text.char_indices().nth(200).map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}
