//! Full-batch optimisers that learn the curvature from successive gradients: BFGS and L-BFGS.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::Floats;
use super::vector::{add_scaled, dot, scale};

/// Steps that L-BFGS remembers.
const MEMORY: usize = 10;

pub trait Function {
    fn value(&mut self, at: &[f32]) -> f64;
    fn value_and_gradient(&mut self, at: &[f32]) -> (f64, Floats);
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Curvature {
    /// BFGS: the inverse Hessian, empty while it is the identity, and the line search's factor.
    Dense { inverse: Floats, tau: f64 },
    /// L-BFGS: the latest changes of position and of gradient.
    Recent(VecDeque<(Floats, Floats)>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct QuasiNewton {
    curvature: Curvature,
    /// The value and gradient at the current position.
    current: Option<(f64, Floats)>,
    last_step: f64,
    /// Iterations since the curvature was forgotten.
    pub age: u32,
}

impl QuasiNewton {
    pub fn bfgs(tau: f64) -> Self {
        Self { curvature: Curvature::Dense { inverse: Floats::default(), tau }, current: None, last_step: 0.0, age: 0 }
    }

    pub fn lbfgs() -> Self {
        Self { curvature: Curvature::Recent(VecDeque::new()), ..Self::bfgs(0.0) }
    }

    pub fn forget_curvature(&mut self) {
        self.age = 0;
        match &mut self.curvature {
            Curvature::Dense { inverse, .. } => *inverse = Floats::default(),
            Curvature::Recent(changes) => changes.clear(),
        }
    }

    /// Call when the function itself has changed.
    pub fn forget_position(&mut self) {
        self.current = None;
    }

    /// Moves downhill once. Returns the value before and after, which are equal if even steepest
    /// descent found no way down.
    pub fn iterate(&mut self, position: &mut Floats, function: &mut impl Function) -> (f64, f64) {
        let (value, gradient) = self.current.take().unwrap_or_else(|| function.value_and_gradient(position));
        loop {
            let direction = self.curvature.direction(&gradient);
            let slope = f64::from(dot(&direction, &gradient));
            let along = |step: f64| {
                let mut point = position.clone();
                add_scaled(&mut point, step as f32, &direction);
                point
            };
            let found = match self.curvature {
                _ if slope.is_nan() || slope >= 0.0 => None,
                Curvature::Dense { tau, .. } => {
                    let step = line_minimum(|step| function.value(&along(step)), value, self.last_step, tau);
                    step.map(|step| (step, function.value_and_gradient(&along(step))))
                }
                Curvature::Recent(_) => {
                    let first = if self.age == 0 { (-slope).sqrt().recip().min(1e3) } else { 1.0 };
                    let tries = (0..20).map(|halvings| first * 0.4_f64.powi(halvings));
                    tries
                        .map(|step| (step, function.value_and_gradient(&along(step))))
                        .find(|&(step, (reached, _))| reached < value && reached <= value + 1e-4 * step * slope)
                }
            };
            if let Some((step, (reached, new_gradient))) = found {
                *position = along(step);
                let (mut moved, mut turned) = (direction, new_gradient.clone());
                scale(&mut moved, step as f32);
                add_scaled(&mut turned, -1.0, &gradient);
                self.age += 1;
                if dot(&moved, &turned) > 1e-20 {
                    self.curvature.learn(moved, turned);
                } else {
                    self.forget_curvature();
                }
                (self.current, self.last_step) = (Some((reached, new_gradient)), step);
                return (value, reached);
            }
            if self.age == 0 {
                return (value, value);
            }
            self.forget_curvature();
        }
    }
}

impl Curvature {
    fn direction(&self, gradient: &Floats) -> Floats {
        let mut direction = gradient.clone();
        match self {
            Self::Dense { inverse, .. } if inverse.is_empty() => {}
            Self::Dense { inverse, .. } => direction = times(inverse, gradient),
            Self::Recent(changes) => {
                let mut shares = Vec::new();
                for (s, y) in changes.iter().rev() {
                    shares.push(dot(s, &direction) / dot(s, y));
                    add_scaled(&mut direction, -shares[shares.len() - 1], y);
                }
                if let Some((s, y)) = changes.back() {
                    scale(&mut direction, dot(s, y) / dot(y, y));
                }
                for ((s, y), share) in changes.iter().zip(shares.into_iter().rev()) {
                    let correction = share - dot(y, &direction) / dot(s, y);
                    add_scaled(&mut direction, correction, s);
                }
            }
        }
        scale(&mut direction, -1.0);
        direction
    }

    /// Takes in a change of position `s` and the change of gradient `y` that it caused.
    /// For BFGS, H ← H + ρ[(1 + ρ·yᵀHy)·ssᵀ − s·yᵀH − Hy·sᵀ] with ρ = 1/yᵀs.
    fn learn(&mut self, s: Floats, y: Floats) {
        match self {
            Self::Recent(changes) => {
                changes.drain(..changes.len().saturating_sub(MEMORY - 1));
                changes.push_back((s, y));
            }
            Self::Dense { inverse, .. } => {
                let len = s.len();
                if inverse.is_empty() {
                    *inverse = Floats::zeros(len * len);
                    inverse.iter_mut().step_by(len + 1).for_each(|diagonal| *diagonal = 1.0);
                }
                let (rho, hy) = (1.0 / dot(&y, &s), times(inverse, &y));
                let outer = 1.0 + rho * dot(&y, &hy);
                for (i, row) in inverse.chunks_exact_mut(len).enumerate() {
                    add_scaled(row, rho * (outer * s[i] - hy[i]), &s);
                    add_scaled(row, -rho * s[i], &hy);
                }
            }
        }
    }
}

fn times(matrix: &[f32], vector: &[f32]) -> Floats {
    matrix.chunks_exact(vector.len()).map(|row| dot(row, vector)).collect::<Vec<_>>()[..].into()
}

/// Brackets a minimum of `value` by growing or shrinking the step by `tau`, then fits a parabola.
fn line_minimum(mut value: impl FnMut(f64) -> f64, start: f64, last_step: f64, tau: f64) -> Option<f64> {
    const LONGEST: f64 = 10_000.0;
    const SHORTEST: f64 = 1e-9;
    let mut at = |step: f64| (step, Some(value(step)).filter(|value| value.is_finite()).unwrap_or(f64::MAX));
    let (mut low, mut middle) = ((0.0, start), at(last_step.clamp(0.01, 2.0)));
    let mut high = middle;
    if middle.1 < start {
        high = at(middle.0 * tau);
        while high.1 < middle.1 && high.0 * tau <= LONGEST {
            (low, middle, high) = (middle, high, at(high.0 * tau));
        }
    }
    while middle.1 >= start {
        if middle.0 < SHORTEST {
            return None;
        }
        (high, middle) = (middle, at(middle.0 / tau));
    }
    let vertex = parabola_vertex(low, middle, high);
    Some(if vertex > 0.0 && vertex <= LONGEST && at(vertex).1 <= middle.1 { vertex } else { middle.0 })
}

fn parabola_vertex((a1, e1): (f64, f64), (a2, e2): (f64, f64), (a3, e3): (f64, f64)) -> f64 {
    0.5 * (a1 + a3 - (e3 - e1) / ((e3 - e2) / (a3 - a2) - (e2 - e1) / (a2 - a1)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bfgs_update_has_its_reference_value() {
        let mut curvature = QuasiNewton::bfgs(3.0).curvature;
        curvature.learn([1.0, 0.0][..].into(), [2.0, 1.0][..].into());
        let Curvature::Dense { inverse, .. } = curvature else { unreachable!() };
        assert_eq!([inverse[0], inverse[1], inverse[16], inverse[17]], [0.75, -0.5, -0.5, 1.0]);
    }

    #[test]
    fn the_line_search_brackets_a_parabola_and_hits_its_vertex() {
        let mut tried = Vec::new();
        let value = |step: f64| {
            tried.push((step * 100.0).round());
            (step - 1.0).powi(2)
        };
        assert!((line_minimum(value, 1.0, 0.0, 3.0).unwrap() - 1.0).abs() < 1e-9);
        assert_eq!(tried, [1.0, 3.0, 9.0, 27.0, 81.0, 243.0, 100.0]);
    }

    struct Rosenbrock;

    impl Function for Rosenbrock {
        fn value(&mut self, at: &[f32]) -> f64 {
            f64::from((1.0 - at[0]).powi(2) + 100.0 * (at[1] - at[0] * at[0]).powi(2))
        }

        fn value_and_gradient(&mut self, at: &[f32]) -> (f64, Floats) {
            let valley = 200.0 * (at[1] - at[0] * at[0]);
            (self.value(at), [2.0 * (at[0] - 1.0 - at[0] * valley), valley][..].into())
        }
    }

    #[test]
    fn both_find_the_bottom_of_a_curved_valley() {
        for mut optimizer in [QuasiNewton::bfgs(3.0), QuasiNewton::lbfgs()] {
            let mut position = Floats::from(&[-1.2, 1.0][..]);
            for _ in 0..100 {
                optimizer.iterate(&mut position, &mut Rosenbrock);
            }
            assert!((position[0] - 1.0).abs() < 1e-2 && (position[1] - 1.0).abs() < 1e-2, "{position:?}");
        }
    }
}
