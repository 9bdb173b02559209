//! One target's situations, and the rules that are made from them.

use serde::{Deserialize, Serialize};

use super::Scratch;
use super::defaults::Settings;
use super::inference::{Logic, Output, or};
use super::memory::Memory;
use super::tree::Tree;
use super::variable::{Degrees, Variable};
use crate::domain::term::MOST_TERMS;
use crate::math::bits::Ones;
use crate::math::loss::Head;

/// The probability that is shared out among all classes, since few rules are as sure as they seem.
const HEDGE: f32 = 0.01;

#[derive(Clone, Serialize, Deserialize)]
pub struct Target {
    pub head: Head,
    /// Of a number.
    pub output: Option<Output>,
    pub(super) memory: Memory,
    pub tree: Tree,
    /// Observations that the rules got wrong since they were made.
    pub(super) mistakes: f32,
}

impl Target {
    /// What a label is evidence for.
    pub(super) fn outcomes(&self, label: f32) -> Vec<(u16, f32)> {
        let Some(output) = &self.output else { return vec![(label as u16, 1.0)] };
        let mut degrees = Degrees::NONE;
        output.variable.fuzzify(label, &mut degrees);
        Ones(degrees.active).map(|term| (term as u16, degrees.of[term])).collect()
    }

    /// Gives a label that lies beyond the automatic terms one of its own, and says whether it did.
    pub(super) fn reach(&mut self, label: f32) -> bool {
        let Some(Output { variable: Variable::Peaks(peaks), zero, .. }) = &self.output else { return false };
        let (first, last) = (peaks[0], peaks[peaks.len() - 1]);
        if (first - label).max(label - last) <= (last - first) / (2 * peaks.len()) as f32 || peaks.len() == MOST_TERMS {
            return false;
        }
        let peaks = if label < first { [&[label], &peaks[..]].concat() } else { [&peaks[..], &[label]].concat() };
        self.output = Some(Output::new(Variable::Peaks(peaks), None, *zero));
        let evidence = self.memory.0.values_mut().flat_map(|situation| &mut situation.evidence);
        evidence.for_each(|(outcome, _)| *outcome += u16::from(label < first));
        true
    }

    /// Writes the prediction for the row whose degrees are in `scratch`.
    #[inline]
    pub(super) fn infer(&self, logic: Logic, scratch: &mut Scratch, prediction: &mut [f32]) {
        let Scratch { degrees, open, found, fired, area } = scratch;
        self.tree.find(|variable| degrees[variable].active, open, found);
        self.tree.fire(logic.conjunction, degrees, found, fired);
        if let Some(output) = &self.output {
            return prediction[0] = output.defuzzify(logic, fired, area);
        }
        prediction.fill(0.0);
        for &(class, strength) in fired.iter() {
            prediction[usize::from(class)] = or(logic.aggregation, prediction[usize::from(class)], strength);
        }
        let (sum, count) = (prediction.iter().sum::<f32>(), prediction.len() as f32);
        prediction.iter_mut().for_each(|own| *own = (1.0 - HEDGE) * *own / sum + HEDGE / count);
    }

    pub(super) fn simplify(&mut self, variables: &[Variable], settings: &Settings) {
        self.memory.truncate(settings.max_situations);
        let peaks = self.output.as_ref().map(|output| &output.peaks[..]);
        self.tree = Tree::grow(
            &self.memory,
            variables,
            peaks.map_or(self.head.width(), <[f32]>::len),
            peaks,
            settings.simplify,
        );
        self.mistakes = 0.0;
    }
}
