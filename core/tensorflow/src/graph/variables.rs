//! Resource variables, which keep their values from one step to the next.

use super::compile::Action;
use super::executor::CountedTensor;
use super::memory_budget::Reservation;
use super::options::Host;
use super::{Kernel, Node};
use crate::tensor::{DataType, Tensor, invalid};
use allcall_batch::support::lock;
use allcall_batch::{Code, Status};
use bytes::Bytes;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};

/// A set of variables. Clones share it, so graphs that are given clones see each other's values.
#[derive(Clone, Debug, Default)]
pub struct Variables(Arc<Mutex<HashMap<Bytes, (Tensor, Reservation)>>>);

impl Variables {
    /// A set in which nothing has a value.
    pub fn new() -> Self {
        Self::default()
    }

    pub(super) fn is_empty(&self) -> bool {
        lock(&self.0).is_empty()
    }

    /// Drops the variables of one container. The default container's name is empty.
    pub fn clear(&self, container: &str) {
        let prefix = handle(container, "");
        lock(&self.0).retain(|handle, _| !handle.starts_with(&prefix));
    }
}

fn handle(container: &str, name: &str) -> Bytes {
    // TensorFlow allows no colon in a container's name.
    format!("{}:{name}", if container.is_empty() { "localhost" } else { container }).into()
}

#[derive(Clone)]
pub(super) enum VariableOp {
    Read(DataType),
    Assign {
        same_shape: bool,
    },
    /// Adds the input to the variable, or subtracts it, atomically.
    Update(Kernel),
    IsInitialized,
    Destroy {
        may_be_absent: bool,
    },
}

impl VariableOp {
    /// A `VarHandleOp`, whose handle is simply the variable's name.
    pub(super) fn handle(node: &Node<'_>) -> Result<Action, Status> {
        let name = Some(node.string("shared_name")?).filter(|name| !name.is_empty()).unwrap_or(node.name());
        Ok(Action::Const(Arc::new(CountedTensor::borrowed(handle(node.string("container")?, name).into()))))
    }

    /// Runs the op, and returns its output if it has one.
    pub(super) fn run(&self, inputs: &[Tensor], variables: &Variables, host: &Host) -> Result<Option<Tensor>, Status> {
        let handle: Bytes = inputs[0].item()?;
        let name = String::from_utf8_lossy(&handle);
        let absent = || Status::new(Code::NotFound, format!("the variable `{name}` has not been assigned"));
        let expect = |value: &Tensor, dtype: DataType| match value.dtype() {
            held if held == dtype => Ok(()),
            held => Err(invalid!("the variable `{name}` holds {held}, not {dtype}")),
        };
        let mut variables = lock(&variables.0);
        match (self, variables.get_mut(&handle)) {
            (Self::IsInitialized, found) => return Ok(Some(found.is_some().into())),
            (Self::Read(dtype), Some((value, _))) => return expect(value, *dtype).map(|()| Some(value.clone())),
            (Self::Destroy { .. }, Some(_)) | (Self::Destroy { may_be_absent: true }, None) => {
                drop(variables.remove(&handle))
            }
            (Self::Assign { .. }, None) => {
                let reservation = host.budget.reserve(handle.len() + inputs[1].byte_size())?;
                variables.insert(handle.clone(), (inputs[1].clone(), reservation));
            }
            (_, None) => return Err(absent()),
            (Self::Assign { .. } | Self::Update(_), Some((value, reservation))) => {
                let mut values = vec![value.clone(), inputs[1].clone()];
                expect(value, values[1].dtype())?;
                if !matches!(self, Self::Assign { same_shape: false }) && value.shape() != values[1].shape() {
                    return Err(invalid!(
                        "the variable `{name}` has the shape {:?}, not {:?}",
                        value.shape(),
                        values[1].shape()
                    ));
                }
                if let Self::Update(kernel) = self {
                    kernel.run(&mut values, host.options.max_tensor_bytes)?;
                }
                let new = values.pop().expect("a kernel has the outputs of its signature");
                reservation.resize(handle.len() + new.byte_size())?;
                *value = new;
            }
        }
        Ok(None)
    }
}
