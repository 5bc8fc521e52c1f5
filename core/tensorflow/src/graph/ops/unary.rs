//! Functions of one tensor, element by element.

use super::{broadcast::map, number::Number, unsupported};
use crate::{
    graph::{Kernel, Node, Ops},
    tensor::{DataType, Limit, Scalar, Tensor, with_type},
};
use allcall_batch::{Code, Status};

/// The kernel that applies an expression to each element, for a family of types.
macro_rules! each {
    ($family:ident, $x:ident => $value:expr) => {
        |inputs, _| {
            let dtype = inputs[0].dtype();
            with_type!(dtype, $family T => map(&inputs[0], |$x: T| $value), else Err(unsupported(dtype)))
        }
    };
}

pub(super) fn register(ops: &mut Ops) {
    let numeric = |name: &str| format!("{name}(x: T) -> (y: T); T: number");
    ops.plain(&numeric("Neg"), each!(numbers, x => x.negated()));
    ops.plain(&numeric("Abs"), each!(numbers, x => x.magnitude()));
    ops.plain(&numeric("Square"), each!(numbers, x => x.times(x)));
    ops.define(&numeric("Sign"), |node, _| {
        Ok(match node.is_legacy {
            true => Kernel::new(each!(numbers, x => sign(x, T::ZERO))),
            false => Kernel::new(each!(numbers, x => sign(x, x))),
        })
    });
    ops.plain("Relu(features: T) -> (activations: T); T: number", each!(numbers, x => x.larger(T::ZERO)));
    ops.plain(&numeric("Round"), |inputs, _| {
        with_type!(inputs[0].dtype(), floats T => map(&inputs[0], T::round_ties_even), else Ok(inputs[0].clone()))
    });

    let real = |name: &str| format!("{name}(x: T) -> (y: T); T: real");
    ops.plain(&real("Rint"), each!(floats, x => x.round_ties_even()));
    ops.plain(&real("Floor"), each!(floats, x => x.floor()));
    ops.plain(&real("Ceil"), each!(floats, x => x.ceil()));
    ops.plain(&real("Sqrt"), each!(floats, x => x.sqrt()));
    ops.plain(&real("Rsqrt"), each!(floats, x => x.sqrt().recip()));
    ops.plain(&real("Reciprocal"), each!(floats, x => x.recip()));
    ops.plain(&real("Inv"), each!(floats, x => x.recip()));
    ops.plain(&real("Exp"), each!(floats, x => x.exp()));
    ops.plain(&real("Expm1"), each!(floats, x => x.exp_m1()));
    ops.plain(&real("Log"), each!(floats, x => x.ln()));
    ops.plain(&real("Log1p"), each!(floats, x => x.ln_1p()));
    ops.plain(&real("Tanh"), each!(floats, x => x.tanh()));
    ops.plain(&real("Sigmoid"), each!(floats, x => (1.0 + (-x).exp()).recip()));

    let test = |name: &str| format!("{name}(x: T) -> (y: bool); T: real");
    ops.plain(&test("IsNan"), each!(floats, x => x.is_nan()));
    ops.plain(&test("IsInf"), each!(floats, x => x.is_infinite()));
    ops.plain(&test("IsFinite"), each!(floats, x => x.is_finite()));

    ops.define("Cast(x: SrcT) -> (y: DstT); SrcT: type, DstT: type, Truncate: bool = false", cast);
}

/// `otherwise` is the answer for zero and NaN.
fn sign<T: Number>(x: T, otherwise: T) -> T {
    if x > T::ZERO {
        T::ONE
    } else if x < T::ZERO {
        T::ONE.negated()
    } else {
        otherwise
    }
}

fn cast(node: &Node<'_>, _: Limit) -> Result<Kernel, Status> {
    let (from, to) = (node.dtype("SrcT")?, node.dtype("DstT")?);
    if from != to && [from.stored(), to.stored()].contains(&DataType::String) {
        return Err(Status::new(Code::Unimplemented, format!("{from} cannot be cast to {to}")));
    }
    let cuts_digits = node.bool("Truncate")? && to == DataType::Float32;
    Ok(Kernel::new(move |inputs, limit| {
        limit.elements(to, inputs[0].shape())?;
        let mut values = inputs[0].scalars().map(|value| match value {
            Scalar::Float(value) if to.is_integer() => Scalar::Int(whole_part(value, to)),
            Scalar::Float(value) if cuts_digits && !value.is_nan() => Scalar::Float(f64::from_bits(
                value.to_bits() & u64::MAX << (f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS),
            )),
            other => other,
        });
        Tensor::from_scalars(to, inputs[0].shape(), &mut values)
    }))
}

/// As on x86-64, where a value that does not fit the register becomes its lowest number, and narrower types wrap.
fn whole_part(value: f64, to: DataType) -> i128 {
    let lowest = if to.size() < 4 || to == DataType::Int32 { i32::MIN.into() } else { i128::from(i64::MIN) };
    let end = if to == DataType::Uint64 { 1 << 64 } else { -lowest };
    match value as i128 {
        whole if (lowest..end).contains(&whole) && !value.is_nan() => whole,
        whole if whole > 0 && to == DataType::Uint64 => 0,
        _ => lowest,
    }
}
