//! Fetches tensors from the other tasks of the cluster, be they TensorFlow's workers or allcall's.

use super::Cluster;
use super::reply_limit::ReplyLimit;
use allcall_client::Client;
use allcall_core::graph::proto::{RecvTensorRequest, RecvTensorResponse};
use allcall_core::graph::{DeviceName, Peers, Received, RendezvousKey};
use allcall_core::tensor::{Limit, Tensor};
use allcall_core::{Address, BoxFuture, Call, Code, Method, Status, encode};
use std::time::{Duration, Instant};

/// How long to keep trying a task that cannot be reached. After a task restarts, calls to it fail until the dial's
/// backoff ends.
const RETRY_FOR: Duration = Duration::from_secs(5);
const RETRY_INTERVAL: Duration = Duration::from_millis(50);

pub(super) struct ClusterPeers {
    cluster: Cluster,
    client: Client,
    method: Method,
    max_bytes: usize,
    reading: ReplyLimit,
}

impl ClusterPeers {
    pub(super) fn new(cluster: Cluster, client: &Client, max_bytes: usize, max_reading_bytes: usize) -> Self {
        // A tensor comes when it has been computed, however long that takes.
        let client = client.with(|options| options.timeout(None).max_reply_size(max_bytes));
        let reading = ReplyLimit::new(max_reading_bytes);
        Self { cluster, client, method: "tensorflow.WorkerService/RecvTensor".into(), max_bytes, reading }
    }

    fn address(&self, device: &str) -> Result<&Address, Status> {
        let name = DeviceName::parse(device)?;
        self.cluster.address(name.job.unwrap_or_default(), name.task.unwrap_or_default())
    }
}

impl Peers for ClusterPeers {
    fn check(&self, device: &str) -> Result<(), Status> {
        self.address(device).map(drop)
    }

    fn receive(&self, step_id: i64, key: RendezvousKey) -> BoxFuture<'static, Result<Option<Tensor>, Status>> {
        let request = RecvTensorRequest { step_id, rendezvous_key: key.to_string(), request_id: fastrand::i64(1..) };
        let call = self.address(&key.sender).map(|address| Call::new(address, &self.method, encode(&request)));
        let (client, max_bytes, began) = (self.client.clone(), self.max_bytes, Instant::now());
        let transport = self.reading.for_one_call(client.transport().clone());
        Box::pin(async move {
            let call = call?.via(transport);
            let mut outcome = client.call(call.clone()).await;
            while !outcome.sent && outcome.code() == Code::Unavailable && began.elapsed() < RETRY_FOR {
                tokio::time::sleep(RETRY_INTERVAL).await;
                outcome = client.call(call.clone()).await;
            }
            match RecvTensorResponse::decode_within(outcome.result?, max_bytes)? {
                RecvTensorResponse { is_dead: true, .. } => Ok(None),
                RecvTensorResponse { tensor, .. } => {
                    Tensor::from_owned_proto(tensor.unwrap_or_default(), Limit::new(max_bytes)).map(Some)
                }
            }
        })
    }
}
