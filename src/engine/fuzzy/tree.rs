//! Simplifies situations into rules, and indexes the rules by their terms.
//!
//! The situations are divided in two, again and again, by the terms of one variable. A division stays
//! only if it earns its keep, so a rule names just the variables that matter, each with all the terms
//! that agree. A term that was never seen is on neither side, and there the engine abstains.

use serde::{Deserialize, Serialize};

use super::inference::and;
use super::memory::{Evidence, Memory, add, total};
use super::variable::{Degrees, FAINT, MISSING, OUTSIDE, Variable};
use crate::domain::plan::Conjunction;
use crate::math::bits::Ones;

const DEEPEST: usize = 60;
/// An outcome with less of a premise's evidence than this makes no rule.
const LEAST_SHARE: f32 = 0.02;
/// Evidence that speaks for no outcome, so that a rule grows surer as it recurs.
const DOUBT: f32 = 0.25;

/// Variables, each with a set of its terms as bits.
pub type Conditions = Vec<(usize, u64)>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Premise {
    pub conditions: Conditions,
    pub evidence: Evidence,
    /// Each outcome that makes a rule, with that rule's weight.
    pub conclusions: Vec<(u16, f32)>,
}

impl Premise {
    pub fn conclude(&mut self) {
        let sum = total(&self.evidence);
        let kept = self.evidence.iter().filter(|&&(_, weight)| weight > (LEAST_SHARE * sum).max(1e-4));
        self.conclusions = kept.map(|&(outcome, weight)| (outcome, weight / (sum + DOUBT))).collect();
    }

    #[inline]
    pub fn strength(&self, norm: Conjunction, degrees: &[Degrees]) -> f32 {
        self.conditions
            .iter()
            .fold(1.0, |strength, &(variable, terms)| and(norm, strength, degrees[variable].within(terms)))
    }
}

/// Each side's terms, and where it leads: to a fork, or if negative to the premise with the complement of that index.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Fork {
    variable: usize,
    sides: [(u64, i32); 2],
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tree {
    forks: Vec<Fork>,
    pub premises: Vec<Premise>,
}

impl Tree {
    /// Lists the premises whose every condition has a term in `active`, which gives each variable's.
    #[inline]
    pub fn find(&self, active: impl Fn(usize) -> u64, open: &mut Vec<i32>, found: &mut Vec<usize>) {
        found.clear();
        open.clear();
        open.extend((!self.premises.is_empty()).then_some(self.forks.len() as i32 - 1));
        while let Some(place) = open.pop() {
            let Some(fork) = self.forks.get(place as usize) else {
                found.push(!place as usize);
                continue;
            };
            let terms = active(fork.variable);
            open.extend(fork.sides.iter().filter(|(own, _)| own & terms != 0).map(|&(_, next)| next));
        }
    }

    /// Each place is reached once, from a later fork, so that every search ends.
    pub fn is_sound(&self, variables: &[Variable], outcomes: usize) -> bool {
        let mut reached = foldhash::HashSet::default();
        let leads_on = |(index, fork): (usize, &Fork)| {
            let places = -(self.premises.len() as i64)..index as i64;
            fork.variable < variables.len()
                && fork.sides.iter().all(|&(_, place)| places.contains(&place.into()) && reached.insert(place))
        };
        let exists = |&(variable, terms): &(usize, u64)| {
            variables
                .get(variable)
                .is_some_and(|own| Ones(terms).all(|term| term < own.count() || term == usize::from(MISSING)))
        };
        let fits = |premise: &Premise| {
            premise.conditions.iter().all(exists)
                && premise.evidence.iter().chain(&premise.conclusions).all(|own| usize::from(own.0) < outcomes)
        };
        self.forks.iter().enumerate().all(leads_on) && self.premises.iter().all(fits)
    }

    /// Each rule that fires, as its outcome and strength.
    #[inline]
    pub fn fire(&self, norm: Conjunction, degrees: &[Degrees], found: &[usize], fired: &mut Vec<(u16, f32)>) {
        fired.clear();
        for premise in found.iter().map(|&index| &self.premises[index]) {
            let strength = premise.strength(norm, degrees);
            fired.extend(
                premise
                    .conclusions
                    .iter()
                    .map(|&(outcome, weight)| (outcome, weight * strength))
                    .filter(|rule| rule.1 > FAINT),
            );
        }
    }

    /// `peaks` are a numeric target's. `price` is the log-likelihood that a division must earn.
    pub fn grow(memory: &Memory, variables: &[Variable], outcomes: usize, peaks: Option<&[f32]>, price: f32) -> Self {
        let mut situations: Vec<Seen> = memory.0.iter().map(|(terms, own)| (&terms[..], &own.evidence[..])).collect();
        if situations.is_empty() {
            return Self::default();
        }
        let seen =
            |variable: usize| situations.iter().fold(0, |seen, own| seen | 1_u64 << own.0[variable]) & !(1 << OUTSIDE);
        let seen: Vec<u64> = (0..variables.len()).map(seen).collect();
        // Nothing shows that a variable does not matter until it has been seen to vary.
        let is_fixed = |&(variable, terms): &(usize, u64)| {
            terms.count_ones() == 1
                && terms != 1 << MISSING
                && variables[variable].count() > 1
                && !matches!(variables[variable], Variable::Weekday)
        };
        let mut conditions = seen.iter().copied().enumerate().filter(is_fixed).collect();
        let mut gardener =
            Gardener { variables, seen, outcomes, peaks, price, tree: Self::default(), sums: Vec::new() };
        gardener.grow(&mut situations, &mut conditions, 0);
        gardener.tree
    }
}

type Seen<'a> = (&'a [u8], &'a [(u16, f32)]);

struct Gardener<'a> {
    variables: &'a [Variable],
    /// Each variable's terms that any situation has.
    seen: Vec<u64>,
    outcomes: usize,
    peaks: Option<&'a [f32]>,
    price: f32,
    tree: Tree,
    /// `[terms, outcomes]`, zero between uses.
    sums: Vec<f32>,
}

impl Gardener<'_> {
    /// Minus the log-likelihood of the evidence under one rule.
    fn cost(&self, sums: &[f32]) -> f32 {
        let positive = || sums.iter().enumerate().filter(|(_, sum)| **sum > 1e-6);
        let all: f32 = positive().map(|(_, sum)| sum).sum();
        let Some(peaks) = self.peaks.filter(|peaks| peaks.len() > 1 && all > 0.0) else {
            return positive().map(|(_, sum)| sum * (all / sum).ln()).sum();
        };
        let mean = positive().map(|(term, sum)| sum * peaks[term]).sum::<f32>() / all;
        let variance = positive().map(|(term, sum)| sum * (peaks[term] - mean).powi(2)).sum::<f32>() / all;
        let blur = (peaks[peaks.len() - 1] - peaks[0]) / (4 * peaks.len()) as f32;
        0.5 * all * (variance / (blur * blur).max(1e-12)).ln_1p()
    }

    /// Returns the place of the fork or premise for these situations, and its cost.
    fn grow(&mut self, situations: &mut [Seen], conditions: &mut Conditions, depth: usize) -> (i32, f32) {
        let mut all = vec![0.0; self.outcomes];
        situations.iter().flat_map(|own| own.1).for_each(|&(outcome, weight)| all[usize::from(outcome)] += weight);
        let (cost, forks, premises) = (self.cost(&all), self.tree.forks.len(), self.tree.premises.len());
        let may_pay = (cost > self.price || self.price == 0.0) && depth < DEEPEST && situations.len() > 1;
        if let Some((variable, sides)) = may_pay.then(|| self.best_division(situations, conditions, &all)).flatten() {
            let side_of = |own: &Seen| sides.iter().position(|terms| terms >> own.0[variable] & 1 == 1).unwrap_or(2);
            situations.sort_by_key(side_of);
            let (mut rest, mut divided) = (&mut *situations, self.price);
            let sides = [0, 1].map(|side| {
                let own = rest.split_off_mut(..rest.partition_point(|own| side_of(own) == side)).expect("in range");
                let mut narrowed: Conditions = conditions.iter().copied().filter(|own| own.0 != variable).collect();
                narrowed.push((variable, sides[side]));
                let (place, cost) = self.grow(own, &mut narrowed, depth + 1);
                divided += cost;
                (sides[side], place)
            });
            if divided < cost || self.price == 0.0 {
                self.tree.forks.push(Fork { variable, sides });
                return (self.tree.forks.len() as i32 - 1, divided);
            }
            self.tree.forks.truncate(forks);
            self.tree.premises.truncate(premises);
        }
        conditions.sort_unstable();
        let mut premise = Premise { conditions: conditions.clone(), evidence: Vec::new(), conclusions: Vec::new() };
        (0..)
            .zip(all)
            .filter(|&(_, sum)| sum != 0.0)
            .for_each(|(outcome, sum)| add(&mut premise.evidence, outcome, sum));
        premise.conclude();
        self.tree.premises.push(premise);
        (!(premises as i32), cost)
    }

    /// The variable and the two sets of its terms that leave the least cost.
    fn best_division(
        &mut self,
        situations: &[Seen],
        conditions: &Conditions,
        all: &[f32],
    ) -> Option<(usize, [u64; 2])> {
        let (width, commonest) = (self.outcomes, crate::math::statistics::argmax(all));
        let (mut sums, mut best) = (std::mem::take(&mut self.sums), None::<(f32, usize, u64, u64)>);
        let (mut left, mut right) = (all.to_vec(), all.to_vec());
        sums.resize(64 * width, 0.0);
        for (index, variable) in self.variables.iter().enumerate() {
            crate::math::parallel::give_way(300 * situations.len() + 5000 * width);
            let mut present = 0;
            for (terms, evidence) in situations {
                present |= 1_u64 << terms[index];
                evidence.iter().for_each(|&(outcome, weight)| {
                    sums[usize::from(terms[index]) * width + usize::from(outcome)] += weight
                });
            }
            let own = |term: usize| &sums[term * width..][..width];
            let mut order: Vec<usize> = Ones(present & self.seen[index]).collect();
            if !variable.is_ordered() {
                let worth = |outcome: usize| self.peaks.map_or(f32::from(outcome == commonest), |peaks| peaks[outcome]);
                let mean = |term: usize| {
                    own(term).iter().enumerate().map(|(at, sum)| sum * worth(at)).sum::<f32>()
                        / own(term).iter().sum::<f32>()
                };
                order.sort_by(|&a, &b| mean(a).total_cmp(&mean(b)));
            }
            left.fill(0.0);
            let mut taken = 0;
            for (rank, &term) in order.iter().enumerate().take(order.len().saturating_sub(1)) {
                taken |= 1 << term;
                left.iter_mut().zip(own(term)).for_each(|(left, sum)| *left += sum);
                right.iter_mut().zip(all.iter().zip(&left)).for_each(|(right, (all, left))| *right = all - left);
                // Among divisions that are as good, an even one keeps the index shallow.
                let cost = self.cost(&left) + self.cost(&right) + 1e-4 * (2 * rank + 2).abs_diff(order.len()) as f32;
                if best.is_none_or(|best| cost < best.0) {
                    best = Some((cost, index, taken, present & self.seen[index] & !taken));
                }
            }
            Ones(present).for_each(|term| sums[term * width..][..width].fill(0.0));
        }
        self.sums = sums;
        let (_, variable, first, second) = best?;
        let mut sides = [first, second];
        let allowed = conditions.iter().find(|own| own.0 == variable).map_or(self.seen[variable], |own| own.1);
        // A term that was seen, but not here, joins its nearest neighbour or the larger side.
        for term in Ones(allowed & !first & !second) {
            let distance = |side: u64| match self.variables[variable].is_ordered() && term != usize::from(MISSING) {
                true => Ones(side).map(|own| own.abs_diff(term)).min().unwrap_or(0),
                false => situations.iter().filter(|own| side >> own.0[variable] & 1 == 0).count(),
            };
            sides[usize::from(distance(second) < distance(first))] |= 1 << term;
        }
        Some((variable, sides))
    }
}
