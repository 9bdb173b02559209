//! A feature or a numeric target as fuzzy terms.

use serde::{Deserialize, Serialize};

use crate::domain::term::{MOST_TERMS, Term, TermShape};
use crate::encode::{Cycle, Declared, FeatureKind};
use crate::math::bits::Ones;
use crate::math::statistics::quantile;

/// The term of a missing value, and that of a value which no term covers.
pub const MISSING: u8 = MOST_TERMS as u8;
pub const OUTSIDE: u8 = MISSING + 1;
/// A membership below this fires nothing.
pub const FAINT: f32 = 1e-6;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Variable {
    /// Triangles that each reach their neighbours' peaks, with a ramp at both ends. Memberships sum to 1.
    Peaks(Vec<f32>),
    /// In the order of their peaks.
    Declared(Vec<Term>),
    /// This many triangles round a cycle from 0 to 1.
    Ring(usize),
    Weekday,
    /// A term for each of this many categories. The last that fits is for all the rest.
    Ids(usize),
}

/// One value's memberships. Only the entries that `active` marks are meaningful.
#[derive(Clone)]
pub struct Degrees {
    pub active: u64,
    pub of: [f32; 64],
}

impl Degrees {
    pub const NONE: Self = Self { active: 0, of: [0.0; 64] };

    #[inline]
    fn set(&mut self, term: usize, degree: f32) {
        self.active |= u64::from(degree > FAINT) << term;
        self.of[term % 64] = degree;
    }

    /// The membership of a set of terms.
    #[inline]
    pub fn within(&self, terms: u64) -> f32 {
        Ones(self.active & terms).map(|term| self.of[term % 64]).sum::<f32>().min(1.0)
    }

    pub fn best(&self) -> u8 {
        Ones(self.active).max_by(|&a, &b| self.of[a].total_cmp(&self.of[b])).map_or(OUTSIDE, |term| term as u8)
    }
}

impl Variable {
    pub fn new(kind: FeatureKind, declared: &Declared, sorted: &[f32], count: usize) -> Self {
        match kind {
            FeatureKind::Category(count) => Self::Ids(count),
            FeatureKind::Cycle(Cycle::TimeOfDay) => Self::Ring(48),
            FeatureKind::Cycle(Cycle::Season) => Self::Ring(12),
            FeatureKind::Cycle(Cycle::Weekday) => Self::Weekday,
            FeatureKind::Number(_) => Self::of_numbers(declared, sorted, count),
        }
    }

    pub fn of_numbers(declared: &Declared, sorted: &[f32], count: usize) -> Self {
        if !declared.terms.is_empty() {
            let mut terms = declared.terms.clone();
            terms.sort_by(|a, b| a.peak().total_cmp(&b.peak()));
            return Self::Declared(terms);
        }
        let mut peaks = sorted.to_vec();
        peaks.dedup();
        let ranks = (0..count).map(|term| term as f32 / (count - 1) as f32);
        if let Some((low, high)) = declared.range {
            peaks = ranks.map(|rank| low + rank * (high - low)).collect();
        } else if peaks.len() > count {
            // Halfway between even spacing and even shares suits both tails and crowds.
            let trim = if sorted.len() < 500 { 1.0 / sorted.len() as f64 } else { 0.002 };
            let at = |rank: f32| quantile(sorted, trim + f64::from(rank) * (1.0 - 2.0 * trim));
            peaks = ranks.map(|rank| 0.75 * at(rank) + 0.25 * (at(0.0) + rank * (at(1.0) - at(0.0)))).collect();
        }
        peaks.dedup();
        Self::Peaks(if peaks.is_empty() { vec![0.0] } else { peaks })
    }

    /// Of its terms.
    pub fn count(&self) -> usize {
        match self {
            Self::Peaks(peaks) => peaks.len(),
            Self::Declared(terms) => terms.len(),
            Self::Ring(count) => *count,
            Self::Weekday => 7,
            Self::Ids(count) => MOST_TERMS.min(*count),
        }
    }

    /// Whether neighbouring terms are alike, so that a rule takes a run of them.
    pub fn is_ordered(&self) -> bool {
        !matches!(self, Self::Weekday | Self::Ids(_))
    }

    #[inline]
    pub fn fuzzify(&self, value: f32, degrees: &mut Degrees) {
        degrees.active = 0;
        match self {
            _ if value.is_nan() => degrees.set(MISSING.into(), 1.0),
            Self::Peaks(peaks) => match peaks.iter().filter(|&&peak| peak <= value).count() {
                0 => degrees.set(0, 1.0),
                next if next == peaks.len() => degrees.set(next - 1, 1.0),
                next => {
                    let share = (value - peaks[next - 1]) / (peaks[next] - peaks[next - 1]);
                    degrees.set(next - 1, 1.0 - share);
                    degrees.set(next, share);
                }
            },
            Self::Declared(terms) => {
                terms
                    .iter()
                    .enumerate()
                    .for_each(|(index, term)| degrees.set(index, term.membership(value.into()) as f32));
            }
            Self::Ring(count) => {
                let position = value * *count as f32;
                degrees.set(position as usize % count, 1.0 - position.fract());
                degrees.set((position as usize + 1) % count, position.fract());
            }
            Self::Weekday => degrees.set((value * 7.0).round() as usize % 7, 1.0),
            Self::Ids(count) if (value as usize) < *count => degrees.set((value as usize).min(MOST_TERMS - 1), 1.0),
            Self::Ids(_) => {}
        }
    }

    /// The terms of a number. In a conclusion the outer ones are triangles too, so that each balances on its peak.
    pub fn terms(&self, is_conclusion: bool) -> Vec<Term> {
        let peaks = match self {
            Self::Peaks(peaks) => peaks,
            Self::Declared(terms) => return terms.clone(),
            _ => return Vec::new(),
        };
        let term = |(index, &peak): (usize, &f32)| match (
            index.checked_sub(1).map(|left| peaks[left]),
            peaks.get(index + 1).copied(),
        ) {
            (Some(left), Some(right)) => Term::new(TermShape::Triangle, &[left, peak, right]),
            (Some(other), None) | (None, Some(other)) if is_conclusion => {
                Term::new(TermShape::Triangle, &[peak - (peak - other).abs(), peak, peak + (peak - other).abs()])
            }
            (Some(other), None) | (None, Some(other)) => Term::new(TermShape::Ramp, &[other, peak]),
            (None, None) if is_conclusion => Term::new(TermShape::Triangle, &[peak - 1.0, peak, peak + 1.0]),
            (None, None) => Term::new(TermShape::Rectangle, &[-1e6, 1e6]),
        };
        peaks.iter().enumerate().map(term).collect()
    }
}
