//! The fused ops that TensorFlow's optimiser writes. Each runs as the sequence of standard kernels that it was fused
//! from.

use super::action::Action;
use super::link::Linker;
use crate::graph::proto::{NodeDef, attr_value::Value};
use crate::graph::{Kernel, Node};
use crate::tensor::{DataType, Tensor, invalid};
use allcall_batch::{Code, Status};

/// Most ops that one node may fuse. A kernel cannot be cancelled, so it must end soon.
const MAX_FUSED: usize = 256;

pub(super) fn chain(node: &Node<'_>, linker: &mut Linker<'_>) -> Result<Action, Status> {
    let start = Formula::new(node, linker).input(0);
    names(node, "op_names")?.into_iter().try_fold(start, Formula::activation)?.finish()
}

pub(super) fn leaky_relu(node: &Node<'_>, linker: &mut Linker<'_>) -> Result<Action, Status> {
    Formula::new(node, linker).input(0).leak(node.float("alpha")?)?.finish()
}

pub(super) fn swish(node: &Node<'_>, linker: &mut Linker<'_>) -> Result<Action, Status> {
    Formula::new(node, linker).input(0).activation("_MklSwish")?.finish()
}

pub(super) fn hash_bucket(node: &Node<'_>, linker: &mut Linker<'_>) -> Result<Action, Status> {
    Formula::new(node, linker).input(0).then("AsString StringToHashBucketFast")?.finish()
}

pub(super) fn matmul(node: &Node<'_>, linker: &mut Linker<'_>) -> Result<Action, Status> {
    let mut formula = Formula::new(node, linker).input(0).input(1).then("MatMul")?;
    let mut terms = 2..node.input_types().len();
    for name in names(node, "fused_ops")? {
        formula = match name {
            "BiasAdd" | "Add" => {
                formula.input(terms.next().ok_or_else(|| invalid!("it has no input for {name}"))?).then("AddV2")?
            }
            _ => formula.activation(name)?,
        };
    }
    formula.finish()
}

/// Layer and instance normalisation, which differ only in their axes.
pub(super) fn normalise(node: &Node<'_>, linker: &mut Linker<'_>) -> Result<Action, Status> {
    let axes = Tensor::vector(node.ints("reduction_axes").unwrap_or(&[-1]).to_vec());
    let centred = Formula::new(node, linker).input(0).input(0).constant(axes.clone()).then("Mean Sub")?;
    let variance = centred.then("copy Square")?.constant(axes).then("Mean")?;
    let scaled = variance.number(node.float("epsilon")?.into()).then("AddV2 Rsqrt Mul")?.input(1).then("Mul")?;
    names(node, "fused_ops")?.into_iter().try_fold(scaled.input(2).then("AddV2")?, Formula::activation)?.finish()
}

fn names<'a>(node: &Node<'a>, attr: &str) -> Result<Vec<&'a str>, Status> {
    if node.list(attr)?.s.len() > MAX_FUSED {
        return Err(Status::new(Code::ResourceExhausted, format!("a node fuses at most {MAX_FUSED} ops")));
    }
    node.strings(attr)
}

/// One operation of a [`Formula`] on its stack of tensors.
enum StackOp {
    Input(usize),
    Constant(Tensor),
    /// Pushes a copy of the top tensor.
    Copy,
    /// Pops this many tensors, and pushes the kernel's output for them.
    Apply(Kernel, usize),
}

/// A computation in postfix order.
struct Formula<'a> {
    node: &'a Node<'a>,
    linker: &'a Linker<'a>,
    operations: Vec<StackOp>,
    /// The dtypes that will be on the stack after the operations so far.
    stack: Vec<DataType>,
}

impl<'a> Formula<'a> {
    fn new(node: &'a Node<'a>, linker: &'a Linker<'a>) -> Self {
        Self { node, linker, operations: Vec::new(), stack: Vec::new() }
    }

    fn push(mut self, next: StackOp, dtype: DataType) -> Self {
        self.operations.push(next);
        self.stack.push(dtype);
        self
    }

    fn input(self, position: usize) -> Self {
        let dtype = self.node.input_types()[position];
        self.push(StackOp::Input(position), dtype)
    }

    fn constant(self, value: Tensor) -> Self {
        let dtype = value.dtype();
        self.push(StackOp::Constant(value), dtype)
    }

    fn number(self, value: f64) -> Self {
        let is_wide = self.node.input_types()[0] == DataType::Float64;
        self.constant(if is_wide { Tensor::scalar(value) } else { Tensor::scalar(value as f32) })
    }

    /// Appends a postfix expression, whose words are numbers, names of standard ops, or `copy`.
    fn then(self, words: &'static str) -> Result<Self, Status> {
        words.split(' ').try_fold(self, |formula, word| match (word.parse(), formula.stack.last()) {
            (Ok(number), _) => Ok(formula.number(number)),
            (_, Some(&top)) if word == "copy" => Ok(formula.push(StackOp::Copy, top)),
            _ => formula.apply(word),
        })
    }

    /// Appends an activation function, which replaces the top tensor.
    fn activation(self, name: &str) -> Result<Self, Status> {
        match name {
            "LeakyRelu" => {
                let alpha = self.node.float("leakyrelu_alpha")?;
                self.leak(alpha)
            }
            "_MklSwish" => self.then("copy Sigmoid Mul"),
            "GeluApproximate" => self
                .then("copy copy copy Square Mul 0.044715 Mul AddV2 0.7978845608028654 Mul Tanh 1 AddV2 Mul 0.5 Mul"),
            _ => self.apply(name),
        }
    }

    fn leak(self, alpha: f32) -> Result<Self, Status> {
        self.then("copy")?.number(alpha.into()).then(if alpha <= 1.0 { "Mul Maximum" } else { "Mul Minimum" })
    }

    /// Appends a standard op. Its attributes are copied from the fused node where that has them.
    fn apply(mut self, name: &str) -> Result<Self, Status> {
        let options = &self.linker.host.options;
        let unsupported = || Status::new(Code::NotFound, format!("the op {name} is not supported"));
        let op = options.ops.get(name).ok_or_else(unsupported)?;
        let (signature, arity) = (op.signature(), op.signature().def().input_arg.len());
        let value = |attr: &str| match attr {
            "keep_dims" => Some(Value::B(true)),
            "Tidx" => Some(Value::Type(DataType::Int64 as i32)),
            _ => self.node.attr(attr).ok().cloned(),
        };
        let attr = signature.def().attr.iter().filter_map(|attr| Some((attr.name.clone(), value(&attr.name)?.into())));
        let (op_name, input) = (name.to_owned(), vec![String::new(); arity]);
        let def = NodeDef { name: op_name.clone(), op: op_name, input, attr: attr.collect(), ..NodeDef::default() };
        let bound = signature.bind(&def)?;
        let (&[output], true) = (bound.output_types(), arity > 0 && self.stack.ends_with(bound.input_types())) else {
            return Err(invalid!("{name} cannot be fused into it"));
        };
        let kernel = op.kernel(&bound, options.max_tensor_bytes)?;
        self.stack.truncate(self.stack.len() - arity);
        Ok(self.push(StackOp::Apply(kernel, arity), output))
    }

    fn finish(self) -> Result<Action, Status> {
        if self.stack != self.node.output_types() {
            return Err(invalid!("its ops give {:?}, but it must give {:?}", self.stack, self.node.output_types()));
        }
        let operations = self.operations;
        Ok(Action::Kernel(Kernel::many(move |inputs, limit| {
            let mut stack: Vec<Tensor> = Vec::new();
            for next in &operations {
                match next {
                    StackOp::Input(position) => stack.push(inputs[*position].clone()),
                    StackOp::Constant(value) => stack.push(value.clone()),
                    StackOp::Copy => stack.extend(stack.last().cloned()),
                    StackOp::Apply(kernel, arity) => {
                        let mut values = stack.split_off(stack.len() - arity);
                        kernel.run(&mut values, limit)?;
                        stack.append(&mut values);
                    }
                }
            }
            Ok(stack)
        })))
    }
}
