//! Members of one engine, whose predictions are averaged.

use ndarray::{Array2, Axis};
use serde::{Deserialize, Serialize};

use crate::encode::Inputs;
use crate::engine::Engine;
use crate::engine::neural::Neural;
use crate::math::parallel;

/// Rows that one thread predicts at a time.
const SHARE: usize = 2048;

#[derive(Clone, Serialize, Deserialize)]
pub enum Ensemble {
    Neural(Vec<Neural>),
}

/// An engine that a version can hold.
pub trait Member: Engine {
    fn ensemble(members: Vec<Self>) -> Ensemble;
}

impl Member for Neural {
    fn ensemble(members: Vec<Self>) -> Ensemble {
        Ensemble::Neural(members)
    }
}

/// Evaluates the body with the members bound at their own type.
macro_rules! with_members {
    ($ensemble:expr, |$members:ident| $body:expr) => {
        match $ensemble {
            Ensemble::Neural($members) => $body,
        }
    };
}

impl Ensemble {
    pub fn predict(&self, inputs: &Inputs) -> Array2<f32> {
        let rows: Vec<u32> = (0..inputs.rows() as u32).collect();
        with_members!(self, |members| average(members, &members[0].encode(inputs), &rows))
    }

    /// Trainable values over all members.
    pub fn parameters(&self) -> usize {
        with_members!(self, |members| members.iter().map(|member| member.pace().parameters).sum())
    }
}

/// The mean of the members' predictions for these rows.
pub fn average<E: Engine>(members: &[E], inputs: &E::Rows, rows: &[u32]) -> Array2<f32> {
    let mean = |rows: &[u32]| {
        let sum = members.iter().map(|member| member.predict(inputs, rows)).reduce(|sum, next| sum + next);
        let sum = sum.expect("an ensemble has a member");
        if members.len() == 1 { sum } else { sum / members.len() as f32 }
    };
    if rows.len() <= SHARE {
        return mean(rows);
    }
    let parts = parallel::map(rows.chunks(SHARE), mean);
    ndarray::concatenate(Axis(0), &parts.iter().map(|part| part.view()).collect::<Vec<_>>())
        .expect("the parts are equally wide")
}
