//! The learning algorithms, behind one trait.
//!
//! An engine is synchronous, sees only numbers and is handed its randomness. Splits, epochs, early
//! stopping and ensembles belong to the trainer. Engines do not know each other.

pub mod fuzzy;
pub mod graph;
pub mod mlp;
pub mod neural;
pub mod rule;
pub mod tsetlin;

use ndarray::Array2;

use self::rule::Rule;
use crate::domain::Limits;
use crate::encode::{Declared, Feature, Inputs};
use crate::math::Rng;
use crate::math::loss::Head;

/// What an engine may look at to choose its defaults and fit its encoder.
#[derive(Clone, Copy)]
pub struct Task<'a> {
    pub features: &'a [Feature],
    /// Features that only get in a network's way.
    pub muted: &'a [usize],
    pub heads: &'a [Head],
    /// What the user said about each feature, and then about each target.
    pub declared: &'a [Declared],
    pub inputs: &'a Inputs,
    pub labels: &'a Array2<f32>,
    /// The rows that may train or validate.
    pub rows: &'a [u32],
    pub limits: &'a Limits,
    /// Whether rows will come one at a time, after these first ones.
    pub is_online: bool,
}

/// Encoded rows with what they should give.
pub struct Examples<'a, Rows> {
    pub inputs: &'a Rows,
    /// `[rows, heads]`: a scaled number or a class's index, and NaN where the target is missing.
    pub labels: &'a Array2<f32>,
    /// Their mean size is 1.
    pub weights: &'a [f32],
}

/// One pass over training rows.
#[derive(Clone, Copy)]
pub struct Epoch<'a> {
    pub rows: &'a [u32],
    /// From 0.
    pub index: u32,
    pub count: u32,
    /// Whether the rows may be others than in the last pass.
    pub is_resampled: bool,
    /// Asked every few milliseconds. The engine then returns at once, in a usable state.
    pub should_stop: &'a (dyn Fn() -> bool + Sync),
}

/// One step of online learning.
#[derive(Clone, Copy)]
pub struct Rehearsal<'a> {
    /// Earlier rows to go over again, and last the new one.
    pub rows: &'a [u32],
    /// Whether this member follows the latest rows, while another keeps the long view.
    pub is_quick: bool,
}

impl Rehearsal<'_> {
    pub fn new_row(self) -> u32 {
        self.rows[self.rows.len() - 1]
    }
}

pub struct Learned {
    /// The mean of the engine's own loss over the pass. Not finite if learning diverged.
    pub loss: f32,
    /// Whether further passes would change nothing.
    pub has_converged: bool,
}

/// How the trainer should run an engine.
#[derive(Clone, Copy, Debug)]
pub struct Pace {
    pub members: usize,
    pub epochs: u32,
    /// Whether the order of rows matters, so that each pass needs a new one.
    pub shuffles: bool,
    /// Trainable values in one member.
    pub parameters: usize,
    /// Online, how many earlier rows go with each new one.
    pub rehearses: usize,
}

/// One member of an ensemble, with the encoder that all members share.
pub trait Engine: Clone + Send + Sync {
    /// Inputs in the engine's own form.
    type Rows: Send + Sync;

    /// Why a prediction is NaN, if the engine ever makes one so.
    const ABSTENTION: &str = "the model has no answer for this row";

    fn pace(&self) -> Pace;

    fn encode(&self, inputs: &Inputs) -> Self::Rows;

    fn append(rows: &mut Self::Rows, more: Self::Rows);

    /// Forgets all learning. After `failures` runs that diverged, it starts more carefully.
    fn restart(&mut self, examples: &Examples<Self::Rows>, rows: &[u32], failures: u32, rng: &mut Rng);

    fn learn(&mut self, examples: &Examples<Self::Rows>, epoch: Epoch, rng: &mut Rng) -> Learned;

    /// Learns one new row. A frozen engine goes on from what it knows.
    fn step(&mut self, examples: &Examples<Self::Rows>, rehearsal: Rehearsal, rng: &mut Rng);

    /// Makes room for the task's new categories, classes and missing values, and keeps all learning.
    fn grow(&mut self, task: Task, rng: &mut Rng);

    /// Fits what turns raw outputs into probabilities, on rows that were held out if any were.
    fn calibrate(&mut self, _examples: &Examples<Self::Rows>, _rows: &[u32]) {}

    /// Called once after the last epoch, with the training rows.
    fn conclude(&mut self, _examples: &Examples<Self::Rows>, _rows: &[u32]) {}

    /// Returns `[rows, Σ head widths]`. Rows never influence each other.
    fn predict(&self, inputs: &Self::Rows, rows: &[u32]) -> Array2<f32>;

    /// `None` if the engine does not learn rules.
    fn rules(&self) -> Option<Vec<Rule>> {
        None
    }

    /// The rules that fire on a row, each with the weight that it has there.
    fn fired(&self, _inputs: &Self::Rows, _row: u32) -> Option<Vec<Rule>> {
        None
    }

    /// Whether a stored engine's sizes fit each other and these features and heads. Imports are not trusted.
    fn is_sound(&self, features: &[Feature], heads: &[Head]) -> bool;

    /// A copy with only what a version keeps.
    fn frozen(&self) -> Self;

    /// A copy with only what prediction needs.
    fn snapshot(&self) -> Self {
        self.frozen()
    }
}
