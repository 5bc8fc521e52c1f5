//! The rows layer's readers: any bytes, as JSON or as a table, give rows and at most one error, which is last.

#![no_main]

use allcall_core::rows::{InputFormat, Job, JobOptions, Layout, ReadOptions, WriteOptions, Writer};
use allcall_core::sim::{Script, Sim};
use futures_util::{StreamExt, stream};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&switches, bytes)) = input.split_first() else { return };
    let is_on = |bit: u8| switches >> bit & 1 == 1;
    let format = [InputFormat::Json, InputFormat::Csv, InputFormat::Csv, InputFormat::Tsv][usize::from(switches % 4)];
    let reading = ReadOptions::new("in", format)
        .layout(if is_on(2) { Layout::Calls } else { Layout::Requests })
        .all_rows(is_on(3))
        .quotes(is_on(4))
        .ignore_unknown_columns(is_on(5));
    let options = JobOptions::new().addresses(["a:1"]).method("grpc.health.v1.Health/Check").reflection(false);

    let sim = Sim::new();
    let client = sim.dispatcher(|_| Script::reply(""));
    sim.run(async {
        let mut job = Job::new(&client, options.copy_input(true).raw(is_on(6)).live_input(is_on(7))).await;
        let rows = Vec::from_iter(job.reader(reading).await.unwrap().rows(bytes));
        let count = rows.iter().flatten().count();
        assert!(rows[..count].iter().all(Result::is_ok) && rows.len() <= count + 1);

        let Ok(mut run) = job.start(stream::iter(rows)).await else { return };
        let (mut csv, mut lines) =
            (Writer::csv(run.preview(), WriteOptions::new()), Writer::json_lines(WriteOptions::new()));
        while let Some(row) = run.next().await {
            let mut out = Vec::new();
            lines.write(&row, &mut out);
            serde_json::from_slice::<serde::de::IgnoredAny>(&out).unwrap();
            csv.write(&row, &mut out);
        }
        assert!(run.report().calls() == count as u64 || run.report().error().is_some());
    });
});
