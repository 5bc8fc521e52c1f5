//! A thousand steps at once on one handle, while they are cancelled and their graph is deregistered.

use crate::recorded::one_node;
use allcall::graph::{GraphManager, GraphOptions, Registration, Step, Usage};
use allcall::tensor::Tensor;
use allcall::transport::{Attempt, Failure, Reply, async_trait};
use allcall::{Cancel, Client, Code, Status, Transport};
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{Semaphore, watch};
use tokio::task::JoinSet;

const STEPS: u32 = 1000;

/// Echoes, but holds every call until the gate opens. It adds a permit to `arrived` for each.
struct Gate {
    arrived: Semaphore,
    open: watch::Sender<bool>,
}

#[async_trait]
impl Transport for Gate {
    async fn unary(&self, attempt: Attempt) -> Result<Reply, Failure> {
        self.arrived.add_permits(1);
        self.open.subscribe().wait_for(|&open| open).await.unwrap();
        Ok(Reply::new(attempt.request))
    }
}

/// Runs a step with its input and output passed in one of three ways, and gives its output.
async fn step(graphs: GraphManager, handle: String, id: i64, cancel: Cancel) -> Result<Vec<Tensor>, Status> {
    let step = Step::new(id).input("address", "a:1").input("method", "/pkg.Service/Echo").cancel(cancel);
    let request = Tensor::from(id.to_string().as_str());
    match id % 3 {
        0 => Ok(graphs.execute(&handle, step.input("request", request).output("call")).await?.outputs),
        1 => {
            graphs.send_inputs(id, [("request", request)])?;
            graphs.execute(&handle, step).await?;
            graphs.recv_outputs(id, ["call"]).await
        }
        _ => {
            let client = graphs.clone();
            let other_thread = tokio::spawn(async move {
                client.send_inputs(id, [("request", request)])?;
                client.recv_outputs(id, ["call"]).await
            });
            graphs.execute(&handle, step.inputs_follow(true)).await.ok();
            other_thread.await.unwrap()
        }
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn concurrent_steps_never_mix_hang_or_leak() {
    for seed in 0..3 {
        let gate = Arc::new(Gate { arrived: Semaphore::new(0), open: watch::Sender::new(false) });
        let transport = gate.clone();
        let client = Client::builder().register("gate", move || Ok(transport.clone())).build().unwrap();
        let graphs = GraphManager::new(&client, GraphOptions::new().devices(2));
        let mut graph = one_node("Rpc", "gate", true, 0);
        graph.node[3].device = "/cpu:1".into();
        let handle = graphs.register("s", graph, Registration::new().fetch("call")).unwrap();
        let registered = graphs.graph(&handle).unwrap();

        let (mut steps, mut stoppers) = (JoinSet::new(), Vec::new());
        for id in 0..i64::from(STEPS) {
            let (graphs, handle, cancel) = (graphs.clone(), handle.clone(), Cancel::new());
            let running = step(graphs, handle, id, cancel.clone());
            stoppers.push((id, cancel, steps.spawn(async move { (id, running.await) })));
        }
        drop(gate.arrived.acquire_many(STEPS).await.unwrap());
        assert_eq!(registered.statistics().running, u64::from(STEPS));

        // The gate opens part of the way through, so stopping races with finishing.
        let (mut random, mut stopped) = (fastrand::Rng::with_seed(seed), Vec::new());
        random.shuffle(&mut stoppers);
        let (opening, deregistering) = (random.usize(200..800), random.usize(..1000));
        for (turn, (id, cancel, task)) in stoppers.into_iter().enumerate() {
            gate.open.send_if_modified(|open| std::mem::replace(open, turn >= opening) != *open);
            if turn == deregistering {
                graphs.deregister(&handle).unwrap();
            }
            match random.u8(..4) {
                0 => cancel.cancel(),
                1 => task.abort(),
                _ => continue,
            }
            stopped.push(id);
            tokio::task::yield_now().await;
        }

        let mut finished = 0;
        while let Some(ended) = tokio::time::timeout(Duration::from_secs(60), steps.join_next()).await.expect("a hang")
        {
            match ended {
                Ok((id, Ok(outputs))) => {
                    assert_eq!(outputs, [Tensor::from(id.to_string().as_str())]);
                    finished += 1;
                }
                Ok((id, Err(status))) => {
                    assert!(status.code() == Code::Cancelled && stopped.contains(&id), "{id}: {status}")
                }
                Err(error) => assert!(error.is_cancelled(), "{error}"),
            }
        }
        let runs = registered.statistics();
        assert_eq!((runs.running, runs.succeeded + runs.failed), (0, u64::from(STEPS)));
        assert!(finished >= STEPS as usize - stopped.len() && runs.failed > 0, "{finished} finished, {runs:?}");

        drop(registered);
        (0..i64::from(STEPS)).for_each(|id| graphs.clean_up(id));
        assert_eq!(graphs.usage(), Usage::default());
        tokio::time::timeout(Duration::from_secs(60), gate.open.closed()).await.expect("no call is left running");
    }
}
