//! Optional transforms of the numeric features, fitted on the training rows.

use nalgebra::DMatrix;
use ndarray::{Array1, Array2, Axis};
use serde::{Deserialize, Serialize};

use crate::domain::plan::Transform;
use crate::math::statistics::{normal_quantile, quantile};

/// Knots of an empirical distribution function.
const KNOTS: usize = 256;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Fitted {
    /// `matrix · (x − mean)`.
    Linear { mean: Array1<f32>, matrix: Array2<f32> },
    /// For each feature, a piecewise-linear function that is flat beyond its ends.
    Curves(Vec<Curve>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Curve {
    pub from: Vec<f32>,
    pub to: Vec<f32>,
}

/// Where `value` lies among two or more ascending edges: 1.5 is halfway from the second to the third.
#[inline]
pub fn position(edges: &[f32], value: f32) -> f32 {
    let bin = edges[1..edges.len() - 1].partition_point(|&edge| edge <= value);
    bin as f32 + ((value - edges[bin]) / (edges[bin + 1] - edges[bin])).clamp(0.0, 1.0)
}

impl Curve {
    /// Maps each of the sorted values to `output` of the share of values below it.
    fn of_ranks(sorted: &[f32], output: impl Fn(f64) -> f64) -> Self {
        let mut from: Vec<f32> = (0..=KNOTS).map(|knot| quantile(sorted, knot as f64 / KNOTS as f64)).collect();
        from.dedup();
        // Tied values take the middle of their ranks.
        let rank = |x: &f32| (sorted.partition_point(|v| v < x) + sorted.partition_point(|v| v <= x)) as f64 / 2.0;
        Self { to: from.iter().map(|x| output(rank(x) / sorted.len() as f64) as f32).collect(), from }
    }

    fn at(&self, value: f32) -> f32 {
        if self.from.len() < 2 || self.from[0] == self.from[1] {
            return 0.0;
        }
        let position = position(&self.from, value);
        let knot = (position as usize).min(self.to.len() - 2);
        self.to[knot] + (position - knot as f32) * (self.to[knot + 1] - self.to[knot])
    }
}

impl Fitted {
    /// Fits to `values[features, rows]`, which has rows and no missing values.
    pub fn new(transform: Transform, values: &Array2<f32>) -> Self {
        let curves = |curve: &dyn Fn(&[f32]) -> Curve| {
            let sorted = values.rows().into_iter().map(|feature| {
                let mut sorted = feature.to_vec();
                sorted.sort_unstable_by(f32::total_cmp);
                curve(&sorted)
            });
            Self::Curves(sorted.collect())
        };
        match transform {
            Transform::Normalize => {
                curves(&|sorted| Curve { from: vec![sorted[0], quantile(sorted, 1.0)], to: vec![-1.0, 1.0] })
            }
            Transform::Uniform => curves(&|sorted| Curve::of_ranks(sorted, |rank| rank)),
            Transform::Gauss => curves(&|sorted| Curve::of_ranks(sorted, normal_quantile)),
            Transform::Decorrelate | Transform::Pca => Self::rotation(values, transform == Transform::Decorrelate),
        }
    }

    /// Rotates onto the covariance's eigenvectors, largest first, or else applies its inverse root.
    fn rotation(values: &Array2<f32>, decorrelates: bool) -> Self {
        let (size, values) = (values.nrows(), values.mapv(f64::from));
        let mean = values.mean_axis(Axis(1)).expect("there are rows");
        let centred = &values - &mean.view().insert_axis(Axis(1));
        let covariance = centred.dot(&centred.t()) / values.ncols() as f64;
        let eigen = DMatrix::from_fn(size, size, |i, j| covariance[[i, j]]).symmetric_eigen();
        let mut order: Vec<usize> = (0..size).collect();
        order.sort_by(|&a, &b| eigen.eigenvalues[b].total_cmp(&eigen.eigenvalues[a]));
        let mut matrix = eigen.eigenvectors.select_columns(&order).transpose();
        if decorrelates {
            // Directions with no variance are dropped, not blown up.
            let floor = 1e-9 * eigen.eigenvalues.max();
            let roots = eigen.eigenvalues.map(|variance| if variance > floor { variance.sqrt().recip() } else { 0.0 });
            matrix = &eigen.eigenvectors * DMatrix::from_diagonal(&roots) * eigen.eigenvectors.transpose();
        }
        Self::Linear {
            mean: mean.mapv(|x| x as f32),
            matrix: Array2::from_shape_fn((size, size), |at| matrix[at] as f32),
        }
    }

    pub fn apply(&self, mut values: Array2<f32>) -> Array2<f32> {
        match self {
            Self::Linear { mean, matrix } => matrix.dot(&(values - mean.view().insert_axis(Axis(1)))),
            Self::Curves(curves) => {
                values
                    .rows_mut()
                    .into_iter()
                    .zip(curves)
                    .for_each(|(mut feature, curve)| feature.mapv_inplace(|x| curve.at(x)));
                values
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::RngExt;

    /// Transforms two skewed, correlated features, and returns them with their covariance.
    fn transformed(transform: Transform) -> (Array2<f32>, Array2<f32>) {
        let mut rng = crate::math::seeded(0, 0);
        let mut values = Array2::from_shape_fn((2, 4000), |_| rng.random::<f32>().powi(3));
        let first = values.row(0).to_owned();
        values.row_mut(1).scaled_add(2.0, &first);
        let values = Fitted::new(transform, &values).apply(values);
        let centred = &values - &values.mean_axis(Axis(1)).unwrap().insert_axis(Axis(1));
        (values, centred.dot(&centred.t()) / 4000.0)
    }

    #[test]
    fn each_transform_has_its_defining_property() {
        let (values, _) = transformed(Transform::Normalize);
        assert_eq!(values.row(1).fold((0.0, 0.0), |(min, max), &x| (x.min(min), x.max(max))), (-1.0, 1.0));
        let (_, covariance) = transformed(Transform::Decorrelate);
        assert!((covariance - Array2::<f32>::eye(2)).iter().all(|error| error.abs() < 1e-3));
        let (_, covariance) = transformed(Transform::Pca);
        assert!(covariance[[0, 1]].abs() < 1e-4 && covariance[[0, 0]] > 10.0 * covariance[[1, 1]]);
        let (values, covariance) = transformed(Transform::Uniform);
        assert!((values.mean().unwrap() - 0.5).abs() < 0.01 && (covariance[[0, 0]] * 12.0 - 1.0).abs() < 0.02);
        let (values, covariance) = transformed(Transform::Gauss);
        assert!(values.mean().unwrap().abs() < 0.02 && (covariance[[0, 0]] - 1.0).abs() < 0.05);
    }
}
