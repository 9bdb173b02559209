//! Clauses as rules, with how often they fire and how often they are right.

use indexmap::IndexMap;

use super::Tsetlin;
use crate::domain::plan::Variant;
use crate::encode::boolean::{BooleanRows, Test};
use crate::engine::Examples;
use crate::engine::rule::{Conclusion, Condition, Rule};
use crate::math::bits::{LINE_BITS, Line, ones};
use crate::math::loss::Head;
use crate::math::parallel;
use crate::math::simd::dispatch;

impl Tsetlin {
    /// Each clause's coverage and precision on these rows, counting rows, not their weights.
    pub(super) fn measure(&self, examples: &Examples<BooleanRows>, rows: &[u32]) -> Vec<Vec<(f32, f32)>> {
        let is_strict = self.settings.variant != Variant::FuzzyPattern;
        let blocks = parallel::map(rows.chunks(LINE_BITS), |rows| {
            let mut literals = Vec::new();
            examples.inputs.by_literal(rows, &mut literals);
            (rows, literals)
        });
        parallel::map(self.roles().zip(&self.teams), |((head, class), team)| {
            let (mut counts, mut votes, mut labelled) =
                (vec![(0, 0); team.weights.len()], vec![0; team.weights.len()], 0);
            for (rows, literals) in &blocks {
                let (mut known, mut own, mut fired) = (Line::ZEROS, Line::ZEROS, vec![Line::ZEROS; counts.len()]);
                for (at, &row) in rows.iter().enumerate() {
                    let label = examples.labels[[row as usize, head]];
                    known.0[at / 64] |= u64::from(!label.is_nan()) << (at % 64);
                    own.0[at / 64] |= u64::from(label == class as f32) << (at % 64);
                    if !is_strict {
                        dispatch!(|_simd| team.vote(self.settings.variant, examples.inputs.row(row), &mut votes));
                        fired
                            .iter_mut()
                            .zip(&votes)
                            .for_each(|(fired, &vote)| fired.0[at / 64] |= u64::from(vote != 0) << (at % 64));
                    }
                }
                labelled += known.count();
                dispatch!(|_simd| {
                    for (clause, (count, fired)) in counts.iter_mut().zip(fired).enumerate() {
                        let fired = known & if is_strict { team.fires(clause, literals) } else { fired };
                        *count = (count.0 + fired.count(), count.1 + (fired & own).count());
                    }
                });
            }
            let shares = counts
                .into_iter()
                .map(|(fired, own)| (fired as f32 / labelled.max(1) as f32, own as f32 / fired as f32));
            shares.collect()
        })
    }

    /// The clauses that `vote_of` gives a vote, from each one's team and index. Equal clauses become one rule.
    pub(super) fn as_rules(&self, vote_of: impl Fn(usize, usize) -> i32) -> Vec<Rule> {
        let is_tolerant = self.settings.variant == Variant::FuzzyPattern;
        let mut rules = Vec::new();
        for (index, ((head, class), team)) in self.roles().zip(&self.teams).enumerate() {
            let mut merged: IndexMap<(Vec<usize>, usize), (i32, usize)> = IndexMap::new();
            for clause in
                (0..team.weights.len()).filter(|&clause| vote_of(index, clause) != 0 && !team.is_empty(clause))
            {
                let literals: Vec<usize> = ones(team.included(clause)).collect();
                let key = if is_tolerant { (literals, clause) } else { (self.without_implied(&literals), 0) };
                merged.entry(key).or_insert((0, clause)).0 += vote_of(index, clause);
            }
            rules.extend(merged.into_iter().filter(|(_, (vote, _))| *vote != 0).map(
                |((literals, _), (vote, clause))| {
                    let (coverage, share) =
                        self.measures.get(index).map_or((f32::NAN, f32::NAN), |measures| measures[clause]);
                    let (conclusion, precision) = match self.heads[head] {
                        Head::Number => {
                            (Conclusion::Adds(vote as f32 * self.calibrations[head].slope / self.unit(head)), f32::NAN)
                        }
                        Head::Classes(_) => (Conclusion::Class(class), if vote > 0 { share } else { 1.0 - share }),
                    };
                    let conditions = literals.into_iter().map(|literal| self.encoder.literal(literal));
                    let conditions = conditions.map(|(feature, test)| (feature, Condition::Crisp(test))).collect();
                    Rule { conditions, is_tolerant, head, conclusion, weight: vote as f32, coverage, precision }
                },
            ));
        }
        rules
    }

    /// Drops each literal that another implies, as `x > 5` does `x > 3`.
    fn without_implied(&self, literals: &[usize]) -> Vec<usize> {
        let implies = |strong: Test, weak: Test| match (strong, weak) {
            (Test::Above(a), Test::Above(b)) => a > b,
            (Test::AtMost(a), Test::AtMost(b)) => a < b,
            (Test::Is(a), Test::IsNot(b)) => a != b,
            (Test::Missing, Test::IsNot(_)) | (Test::Above(_) | Test::AtMost(_) | Test::Is(_), Test::Present) => true,
            _ => false,
        };
        let mut tests: Vec<_> = literals.iter().map(|&literal| (self.encoder.literal(literal), literal)).collect();
        tests.sort_by_key(|&((feature, _), _)| feature);
        let needed = tests.chunk_by(|a, b| a.0.0 == b.0.0).flat_map(|tests| {
            tests.iter().filter(|((_, weak), _)| !tests.iter().any(|((_, strong), _)| implies(*strong, *weak)))
        });
        needed.map(|&(_, literal)| literal).collect()
    }
}
