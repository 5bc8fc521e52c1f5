//! Constants, and the ops that pass values on or check them.

use crate::{
    graph::{Kernel, Node, Ops},
    tensor::{Limit, Tensor, invalid, with_type},
};
use allcall_batch::Status;
use bytes::Bytes;

pub(super) fn register(ops: &mut Ops) {
    ops.define("Const() -> (output: dtype); value: tensor, dtype: type", constant);
    ops.define("NoOp() -> ()", pass);
    ops.define("Identity|Snapshot|StopGradient(input: T) -> (output: T); T: type", pass);
    ops.define("PreventGradient(input: T) -> (output: T); T: type, message: string = ''", pass);
    ops.define("IdentityN(input: T) -> (output: T); T: list(type)", pass);
    ops.define("PlaceholderWithDefault(input: dtype) -> (output: dtype); dtype: type, shape: shape", pass);
    ops.define("EnsureShape(input: T) -> (output: T); shape: shape, T: type", ensure_shape);
    ops.define("Assert(condition: bool, data: T) -> (); T: list(type), summarize: int = 3", assert);
}

fn pass(_: &Node<'_>, _: Limit) -> Result<Kernel, Status> {
    Ok(Kernel::in_place(|_, _| Ok(())))
}

fn constant(node: &Node<'_>, limit: Limit) -> Result<Kernel, Status> {
    let (value, dtype) = (node.tensor("value", limit)?, node.dtype("dtype")?);
    if value.dtype() != dtype {
        return Err(invalid!("the value holds {}, but the dtype is {dtype}", value.dtype()));
    }
    Ok(Kernel::new(move |_, _| Ok(value.clone())))
}

fn ensure_shape(node: &Node<'_>, limit: Limit) -> Result<Kernel, Status> {
    let Some(expected) = node.shape("shape")? else { return pass(node, limit) };
    Ok(Kernel::new(move |inputs, _| {
        let shape = inputs[0].shape();
        let fits = |(&size, &wanted): (&usize, &i64)| wanted < 0 || wanted == size as i64;
        if shape.len() != expected.len() || !shape.iter().zip(&expected).all(fits) {
            return Err(invalid!("the shape {shape:?} does not fit the expected {expected:?}"));
        }
        Ok(inputs[0].clone())
    }))
}

fn assert(node: &Node<'_>, _: Limit) -> Result<Kernel, Status> {
    let shown = usize::try_from(node.int("summarize")?).unwrap_or(usize::MAX);
    Ok(Kernel::many(move |inputs, _| {
        if inputs[0].reshape(&[]).map_err(|_| invalid!("the condition must be a scalar"))?.item()? {
            return Ok(Vec::new());
        }
        let data: Vec<_> = inputs[1..].iter().take(MOST_SHOWN).map(|tensor| summary(tensor, shown)).collect();
        Err(invalid!("assertion failed: {}", data.join(" ")))
    }))
}

/// Bounds an assertion's message: the tensors, the values of each, and the bytes of each string.
const MOST_SHOWN: usize = 256;

fn summary(tensor: &Tensor, shown: usize) -> String {
    let shown = shown.min(MOST_SHOWN).min(tensor.len());
    let values: Vec<String> = match tensor.as_slice::<Bytes>() {
        Ok(texts) => texts[..shown]
            .iter()
            .map(|text| String::from_utf8_lossy(&text[..text.len().min(MOST_SHOWN)]).into())
            .collect(),
        Err(_) => with_type!(tensor.dtype(), T => {
            tensor.as_slice::<T>().unwrap_or_default().iter().take(shown).map(|value| format!("{value:?}")).collect()
        }),
    };
    format!("[{}{}]", values.join(" "), if shown < tensor.len() { "..." } else { "" })
}
