//! The options of a Tsetlin machine that the plan leaves open. They depend on the task's size alone.

use serde::{Deserialize, Serialize};

use crate::domain::plan::{TsetlinPlan, Variant};
use crate::engine::Task;
use crate::math::bits::LINE_BITS;
use crate::math::loss::Head;

/// Lines of clauses that a default job evaluates at most.
const EFFORT: f64 = 2e10;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    pub epochs: u32,
    pub variant: Variant,
    pub clauses: usize,
    pub threshold: u32,
    pub specificity: f64,
    pub boost: bool,
    /// `u32::MAX` for no limit.
    pub max_literals: u32,
    pub tolerance: u32,
    pub bins: usize,
}

pub fn bins(task: Task, plan: &TsetlinPlan) -> usize {
    // Wide and long tables have to share their bits out.
    let affordable =
        (4096 / task.features.len().max(1)).min(1_600_000_000 / (task.rows.len() * task.features.len()).max(1));
    plan.bins.unwrap_or((task.rows.len() / 16).clamp(8, 32).min(affordable).max(2))
}

impl Settings {
    pub fn resolve(task: Task, plan: &TsetlinPlan, epochs: Option<u32>, literals: usize) -> Self {
        let (rows, variant) = (task.rows.len(), plan.variant.unwrap_or(Variant::Weighted));
        let has_number = task.heads.contains(&Head::Number);
        let classes = task.heads.iter().map(|head| head.width()).max().unwrap_or(1);
        let lines = literals.div_ceil(LINE_BITS).max(1);
        let wanted = if has_number || classes > 2 { 1000 } else { 200 };
        let wanted = if variant == Variant::FuzzyPattern || task.is_online { wanted / 5 } else { wanted };
        let teams: usize = task.heads.iter().map(|head| head.width()).sum();
        let affordable =
            (task.limits.max_parameters / (teams * literals.max(1))).min(EFFORT as usize / (4 * lines * rows.max(1)));
        let clauses = plan.clauses.unwrap_or(wanted.min(affordable).max(10) & !1);
        let tolerance = plan.tolerance.unwrap_or(4);
        let threshold = match variant {
            Variant::Classic => clauses / 8 + 4,
            Variant::Weighted => clauses,
            Variant::FuzzyPattern => (clauses as f64 * f64::from(tolerance)).sqrt() as usize,
            // Getlin's T of 1 is the vote of a clause that includes every literal as firmly as it can.
            Variant::Graded => (10 * literals).min(10 * clauses),
        };
        let specificity = match variant {
            // Without weights, a level takes many clauses that hold at once, so they must be short.
            Variant::Classic if has_number => 2.0,
            Variant::Graded => 10.0,
            _ => 8.0,
        };
        let per_epoch = (2 * task.heads.len() * clauses * lines * rows) as f64;
        Self {
            epochs: epochs
                .unwrap_or((EFFORT / per_epoch).min((40_000.0 / rows as f64).clamp(40.0, 200.0)).max(1.0) as u32),
            variant,
            clauses,
            threshold: plan.threshold.unwrap_or(threshold.max(1) as u32),
            specificity: plan.specificity.unwrap_or(specificity),
            boost: plan.boost.unwrap_or(variant != Variant::Graded),
            max_literals: plan.max_literals.unwrap_or(if variant == Variant::FuzzyPattern { 64 } else { u32::MAX }),
            tolerance,
            bins: bins(task, plan),
        }
    }

    /// The sum of votes that stands for the top of a numeric target's range. No clause votes against.
    pub fn full_scale(&self) -> f32 {
        let (threshold, clauses) = (self.threshold as f32, self.clauses as f32);
        match self.variant {
            Variant::Classic => (4.0 * threshold).min(clauses),
            Variant::Graded => (10.0 * threshold).min(10.0 * clauses),
            _ => 10.0 * threshold,
        }
    }

    pub fn to_plan(&self) -> TsetlinPlan {
        TsetlinPlan {
            variant: Some(self.variant),
            clauses: Some(self.clauses),
            threshold: Some(self.threshold),
            specificity: Some(self.specificity),
            boost: Some(self.boost),
            max_literals: Some(self.max_literals).filter(|&most| most < u32::MAX),
            tolerance: (self.variant == Variant::FuzzyPattern).then_some(self.tolerance),
            bins: Some(self.bins),
        }
    }
}
