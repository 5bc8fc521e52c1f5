//! The standard ops that compute tensors from tensors, one family per file.
//!
//! Their signatures use TensorFlow's names, since function bodies refer to outputs by name.

mod arguments;
mod arithmetic;
mod broadcast;
mod copy;
mod generate;
mod indexing;
mod joining;
pub(super) mod legacy;
mod logic;
mod matmul;
mod messages;
mod number;
mod patterns;
mod printing;
mod ranking;
mod reductions;
mod shapes;
mod slicing;
mod strings;
mod unary;
mod values;

pub(crate) use messages::{Field, Messages};

use super::Ops;
use crate::tensor::{DataType, invalid};
use allcall_batch::Status;

pub(super) fn register(ops: &mut Ops) {
    arithmetic::register(ops);
    generate::register(ops);
    indexing::register(ops);
    joining::register(ops);
    logic::register(ops);
    matmul::register(ops);
    messages::register(ops);
    patterns::register(ops);
    printing::register(ops);
    ranking::register(ops);
    reductions::register(ops);
    shapes::register(ops);
    slicing::register(ops);
    strings::register(ops);
    unary::register(ops);
    values::register(ops);
}

fn unsupported(dtype: DataType) -> Status {
    invalid!("the op does not take {dtype}")
}
