//! Fuzzy logic's operators, and the ways from the rules that fired to one number.

use serde::{Deserialize, Serialize};

use super::variable::{FAINT, Variable};
use crate::domain::plan::{Aggregation, Conjunction, Defuzzifier};
use crate::math::simd::{V, dispatch, vectors, vectors_mut};
use crate::math::{Floats, padded};

/// Cells that an output's range is cut into.
pub const RESOLUTION: usize = 200;
const STRIDE: usize = padded(RESOLUTION);

#[inline]
pub fn and(norm: Conjunction, a: f32, b: f32) -> f32 {
    match norm {
        Conjunction::Minimum => {
            if a < b {
                a
            } else {
                b
            }
        }
        Conjunction::AlgebraicProduct => a * b,
        Conjunction::BoundedDifference => (a + b - 1.0).max(0.0),
        Conjunction::DrasticProduct => {
            if a.max(b) > 1.0 - FAINT {
                a.min(b)
            } else {
                0.0
            }
        }
        Conjunction::EinsteinProduct => a * b / (2.0 - (a + b - a * b)),
        Conjunction::HamacherProduct => a * b / (a + b - a * b).max(1e-30),
        Conjunction::NilpotentMinimum => {
            if a + b > 1.0 + FAINT {
                a.min(b)
            } else {
                0.0
            }
        }
    }
}

#[inline]
pub fn or(norm: Aggregation, a: f32, b: f32) -> f32 {
    let dual = |norm| 1.0 - and(norm, 1.0 - a, 1.0 - b);
    match norm {
        Aggregation::Maximum => {
            if a > b {
                a
            } else {
                b
            }
        }
        Aggregation::UnboundedSum => a + b,
        Aggregation::AlgebraicSum => a + b - a * b,
        Aggregation::BoundedSum => (a + b).min(1.0),
        Aggregation::DrasticSum => dual(Conjunction::DrasticProduct),
        Aggregation::EinsteinSum => (a + b) / (1.0 + a * b),
        Aggregation::HamacherSum => dual(Conjunction::HamacherProduct),
        Aggregation::NilpotentMaximum => dual(Conjunction::NilpotentMinimum),
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Logic {
    pub conjunction: Conjunction,
    pub implication: Conjunction,
    pub aggregation: Aggregation,
    pub defuzzifier: Defuzzifier,
}

/// A numeric target's terms, sampled once.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Output {
    pub variable: Variable,
    pub peaks: Vec<f32>,
    pub range: (f32, f32),
    /// Where the user's 0 lies, which a weighted sum counts from.
    pub zero: f32,
    /// The middles of the cells, and then each term's membership there.
    curves: Floats,
}

impl Output {
    pub fn new(variable: Variable, range: Option<(f32, f32)>, zero: f32) -> Self {
        let terms = variable.terms(true);
        let extent = terms
            .iter()
            .map(|term| term.extent())
            .fold((f64::MAX, f64::MIN), |all, own| (all.0.min(own.0), all.1.max(own.1)));
        let range =
            range.filter(|_| matches!(variable, Variable::Declared(_))).unwrap_or((extent.0 as f32, extent.1 as f32));
        let mut curves = Floats::zeros((1 + terms.len()) * STRIDE);
        for cell in 0..RESOLUTION {
            let x = f64::from(range.0) + (cell as f64 + 0.5) * f64::from(range.1 - range.0) / RESOLUTION as f64;
            curves[cell] = x as f32;
            terms.iter().zip(1..).for_each(|(term, row)| curves[row * STRIDE + cell] = term.membership(x) as f32);
        }
        Self { peaks: terms.iter().map(|term| term.peak() as f32).collect(), variable, range, zero, curves }
    }

    pub fn is_sound(&self) -> bool {
        (1..64).contains(&self.peaks.len())
            && self.variable.terms(true).len() == self.peaks.len()
            && self.curves.len() == (1 + self.peaks.len()) * STRIDE
    }

    fn curve(&self, term: usize) -> &[f32] {
        &self.curves[(1 + term) * STRIDE..][..STRIDE]
    }

    /// `fired` holds each rule's term and strength. NaN if they leave nothing.
    #[inline]
    pub fn defuzzify(&self, logic: Logic, fired: &[(u16, f32)], area: &mut Floats) -> f32 {
        if logic.defuzzifier.is_weighted() {
            let sum = |of: &dyn Fn(f32) -> f32| {
                fired.iter().map(|&(term, strength)| strength * of(self.peaks[usize::from(term)])).sum::<f32>()
            };
            return match logic.defuzzifier {
                Defuzzifier::WeightedSum if !fired.is_empty() => self.zero + sum(&|peak| peak - self.zero),
                _ => sum(&|peak| peak) / sum(&|_| 1.0),
            };
        }
        area.grow(STRIDE);
        let (moment, mass) = self.aggregate(logic, fired, area);
        let (area, middles) = (&area[..RESOLUTION], &self.curves[..RESOLUTION]);
        let top = || area.iter().copied().fold(0.0, f32::max) - FAINT;
        let first = |top: f32| area.iter().position(|&height| height >= top).unwrap_or(0);
        match logic.defuzzifier {
            _ if mass <= 0.0 => f32::NAN,
            Defuzzifier::Bisector => {
                let mut left = 0.0;
                let is_past = |height: &f32| {
                    left += height;
                    left >= 0.5 * mass
                };
                middles[area.iter().position(is_past).unwrap_or(RESOLUTION - 1)]
            }
            Defuzzifier::SmallestOfMaximum => middles[first(top())],
            Defuzzifier::LargestOfMaximum => {
                let top = top();
                middles[area.iter().rposition(|&height| height >= top).unwrap_or(0)]
            }
            Defuzzifier::MeanOfMaximum => {
                let (top, start) = (top(), first(top()));
                let plateau = area[start..].iter().take_while(|&&height| height >= top).count().max(1);
                0.5 * (middles[start] + middles[start + plateau - 1])
            }
            _ => moment / mass,
        }
    }

    /// Unites the cut-down conclusions in `area`, and returns its moment and its mass.
    #[inline]
    fn aggregate(&self, logic: Logic, fired: &[(u16, f32)], area: &mut [f32]) -> (f32, f32) {
        let (mut strongest, mut active) = ([0.0; 64], 0_u64);
        area.fill(0.0);
        for &(term, strength) in fired {
            let term = usize::from(term) % 64;
            if (logic.implication, logic.aggregation) == (Conjunction::Minimum, Aggregation::Maximum) {
                // Only a term's strongest rule can show, so each term is drawn once, below.
                (strongest[term], active) = (or(Aggregation::Maximum, strongest[term], strength), active | 1 << term);
                continue;
            }
            for (height, &own) in area.iter_mut().zip(self.curve(term)) {
                *height = or(logic.aggregation, *height, and(logic.implication, own, strength));
            }
        }
        dispatch!(|simd| {
            let area = vectors_mut(simd, area);
            for term in crate::math::bits::Ones(active) {
                for (height, &own) in area.iter_mut().zip(vectors(simd, self.curve(term))) {
                    *height = V(simd, own).min(strongest[term]).max(V(simd, *height)).1;
                }
            }
            let (mut moment, mut mass) = (V::splat(simd, 0.0), V::splat(simd, 0.0));
            for (&height, &x) in area.iter().zip(vectors(simd, &self.curves)) {
                (moment, mass) = (V(simd, height).mul_add(V(simd, x), moment), mass + V(simd, height));
            }
            (moment.sum(), mass.sum())
        })
    }
}

#[cfg(test)]
mod tests {
    use strum::IntoEnumIterator;

    use super::*;
    use crate::domain::term::{Term, TermShape};

    #[test]
    fn the_centroid_of_two_clipped_ramps_has_its_known_value() {
        let terms = vec![Term::new(TermShape::Ramp, &[1.0, 0.0]), Term::new(TermShape::Ramp, &[0.0, 1.0])];
        let (conjunction, implication) = (Conjunction::Minimum, Conjunction::Minimum);
        let logic =
            Logic { conjunction, implication, aggregation: Aggregation::Maximum, defuzzifier: Defuzzifier::Centroid };
        let value = Output::new(Variable::Declared(terms), None, 0.0).defuzzify(
            logic,
            &[(1, 0.75), (0, 0.25)],
            &mut Floats::default(),
        );
        assert!((value - 0.614581).abs() < 2e-6, "{value}");
    }

    #[test]
    fn every_norm_has_its_identity_and_its_bound() {
        for (a, b) in [(0.3, 0.6), (0.9, 0.8), (0.0, 0.0), (1.0, 0.2)] {
            assert!(
                Conjunction::iter()
                    .all(|norm| (and(norm, b, 1.0) - b).abs() < 1e-6 && and(norm, a, b) <= a.min(b) + 1e-6)
            );
            assert!(
                Aggregation::iter()
                    .all(|norm| (or(norm, b, 0.0) - b).abs() < 1e-6 && or(norm, a, b) >= a.max(b) - 1e-6)
            );
        }
    }
}
