//! Arithmetic on two tensors, element by element.

use super::{
    broadcast::{joint_shape, zip},
    number::Number,
    unsupported,
};
use crate::{
    graph::{Kernel, Ops},
    tensor::{DataType, Limit, StridedPositions, Tensor, invalid, with_type},
};
use allcall_batch::Status;
use bytes::Bytes;

/// Builds the kernel for the node's numeric type, from a function of two elements and a check of the second input.
///
/// `legacy` marks a different function to use for a graph of TensorFlow 1.
macro_rules! binary {
    ($combine:expr $(, legacy $old:expr)?) => {
        binary!($combine $(, legacy $old)?; None)
    };
    ($combine:expr $(, legacy $old:expr)?; $check:expr) => {
        |node, _| {
            let dtype = node.dtype("T")?;
            with_type!(dtype, numbers T => {
                Ok(kernel::<T>($(if node.is_legacy { $old } else)? { $combine }, $check, None))
            }, else Err(unsupported(dtype)))
        }
    };
}

/// As `binary!`, with a loop of its own for each type, which the compiler can vectorise. That costs code, so only the
/// commonest ops have it.
macro_rules! inlined {
    ($combine:expr) => {
        |node, _| {
            let dtype = node.dtype("T")?;
            with_type!(dtype, numbers T => Ok(kernel::<T>($combine, None, Some(|x, y| in_pairs(x, y, $combine)))),
                else Err(unsupported(dtype)))
        }
    };
}

pub(super) fn register(ops: &mut Ops) {
    let numeric = |names: &str| format!("{names}(x: T, y: T) -> (z: T); T: number");
    ops.define("Add|AddV2(x: T, y: T) -> (z: T); T: number|string", |node, _| {
        Ok(with_type!(node.dtype("T")?, numbers T => kernel::<T>(T::plus, None, Some(|x, y| in_pairs(x, y, T::plus))),
            else Kernel::new(|inputs, limit| add(&inputs[0], &inputs[1], limit))))
    });
    ops.define(&numeric("Sub"), inlined!(Number::minus));
    ops.define(&numeric("Mul"), inlined!(Number::times));
    ops.define(&numeric("Div|RealDiv"), binary!(Number::over; Some(divisors)));
    ops.define(&numeric("FloorDiv"), binary!(Number::floor_over; Some(divisors)));
    ops.define(&numeric("TruncateDiv"), binary!(Number::truncated_over, legacy Number::over; Some(divisors)));
    ops.define(&numeric("FloorMod"), binary!(Number::modulo; Some(divisors)));
    ops.define(&numeric("Mod|TruncateMod"), binary!(Number::remainder; Some(divisors)));
    ops.define(&numeric("DivNoNan"), binary!(divide_or_zero));
    ops.define(&numeric("Pow"), binary!(Number::power; Some(exponents)));
    ops.define(&numeric("Maximum"), binary!(Number::larger, legacy Number::at_least));
    ops.define(&numeric("Minimum"), binary!(Number::smaller, legacy Number::at_most));
    ops.define(&numeric("SquaredDifference"), binary!(squared_difference));
    ops.plain("AddN(inputs: N*T) -> (sum: T); N: int, T: number", add_n);
    ops.define("BiasAdd(value: T, bias: T) -> (output: T); T: number, data_format: string = 'NHWC'", |node, _| {
        let channels_first = node.string("data_format")? == "NCHW";
        Ok(Kernel::new(move |inputs, limit| bias_add(&inputs[0], &inputs[1], channels_first, limit)))
    });
}

type Check<T> = fn(&[T]) -> Result<(), Status>;

type InPairs<T> = fn(&mut [T], &[T]);

/// Overwrites `left`. `right` is as long, or has one value.
fn in_pairs<T: Number>(left: &mut [T], right: &[T], combine: impl Fn(T, T) -> T) {
    match right {
        &[y] => left.iter_mut().for_each(|x| *x = combine(*x, y)),
        _ => left.iter_mut().zip(right).for_each(|(x, y)| *x = combine(*x, *y)),
    }
}

fn kernel<T: Number>(combine: fn(T, T) -> T, check: Option<Check<T>>, inlined: Option<InPairs<T>>) -> Kernel {
    Kernel::in_place(move |values, limit| {
        let [a, b] = &mut values[..] else { return Err(invalid!("the op takes two inputs")) };
        let right = b.as_slice::<T>()?;
        if let Some(check) = check.filter(|_| !a.is_empty()) {
            check(right)?;
        }
        // In a chain of small ops, allocating each result would take most of the time.
        let keeps_shape = b.rank() == 0 || a.shape().iter().eq(b.shape());
        match if keeps_shape { a.unshared::<T>() } else { None } {
            Some(left) => match inlined {
                Some(inlined) => inlined(left, right),
                None => in_pairs(left, right, combine),
            },
            None => *a = zip(a, b, limit, combine)?,
        }
        values.truncate(1);
        Ok(())
    })
}

fn divisors<T: Number>(values: &[T]) -> Result<(), Status> {
    if T::DTYPE.is_integer() && values.contains(&T::ZERO) { Err(invalid!("integer division by zero")) } else { Ok(()) }
}

fn exponents<T: Number>(values: &[T]) -> Result<(), Status> {
    if T::DTYPE.is_integer() && values.iter().any(|&value| value < T::ZERO) {
        return Err(invalid!("an integer cannot be raised to a negative power"));
    }
    Ok(())
}

fn divide_or_zero<T: Number>(x: T, y: T) -> T {
    if y == T::ZERO { T::ZERO } else { x.over(y) }
}

fn squared_difference<T: Number>(x: T, y: T) -> T {
    x.minus(y).times(x.minus(y))
}

/// Adds numbers or joins strings, with broadcasting.
fn add(a: &Tensor, b: &Tensor, limit: Limit) -> Result<Tensor, Status> {
    with_type!(a.dtype(), numbers T => zip(a, b, limit, T::plus), else {
        let (left, right) = (a.as_slice::<Bytes>()?, b.as_slice::<Bytes>()?);
        let shape = joint_shape(a.shape(), b.shape())?;
        let handles = limit.elements(DataType::String, &shape)? * size_of::<Bytes>();
        let pairs = StridedPositions::broadcast(a.shape(), &shape).zip(StridedPositions::broadcast(b.shape(), &shape));
        limit.check(pairs.fold(handles, |sum, (i, j)| sum.saturating_add(left[i].len() + right[j].len())))?;
        zip(a, b, limit, |x: Bytes, y: Bytes| Bytes::from([x, y].concat()))
    })
}

fn add_n(inputs: &[Tensor], limit: Limit) -> Result<Tensor, Status> {
    let (first, rest) = inputs.split_first().ok_or_else(|| invalid!("there is nothing to add"))?;
    rest.iter().try_fold(first.clone(), |sum, next| {
        if next.shape() != first.shape() {
            return Err(invalid!("the inputs must have one shape, not {:?} and {:?}", first.shape(), next.shape()));
        }
        add(&sum, next, limit)
    })
}

fn bias_add(value: &Tensor, bias: &Tensor, channels_first: bool, limit: Limit) -> Result<Tensor, Status> {
    let axis = if channels_first { 1 } else { value.rank().saturating_sub(1) };
    if value.rank() < 2 || bias.shape() != [value.shape()[axis]] {
        return Err(invalid!("a bias of shape {:?} does not fit the shape {:?}", bias.shape(), value.shape()));
    }
    let mut shape = vec![1; value.rank()];
    shape[axis] = bias.len();
    add(value, &bias.reshape(&shape)?, limit)
}
