//! The bit-sliced core beside a twin that keeps a plain counter for each literal.

use rand::RngExt;
use strum::IntoEnumIterator;

use super::defaults::Settings;
use super::team::{Feedback, Lesson, Team};
use crate::domain::plan::Variant;
use crate::math::bits::{LINE_BITS, Line, random_word, words_mut};
use crate::math::simd::{dispatch, on_every_arch};
use crate::math::{Rng, seeded};

struct Twin {
    states: Vec<u8>,
    sign: i32,
    weight: i32,
}

impl Twin {
    fn included(&self) -> impl Iterator<Item = usize> {
        (0..self.states.len()).filter(|&literal| self.states[literal] >= 128)
    }

    fn vote(&self, settings: &Settings, truths: &[bool]) -> i32 {
        let (size, failures) =
            (self.included().count() as i32, self.included().filter(|&at| !truths[at]).count() as i32);
        let tolerance = settings.tolerance as i32;
        self.sign
            * match settings.variant {
                Variant::FuzzyPattern => {
                    ((if (1..tolerance).contains(&size) { size } else { tolerance }) - failures).max(0)
                }
                _ if failures > 0 => 0,
                Variant::Classic => 1,
                Variant::Weighted => self.weight,
                Variant::Graded => self.included().map(|at| i32::from(self.states[at]) - 122).sum::<i32>().max(1),
            }
    }

    fn feed(&mut self, settings: &Settings, feedback: Feedback, truths: &[bool], chance: &[bool]) {
        let fired = self.vote(settings, truths) != 0;
        let may_grow = self.included().count() as u32 <= settings.max_literals;
        let (least, most) = if settings.variant == Variant::Graded { (122, 132) } else { (0, 255) };
        for ((state, &is_true), &is_picked) in self.states.iter_mut().zip(truths).zip(chance) {
            let is_excluded = *state < 128;
            let change = match (feedback, fired, settings.variant == Variant::FuzzyPattern) {
                (Feedback::Reject, ..) => i32::from(fired && !is_true && is_excluded),
                (_, true, true) if is_true => i32::from(may_grow),
                (_, true, true) => -i32::from(is_excluded),
                (_, true, false) if may_grow && is_true => i32::from(settings.boost || !is_picked),
                _ => -i32::from(is_picked),
            };
            *state = (i32::from(*state) + change).clamp(least, most) as u8;
        }
        self.weight = (self.weight + i32::from(fired) * if feedback == Feedback::Reject { -1 } else { 1 }).max(1);
    }
}

fn pack(bits: impl ExactSizeIterator<Item = bool>) -> Vec<Line> {
    let mut lines = vec![Line::ZEROS; bits.len().div_ceil(LINE_BITS)];
    bits.enumerate().for_each(|(at, bit)| words_mut(&mut lines)[at / 64] |= u64::from(bit) << (at % 64));
    lines
}

fn settings(variant: Variant, rng: &mut Rng) -> Settings {
    let (boost, max_literals) = (rng.random(), if rng.random() { u32::MAX } else { 5 });
    Settings {
        epochs: 1,
        variant,
        clauses: 3,
        threshold: 9,
        specificity: 3.0,
        boost,
        max_literals,
        tolerance: 4,
        bins: 1,
    }
}

fn compare(variant: Variant, literals: usize, rng: &mut Rng) {
    let (settings, real) = (settings(variant, rng), pack((0..literals).map(|_| true)));
    let mut team = Team::new(&settings, &real, true, rng);
    let twin = |clause| Twin {
        states: (0..literals).map(|at| team.state(clause, at)).collect(),
        sign: [1, -1][clause % 2],
        weight: 1,
    };
    let mut twins: Vec<Twin> = (0..settings.clauses).map(twin).collect();
    // Few patterns, so that clauses fire and counters reach both of their ends.
    let patterns: Vec<Vec<bool>> = (0..3).map(|_| (0..literals).map(|_| rng.random_bool(0.7)).collect()).collect();
    for _ in 0..900 {
        let truths = &patterns[rng.random_range(0..patterns.len())];
        let (falses, mut votes) = (pack(truths.iter().map(|truth| !truth)), vec![0; twins.len()]);
        dispatch!(|_simd| team.vote(variant, &falses, &mut votes));
        for (clause, twin) in twins.iter_mut().enumerate() {
            assert_eq!(votes[clause], twin.vote(&settings, truths), "{settings:?}");
            let chance: Vec<bool> = (0..literals).map(|_| random_word(0.33, rng) & 1 == 1).collect();
            let words: Vec<[u64; 8]> = pack(chance.iter().copied()).iter().map(|line| line.0).collect();
            let feedback = if rng.random_bool(0.85) { Feedback::Recognize } else { Feedback::Reject };
            let lesson = Lesson { falses: &falses, real: &real, chance: &words };
            dispatch!(|_simd| team.feed(&settings, clause, feedback, votes[clause] != 0, lesson));
            twin.feed(&settings, feedback, truths, &chance);
        }
    }
    for (clause, twin) in twins.iter().enumerate() {
        assert!((0..literals).all(|at| team.state(clause, at) == twin.states[at]), "{settings:?}");
    }
}

#[test]
fn the_core_matches_its_scalar_twin() {
    on_every_arch(|| {
        let mut rng = seeded(0, 0);
        for variant in Variant::iter() {
            [6, 24, 70, 600, 1100].into_iter().for_each(|literals| compare(variant, literals, &mut rng));
        }
    });
}

#[test]
fn a_fuzzy_pattern_clause_loses_one_vote_for_each_failure() {
    for (size, vote) in [(10, 3), (2, 1)] {
        let mut rng = seeded(0, 0);
        let settings = Settings { max_literals: u32::MAX, ..settings(Variant::FuzzyPattern, &mut rng) };
        let (real, mut votes) = (pack((0..12).map(|_| true)), [0; 3]);
        let mut team = Team::new(&settings, &real, true, &mut rng);
        let lesson = Lesson { falses: &pack((0..12).map(|at| at >= size)), real: &real, chance: &[[0; 8]] };
        team.feed(&settings, 0, Feedback::Recognize, true, lesson);
        team.vote(settings.variant, &pack((0..12).map(|at| at == 0)), &mut votes);
        assert_eq!(votes[0], vote);
    }
}
