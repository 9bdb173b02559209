//! Features to a network's input rows.
//!
//! A number gives its softly clipped value, a missing flag and a position among its bins. A cycle
//! gives sines and cosines, and a category its index.

use std::f32::consts::TAU;

use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis};
use serde::{Deserialize, Serialize};

use super::bins::Bins;
pub use super::dense_rows::DenseRows;
use super::transform::{Fitted, position};
use super::{Cycle, Feature, FeatureKind, Inputs};
use crate::domain::plan::Transform;
use crate::math::network::InputShape;
use crate::math::simd::dispatch;
use crate::math::statistics::sample;
use crate::math::{LANES, padded, parallel, transpose};

/// Rows that are encoded together, so that both layouts stay in cache.
const BLOCK: usize = 64;
/// Rows that bin edges are estimated from, and ten times as many for transforms.
const SAMPLE: usize = 8192;
/// An optimiser moves every weight about as fast, so a larger input is learned sooner.
pub const GAIN: f32 = 2.0;

/// How one place in an input row is computed from its feature.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Slot {
    Clipped,
    /// One output of the transforms.
    Transformed(usize),
    MissingFlag,
    Wave {
        turns: f32,
        shift: f32,
    },
    /// The position among the edges.
    Ramp(Bins),
    /// The category's index, with this one for missing.
    Index(usize),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DenseEncoder {
    /// Each place's feature and rule, in the order that [`InputShape`] describes.
    pub slots: Vec<(usize, Slot)>,
    pub transforms: Vec<Fitted>,
}

impl DenseEncoder {
    pub fn fit(
        features: &[Feature],
        muted: &[usize],
        inputs: &Inputs,
        rows: &[u32],
        bins: usize,
        transforms: Option<&[Transform]>,
    ) -> Self {
        let (edge_rows, muted): (_, foldhash::HashSet<_>) = (sample(rows, SAMPLE), muted.iter().copied().collect());
        let binned = parallel::map(features.iter().enumerate(), |(index, feature)| match feature.kind {
            _ if bins == 0 || muted.contains(&index) => None,
            FeatureKind::Number(_) => Bins::fit(&inputs.sample(index, &edge_rows), bins),
            FeatureKind::Cycle(Cycle::TimeOfDay) => {
                let edges: Vec<f32> = (0..=48).map(|half_hour| half_hour as f32 / 48.0).collect();
                Bins::between(edges.clone(), &edges)
            }
            _ => None,
        });
        let (mut dense, mut ramps, mut indices, mut numeric) = (Vec::new(), Vec::new(), Vec::new(), 0);
        for (index, (feature, bins)) in
            features.iter().zip(binned).enumerate().filter(|(index, _)| !muted.contains(index))
        {
            match feature.kind {
                FeatureKind::Category(count) => {
                    indices.push((index, Slot::Index(count + 1)));
                    continue;
                }
                FeatureKind::Number(_) if transforms.is_some() => {
                    dense.push((index, Slot::Transformed(numeric)));
                    numeric += 1;
                }
                FeatureKind::Number(_) => dense.push((index, Slot::Clipped)),
                FeatureKind::Cycle(cycle) => {
                    let harmonics: &[f32] = match cycle {
                        Cycle::TimeOfDay => &[1.0, 2.0, 4.0],
                        Cycle::Weekday => &[1.0, 2.0, 3.0],
                        Cycle::Season => &[1.0, 2.0],
                    };
                    dense.extend(
                        harmonics
                            .iter()
                            .flat_map(|&turns| [0.0, 0.25].map(|shift| (index, Slot::Wave { turns, shift }))),
                    );
                }
            }
            dense.extend(feature.has_missing.then_some((index, Slot::MissingFlag)));
            ramps.extend(bins.map(|bins| (index, Slot::Ramp(bins))));
        }
        let mut encoder = Self { slots: [dense, ramps, indices].concat(), transforms: Vec::new() };
        if let Some(transforms) = transforms.filter(|_| numeric > 0) {
            let mut values = encoder.numeric(inputs.select(&sample(rows, 10 * SAMPLE)).values.view());
            for &transform in transforms {
                let fitted = Fitted::new(transform, &values);
                values = fitted.apply(values);
                encoder.transforms.push(fitted);
            }
        }
        encoder
    }

    /// The encoder for features that have gained categories or missing values. Also returns, for each
    /// row of a matrix from its input, the row that it continues. A new category starts as an unseen one.
    pub fn grown(&self, features: &[Feature]) -> (Self, Vec<Option<usize>>) {
        let (shape, mut slots) = (self.shape(), self.slots.clone());
        let is_number = |feature: &Feature| !matches!(feature.kind, FeatureKind::Category(_));
        let flags = (0..features.len()).filter(|&index| features[index].has_missing && is_number(&features[index]));
        let flags: Vec<_> =
            flags.map(|index| (index, Slot::MissingFlag)).filter(|flag| !self.slots.contains(flag)).collect();
        let mut start = shape.dense + shape.knots();
        let mut rows: Vec<_> = (0..shape.dense)
            .map(Some)
            .chain(flags.iter().map(|_| None))
            .chain((shape.dense..start).map(Some))
            .collect();
        for (feature, slot) in &mut slots {
            if let (Slot::Index(missing), FeatureKind::Category(count)) = (slot, features[*feature].kind) {
                rows.extend(
                    (0..=count).map(|index| index.min(*missing - 1)).chain([*missing]).map(|row| Some(start + row)),
                );
                (start, *missing) = (start + *missing + 1, count + 1);
            }
        }
        slots.splice(shape.dense..shape.dense, flags);
        (Self { slots, transforms: self.transforms.clone() }, rows)
    }

    pub fn is_sound(&self, features: &[Feature]) -> bool {
        let numeric = self.slots.iter().filter(|(_, slot)| matches!(slot, Slot::Transformed(_))).count();
        let fits = |(feature, slot): &(usize, Slot)| match slot {
            _ if *feature >= features.len() => false,
            Slot::Transformed(index) => *index < numeric,
            Slot::Ramp(bins) => bins.edges.len() == bins.ramps.len() + 1,
            Slot::Index(missing) => (1..1 << 24).contains(missing),
            _ => true,
        };
        let applies = |fitted: &Fitted| match fitted {
            Fitted::Linear { mean, matrix } => mean.len() == numeric && matrix.dim() == (numeric, numeric),
            Fitted::Curves(curves) => {
                curves.len() == numeric
                    && curves.iter().all(|curve| curve.from.len() == curve.to.len() && !curve.to.is_empty())
            }
        };
        !self.slots.is_empty() && self.slots.iter().all(fits) && self.transforms.iter().all(applies)
    }

    pub fn shape(&self) -> InputShape {
        let mut shape = InputShape::default();
        for (_, slot) in &self.slots {
            match slot {
                Slot::Ramp(bins) => shape.ramps.push(bins.ramps.clone()),
                Slot::Index(missing) => shape.categories.push(missing + 1),
                _ => shape.dense += 1,
            }
        }
        shape
    }

    /// The features that the transforms take, with the median for missing.
    fn numeric(&self, values: ArrayView2<f32>) -> Array2<f32> {
        let features = self.slots.iter().filter(|(_, slot)| matches!(slot, Slot::Transformed(_)));
        let features: Vec<usize> = features.map(|&(feature, _)| feature).collect();
        values.select(Axis(0), &features).mapv(|value| if value.is_nan() { 0.0 } else { value })
    }

    pub fn encode(&self, inputs: &Inputs) -> DenseRows {
        let past = inputs.past.as_ref().map(|past| (self.encode_all(&past.steps), past.starts.clone(), past.length));
        DenseRows { rows: self.encode_all(&inputs.values), past }
    }

    fn encode_all(&self, values: &Array2<f32>) -> Array2<f32> {
        let mut rows = parallel::zeros(values.ncols(), self.slots.len());
        let blocks = values.axis_chunks_iter(Axis(1), 16 * BLOCK).zip(rows.axis_chunks_iter_mut(Axis(0), 16 * BLOCK));
        parallel::map(blocks, |(values, mut rows)| {
            let blocks = values.axis_chunks_iter(Axis(1), BLOCK).zip(rows.axis_chunks_iter_mut(Axis(0), BLOCK));
            blocks.for_each(|(values, rows)| self.encode_block(values, rows));
        });
        rows
    }

    fn encode_block(&self, values: ArrayView2<f32>, mut rows: ArrayViewMut2<f32>) {
        let transformed = std::cell::LazyCell::new(|| {
            self.transforms
                .iter()
                .fold(self.numeric(values), |values, fitted| fitted.apply(values))
                .as_standard_layout()
                .into_owned()
        });
        // Sixteen places at a time are computed along the rows, where vectors apply, and then turned.
        let (count, stride) = (values.ncols(), padded(values.ncols()));
        let (mut places, mut turned) = ([0.0; LANES * BLOCK], [0.0; LANES * BLOCK]);
        let rows = rows.as_slice_mut().expect("a block of rows is contiguous");
        for (group, slots) in self.slots.chunks(LANES).enumerate() {
            for ((feature, slot), places) in slots.iter().zip(places.chunks_exact_mut(stride)) {
                let values =
                    if let Slot::Transformed(index) = slot { transformed.row(*index) } else { values.row(*feature) };
                let values = values.to_slice().expect("a feature's values are contiguous");
                dispatch!(|_simd| slot.fill(places, values));
            }
            transpose(&places, stride, slots.len(), count, &mut turned, LANES);
            for (row, own) in rows.chunks_exact_mut(self.slots.len()).zip(turned.as_chunks::<LANES>().0) {
                match row[group * LANES..].first_chunk_mut() {
                    Some(whole) => *whole = *own,
                    None => row[group * LANES..].copy_from_slice(&own[..slots.len()]),
                }
            }
        }
    }
}

impl Slot {
    #[inline(always)]
    fn fill(&self, places: &mut [f32], values: &[f32]) {
        macro_rules! fill {
            ($missing:expr, $value:ident => $encoded:expr) => {
                for (place, &$value) in places.iter_mut().zip(values) {
                    *place = if $value.is_nan() { $missing } else { $encoded };
                }
            };
        }
        match self {
            // z/√(1 + (z/3)²) keeps the order of outliers, but not their pull.
            Self::Clipped => fill!(0.0, z => GAIN * z / (1.0 + z * z * (1.0 / 9.0)).sqrt()),
            Self::Transformed(_) => fill!(0.0, value => value),
            Self::MissingFlag => fill!(1.0, value => 0.0),
            Self::Wave { turns, shift } => fill!(0.0, phase => (TAU * (turns * phase + shift)).sin()),
            Self::Ramp(bins) => fill!(-1.0, value => position(&bins.edges, value)),
            Self::Index(missing) => fill!(*missing as f32, index => index),
        }
    }
}
