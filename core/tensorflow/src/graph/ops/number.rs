//! Arithmetic on one element, as TensorFlow does it. Integers wrap, and nothing panics.

use crate::tensor::Widen;

/// An integer or a float.
pub(super) trait Number: Widen + Copy {
    const ZERO: Self;
    const ONE: Self;
    /// The starting values for a maximum and a minimum.
    const LOWEST: Self;
    const HIGHEST: Self;

    fn plus(self, other: Self) -> Self;
    fn minus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
    /// Integers round towards zero. Kernels refuse a divisor of 0 before they get here.
    fn over(self, other: Self) -> Self;
    fn floor_over(self, other: Self) -> Self;
    fn truncated_over(self, other: Self) -> Self;
    /// Has the sign of `self`.
    fn remainder(self, other: Self) -> Self;
    fn power(self, exponent: Self) -> Self;
    fn magnitude(self) -> Self;
    fn negated(self) -> Self;

    fn is_nan(self) -> bool {
        self.partial_cmp(&self).is_none()
    }

    /// Has the sign of `other`.
    fn modulo(self, other: Self) -> Self {
        let rest = self.remainder(other);
        if rest != Self::ZERO && (rest < Self::ZERO) != (other < Self::ZERO) { rest.plus(other) } else { rest }
    }

    /// As C++'s `std::max`, which overlooks a NaN in `other`.
    fn at_least(self, other: Self) -> Self {
        if self < other { other } else { self }
    }

    /// As C++'s `std::min`.
    fn at_most(self, other: Self) -> Self {
        if other < self { other } else { self }
    }

    /// NaN if either is.
    fn larger(self, other: Self) -> Self {
        if self < other || other.is_nan() { other } else { self }
    }

    /// NaN if either is.
    fn smaller(self, other: Self) -> Self {
        if other < self || other.is_nan() { other } else { self }
    }
}

macro_rules! integers {
    ($($integer:ty)*) => {$(
        impl Number for $integer {
            const ZERO: Self = 0;
            const ONE: Self = 1;
            const LOWEST: Self = Self::MIN;
            const HIGHEST: Self = Self::MAX;

            fn plus(self, other: Self) -> Self {
                self.wrapping_add(other)
            }
            fn minus(self, other: Self) -> Self {
                self.wrapping_sub(other)
            }
            fn times(self, other: Self) -> Self {
                self.wrapping_mul(other)
            }
            fn over(self, other: Self) -> Self {
                if other == 0 { 0 } else { self.wrapping_div(other) }
            }
            fn floor_over(self, other: Self) -> Self {
                self.over(other).minus(Self::from(self.modulo(other) != self.remainder(other)))
            }
            fn truncated_over(self, other: Self) -> Self {
                self.over(other)
            }
            fn remainder(self, other: Self) -> Self {
                self.checked_rem(other).unwrap_or(0)
            }
            fn power(self, exponent: Self) -> Self {
                // The exponent may not fit the 32 bits that `wrapping_pow` takes.
                let (high, low) = ((exponent as u64 >> 32) as u32, exponent as u32);
                self.wrapping_pow(high).wrapping_pow(1 << 16).wrapping_pow(1 << 16).times(self.wrapping_pow(low))
            }
            fn magnitude(self) -> Self {
                if self < Self::ZERO { self.negated() } else { self }
            }
            fn negated(self) -> Self {
                self.wrapping_neg()
            }
        }
    )*};
}

macro_rules! floats {
    ($($float:ty)*) => {$(
        impl Number for $float {
            const ZERO: Self = 0.0;
            const ONE: Self = 1.0;
            const LOWEST: Self = Self::NEG_INFINITY;
            const HIGHEST: Self = Self::INFINITY;

            fn plus(self, other: Self) -> Self {
                self + other
            }
            fn minus(self, other: Self) -> Self {
                self - other
            }
            fn times(self, other: Self) -> Self {
                self * other
            }
            fn over(self, other: Self) -> Self {
                self / other
            }
            fn floor_over(self, other: Self) -> Self {
                (self / other).floor()
            }
            fn truncated_over(self, other: Self) -> Self {
                (self / other).trunc()
            }
            fn remainder(self, other: Self) -> Self {
                self % other
            }
            fn power(self, exponent: Self) -> Self {
                self.powf(exponent)
            }
            fn magnitude(self) -> Self {
                self.abs()
            }
            fn negated(self) -> Self {
                -self
            }
        }
    )*};
}

integers!(i8 i16 i32 i64 u8 u16 u32 u64);
floats!(f32 f64);
