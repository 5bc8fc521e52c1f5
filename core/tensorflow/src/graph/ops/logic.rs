//! Comparisons, boolean operators, and choosing between two tensors.

use super::{
    broadcast::{joint_shape, map, zip},
    copy::assemble,
};
use crate::{
    graph::{Kernel, Node, Ops},
    tensor::{Limit, StridedPositions, Tensor, invalid, with_type},
};
use allcall_batch::Status;

macro_rules! compare {
    ($method:ident) => {
        |inputs, limit| with_type!(inputs[0].dtype(), T => zip(&inputs[0], &inputs[1], limit, |x: T, y: T| x.$method(&y)))
    };
}

pub(super) fn register(ops: &mut Ops) {
    let ordering = |name: &str| format!("{name}(x: T, y: T) -> (z: bool); T: number");
    ops.plain(&ordering("Less"), compare!(lt));
    ops.plain(&ordering("LessEqual"), compare!(le));
    ops.plain(&ordering("Greater"), compare!(gt));
    ops.plain(&ordering("GreaterEqual"), compare!(ge));
    let equality =
        |name: &str| format!("{name}(x: T, y: T) -> (z: bool); T: type, incompatible_shape_error: bool = true");
    ops.define(&equality("Equal"), |node, _| equal(node, compare!(eq), false));
    ops.define(&equality("NotEqual"), |node, _| equal(node, compare!(ne), true));
    ops.plain("LogicalAnd(x: bool, y: bool) -> (z: bool)", |inputs, limit| {
        zip(&inputs[0], &inputs[1], limit, |x: bool, y| x && y)
    });
    ops.plain("LogicalOr(x: bool, y: bool) -> (z: bool)", |inputs, limit| {
        zip(&inputs[0], &inputs[1], limit, |x: bool, y| x || y)
    });
    ops.plain("LogicalNot(x: bool) -> (y: bool)", |inputs, _| map(&inputs[0], |x: bool| !x));
    ops.plain("Select(condition: bool, t: T, e: T) -> (output: T); T: type", select_rows);
    ops.plain("SelectV2(condition: bool, t: T, e: T) -> (output: T); T: type", |inputs, limit| {
        select(&inputs[0], &inputs[1..], limit)
    });
}

/// `if_incompatible` is the result for shapes that do not broadcast. Without it, they are an error.
fn equal(
    node: &Node<'_>,
    compare: fn(&[Tensor], Limit) -> Result<Tensor, Status>,
    if_incompatible: bool,
) -> Result<Kernel, Status> {
    let strict = node.bool("incompatible_shape_error")?;
    Ok(Kernel::new(move |inputs, limit| {
        if !strict && joint_shape(inputs[0].shape(), inputs[1].shape()).is_err() {
            return Ok(if_incompatible.into());
        }
        compare(inputs, limit)
    }))
}

fn select(condition: &Tensor, choices: &[Tensor], limit: Limit) -> Result<Tensor, Status> {
    let shape = joint_shape(condition.shape(), &joint_shape(choices[0].shape(), choices[1].shape())?)?;
    limit.elements(choices[0].dtype(), &shape)?;
    let walk = |tensor: &Tensor| StridedPositions::broadcast(tensor.shape(), &shape);
    let holds = condition.as_slice::<bool>()?;
    let mut pieces = walk(condition)
        .zip(walk(&choices[0]).zip(walk(&choices[1])))
        .map(|(at, (then, otherwise))| if holds[at] { (0, then..then + 1) } else { (1, otherwise..otherwise + 1) });
    assemble(choices, &shape, &mut pieces, limit)
}

/// The older `Select` does not broadcast, but a scalar picks a whole tensor and a vector picks rows.
fn select_rows(inputs: &[Tensor], limit: Limit) -> Result<Tensor, Status> {
    let [condition, then, otherwise] = [0, 1, 2].map(|index| inputs[index].shape());
    if then != otherwise || !(condition == then || (condition.len() <= 1 && then.starts_with(condition))) {
        return Err(invalid!("a condition of shape {condition:?} cannot choose between {then:?} and {otherwise:?}"));
    }
    let mut shape = condition.to_vec();
    shape.resize(then.len(), 1);
    select(&inputs[0].reshape(&shape)?, &inputs[1..], limit)
}
