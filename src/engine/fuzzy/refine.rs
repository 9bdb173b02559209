//! Splits automatic terms where the rules go wrong, and merges those that are not needed.

use serde::{Deserialize, Serialize};

use super::Fuzzy;
use super::variable::{MISSING, Variable};

/// Errors within a term before it splits.
const FEWEST_ERRORS: f32 = 4.0;
/// Terms that splitting may add to those that a variable starts with, before merging has to make room.
const ROOM: usize = 12;

/// What happened where a term fitted best.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Usage {
    hits: f32,
    errors: f32,
    /// The least and the largest value.
    span: Option<(f32, f32)>,
}

impl Usage {
    pub fn note(&mut self, value: f32, error: f32) {
        let (low, high) = self.span.unwrap_or((value, value));
        *self =
            Self { hits: self.hits + 1.0, errors: self.errors + error, span: Some((low.min(value), high.max(value))) };
    }
}

impl Fuzzy {
    /// Changes at most one term of each variable, and starts a new count.
    pub(super) fn refine(&mut self) {
        for (index, usage) in std::mem::take(&mut self.usage).into_iter().enumerate() {
            let Variable::Peaks(peaks) = &self.variables[index] else { continue };
            let Some((term, (low, high))) = troubled(&usage[..peaks.len().min(usage.len())]) else { continue };
            let halves = [0.75 * low + 0.25 * high, 0.25 * low + 0.75 * high];
            let mut peaks = peaks.clone();
            let is_outer = [term == 0, term + 1 == peaks.len()];
            peaks.splice(
                term..=term,
                [if is_outer[0] { low } else { halves[0] }, if is_outer[1] { high } else { halves[1] }],
            );
            if !peaks.is_sorted_by(|a, b| a < b) || peaks.len() > MISSING.into() {
                continue;
            }
            let split = term as u8;
            self.rename(index, |own| {
                if own >= MISSING || own < split { own..=own } else { own + u8::from(own > split)..=own + 1 }
            });
            if peaks.len() > (self.settings.terms + ROOM).min(usize::from(MISSING) - 1) {
                let hits = |at: usize| usage.get(at - usize::from(at > term)).map_or(0.0, |own| own.hits);
                let pairs = (0..peaks.len() - 1).filter(|&at| at != term);
                let first =
                    pairs.min_by(|&a, &b| (hits(a) + hits(a + 1)).total_cmp(&(hits(b) + hits(b + 1)))).unwrap_or(0);
                peaks[first] = 0.5 * (peaks[first] + peaks.remove(first + 1));
                self.rename(index, |own| {
                    let own = own - u8::from(own < MISSING && usize::from(own) > first);
                    own..=own
                });
            }
            self.variables[index] = Variable::Peaks(peaks);
        }
    }

    fn rename(&mut self, variable: usize, terms: impl Fn(u8) -> std::ops::RangeInclusive<u8>) {
        self.targets.iter_mut().for_each(|target| target.memory.rename(variable, &terms));
    }
}

/// The term that holds most of the errors, with the values that it saw, if it has more than its share of them or nearly all rows.
fn troubled(usage: &[Usage]) -> Option<(usize, (f32, f32))> {
    let (hits, errors) = usage.iter().fold((0.0, 0.0), |sum, own| (sum.0 + own.hits, sum.1 + own.errors));
    let (term, worst) = usage.iter().enumerate().max_by(|a, b| a.1.errors.total_cmp(&b.1.errors))?;
    let stands_out = worst.errors / errors > 1.5 * worst.hits / hits || 3.0 * worst.hits > 2.0 * hits;
    worst.span.filter(|(low, high)| low < high && stands_out && worst.errors >= FEWEST_ERRORS).map(|span| (term, span))
}
