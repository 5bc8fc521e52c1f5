//! A step's timeline in Chrome's trace event format, which Perfetto opens.

use allcall::flow::StepRun;
use allcall::graph::NodeStats;
use serde_json::json;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::time::Duration;

/// Each device is a process. Nodes that overlap in time go to different threads of it, since the
/// events of one thread must nest.
pub(super) fn write(file: File, nodes: &[NodeStats]) -> io::Result<()> {
    let micros = |time: Duration| time.as_secs_f64() * 1e6;
    let mut nodes: Vec<&NodeStats> = nodes.iter().collect();
    nodes.sort_by_key(|node| node.start);
    let mut devices = BTreeMap::<&str, (usize, BinaryHeap<Reverse<(Duration, usize)>>)>::new();
    let mut file = BufWriter::new(file);
    write!(file, r#"{{"traceEvents":["#)?;
    for node in nodes {
        let next = devices.len() + 1;
        let (pid, lanes) = devices.entry(&node.device).or_insert((next, BinaryHeap::new()));
        let separator = if *pid == 1 && lanes.is_empty() { "" } else { "," };
        write!(file, "{separator}")?;
        if lanes.is_empty() {
            write!(file, "{},", json!({"ph": "M", "name": "process_name", "pid": pid, "args": {"name": node.device}}))?;
        }
        let is_free = lanes.peek().is_some_and(|&Reverse((end, _))| end <= node.start);
        let lane = if is_free && let Some(Reverse((_, lane))) = lanes.pop() { lane } else { lanes.len() + 1 };
        lanes.push(Reverse((node.start + node.elapsed, lane)));
        let event = json!({
            "ph": "X", "name": node.node, "cat": node.op, "pid": pid, "tid": lane,
            "ts": micros(node.start), "dur": micros(node.elapsed), "args": {"op": node.op, "bytes": node.bytes},
        });
        write!(file, "{event}")?;
    }
    writeln!(file, "]}}")?;
    file.flush()
}

/// Each step of a flow is a thread, named for its method.
pub(super) fn write_flow(file: File, steps: &[StepRun]) -> io::Result<()> {
    let micros = |time: Duration| time.as_secs_f64() * 1e6;
    let events = (1..).zip(steps).flat_map(|(lane, step)| {
        let method = step.method.as_str();
        [
            json!({"ph": "M", "name": "thread_name", "pid": 1, "tid": lane, "args": {"name": method}}),
            json!({
                "ph": "X", "name": step.name, "cat": method, "pid": 1, "tid": lane,
                "ts": micros(step.start), "dur": micros(step.elapsed),
                "args": {"method": method, "calls": step.calls, "failed": step.failed},
            }),
        ]
    });
    let mut file = BufWriter::new(file);
    writeln!(file, "{}", json!({"traceEvents": Vec::from_iter(events)}))?;
    file.flush()
}
