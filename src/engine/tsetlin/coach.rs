//! Decides which of a team's clauses learn from a row, and how.

use rand::RngExt;

use super::defaults::Settings;
use super::team::{Feedback, Lesson, Team};
use crate::domain::plan::Variant;
use crate::math::Rng;
use crate::math::bits::{Line, Ones, random_word};
use crate::math::simd::dispatch;

/// What a team's sum of votes should be on a row.
#[derive(Clone, Copy)]
pub enum Goal {
    Yes,
    No,
    /// A share of the full scale.
    Level(f32),
}

/// Random bits, each set 1 time in s. Feedback reads a stretch from anywhere, which costs one draw, not one for each literal.
#[derive(Clone, Default)]
pub struct Chance(Vec<u64>);

impl Chance {
    const STARTS: usize = 1024;

    pub fn new(settings: &Settings, width: usize, rng: &mut Rng) -> Self {
        Self((0..Self::STARTS + 8 * width).map(|_| random_word(settings.specificity.recip() as f32, rng)).collect())
    }

    #[inline(always)]
    fn draw(&self, rng: &mut Rng) -> &[[u64; 8]] {
        self.0[rng.random::<u32>() as usize % Self::STARTS..].as_chunks().0
    }
}

pub struct Coach<'a> {
    pub settings: &'a Settings,
    pub real: &'a [Line],
    pub chance: &'a Chance,
    pub votes: Vec<i32>,
}

impl Coach<'_> {
    /// Teaches a row as often as its weight says, on average. A negative weight teaches the opposite.
    /// Returns the share of the way that the votes were from the goal.
    pub fn teach(&mut self, team: &mut Team, falses: &[Line], goal: Goal, weight: f32, rng: &mut Rng) -> f32 {
        let (mut left, mut shortfall) = (weight.abs(), 0.0);
        while left >= 1.0 || (left > 0.0 && rng.random::<f32>() < left) {
            shortfall += dispatch!(|_simd| self.teach_once(team, falses, goal, weight < 0.0, rng));
            left -= 1.0;
            crate::math::parallel::give_way(100 * self.votes.len() * falses.len());
        }
        shortfall
    }

    #[inline(always)]
    fn teach_once(&mut self, team: &mut Team, falses: &[Line], goal: Goal, is_reversed: bool, rng: &mut Rng) -> f32 {
        let settings = self.settings;
        self.votes.resize(team.weights.len(), 0);
        let sum = team.vote(settings.variant, falses, &mut self.votes) as f32;
        let margin = (sum / settings.threshold as f32).clamp(-1.0, 1.0);
        let error = match (goal, is_reversed) {
            (Goal::Yes, false) | (Goal::No, true) => (1.0 - margin) / 2.0,
            (Goal::No, false) | (Goal::Yes, true) => (-1.0 - margin) / 2.0,
            (Goal::Level(level), false) => level - (sum / settings.full_scale()).min(1.0),
            (Goal::Level(level), true) => (sum / settings.full_scale()).min(1.0) - level,
        };
        if error == 0.0 {
            return 0.0;
        }
        // A number needs small steps, which only weights give by themselves.
        let pace = if matches!(goal, Goal::Level(_)) && settings.variant != Variant::Weighted { 0.1 } else { 1.0 };
        for (group, votes) in self.votes.chunks(64).enumerate() {
            let (mut fired, mut opposed) = (0, 0);
            for (bit, (&vote, &weight)) in votes.iter().zip(&team.weights[64 * group..]).enumerate() {
                fired |= u64::from(vote != 0) << bit;
                opposed |= u64::from(weight < 0) << bit;
            }
            let chosen = random_word(pace * error.abs(), rng) & u64::MAX >> (64 - votes.len());
            let helps = if error > 0.0 { !opposed } else { opposed };
            // Each kind of feedback gets a loop of its own, from which the compiler drops what that kind never does.
            macro_rules! feed {
                ($clauses:expr, $feedback:expr, $fired:expr) => {
                    for clause in Ones(chosen & $clauses) {
                        let lesson = Lesson { falses, real: self.real, chance: self.chance.draw(rng) };
                        team.feed(settings, 64 * group + clause, $feedback, $fired, lesson);
                    }
                };
            }
            feed!(helps & fired, Feedback::Recognize, true);
            feed!(helps & !fired, Feedback::Recognize, false);
            feed!(!helps & fired, Feedback::Reject, true);
        }
        error.abs()
    }
}
