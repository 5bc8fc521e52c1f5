//! A step's timeline in Chrome's trace event format, which Perfetto opens.

use allcall::graph::NodeStats;
use serde_json::json;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::time::Duration;

/// Each device is a process. Nodes that overlap in time go to different threads of it, since the
/// events of one thread must nest.
pub(super) fn write(file: File, nodes: &[NodeStats]) -> io::Result<()> {
    let micros = |time: Duration| time.as_secs_f64() * 1e6;
    let mut nodes: Vec<&NodeStats> = nodes.iter().collect();
    nodes.sort_by_key(|node| node.start);
    let (mut events, mut devices) = (Vec::new(), BTreeMap::<&str, (usize, Vec<Duration>)>::new());
    for node in nodes {
        let next = devices.len() + 1;
        let (pid, lane_ends) = devices.entry(&node.device).or_insert_with(|| {
            events.push(json!({"ph": "M", "name": "process_name", "pid": next, "args": {"name": node.device}}));
            (next, Vec::new())
        });
        let lane = lane_ends.iter().position(|&end| end <= node.start).unwrap_or(lane_ends.len());
        lane_ends.resize(lane_ends.len().max(lane + 1), Duration::ZERO);
        lane_ends[lane] = node.start + node.elapsed;
        events.push(json!({
            "ph": "X", "name": node.node, "cat": node.op, "pid": pid, "tid": lane + 1,
            "ts": micros(node.start), "dur": micros(node.elapsed), "args": {"op": node.op, "bytes": node.bytes},
        }));
    }
    let mut file = BufWriter::new(file);
    serde_json::to_writer(&mut file, &json!({"traceEvents": events}))?;
    file.flush()
}
