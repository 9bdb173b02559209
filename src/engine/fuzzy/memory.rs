//! The situations that a target was seen in, and the evidence for each outcome there.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

/// Evidence that has faded below this is forgotten.
const FADED: f32 = 0.05;

/// Each outcome, which is a class or a term, with its weight.
pub type Evidence = Vec<(u16, f32)>;

pub fn add(evidence: &mut Evidence, outcome: u16, weight: f32) {
    match evidence.iter_mut().find(|(own, _)| *own == outcome) {
        Some((_, sum)) => *sum += weight,
        None => evidence.push((outcome, weight)),
    }
}

pub fn total(evidence: &[(u16, f32)]) -> f32 {
    evidence.iter().map(|&(_, weight)| weight.max(0.0)).sum()
}

/// By situation, which is the best-fitting term of each variable.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Memory(pub IndexMap<serde_bytes::ByteBuf, Situation>);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Situation {
    pub evidence: Evidence,
    /// The count of observations when it was last seen.
    seen_at: u64,
}

impl Memory {
    /// The situation's evidence, which starts empty.
    pub fn visit(&mut self, terms: &[u8], now: u64) -> &mut Evidence {
        let index = self.0.get_index_of(serde_bytes::Bytes::new(terms));
        let index = index.unwrap_or_else(|| self.0.insert_full(terms.to_vec().into(), Situation::default()).0);
        self.0[index].seen_at = now;
        &mut self.0[index].evidence
    }

    /// Multiplies the evidence of the situations that were not seen after `since` by `factor`.
    pub fn fade(&mut self, since: u64, factor: f32) {
        self.0.retain(|_, own| {
            if own.seen_at > since {
                return true;
            }
            own.evidence.iter_mut().for_each(|(_, weight)| *weight *= factor);
            total(&own.evidence) >= FADED
        });
    }

    /// Keeps the situations with the most evidence, and among equals the latest.
    pub fn truncate(&mut self, most: usize) {
        if self.0.len() > most {
            self.0.sort_by_cached_key(|_, own| std::cmp::Reverse((total(&own.evidence).round() as u64, own.seen_at)));
            self.0.truncate(most);
        }
    }

    /// Replaces one variable's term in every situation with those that `terms` gives, which share its evidence.
    pub fn rename(&mut self, variable: usize, terms: impl Fn(u8) -> std::ops::RangeInclusive<u8>) {
        for (mut key, old) in std::mem::take(&mut self.0) {
            let terms = terms(key[variable]);
            let share = 1.0 / terms.len() as f32;
            for term in terms {
                key[variable] = term;
                let own = self.0.entry(key.clone()).or_default();
                own.seen_at = own.seen_at.max(old.seen_at);
                old.evidence.iter().for_each(|&(outcome, weight)| add(&mut own.evidence, outcome, share * weight));
            }
        }
    }
}

/// Learns an observation as it comes: it adds to its own outcomes and takes as much from the others.
pub fn revise(evidence: &mut Evidence, outcomes: &[(u16, f32)], weight: f32, most: f32) {
    evidence.retain_mut(|(own, sum)| {
        *sum -= if outcomes.iter().any(|(seen, _)| seen == own) { 0.0 } else { weight.max(0.0) };
        *sum > 1e-3
    });
    outcomes.iter().for_each(|&(outcome, degree)| add(evidence, outcome, degree * weight));
    let excess = (total(evidence) / most).max(1.0);
    evidence.iter_mut().for_each(|(_, sum)| *sum /= excess);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn contradiction_wears_a_habit_away() {
        let mut evidence = Evidence::new();
        let mut see = |outcomes: &[u16]| {
            outcomes.iter().for_each(|&outcome| revise(&mut evidence, &[(outcome, 1.0)], 1.0, 8.0));
            evidence.clone()
        };
        assert_eq!(see(&[0, 0, 0, 1]), [(0, 2.0), (1, 1.0)]);
        assert_eq!(see(&[1, 1]), [(1, 3.0)]);
    }
}
