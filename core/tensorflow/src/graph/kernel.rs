//! The registry of ops, and the kernels that compute them.

use super::{Node, Signature, ops};
use crate::tensor::{DataType, Limit, Tensor};
use allcall_batch::{BoxFuture, Code, MaybeSendSync, Status};
use std::{collections::BTreeMap, fmt, sync::Arc};

trait Compute: Fn(&mut Vec<Tensor>, Limit) -> Result<(), Status> + MaybeSendSync {}
impl<F: Fn(&mut Vec<Tensor>, Limit) -> Result<(), Status> + MaybeSendSync> Compute for F {}

/// The outputs of a node that waits.
pub(crate) type Outputs = BoxFuture<'static, Result<Vec<Tensor>, Status>>;

trait Start: Fn(Vec<Tensor>) -> Outputs + MaybeSendSync {}
impl<F: Fn(Vec<Tensor>) -> Outputs + MaybeSendSync> Start for F {}

trait Build: Fn(&Node<'_>, Limit) -> Result<Kernel, Status> + MaybeSendSync {}
impl<F: Fn(&Node<'_>, Limit) -> Result<Kernel, Status> + MaybeSendSync> Build for F {}

/// The computation of one node. It runs inside the step, so it must not block.
///
/// Its inputs have the number and the dtypes that the signature gives. Before it allocates an output
/// that may be larger than its inputs, it should ask the [`Limit`].
#[derive(Clone)]
pub struct Kernel(Arc<dyn Compute>, Option<Arc<dyn Start>>);

impl Kernel {
    /// A kernel with one output.
    pub fn new(compute: impl Fn(&[Tensor], Limit) -> Result<Tensor, Status> + MaybeSendSync + 'static) -> Kernel {
        Kernel::in_place(move |values, limit| {
            let output = compute(values, limit)?;
            values.clear();
            values.push(output);
            Ok(())
        })
    }

    /// A kernel with any number of outputs.
    pub fn many(compute: impl Fn(&[Tensor], Limit) -> Result<Vec<Tensor>, Status> + MaybeSendSync + 'static) -> Kernel {
        Kernel::in_place(move |values, limit| {
            *values = compute(values, limit)?;
            Ok(())
        })
    }

    /// A kernel that turns its inputs into its outputs, and so can reuse their memory.
    pub(crate) fn in_place(
        compute: impl Fn(&mut Vec<Tensor>, Limit) -> Result<(), Status> + MaybeSendSync + 'static,
    ) -> Kernel {
        Kernel(Arc::new(compute), None)
    }

    /// A kernel that waits, as a flow's step does for its calls. Other nodes run meanwhile, and a step that ends early
    /// drops the future. Its error is the step's as it stands, so it should say where it arose.
    #[doc(hidden)]
    pub fn waiting(start: impl Fn(Vec<Tensor>) -> Outputs + MaybeSendSync + 'static) -> Kernel {
        Kernel(Arc::new(|_: &mut Vec<Tensor>, _| Ok(())), Some(Arc::new(start)))
    }

    /// Starts a kernel that waits, and takes the inputs out of `values`. Any other kernel gives `None`.
    #[inline]
    pub(crate) fn start(&self, values: &mut Vec<Tensor>) -> Option<Outputs> {
        self.1.as_ref().map(|start| start(std::mem::take(values)))
    }

    /// Replaces the inputs in `values`, of which there must be as many as the node has, by the outputs.
    #[inline]
    pub(crate) fn run(&self, values: &mut Vec<Tensor>, limit: Limit) -> Result<(), Status> {
        (self.0)(values, limit)
    }

    /// Wraps a user's kernel, so that an output of the wrong type or size fails its own node and not a later one.
    fn checked(self, expected: Vec<DataType>) -> Kernel {
        if self.1.is_some() {
            return self;
        }
        Kernel::in_place(move |values, limit| {
            self.run(values, limit)?;
            if !values.iter().map(Tensor::dtype).eq(expected.iter().map(|dtype| dtype.stored())) {
                let found: Vec<_> = values.iter().map(Tensor::dtype).collect();
                let message = format!("the kernel gave {found:?}, but its signature says {expected:?}");
                return Err(Status::new(Code::Internal, message));
            }
            values.iter().try_for_each(|value| limit.check(value.byte_size()))
        })
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Kernel")
    }
}

/// An op's signature, and the function that builds a kernel for each of its nodes.
pub(crate) struct Op {
    signature: Signature,
    build: Box<dyn Build>,
}

impl Op {
    pub(crate) fn signature(&self) -> &Signature {
        &self.signature
    }

    /// The kernel for a node that was bound to this op's signature.
    pub(crate) fn kernel(&self, node: &Node<'_>, limit: Limit) -> Result<Kernel, Status> {
        let kernel = (self.build)(node, limit)?;
        Ok(if node.is_legacy { ops::legacy::with_rank_checks(self.signature.name(), node, kernel) } else { kernel })
    }
}

/// The ops that compute tensors from tensors. Calls, control flow and variables are always there.
///
/// ```
/// use allcall_core::{Bytes, graph::{Kernel, Ops}, tensor::Tensor};
///
/// let mut ops = Ops::standard();
/// ops.register("Truncate(text: string) -> (short: string); length: int = 8", |node| {
///     let length = usize::try_from(node.int("length")?).unwrap_or(0);
///     Ok(Kernel::new(move |inputs, _limit| {
///         let texts = inputs[0].as_slice::<Bytes>()?;
///         Tensor::new(inputs[0].shape(), texts.iter().map(|text| text.slice(..length.min(text.len()))).collect())
///     }))
/// })?;
/// assert!(ops.names().any(|name| name == "Truncate"));
/// # Ok::<(), allcall_core::Status>(())
/// ```
#[derive(Clone)]
pub struct Ops(Arc<BTreeMap<String, Arc<Op>>>);

impl Ops {
    /// The ops that come with allcall.
    pub fn standard() -> Ops {
        let mut all = Ops(Arc::default());
        ops::register(&mut all);
        all
    }

    /// Adds an op, or replaces the one of the same name.
    ///
    /// The signature is written `Name(inputs) -> (outputs); attributes`:
    ///
    /// ```text
    /// Split(axis: int32, value: T) -> (output: count*T); count: int, T: number|string = float32
    /// ```
    ///
    /// - An **input or output** has a dtype, or the name of an attribute that gives one dtype or a list
    ///   of them. `N*` before it means as many tensors as the attribute `N` says.
    /// - An **attribute** is an `int`, `float`, `bool`, `string`, `shape`, `tensor`, `func` or `type`, or
    ///   a list such as `list(int)`. In place of `type`, dtypes joined by `|` limit the choice, as do
    ///   `number`, `integer`, `real` (the floats) and `index` (`int32|int64`).
    /// - A **default** follows `=`. A string has single quotes, a list can only be `[]`, and a shape `?`.
    ///
    /// `build` reads a node's attributes and makes its kernel. It runs when a step first needs the
    /// node, and its error is that step's.
    ///
    /// # Errors
    /// If the signature is malformed.
    pub fn register(
        &mut self,
        signature: &str,
        build: impl Fn(&Node<'_>) -> Result<Kernel, Status> + MaybeSendSync + 'static,
    ) -> Result<(), Status> {
        let build = move |node: &Node<'_>, _: Limit| Ok(build(node)?.checked(node.output_types().to_vec()));
        self.insert(Signature::parse(signature)?, Box::new(build));
        Ok(())
    }

    /// The names of the ops, in alphabetical order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Op> {
        self.0.get(name).map(Arc::as_ref)
    }

    /// Adds a standard op. `A|B(...)` adds the same op under both names.
    pub(super) fn define(&mut self, signature: &str, build: fn(&Node<'_>, Limit) -> Result<Kernel, Status>) {
        let (names, rest) = signature.split_once('(').expect("a standard signature has inputs");
        for name in names.split('|') {
            let signature = Signature::parse(&format!("{name}({rest}")).expect("a standard signature is sound");
            self.insert(signature, Box::new(build));
        }
    }

    /// Adds a standard op that has one output and reads no attributes.
    pub(super) fn plain(&mut self, signature: &str, compute: fn(&[Tensor], Limit) -> Result<Tensor, Status>) {
        let build = move |_: &Node<'_>, _: Limit| Ok(Kernel::new(compute));
        self.insert(Signature::parse(signature).expect("a standard signature is sound"), Box::new(build));
    }

    fn insert(&mut self, signature: Signature, build: Box<dyn Build>) {
        Arc::make_mut(&mut self.0).insert(signature.name().into(), Arc::new(Op { signature, build }));
    }
}

impl Default for Ops {
    fn default() -> Ops {
        Ops::standard()
    }
}

impl fmt::Debug for Ops {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.names()).finish()
    }
}
