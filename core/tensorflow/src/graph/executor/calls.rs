//! `Rpc` and `TryRpc`. All the calls of a step go through one batch, so its limits hold across the graph.
//!
//! The ops' own messages are TensorFlow's, word for word, since programs match on them.

use super::Task;
use crate::graph::Node;
use crate::graph::options::Host;
use crate::tensor::{DataType, Limit, Tensor, invalid};
use allcall_batch::{Address, BoxStream, Call, Code, Method, Outcome, Status, Transport};
use bytes::Bytes;
use futures_channel::mpsc;
use futures_util::{StreamExt, stream};
use std::collections::{BTreeMap, HashMap};
use std::task::{Context, Poll, ready};
use std::{ops::Range, sync::Arc, time::Duration};

/// Most addresses, and most methods, of one node that are remembered once parsed.
const MAX_PARSED: usize = 1 << 14;

pub(in crate::graph) struct RpcOp {
    transport: Arc<dyn Transport>,
    timeout: Option<Duration>,
    wait_for_ready: bool,
    /// Whether a failed call is data, as in `TryRpc`, rather than the node's failure.
    reports_status: bool,
    /// The user's call, if the builder made the node.
    part_of: Option<Arc<str>>,
}

impl RpcOp {
    pub(in crate::graph) fn new(node: &Node<'_>, host: &Host) -> Result<Self, Status> {
        let (protocol, registry) = (node.string("protocol")?, host.protocols());
        if protocol.is_empty() {
            return Err(invalid!("protocol must be non-empty."));
        }
        if !registry.names().any(|known| known == protocol) {
            return Err(invalid!("The protocol {protocol} was not recognized."));
        }
        let timeout = u64::try_from(node.int("timeout_in_ms")?).ok().filter(|&ms| ms > 0).map(Duration::from_millis);
        let client = host.dispatcher.options();
        Ok(Self {
            transport: registry.get(protocol)?,
            // The client's default timeout is not applied, since in TensorFlow a node without a timeout has none.
            timeout: timeout.or(client.get_timeout().flatten()),
            wait_for_ready: !node.bool("fail_fast")? || client.get_wait_for_ready(),
            reports_status: node.output_types().len() > 1,
            part_of: node.part_of().map(Arc::from),
        })
    }
}

/// The shape that the address, the method and the request broadcast to.
fn common_shape(inputs: &[Tensor]) -> Result<Vec<usize>, Status> {
    if let Some((_, name)) = inputs.iter().zip(["address", "method", "request"]).find(|(input, _)| input.rank() > 1) {
        return Err(invalid!("{name} must be a scalar or vector."));
    }
    let mut vectors = inputs.iter().map(Tensor::shape).filter(|shape| !shape.is_empty());
    let shape = vectors.next().unwrap_or_default();
    match vectors.find(|&other| other != shape) {
        Some(other) => Err(invalid!("Input vector shapes don't match: {shape:?} vs. {other:?}")),
        None => Ok(shape.to_vec()),
    }
}

/// The calls of one node, made as the batch asks for them.
struct NodeCalls {
    op: Arc<RpcOp>,
    inputs: Vec<Tensor>,
    left: Range<usize>,
    addresses: HashMap<Bytes, Address>,
    methods: HashMap<Bytes, Method>,
}

impl Iterator for NodeCalls {
    type Item = Call;

    fn next(&mut self) -> Option<Call> {
        let index = self.left.next()?;
        let [address, method, request] = [0, 1, 2].map(|input| {
            let input = &self.inputs[input];
            &input.as_slice::<Bytes>().expect("the op takes strings")[if input.rank() == 0 { 0 } else { index }]
        });
        let address = parsed(&mut self.addresses, address, |text| Address::from(text).plaintext_by_default());
        let call = Call::new(address, parsed(&mut self.methods, method, Method::from_path), request.clone());
        Some(call.timeout(self.op.timeout).wait_for_ready(self.op.wait_for_ready).via(self.op.transport.clone()))
    }
}

fn parsed<T: Clone>(known: &mut HashMap<Bytes, T>, text: &Bytes, parse: impl Fn(&str) -> T) -> T {
    if let Some(value) = known.get(text) {
        return value.clone();
    }
    let value = parse(&String::from_utf8_lossy(text));
    if known.len() < MAX_PARSED {
        known.insert(text.clone(), value.clone());
    }
    value
}

/// The outcomes that one node has received so far.
struct NodeOutcomes {
    task: Task,
    shape: Vec<usize>,
    responses: Vec<Bytes>,
    /// `TryRpc`'s codes and messages.
    statuses: Option<(Vec<i32>, Vec<Bytes>)>,
    /// For `Rpc`, the failure that came first. As in TensorFlow, its other calls still finish.
    failure: Option<Status>,
    part_of: Option<Arc<str>>,
    missing: usize,
    bytes: usize,
    /// What its inputs count for, which are held while its calls are made.
    input_bytes: u64,
}

impl NodeOutcomes {
    /// Stores an outcome, and returns how many bytes that added.
    fn add(&mut self, position: usize, outcome: Outcome) -> usize {
        self.missing -= 1;
        let added = outcome.response().map_or(outcome.message().len(), Bytes::len);
        match (outcome.result, &mut self.statuses) {
            (Ok(response), _) => self.responses[position] = response,
            (Err(status), Some((codes, messages))) => {
                (codes[position], messages[position]) = (status.code() as i32, status.message().to_owned().into());
            }
            (Err(status), None) => {
                self.failure.get_or_insert(status);
                return 0;
            }
        }
        self.bytes += added;
        added
    }

    fn outputs(self) -> Result<Vec<Tensor>, Status> {
        if let Some(status) = self.failure {
            return Err(if let Some(call) = self.part_of { status.within(call) } else { status });
        }
        let mut outputs = vec![Tensor::new(&self.shape, self.responses)?];
        if let Some((codes, messages)) = self.statuses {
            outputs.extend([Tensor::new(&self.shape, codes)?, Tensor::new(&self.shape, messages)?]);
        }
        Ok(outputs)
    }
}

/// The batch of one step. Dropping it aborts its calls.
pub(super) struct StepCalls {
    queue: mpsc::UnboundedSender<NodeCalls>,
    outcomes: BoxStream<'static, Outcome>,
    /// The nodes that wait, by the index of their first call.
    nodes: BTreeMap<u64, NodeOutcomes>,
    queued: u64,
    limit: Limit,
    /// The bytes of the requests and replies that the waiting nodes hold.
    pub(super) bytes: u64,
}

impl StepCalls {
    pub(super) fn new(host: &Host) -> Self {
        let (queue, nodes) = mpsc::unbounded();
        let outcomes = Box::pin(host.dispatcher.scatter_from(nodes.flat_map(stream::iter)));
        Self { queue, outcomes, nodes: BTreeMap::new(), queued: 0, limit: host.options.max_tensor_bytes, bytes: 0 }
    }

    pub(super) fn is_busy(&self) -> bool {
        !self.nodes.is_empty()
    }

    /// Queues a node's calls. A node with an empty batch is finished at once, and its outputs are returned.
    pub(super) fn start(
        &mut self,
        task: Task,
        op: &Arc<RpcOp>,
        input_bytes: u64,
        inputs: Vec<Tensor>,
    ) -> Result<Option<Vec<Tensor>>, Status> {
        let shape = common_shape(&inputs)?;
        let count = self.limit.elements(DataType::String, &shape)?;
        let statuses = op.reports_status.then(|| (vec![0; count], vec![Bytes::new(); count]));
        let (responses, bytes) = (vec![Bytes::new(); count], count * size_of::<Bytes>());
        let part_of = op.part_of.clone();
        let outcomes = NodeOutcomes {
            task,
            shape,
            responses,
            statuses,
            failure: None,
            part_of,
            missing: count,
            bytes,
            input_bytes,
        };
        if count == 0 {
            return outcomes.outputs().map(Some);
        }
        let calls =
            NodeCalls { op: op.clone(), inputs, left: 0..count, addresses: HashMap::new(), methods: HashMap::new() };
        self.queue.unbounded_send(calls).map_err(|_| stopped())?;
        self.nodes.insert(self.queued, outcomes);
        self.queued += count as u64;
        self.bytes += bytes as u64 + input_bytes;
        Ok(None)
    }

    /// The next call that has ended, with its node.
    pub(super) fn poll_call(&mut self, context: &mut Context<'_>) -> Poll<Result<(Task, Outcome), Status>> {
        if !self.is_busy() {
            return Poll::Pending;
        }
        let outcome = ready!(self.outcomes.poll_next_unpin(context)).ok_or_else(stopped)?;
        let (_, node) = self.nodes.range(..=outcome.index).next_back().expect("a call belongs to a node");
        Poll::Ready(Ok((node.task, outcome)))
    }

    /// Hands an outcome to its node, and gives that node's outputs if this was its last call.
    pub(super) fn add(&mut self, outcome: Outcome) -> Result<Option<Vec<Tensor>>, Status> {
        let (&first, node) = self.nodes.range_mut(..=outcome.index).next_back().expect("a call belongs to a node");
        self.bytes += node.add((outcome.index - first) as usize, outcome) as u64;
        self.limit.check(node.bytes)?;
        if node.missing > 0 {
            return Ok(None);
        }
        let node = self.nodes.remove(&first).expect("it was just found");
        self.bytes -= node.bytes as u64 + node.input_bytes;
        node.outputs().map(Some)
    }
}

fn stopped() -> Status {
    Status::new(Code::Cancelled, "the step's calls were stopped by the client's own deadline or cancellation")
}
