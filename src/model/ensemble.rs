//! Members of one engine, whose predictions are averaged.

use ndarray::{Array2, Axis};
use serde::{Deserialize, Serialize};

use crate::domain::plan::Graph;
use crate::encode::Inputs;
use crate::engine::fuzzy::Fuzzy;
use crate::engine::neural::Neural;
use crate::engine::rule::Rule;
use crate::engine::tsetlin::Tsetlin;
use crate::engine::{Engine, graph};
use crate::math::parallel;

/// Rows that one thread predicts at a time.
const SHARE: usize = 2048;

#[derive(Clone, Serialize, Deserialize)]
pub enum Ensemble {
    Neural(Vec<Neural>),
    Tsetlin(Vec<Tsetlin>),
    Fuzzy(Vec<Fuzzy>),
}

/// An engine that a version can hold.
pub trait Member: Engine {
    fn ensemble(members: Vec<Self>) -> Ensemble;
}

macro_rules! members {
    ($($engine:ident),+) => {$(
        impl Member for $engine {
            fn ensemble(members: Vec<Self>) -> Ensemble {
                Ensemble::$engine(members)
            }
        }
    )+};
}

members!(Neural, Tsetlin, Fuzzy);

/// Evaluates the body with the members bound at their own type.
macro_rules! with_members {
    ($ensemble:expr, |$members:ident| $body:expr) => {
        match $ensemble {
            $crate::model::Ensemble::Neural($members) => $body,
            $crate::model::Ensemble::Tsetlin($members) => $body,
            $crate::model::Ensemble::Fuzzy($members) => $body,
        }
    };
}

pub(crate) use with_members;

impl Ensemble {
    pub(super) fn predict(&self, inputs: &Inputs, rows: &[u32], shares: &[f32]) -> Array2<f32> {
        with_members!(self, |members| mix(members, shares, &members[0].encode(inputs), rows))
    }

    pub fn snapshot(&self) -> Self {
        with_members!(self, |members| Member::ensemble(members.iter().map(Engine::snapshot).collect()))
    }

    pub fn abstention(&self) -> &'static str {
        fn of<E: Engine>(_: &[E]) -> &'static str {
            E::ABSTENTION
        }
        with_members!(self, |members| of(members))
    }

    /// `None` if the engine does not learn rules. Those that do have one member.
    pub fn rules(&self) -> Option<Vec<Rule>> {
        with_members!(self, |members| members.first().map_or(Some(Vec::new()), Engine::rules))
    }

    /// The rules that fire on one row.
    pub fn fired(&self, inputs: &Inputs, row: usize) -> Option<Vec<Rule>> {
        with_members!(self, |members| members[0].fired(&members[0].encode(&inputs.select(&[row as u32])), 0))
    }

    /// Of the `graph` engine: the first member's.
    pub fn graph(&self) -> Option<Graph> {
        if let Self::Neural(members) = self { graph::describe(&members[0]) } else { None }
    }

    /// Trainable values over all members.
    pub fn parameters(&self) -> usize {
        with_members!(self, |members| members.iter().map(|member| member.pace().parameters).sum())
    }
}

/// The mean of the members' predictions for these rows.
pub fn average<E: Engine>(members: &[E], inputs: &E::Rows, rows: &[u32]) -> Array2<f32> {
    mix(members, &[], inputs, rows)
}

/// With no `shares`, the members count alike.
fn mix<E: Engine>(members: &[E], shares: &[f32], inputs: &E::Rows, rows: &[u32]) -> Array2<f32> {
    let mean = |rows: &[u32]| {
        let share = |index: usize| shares.get(index).copied().unwrap_or(1.0 / members.len() as f32);
        let parts = members.iter().enumerate().map(|(index, member)| member.predict(inputs, rows) * share(index));
        parts.reduce(|sum, next| sum + next).expect("an ensemble has a member")
    };
    if rows.len() <= SHARE {
        return mean(rows);
    }
    let parts = parallel::map(rows.chunks(SHARE), mean);
    ndarray::concatenate(Axis(0), &parts.iter().map(|part| part.view()).collect::<Vec<_>>())
        .expect("the parts are equally wide")
}
