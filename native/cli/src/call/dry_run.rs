//! `--dry-run`: prints the calls that a run would make, and reports the rows that do not fit.

use super::args::CallArgs;
use super::requests::{Requests, data_rows};
use crate::advice;
use crate::exit::{Exit, cannot};
use crate::input::read_on_thread;
use crate::terminal::{self, counted};
use allcall::Status;
use allcall::rows::{Job, Planned, ReadOptions};
use std::io::{self, BufWriter, IsTerminal, Write};

pub(super) async fn dry_run(args: &CallArgs, mut job: Job, requests: Requests) -> Result<Exit, Status> {
    let (notes, is_terminal) = (job.notes().clone(), io::stdout().is_terminal());
    let (mut out, mut written) = (BufWriter::new(io::stdout()), Ok(()));
    let visit = |planned| {
        match planned {
            Planned::Call(line) if is_terminal => {
                written = writeln!(out, "{}", terminal::inert(&line)).and_then(|()| out.flush())
            }
            Planned::Call(line) => written = writeln!(out, "{line}"),
            Planned::Misfit(status) => terminal::warn(advice::explained(&status)),
            _ => {}
        }
        written.is_ok()
    };
    let plan = match requests {
        Requests::Data(data) => job.dry_run(data_rows(data, args.messages.raw), visit).await,
        Requests::Messages(source) => {
            let reader = job.reader(ReadOptions::new(&source.name, args.request_format())).await?;
            terminal::note("a stream of requests is checked, but not printed: no row of --calls can hold it");
            job.dry_run_stream(read_on_thread(reader.rows(source.into_reader()?)), visit).await
        }
        Requests::Rows { source, options, .. } => {
            let reader = job.reader(options).await?;
            job.dry_run(read_on_thread(source.rows(&reader, |pipe| pipe)), visit).await
        }
    };
    let written = written.and_then(|()| out.flush());
    terminal::show_notes(&notes);
    let plan = plan?;
    match written {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => return Err(cannot("write stdout", error)),
        Err(_) => {}
        Ok(()) if plan.misfits + plan.excluded > 0 || args.output.shows_summary() => {
            let mut summary = format!("dry run: {} would be made", counted(plan.calls, "call"));
            if plan.excluded > 0 {
                summary += &format!("; {} excluded", plan.excluded);
            }
            if plan.misfits > 0 {
                summary += &format!("; {} cannot be sent", counted(plan.misfits, "row"));
            }
            terminal::note(summary);
        }
        Ok(()) => {}
    }
    Ok(if plan.misfits > 0 { Exit::Failed } else { Exit::Ok })
}
