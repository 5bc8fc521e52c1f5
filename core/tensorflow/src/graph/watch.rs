//! Debug watches, which show a callback a graph's partitions and the tensors inside its steps.

use super::proto::GraphDef;
use crate::tensor::Tensor;
use allcall_batch::MaybeSendSync;
use std::{fmt, sync::Arc};

trait Observer: MaybeSendSync {
    fn observe(&self, event: Watched<'_>);
}

impl<F: Fn(Watched<'_>) + MaybeSendSync> Observer for F {
    fn observe(&self, event: Watched<'_>) {
        self(event);
    }
}

/// Publishes a registered graph's partitions, and chosen tensors of its steps, to a callback.
#[derive(Clone)]
#[must_use]
pub struct Watch {
    pub(super) tensors: Vec<String>,
    observer: Arc<dyn Observer>,
}

/// What a [`Watch`] publishes.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Watched<'a> {
    /// The nodes of one device, published at registration.
    #[non_exhaustive]
    Partition {
        /// The device's full name.
        device: &'a str,
        /// Its nodes, with the `_Send` and `_Recv` nodes that were added.
        graph: &'a GraphDef,
    },
    /// A watched tensor, published each time that its node computes it. Dead tensors are not published.
    #[non_exhaustive]
    Tensor {
        /// The step that made it.
        step_id: i64,
        /// The node's name.
        node: &'a str,
        /// Which of the node's outputs it is.
        output: usize,
        /// The iteration of the node's loop; 0 outside loops.
        iteration: u64,
        /// Its value.
        tensor: &'a Tensor,
    },
}

impl Watch {
    /// A watch on no tensors. `callback` runs inside the step, which waits for it.
    pub fn new(callback: impl Fn(Watched<'_>) + MaybeSendSync + 'static) -> Self {
        Self { tensors: Vec::new(), observer: Arc::new(callback) }
    }

    /// Adds a tensor: `node` or `node:1`. Watching a node does not make it run.
    pub fn tensor(mut self, name: impl Into<String>) -> Self {
        self.tensors.push(name.into());
        self
    }

    pub(super) fn publish(&self, event: Watched<'_>) {
        self.observer.observe(event);
    }
}

impl fmt::Debug for Watch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Watch").field("tensors", &self.tensors).finish_non_exhaustive()
    }
}
