//! The flags that bound a batch.

use super::units::{TimeLimit, count, duration, rate, size, time_limit};
use allcall::Options;
use std::time::Duration;

/// How many calls run, how fast, and for how long.
#[derive(clap::Args)]
#[command(next_help_heading = "Limits")]
pub(crate) struct LimitArgs {
    /// Most calls running at once, or auto to find what each address can take [default: 256; 16384 for streams]
    #[arg(short, long, value_name = "N", value_parser = concurrency)]
    concurrency: Option<Concurrency>,

    /// Most calls running at one address
    #[arg(long, value_name = "N", value_parser = count)]
    per_address: Option<usize>,

    /// Most attempts started in a second, evenly paced
    #[arg(long, value_name = "N", value_parser = rate)]
    rate: Option<f64>,

    /// The time for the whole run
    #[arg(long, value_name = "TIME", value_parser = time_limit)]
    deadline: Option<TimeLimit>,

    /// Send a second copy of a call that has not ended after this long; both may run
    #[arg(long, value_name = "DELAY", value_parser = duration)]
    hedge: Option<Duration>,

    /// The largest reply, as 4MiB, also after decompression [default: 256MiB]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    max_reply_size: Option<usize>,

    /// The memory for requests that wait, and again for replies that wait to be written [default: 64MiB]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    buffer_size: Option<usize>,

    /// Compress requests
    #[arg(long)]
    gzip: bool,
}

#[derive(Clone, Copy)]
enum Concurrency {
    Fixed(usize),
    Auto,
}

fn concurrency(text: &str) -> Result<Concurrency, &'static str> {
    if text.trim().eq_ignore_ascii_case("auto") {
        return Ok(Concurrency::Auto);
    }
    count(text).map(Concurrency::Fixed).map_err(|_| "write a whole number, at least 1, or auto")
}

impl LimitArgs {
    /// `options` with these limits.
    pub(crate) fn apply(&self, mut options: Options) -> Options {
        options = match self.concurrency {
            Some(Concurrency::Fixed(limit)) => options.concurrency(limit),
            Some(Concurrency::Auto) => options.auto_concurrency(true),
            None => options,
        };
        if let Some(limit) = self.per_address {
            options = options.per_address(limit);
        }
        if let Some(rate) = self.rate {
            options = options.rate(rate);
        }
        if let Some(bytes) = self.max_reply_size {
            options = options.max_reply_size(bytes);
        }
        if let Some(bytes) = self.buffer_size {
            options = options.buffer_size(bytes);
        }
        options.deadline(self.deadline()).hedge(self.hedge).gzip(self.gzip)
    }

    /// The time for the whole run, if it is limited.
    pub(crate) fn deadline(&self) -> Option<Duration> {
        self.deadline.and_then(|TimeLimit(limit)| limit)
    }
}
