//! The clauses of one class or numeric target: their automata, their votes and their feedback.
//!
//! An automaton is an 8-bit counter, sliced into eight planes so that 512 of them step at once. The top
//! plane says which literals a clause includes, and is all that prediction needs.
//! Checked by `the_core_matches_its_scalar_twin`.

use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::defaults::Settings;
use crate::domain::plan::Variant;
use crate::math::Rng;
use crate::math::bits::{LINE_BITS, Line, Lines, Ones, words};

const LOW_PLANES: usize = 7;
/// The eleven states of a graded automaton, which has five on the side that includes.
const GRADED: (u8, u8) = (122, 132);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Feedback {
    /// Type I: fire on rows like this one.
    Recognize,
    /// Type II: stop firing on rows like this one.
    Reject,
}

/// What feedback reads: the literals of a row, and those that chance picks, each 1 in s.
#[derive(Clone, Copy)]
pub struct Lesson<'a> {
    pub falses: &'a [Line],
    /// The literals that exist.
    pub real: &'a [Line],
    pub chance: &'a [[u64; 8]],
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Team {
    /// `[clauses, width]`.
    includes: Lines,
    /// `[clauses, width, LOW_PLANES]`. Empty in a frozen team.
    counters: Lines,
    /// What each clause adds to the sum when it fires, or for `fuzzy_pattern` when nothing fails.
    /// Its sign is the clause's polarity.
    pub weights: Vec<i32>,
    /// Lines in a clause.
    width: usize,
}

impl Team {
    /// If it `has_opponents`, every second clause votes against.
    pub fn new(settings: &Settings, real: &[Line], has_opponents: bool, rng: &mut Rng) -> Self {
        let (clauses, width) = (settings.clauses, real.len());
        let is_graded = settings.variant == Variant::Graded;
        let start = |at: usize| if is_graded { real[at % width] & Line(rng.random()) } else { Line::ZEROS };
        let includes: Vec<Line> = (0..clauses * width).map(start).collect();
        let counters = includes.iter().flat_map(|&line| [!line; LOW_PLANES]).collect();
        let weights = (0..clauses).map(|clause| if has_opponents && clause % 2 == 1 { -1 } else { 1 }).collect();
        let mut team = Self { includes: Lines(includes), counters: Lines(counters), weights, width };
        (0..clauses).for_each(|clause| team.reweigh(settings, clause, 0));
        team
    }

    pub fn is_sound(&self, clauses: usize, width: usize, literals: usize) -> bool {
        (self.weights.len(), self.width) == (clauses, width)
            && self.includes.len() == clauses * width
            && [0, self.includes.len() * LOW_PLANES].contains(&self.counters.len())
            && self.weights.iter().all(|weight| weight.unsigned_abs() < 1 << 30)
            && (0..clauses)
                .all(|clause| crate::math::bits::ones(self.included(clause)).all(|literal| literal < literals))
    }

    pub fn frozen(&self) -> Self {
        Self {
            includes: self.includes.clone(),
            counters: Lines::default(),
            weights: self.weights.clone(),
            width: self.width,
        }
    }

    /// Readies the team to learn with clauses of this many lines. A frozen team's automata start a little inside their sides.
    pub fn thaw(&mut self, width: usize) {
        if self.counters.is_empty() {
            let planes = |&included: &Line| {
                std::array::from_fn::<_, LOW_PLANES, _>(|plane| if plane == 2 { included } else { !included })
            };
            self.counters = Lines(self.includes.iter().flat_map(planes).collect());
        }
        if width > self.width {
            let widen = |lines: &[Line], size: usize, new: Line| {
                let clauses = lines
                    .chunks(self.width * size)
                    .map(|own| own.iter().copied().chain(std::iter::repeat(new)).take(width * size));
                Lines(clauses.flatten().collect())
            };
            (self.includes, self.counters) =
                (widen(&self.includes, 1, Line::ZEROS), widen(&self.counters, LOW_PLANES, Line::ONES));
            self.width = width;
        }
    }

    #[inline(always)]
    pub fn included(&self, clause: usize) -> &[Line] {
        &self.includes[clause * self.width..][..self.width]
    }

    #[inline(always)]
    fn size(&self, clause: usize) -> u32 {
        let mut size = 0;
        for line in self.included(clause) {
            size += line.count();
        }
        size
    }

    /// Writes each clause's vote on a row, and returns their sum. A clause with no literals votes.
    #[inline(always)]
    pub fn vote(&self, variant: Variant, falses: &[Line], votes: &mut [i32]) -> i32 {
        match (variant, falses) {
            (Variant::FuzzyPattern, _) => {
                for ((vote, &weight), included) in
                    votes.iter_mut().zip(&self.weights).zip(self.includes.chunks_exact(self.width))
                {
                    let mut failures = 0;
                    for (&included, &falses) in included.iter().zip(falses) {
                        failures += (included & falses).count() as i32;
                    }
                    *vote = weight.signum() * (weight.abs() - failures).max(0);
                }
            }
            (_, &[a]) => self.vote_strictly(&[a], votes),
            (_, &[a, b]) => self.vote_strictly(&[a, b], votes),
            (_, &[a, b, c, d]) => self.vote_strictly(&[a, b, c, d], votes),
            _ => self.vote_strictly(falses, votes),
        }
        let mut sum = 0_i32;
        for &vote in votes.iter() {
            sum = sum.wrapping_add(vote);
        }
        sum
    }

    /// Inlined for a known length, the row stays in registers.
    #[inline(always)]
    fn vote_strictly(&self, falses: &[Line], votes: &mut [i32]) {
        for ((vote, &weight), included) in
            votes.iter_mut().zip(&self.weights).zip(self.includes.chunks_exact(falses.len()))
        {
            let mut failed = Line::ZEROS;
            for (&included, &falses) in included.iter().zip(falses) {
                failed = failed | (included & falses);
            }
            *vote = weight & -i32::from(failed.is_zero());
        }
    }

    /// Whether the clause has no literals, and so says nothing about a row.
    #[inline(always)]
    pub fn is_empty(&self, clause: usize) -> bool {
        let mut any = Line::ZEROS;
        for &line in self.included(clause) {
            any = any | line;
        }
        any.is_zero()
    }

    /// Of 512 rows, given as a line for each literal, those in which none of the clause's literals is false.
    #[inline(always)]
    pub fn fires(&self, clause: usize, literals: &[Line]) -> Line {
        let mut failed = Line::ZEROS;
        for (&word, literals) in words(self.included(clause)).iter().zip(literals.as_chunks::<64>().0) {
            for literal in Ones(word) {
                failed = failed | literals[literal % 64];
            }
        }
        !failed
    }

    /// The sums of strict votes on 512 rows at once, without the empty clauses.
    #[inline(always)]
    pub fn sum_block(&self, literals: &[Line]) -> [i32; LINE_BITS] {
        let mut sums = [0_i32; LINE_BITS];
        for (clause, &weight) in self.weights.iter().enumerate() {
            let fires = self.fires(clause, literals);
            if fires.is_zero() || self.is_empty(clause) {
                continue;
            }
            for (sums, word) in sums.as_chunks_mut::<64>().0.iter_mut().zip(fires.0) {
                for (sums, half) in sums.as_chunks_mut::<32>().0.iter_mut().zip([word as u32, (word >> 32) as u32]) {
                    for (row, sum) in sums.iter_mut().enumerate() {
                        *sum = sum.wrapping_add(if half & 1 << row != 0 { weight } else { 0 });
                    }
                }
            }
        }
        sums
    }

    #[inline(always)]
    pub fn feed(&mut self, settings: &Settings, clause: usize, feedback: Feedback, fired: bool, lesson: Lesson) {
        let is_fuzzy = settings.variant == Variant::FuzzyPattern;
        let may_grow = !fired || settings.max_literals == u32::MAX || self.size(clause) <= settings.max_literals;

        let includes = &mut self.includes[clause * self.width..][..self.width];
        let counters = &mut self.counters.as_chunks_mut::<LOW_PLANES>().0[clause * self.width..][..self.width];
        for (line, (included, planes)) in includes.iter_mut().zip(counters).enumerate() {
            let (falses, real, chance) = (lesson.falses[line], lesson.real[line], Line(lesson.chance[line]));
            let trues = real & !falses;
            let (up, down) = match feedback {
                Feedback::Reject if fired => (falses & !*included, Line::ZEROS),
                Feedback::Reject => return,
                Feedback::Recognize if fired && is_fuzzy => {
                    (if may_grow { trues } else { Line::ZEROS }, falses & !*included)
                }
                Feedback::Recognize if fired && may_grow => {
                    (if settings.boost { trues } else { trues & !chance }, falses & chance)
                }
                Feedback::Recognize => (Line::ZEROS, real & chance),
            };
            match settings.variant {
                Variant::Graded => step(included, planes, up, down, GRADED),
                _ => step(included, planes, up, down, (0, u8::MAX)),
            }
        }
        let change = if feedback == Feedback::Reject { -1 } else { i32::from(fired) };
        self.reweigh(settings, clause, change);
    }

    /// Brings a clause's weight in line with its variant, after feedback that earned it `change`.
    #[inline(always)]
    fn reweigh(&mut self, settings: &Settings, clause: usize, change: i32) {
        let size = match settings.variant {
            Variant::Classic => 1,
            Variant::Weighted => (self.weights[clause].abs() + change).clamp(1, 20_000),
            Variant::FuzzyPattern => match self.size(clause) {
                0 => settings.tolerance as i32,
                size => size.min(settings.tolerance) as i32,
            },
            Variant::Graded => {
                // The states that include are 6 to 10, and the low planes count from the first.
                let mut sum = 0;
                let counters = &self.counters.as_chunks::<LOW_PLANES>().0[clause * self.width..];
                for (&included, planes) in self.included(clause).iter().zip(counters) {
                    sum += 6 * included.count();
                    for (plane, &bits) in planes[..3].iter().enumerate() {
                        sum += (included & bits).count() << plane;
                    }
                }
                sum.max(1) as i32
            }
        };
        self.weights[clause] = self.weights[clause].signum() * size;
    }

    #[cfg(test)]
    pub fn state(&self, clause: usize, literal: usize) -> u8 {
        let line = clause * self.width + literal / LINE_BITS;
        let planes = self.counters[line * LOW_PLANES..][..LOW_PLANES].iter().chain([&self.includes[line]]);
        planes.enumerate().map(|(plane, bits)| ((bits.0[literal / 64 % 8] >> (literal % 64) & 1) as u8) << plane).sum()
    }
}

/// Adds 1 to the counters in `up` and takes 1 from those in `down`, within the bounds. A carry passes
/// the set bits of a counter that rises, and the clear bits of one that falls.
#[inline(always)]
fn step(top: &mut Line, planes: &mut [Line; LOW_PLANES], up: Line, down: Line, (least, most): (u8, u8)) {
    let mut is_free = *top ^ up;
    for (plane, &bits) in planes.iter().enumerate() {
        let (least, most) = (spread(least, plane), spread(most, plane));
        is_free = is_free | (bits ^ ((up & most) | (down & least)));
    }
    let mut carry = (up | down) & is_free;
    for bits in planes {
        (*bits, carry) = (*bits ^ carry, carry & (*bits ^ down));
    }
    *top = *top ^ carry;
}

/// One bit of a value, in every place of a line.
#[inline(always)]
fn spread(value: u8, plane: usize) -> Line {
    Line([0_u64.wrapping_sub(u64::from(value >> plane & 1)); 8])
}
