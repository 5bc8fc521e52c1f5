//! The standard ops that compute tensors from tensors, one family per file.
//!
//! Their signatures use TensorFlow's names, since function bodies refer to outputs by name.

mod arithmetic;
mod broadcast;
mod number;
mod values;

pub(crate) use arithmetic::add;

use super::Ops;
use crate::{
    Status,
    tensor::{DataType, invalid},
};

pub(super) fn register(ops: &mut Ops) {
    arithmetic::register(ops);
    values::register(ops);
}

fn unsupported(dtype: DataType) -> Status {
    invalid!("the op does not take {dtype}")
}
