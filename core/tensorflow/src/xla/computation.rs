//! A compiled XLA program, and the check of its arguments.

use super::messages::{self, ModuleSignature, Nesting};
use super::{Literal, Shape};
use crate::tensor::{invalid, within};
use allcall_batch::Status;
use bytes::Bytes;
use std::{fmt, sync::Arc};

/// A serialised `HloModuleProto`. It is cheap to clone.
///
/// Only its program shape is read. Servers get the original bytes, whatever version of XLA wrote them.
#[derive(Clone)]
pub struct Computation {
    module: Bytes,
    parameters: Arc<[Shape]>,
    result: Arc<Shape>,
}

impl Computation {
    /// Reads the shapes that `module` takes and gives.
    ///
    /// # Errors
    /// If it is not an `HloModuleProto` with a program shape.
    pub fn new(module: impl Into<Bytes>) -> Result<Self, Status> {
        let module = module.into();
        let not_a_module =
            |fault| within(format_args!("not a serialised HloModuleProto{}", other_format(&module)), &fault);
        let signature: ModuleSignature = messages::decode(module.clone(), Nesting::Module).map_err(not_a_module)?;
        let program = signature.program_shape.ok_or_else(|| not_a_module(invalid!("it has no program shape")))?;
        let read = |shape| Shape::from_proto(shape).map_err(|fault| within("the computation's program shape", &fault));
        let parameters = program.parameters.iter().map(Some).map(read).collect::<Result<_, _>>()?;
        Ok(Self { parameters, result: Arc::new(read(program.result.as_ref())?), module })
    }

    /// The module, exactly as it was given.
    pub fn bytes(&self) -> &Bytes {
        &self.module
    }

    /// The shapes of the arguments.
    pub fn parameters(&self) -> &[Shape] {
        &self.parameters
    }

    /// The shape of the result.
    pub fn result(&self) -> &Shape {
        &self.result
    }

    /// Compares `arguments` with the parameters. XLA itself compares only their sizes in bytes.
    ///
    /// # Errors
    /// `INVALID_ARGUMENT`, naming both counts or both shapes.
    pub fn check(&self, arguments: &[Literal]) -> Result<(), Status> {
        self.check_count(arguments.len())?;
        arguments.iter().enumerate().try_for_each(|(index, argument)| self.check_argument(index, argument))
    }

    pub(super) fn check_argument(&self, index: usize, argument: &Literal) -> Result<(), Status> {
        self.check_shape(index, &argument.shape().map_err(|fault| in_argument(index, &fault))?)
    }

    pub(super) fn check_count(&self, given: usize) -> Result<(), Status> {
        match self.parameters.len() {
            taken if taken == given => Ok(()),
            1 => Err(invalid!("the computation takes 1 argument, but got {given}; it is {self}")),
            taken => Err(invalid!("the computation takes {taken} arguments, but got {given}; it is {self}")),
        }
    }

    pub(super) fn check_shape(&self, index: usize, shape: &Shape) -> Result<(), Status> {
        match &self.parameters[index] {
            parameter if parameter.is_compatible(shape) => Ok(()),
            parameter => Err(invalid!("argument {index} has the shape {shape}, but the computation takes {parameter}")),
        }
    }
}

pub(super) fn in_argument(index: usize, fault: &Status) -> Status {
    within(format_args!("argument {index}"), fault)
}

/// For an error message: which of JAX's other export formats `module` seems to be, since they are easily mixed up.
fn other_format(module: &[u8]) -> &'static str {
    match module.trim_ascii_start() {
        text if text.starts_with(b"HloModule") => " but HLO text",
        text if text.starts_with(b"module ") || text.starts_with(b"ML\xefR") => " but StableHLO",
        _ => "",
    }
}

/// The signature, as in `(f32[], f32[4]) -> f32[4]`.
impl fmt::Display for Computation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} -> {}", Shape(super::shape::ShapeKind::Tuple(self.parameters.to_vec())), self.result)
    }
}

impl fmt::Debug for Computation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Computation({self}, {} bytes)", self.module.len())
    }
}
