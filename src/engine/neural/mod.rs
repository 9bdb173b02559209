//! What the `mlp` and `graph` engines share: a network, its encoder and the ways to train it.

mod average;
mod batch;
pub mod defaults;
mod descent;
mod full_batch;
pub mod initial;
mod online;
mod regulator;

use std::cell::RefCell;
use std::sync::Arc;

use ndarray::Array2;
use serde::{Deserialize, Serialize};

use self::average::Average;
use self::batch::Shards;
use self::defaults::Settings;
use self::full_batch::FullBatch;
use super::{Engine, Epoch, Examples, Learned, Pace, Rehearsal, Task};
use crate::domain::Result;
use crate::domain::plan::{Optimizer, Training};
use crate::encode::dense::{DenseEncoder, DenseRows};
use crate::encode::{Feature, Inputs};
use crate::math::loss::{Head, Objective};
use crate::math::network::{InputShape, Network, Pass, Topology, Workspace};
use crate::math::optimizer::{Descent, Rule};
use crate::math::{Floats, Rng, padded};

#[derive(Clone, Serialize, Deserialize)]
pub struct Neural {
    encoder: Arc<DenseEncoder>,
    objective: Objective,
    settings: Settings,
    network: Network,
    /// Of a graph's hidden layers.
    pub names: Option<Vec<String>>,
    /// Whether the weights were inherited, so that a restart keeps them.
    is_warm: bool,
    /// Whether the outputs only correct a linear forecast, and so start at nothing.
    corrects: bool,
    /// The optimiser's memory, which a frozen network drops.
    state: Option<State>,
    #[serde(skip)]
    shards: Shards,
    #[serde(skip)]
    average: Average,
}

#[derive(Clone, Serialize, Deserialize)]
enum State {
    Descent { descent: Descent, rate: f64 },
    FullBatch(Box<FullBatch>),
}

impl Neural {
    /// `connect` gives the topology for an input shape and a number of output units.
    pub fn new(
        task: Task,
        training: Training,
        epochs: Option<u32>,
        connect: impl FnOnce(InputShape, usize) -> Result<Topology>,
    ) -> Result<Self> {
        let bins = training.bins.unwrap_or_else(|| defaults::bins(task, &training));
        let encoder =
            DenseEncoder::fit(task.features, task.muted, task.inputs, task.rows, bins, training.transforms.as_deref());
        let topology = connect(encoder.shape(), task.heads.iter().map(|head| head.units()).sum())?;
        let settings = Settings::resolve(task, Training { bins: Some(bins), ..training }, epochs, &topology);
        settings.check_size(&topology, task)?;
        let objective = Objective { heads: task.heads.to_vec(), loss: settings.loss };
        let network = Network::new(topology);
        Ok(Self {
            encoder: Arc::new(encoder),
            objective,
            settings,
            network,
            names: None,
            is_warm: false,
            corrects: task.inputs.frames.is_some(),
            state: None,
            shards: Shards::default(),
            average: Average::default(),
        })
    }

    /// The options in use, defaults included.
    pub fn training(&self) -> Training {
        self.settings.to_plan()
    }

    pub fn encoder(&self) -> &DenseEncoder {
        &self.encoder
    }

    pub fn objective(&self) -> &Objective {
        &self.objective
    }

    pub fn network(&self) -> &Network {
        &self.network
    }

    /// This engine with another network, which training goes on from.
    pub fn with_network(&self, network: Network) -> Self {
        Self {
            encoder: self.encoder.clone(),
            objective: self.objective.clone(),
            settings: self.settings.clone(),
            network,
            names: self.names.clone(),
            is_warm: true,
            corrects: self.corrects,
            state: None,
            shards: Shards::default(),
            average: Average::default(),
        }
    }

    /// For going on from weights that are good already.
    pub fn slow_down(&mut self) {
        self.settings.learning_rate *= 0.3;
    }

    pub fn set_epochs(&mut self, epochs: u32) {
        self.settings.epochs = epochs;
    }

    /// Sets the values that the edge scalars keep through a restart.
    pub fn start_scalars_at(&mut self, values: impl Iterator<Item = f32>) {
        self.network.update(|mut parameters| {
            parameters.scalars().iter_mut().zip(values).for_each(|(slot, value)| *slot = value)
        });
    }

    fn fresh_state(&self, failures: u32) -> State {
        let rule = match self.settings.optimizer {
            Optimizer::Adam => Rule::Adam,
            Optimizer::Sgd => Rule::Sgd,
            Optimizer::Rprop => Rule::Rprop,
            Optimizer::Bfgs | Optimizer::Lbfgs => {
                return State::FullBatch(Box::new(FullBatch::new(&self.settings, &self.network)));
            }
        };
        let rate = self.settings.learning_rate * 0.1_f64.powi(failures as i32);
        State::Descent { descent: Descent::new(rule, self.network.layout().len), rate }
    }
}

impl Engine for Neural {
    type Rows = DenseRows;

    fn pace(&self) -> Pace {
        let settings = &self.settings;
        let parameters = self.network.topology().size();
        Pace {
            members: settings.members,
            epochs: settings.epochs,
            shuffles: settings.batch_size > 0,
            parameters,
            rehearses: 3,
        }
    }

    fn encode(&self, inputs: &Inputs) -> DenseRows {
        self.encoder.encode(inputs)
    }

    fn append(rows: &mut DenseRows, more: DenseRows) {
        rows.append(more);
    }

    fn step(&mut self, examples: &Examples<DenseRows>, rehearsal: Rehearsal, rng: &mut Rng) {
        self.take_step(examples, rehearsal, rng);
    }

    fn grow(&mut self, task: Task, _: &mut Rng) {
        self.make_room(task);
    }

    fn restart(&mut self, examples: &Examples<DenseRows>, rows: &[u32], failures: u32, rng: &mut Rng) {
        self.network.update(|mut parameters| {
            if self.is_warm {
                return;
            }
            initial::randomize(&mut parameters, rng);
            if self.corrects {
                initial::start_quietly(&mut parameters);
            }
            initial::start_at_priors(&mut parameters, &self.objective, examples, rows);
        });
        (self.state, self.average) = (Some(self.fresh_state(failures)), Average::default());
    }

    fn learn(&mut self, examples: &Examples<DenseRows>, epoch: Epoch, rng: &mut Rng) -> Learned {
        let mut state = self.state.take().unwrap_or_else(|| {
            self.network.update(|_| ());
            self.fresh_state(0)
        });
        let mut learned = match &mut state {
            State::Descent { descent, rate } => self.descend(descent, *rate, examples, epoch, rng),
            State::FullBatch(full_batch) => full_batch.iterate(self, examples, epoch, rng),
        };
        self.state = Some(state);
        if !crate::math::vector::dot(self.network.parameters(), self.network.parameters()).is_finite() {
            learned.loss = f32::NAN;
        }
        learned
    }

    fn predict(&self, inputs: &DenseRows, rows: &[u32]) -> Array2<f32> {
        thread_local!(static SCRATCH: RefCell<(Workspace, Floats)> = RefCell::default());
        let (width, stride) = (self.objective.width(), padded(self.objective.units()));
        let size = batch::rows_in_cache(&self.network, inputs.steps()).min(96);
        let mut predictions = Array2::zeros((rows.len(), width));
        let blocks = predictions.as_slice_mut().expect("it is new").chunks_mut(size * width);
        SCRATCH.with_borrow_mut(|(work, scratch)| {
            for (rows, predictions) in rows.chunks(size).zip(blocks) {
                inputs.gather(rows, work.start(rows.len(), inputs.steps()));
                self.objective.predict(self.network.forward(work, Pass::Predict), stride, predictions, scratch);
            }
        });
        predictions
    }

    fn is_sound(&self, features: &[Feature], heads: &[Head]) -> bool {
        let topology = self.network.topology();
        self.objective.heads == heads
            && self.encoder.is_sound(features)
            && self.encoder.shape() == topology.input
            && topology.layers[topology.output()].width == self.objective.units()
            && self.names.as_ref().is_none_or(|names| names.len() == topology.output())
    }

    fn frozen(&self) -> Self {
        Self { is_warm: self.is_warm, ..self.with_network(self.network.frozen()) }
    }
}
