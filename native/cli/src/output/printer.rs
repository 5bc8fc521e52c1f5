//! Writes result rows as they come.

use super::summary::Summary;
use super::{Progress, Sink, Table};
use crate::results::Stamp;
use crate::terminal;
use allcall::rows::{Notes, ResultRow, Writer};
use futures_util::{Stream, StreamExt};
use std::io;
use std::pin::pin;
use std::task::Poll;

/// Turns rows into text.
pub(crate) enum Formatter {
    /// For programs, and for a result file with its stamp.
    Text(Box<Writer>, Option<Box<Stamp>>),
    /// For people.
    Table(Table),
}

/// The writing half of a run.
pub(crate) struct Printer {
    formatter: Formatter,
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
    pub(crate) fn new(formatter: Formatter, sink: Sink, progress: Progress, notes: Notes, summary: Summary) -> Self {
        Self { formatter, sink, progress, notes, summary }
    }

    /// Writes `rows` until they end or the output breaks.
    pub(crate) async fn print(mut self, rows: impl Stream<Item = ResultRow>) -> Printed {
        let has_ended = self.write_rows(rows).await;
        let written = self.sink.finish().await;
        self.progress.clear();
        terminal::show_notes(&self.notes);
        let is_whole = match written {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
            written => written.map(|()| has_ended),
        };
        Printed { summary: self.summary, is_whole }
    }

    /// Returns false if the output broke first.
    async fn write_rows(&mut self, rows: impl Stream<Item = ResultRow>) -> bool {
        let (mut rows, mut broken) = (pin!(rows), pin!(self.sink.broken()));
        loop {
            let row = match futures_util::poll!(rows.next()) {
                Poll::Ready(row) => row,
                Poll::Pending if !self.flush().await => return false,
                Poll::Pending => tokio::select! {
                    biased;
                    row = rows.next() => row,
                    () = &mut broken => return false,
                },
            };
            let Some(row) = row else { return true };
            self.summary.add(&row);
            match &mut self.formatter {
                Formatter::Text(writer, stamp) => {
                    writer.write_stamped(&row, stamp.as_mut().map(|stamp| stamp.of_row(&row)), &mut self.sink.buffer);
                }
                Formatter::Table(table) => table.write(&row, &mut self.sink.buffer),
            }
            if self.sink.is_full() && !self.flush().await {
                return false;
            }
        }
    }

    async fn flush(&mut self) -> bool {
        terminal::show_notes(&self.notes);
        self.progress.update(self.summary.report());
        self.sink.flush().await
    }
}
