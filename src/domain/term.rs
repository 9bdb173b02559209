//! Fuzzy terms, such as "low", and how far a number belongs to one.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::document::ensure;

/// The terms of one variable are the bits of a word, two of which have other uses.
pub const MOST_TERMS: usize = 62;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum TermShape {
    Ramp,
    Triangle,
    Rectangle,
    Cosine,
    Gaussian,
}

/// A named fuzzy set of numbers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Term {
    pub name: String,
    pub shape: TermShape,
    /// `ramp`: where it is 0 and where 1. `triangle`: left, peak, right. `rectangle`: start, end.
    /// `cosine`: centre, width. `gaussian`: mean, deviation.
    pub parameters: Vec<f64>,
}

impl Term {
    pub fn new(shape: TermShape, parameters: &[f32]) -> Self {
        Self { name: String::new(), shape, parameters: parameters.iter().copied().map(f64::from).collect() }
    }

    #[inline]
    pub fn membership(&self, x: f64) -> f64 {
        match (self.shape, &self.parameters[..]) {
            (TermShape::Ramp, &[start, end]) => ((x - start) / (end - start)).clamp(0.0, 1.0),
            (TermShape::Triangle, &[_, peak, _]) if x == peak => 1.0,
            (TermShape::Triangle, &[left, peak, _]) if x < peak => ((x - left) / (peak - left)).max(0.0),
            (TermShape::Triangle, &[_, peak, right]) => ((right - x) / (right - peak)).max(0.0),
            (TermShape::Rectangle, &[start, end]) => f64::from((start..=end).contains(&x)),
            (TermShape::Cosine, &[center, width]) if (x - center).abs() <= width / 2.0 => {
                0.5 + 0.5 * (std::f64::consts::TAU * (x - center) / width).cos()
            }
            (TermShape::Gaussian, &[mean, deviation]) => (-0.5 * ((x - mean) / deviation).powi(2)).exp(),
            _ => 0.0,
        }
    }

    /// The most typical value.
    pub fn peak(&self) -> f64 {
        match (self.shape, &self.parameters[..]) {
            (TermShape::Rectangle, &[start, end]) => 0.5 * (start + end),
            (TermShape::Ramp | TermShape::Triangle, &[_, peak, ..]) | (_, &[peak, ..]) => peak,
            _ => 0.0,
        }
    }

    /// Outside of this, the membership no longer changes, or hardly.
    pub fn extent(&self) -> (f64, f64) {
        match (self.shape, &self.parameters[..]) {
            (TermShape::Cosine, &[center, width]) => (center - width / 2.0, center + width / 2.0),
            (TermShape::Gaussian, &[mean, deviation]) => (mean - 3.0 * deviation, mean + 3.0 * deviation),
            (_, &[first, .., last]) => (first.min(last), first.max(last)),
            _ => (0.0, 0.0),
        }
    }

    /// The same term for numbers that `place` has moved, and stretched by `stretch`.
    pub fn moved(&self, place: impl Fn(f64) -> f64, stretch: f64) -> Self {
        let is_size = |index: usize| index == 1 && matches!(self.shape, TermShape::Cosine | TermShape::Gaussian);
        let parameters = self
            .parameters
            .iter()
            .enumerate()
            .map(|(index, &own)| if is_size(index) { own * stretch } else { place(own) });
        Self { parameters: parameters.collect(), ..self.clone() }
    }

    pub(super) fn check(&self) -> Result<(), String> {
        let (is_sound, wanted) = match (self.shape, &self.parameters[..]) {
            (TermShape::Ramp, own) => (matches!(own, [start, end] if start != end), "two different numbers"),
            (TermShape::Triangle, own) => {
                (matches!(own, [a, b, c] if a <= b && b <= c && a < c), "three ascending numbers")
            }
            (TermShape::Rectangle, own) => (matches!(own, [start, end] if start <= end), "two ascending numbers"),
            (_, own) => (matches!(own, [_, size] if *size > 0.0), "a centre and a size above 0"),
        };
        ensure(!self.name.is_empty() && self.name.len() <= 100, "a term needs a `name` of at most 100 bytes")?;
        ensure(is_sound, format_args!("the `parameters` of term `{}` must be {wanted}", self.name))
    }
}

#[cfg(test)]
mod tests {
    use super::TermShape::*;
    use super::*;

    #[test]
    fn memberships_have_their_textbook_values() {
        let cases: [(TermShape, &[f32], f64, f64); 10] = [
            (Ramp, &[2.0, 6.0], 3.0, 0.25),
            (Ramp, &[6.0, 2.0], 3.0, 0.75),
            (Triangle, &[0.0, 2.0, 6.0], 1.0, 0.5),
            (Triangle, &[0.0, 2.0, 6.0], 5.0, 0.25),
            (Triangle, &[2.0, 2.0, 6.0], 1.0, 0.0),
            (Rectangle, &[2.0, 6.0], 6.0, 1.0),
            (Cosine, &[5.0, 4.0], 5.5, 0.853553),
            (Cosine, &[5.0, 4.0], 7.5, 0.0),
            (Gaussian, &[5.0, 2.0], 7.0, 0.606531),
            (Gaussian, &[5.0, 2.0], 9.0, 0.135335),
        ];
        for (shape, parameters, x, expected) in cases {
            assert!((Term::new(shape, parameters).membership(x) - expected).abs() < 1e-6, "{shape} at {x}");
        }
    }
}
