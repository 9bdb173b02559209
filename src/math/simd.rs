//! Run-time choice of instruction set, and arithmetic on vectors that reads like arithmetic.
//!
//! Everything called under [`dispatch!`] must be `#[inline(always)]` and free of closures, or it is
//! compiled without the instruction set and runs many times slower.

use std::ops::{Add, Div, Mul, Neg, Sub};
use std::sync::OnceLock;

pub use pulp::{Arch, Simd};

/// The widest instructions to use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Instructions {
    Best,
    Avx2,
    Scalar,
}

impl Instructions {
    fn arch(self) -> Arch {
        match self {
            Self::Best => Arch::new(),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => pulp::x86::V3::try_new().map_or(Arch::Scalar, Arch::V3),
            _ => Arch::Scalar,
        }
    }

    /// Takes effect only before the first kernel runs.
    pub fn select(self) {
        ARCH.get_or_init(|| self.arch());
    }
}

static ARCH: OnceLock<Arch> = OnceLock::new();

#[inline]
pub fn arch() -> Arch {
    #[cfg(test)]
    if let Some(arch) = FORCED.get() {
        return arch;
    }
    *ARCH.get_or_init(Arch::new)
}

#[cfg(test)]
thread_local!(static FORCED: std::cell::Cell<Option<Arch>> = const { std::cell::Cell::new(None) });

/// Runs a check once with each instruction set that this processor has.
#[cfg(test)]
pub fn on_every_arch(mut check: impl FnMut()) {
    for instructions in [Instructions::Best, Instructions::Avx2, Instructions::Scalar] {
        FORCED.set(Some(instructions.arch()));
        check();
    }
    FORCED.set(None);
}

/// Makes a closure `FnOnce` alone. Any other is called through a shim that may not be inlined.
#[inline(always)]
pub fn once<R, F: FnOnce() -> R>(body: F) -> F {
    body
}

/// Evaluates the body with `$simd` bound to the chosen instruction set.
macro_rules! dispatch {
    (|$simd:ident| $body:expr) => {
        match $crate::math::simd::arch() {
            #[cfg(target_arch = "x86_64")]
            pulp::Arch::V4($simd) => pulp::Simd::vectorize(
                $simd,
                $crate::math::simd::once(
                    #[inline(always)]
                    || $body,
                ),
            ),
            #[cfg(target_arch = "x86_64")]
            pulp::Arch::V3($simd) => pulp::Simd::vectorize(
                $simd,
                $crate::math::simd::once(
                    #[inline(always)]
                    || $body,
                ),
            ),
            #[cfg(target_arch = "aarch64")]
            pulp::Arch::Neon($simd) => pulp::Simd::vectorize(
                $simd,
                $crate::math::simd::once(
                    #[inline(always)]
                    || $body,
                ),
            ),
            _ => {
                let $simd = pulp::Scalar::new();
                $body
            }
        }
    };
}
pub(crate) use dispatch;

/// A slice as whole vectors. Padded slices have no remainder.
#[inline(always)]
pub fn vectors<S: Simd>(_: S, floats: &[f32]) -> &[S::f32s] {
    S::as_simd_f32s(floats).0
}

#[inline(always)]
pub fn vectors_mut<S: Simd>(_: S, floats: &mut [f32]) -> &mut [S::f32s] {
    S::as_mut_simd_f32s(floats).0
}

/// A vector of floats, with the proof that its instructions exist.
#[derive(Clone, Copy)]
pub struct V<S: Simd>(pub S, pub S::f32s);

/// A vector, or a number to repeat in every lane.
pub trait Operand<S: Simd>: Copy {
    fn lanes(self, simd: S) -> S::f32s;
}

impl<S: Simd> Operand<S> for V<S> {
    #[inline(always)]
    fn lanes(self, _: S) -> S::f32s {
        self.1
    }
}

impl<S: Simd> Operand<S> for f32 {
    #[inline(always)]
    fn lanes(self, simd: S) -> S::f32s {
        simd.splat_f32s(self)
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident $intrinsic:ident),+) => {$(
        impl<S: Simd, T: Operand<S>> $operator<T> for V<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: T) -> Self {
                Self(self.0, self.0.$intrinsic(self.1, other.lanes(self.0)))
            }
        }

        impl<S: Simd> $operator<V<S>> for f32 {
            type Output = V<S>;

            #[inline(always)]
            fn $method(self, other: V<S>) -> V<S> {
                V::splat(other.0, self).$method(other)
            }
        }
    )+};
}

operators!(Add add add_f32s, Sub sub sub_f32s, Mul mul mul_f32s, Div div div_f32s);

impl<S: Simd> Neg for V<S> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self(self.0, self.0.neg_f32s(self.1))
    }
}

impl<S: Simd> V<S> {
    #[inline(always)]
    pub fn splat(simd: S, value: f32) -> Self {
        Self(simd, simd.splat_f32s(value))
    }

    /// `self * factor + term`, fused where the processor can.
    #[inline(always)]
    pub fn mul_add(self, factor: impl Operand<S>, term: impl Operand<S>) -> Self {
        Self(self.0, self.0.mul_add_e_f32s(self.1, factor.lanes(self.0), term.lanes(self.0)))
    }

    #[inline(always)]
    pub fn max(self, other: impl Operand<S>) -> Self {
        Self(self.0, self.0.max_f32s(self.1, other.lanes(self.0)))
    }

    #[inline(always)]
    pub fn min(self, other: impl Operand<S>) -> Self {
        Self(self.0, self.0.min_f32s(self.1, other.lanes(self.0)))
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        let bits = self.0.and_u32s(self.0.transmute_u32s_f32s(self.1), self.0.splat_u32s(u32::MAX >> 1));
        Self(self.0, self.0.transmute_f32s_u32s(bits))
    }

    #[inline(always)]
    pub fn sqrt(self) -> Self {
        Self(self.0, self.0.sqrt_f32s(self.1))
    }

    /// `then` in the lanes that exceed `bound`, and `otherwise` in the rest.
    #[inline(always)]
    pub fn if_above(self, bound: impl Operand<S>, then: impl Operand<S>, otherwise: impl Operand<S>) -> Self {
        let simd = self.0;
        let mask = simd.greater_than_f32s(self.1, bound.lanes(simd));
        Self(simd, simd.select_f32s(mask, then.lanes(simd), otherwise.lanes(simd)))
    }

    #[inline(always)]
    pub fn sum(self) -> f32 {
        self.0.reduce_sum_f32s(self.1)
    }

    #[inline(always)]
    pub fn first(self) -> f32 {
        bytemuck::cast_slice::<S::f32s, f32>(std::slice::from_ref(&self.1))[0]
    }

    /// Zeroes what would soon decay into a denormal, which some processors handle 100 times slower.
    #[inline(always)]
    pub fn flush(self) -> Self {
        V::splat(self.0, 1e-25).if_above(self.abs(), 0.0, self)
    }

    /// eˣ to a relative 3e-7, with x limited to ±40 so that no later product becomes denormal.
    ///
    /// With x = n·ln 2 + r, eˣ is 2ⁿ times a polynomial in r. Adding 1.5·2²³ rounds to the integer
    /// n and leaves it, already biased, in the low bits.
    #[inline(always)]
    pub fn exp(self) -> Self {
        const ROUND: f32 = 12_582_912.0 + 127.0;
        let (simd, x) = (self.0, self.max(-40.0).min(40.0));
        let biased = x.mul_add(std::f32::consts::LOG2_E, ROUND);
        let n = biased - ROUND;
        let r = n.mul_add(2.121_944_4e-4, n.mul_add(-0.693_359_4, x));
        let power = simd.wrapping_dyn_shl_u32s(simd.transmute_u32s_f32s(biased.1), simd.splat_u32s(23));
        // The series in pairs of terms, which shortens the chain that each step waits on.
        let square = r * r;
        let high = square.mul_add(1.0 / 720.0, r.mul_add(1.0 / 120.0, 1.0 / 24.0));
        let series = (square * square).mul_add(high, square.mul_add(r.mul_add(1.0 / 6.0, 0.5), r + 1.0));
        series * Self(simd, simd.transmute_f32s_u32s(power))
    }

    /// ln x for x ≥ 1. With x = 2ⁿ·m and m near 1, ln m = 2·atanh((m − 1)/(m + 1)).
    #[inline(always)]
    pub fn ln(self) -> Self {
        let simd = self.0;
        let bits = simd.transmute_u32s_f32s(self.1);
        let above_root = simd.sub_u32s(bits, simd.splat_u32s(std::f32::consts::FRAC_1_SQRT_2.to_bits()));
        let n = simd.wrapping_dyn_shr_u32s(above_root, simd.splat_u32s(23));
        let m = simd.sub_u32s(bits, simd.wrapping_dyn_shl_u32s(n, simd.splat_u32s(23)));
        let m = Self(simd, simd.transmute_f32s_u32s(m));
        let n = Self(simd, simd.transmute_f32s_u32s(simd.or_u32s(n, simd.splat_u32s(0x4b00_0000)))) - 8_388_608.0;
        let s = (m - 1.0) / (m + 1.0);
        let square = s * s;
        let series = square.mul_add(2.0 / 7.0, 0.4).mul_add(square, 2.0 / 3.0).mul_add(square, 2.0);
        n.mul_add(std::f32::consts::LN_2, s * series)
    }

    #[inline(always)]
    pub fn sigmoid(self) -> Self {
        1.0 / ((-self).exp() + 1.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exp_and_ln_match_the_standard_library() {
        on_every_arch(|| {
            for step in -390..390 {
                let x = step as f32 / 10.0;
                let y = x.abs().exp();
                let (exp, ln) = dispatch!(|simd| (V::splat(simd, x).exp().first(), V::splat(simd, y).ln().first()));
                assert!((exp / x.exp() - 1.0).abs() < 5e-7, "exp({x}) = {exp}");
                assert!((ln - y.ln()).abs() < 3e-7 * (1.0 + ln), "ln({y}) = {ln}");
            }
        });
    }
}
