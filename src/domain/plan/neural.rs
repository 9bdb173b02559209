//! The plan sections of the two neural engines, which share every training option.

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use utoipa::ToSchema;

use crate::domain::document::{ensure, within};

const WIDEST_LAYER: usize = 65_536;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::EnumIter, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Activation {
    Linear,
    Relu,
    LeakyRelu,
    Elu,
    Selu,
    Gelu,
    Swish,
    Sigmoid,
    Tanh,
}

/// A loss that does not suit a target's type leaves that target on its default.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::EnumIter)]
#[serde(rename_all = "snake_case")]
pub enum Loss {
    CrossEntropy,
    SquaredError,
    AbsoluteError,
    Huber,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Optimizer {
    #[serde(alias = "adamw")]
    Adam,
    Sgd,
    Rprop,
    Bfgs,
    Lbfgs,
}

impl Optimizer {
    /// These compare one step's gradient with the next, which batch noise would drown.
    pub fn needs_full_batch(self) -> bool {
        matches!(self, Self::Rprop | Self::Bfgs | Self::Lbfgs)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Schedule {
    Constant,
    Cosine,
    Tmva,
    RobbinsMonro,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Transform {
    Normalize,
    Decorrelate,
    Pca,
    Uniform,
    Gauss,
}

/// Declares both sections with the shared options spelled out in each, because `serde(flatten)`
/// would accept unknown fields and put an `allOf` in the OpenAPI document.
macro_rules! neural_sections {
    (shared $shared:tt $($(#[$doc:meta])* $section:ident $own:tt)+) => {
        neural_sections!(@training $shared);
        $(neural_sections!(@section $(#[$doc])* $section $own $shared);)+
    };
    (@training {$($(#[$doc:meta])* $field:ident: $kind:ty,)+}) => {
        /// The options that both neural engines take.
        #[derive(Clone, Debug, Default)]
        pub struct Training {
            $(pub $field: Option<$kind>,)+
        }
    };
    (@section $(#[$doc:meta])* $section:ident
        {$($(#[$own_doc:meta])* $own:ident: $own_kind:ty,)+}
        {$($(#[$field_doc:meta])* $field:ident: $kind:ty,)+}
    ) => {
        $(#[$doc])*
        #[skip_serializing_none]
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
        #[serde(deny_unknown_fields)]
        pub struct $section {
            $($(#[$own_doc])* pub $own: Option<$own_kind>,)+
            $($(#[$field_doc])* pub $field: Option<$kind>,)+
        }

        impl $section {
            pub fn training(&self) -> Training {
                Training { $($field: self.$field.clone(),)+ }
            }

            pub fn with_training(self, training: Training) -> Self {
                Self { $($field: training.$field,)+ ..self }
            }
        }
    };
}

neural_sections! {
    shared {
        loss: Loss,
        optimizer: Optimizer,
        learning_rate: f64,
        /// For `sgd`, the share of the last change that is kept. For `adam`, β₁.
        momentum: f64,
        /// Rows to a step: 1 is sequential, and 0 is the full batch.
        batch_size: usize,
        schedule: Schedule,
        /// `tmva` multiplies the rate by 1 − this each epoch. `robbins_monro` divides it by 1 + this × epoch.
        decay_rate: f64,
        weight_decay: f64,
        dropout: f64,
        /// Largest gradient norm of a step, or 0 for no limit.
        clip: f64,
        /// Piecewise-linear bins for each numeric column, or 0 for scaling only.
        bins: usize,
        /// Each step takes this times the learning rate off the size of every bin's weights.
        bin_decay: f64,
        /// The weights that serve are a running mean over about this share of the steps so far, or 0 for the last.
        averaging: f64,
        /// Applied in order to the numeric columns, in place of the default scaling.
        transforms: Vec<Transform>,
        /// Networks whose predictions are averaged.
        members: usize,
        /// For `bfgs`: learns each layer's weight decay from the evidence.
        regulator: bool,
        /// For `bfgs`: iterations between resets of the curvature estimate.
        reset_step: u32,
        /// For `bfgs`: the factor by which the line search grows and shrinks its step.
        tau: f64,
    }

    /// Settings of the `mlp` engine.
    MlpPlan {
        /// Widths of the hidden layers.
        hidden: Vec<usize>,
        activation: Activation,
    }

    /// Settings of the `graph` engine.
    GraphPlan {
        /// The hidden layers. `input` and `output` always exist.
        nodes: Vec<Node>,
        edges: Vec<Edge>,
        search: Search,
    }
}

#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Node {
    pub name: String,
    pub width: usize,
    /// Default: `tanh` in a graph with delays, else `relu`.
    pub activation: Option<Activation>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Edge {
    pub from: String,
    pub to: String,
    /// How many steps back the edge reads. Default 0.
    pub delay: Option<usize>,
    /// The edge's trainable scalar: its start in a plan (default 1), and its end in a version.
    pub scale: Option<f32>,
}

/// A graph's hidden layers and its edges.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Graph {
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
}

impl Edge {
    pub fn new(from: &str, to: &str, delay: usize) -> Self {
        Self { from: from.into(), to: to.into(), delay: (delay > 0).then_some(delay), scale: None }
    }

    /// What no two edges of a graph share.
    pub fn key(&self) -> (&str, &str, usize) {
        (&self.from, &self.to, self.delay.unwrap_or(0))
    }
}

/// Evolves the graph.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Search {
    pub generations: Option<u32>,
    /// Candidates trained in each generation.
    pub population: Option<usize>,
    /// How much lower, as a share, the held-out loss must be to pay for twice the parameters.
    pub size_penalty: Option<f64>,
    /// Starts from this version's graph. Its weights have seen the rows that score a search, so they are learned anew.
    pub from_version: Option<u32>,
}

impl Training {
    fn check(&self) -> Result<(), String> {
        within("learning_rate", self.learning_rate, 1e-9..=100.0)?;
        within("momentum", self.momentum, 0.0..=0.999)?;
        within("decay_rate", self.decay_rate, 0.0..=0.99)?;
        within("weight_decay", self.weight_decay, 0.0..=10.0)?;
        within("dropout", self.dropout, 0.0..=0.9)?;
        within("clip", self.clip, 0.0..=1e6)?;
        within("bins", self.bins, 0..=256)?;
        within("bin_decay", self.bin_decay, 0.0..=1.0)?;
        within("averaging", self.averaging, 0.0..=1.0)?;
        within("members", self.members, 1..=64)?;
        within("reset_step", self.reset_step, 1..=1_000_000)?;
        within("tau", self.tau, 1.1..=100.0)?;
        within("transforms", self.transforms.as_ref().map(Vec::len), 0..=8)?;
        let optimizer = self.optimizer.unwrap_or(Optimizer::Adam);
        if optimizer.needs_full_batch() {
            let reason = format!("`{optimizer}` compares the exact gradients of successive steps");
            ensure(
                self.batch_size.is_none_or(|size| size == 0),
                format_args!("{reason}, so it needs the full batch; remove `batch_size`, or use `adam` or `sgd`"),
            )?;
            ensure(
                self.dropout.is_none_or(|rate| rate == 0.0),
                format_args!("{reason}, which dropout makes random; remove `dropout`"),
            )?;
        }
        ensure(optimizer == Optimizer::Bfgs || self.regulator != Some(true), "`regulator` needs the `bfgs` optimizer")
    }
}

impl MlpPlan {
    pub fn as_graph(&self) -> Graph {
        let node = |(index, &width): (usize, &usize)| Node {
            name: format!("h{}", index + 1),
            width,
            activation: self.activation,
        };
        let nodes: Vec<Node> = self.hidden.iter().flatten().enumerate().map(node).collect();
        let names: Vec<&str> =
            ["input"].into_iter().chain(nodes.iter().map(|node| node.name.as_str())).chain(["output"]).collect();
        Graph { edges: names.windows(2).map(|pair| Edge::new(pair[0], pair[1], 0)).collect(), nodes }
    }

    pub(super) fn check(&self) -> Result<(), String> {
        let hidden = self.hidden.as_deref().unwrap_or_default();
        ensure(hidden.len() <= 64, "`hidden` can have at most 64 layers")?;
        hidden.iter().try_for_each(|&width| within("hidden", Some(width), 1..=WIDEST_LAYER))?;
        self.training().check()
    }
}

impl GraphPlan {
    pub(super) fn check(&self) -> Result<(), String> {
        let (nodes, edges) = (self.nodes.as_deref().unwrap_or_default(), self.edges.as_deref().unwrap_or_default());
        ensure(nodes.len() <= 64 && edges.len() <= 512, "a graph can have at most 64 nodes and 512 edges")?;
        nodes.iter().try_for_each(|node| within("width", Some(node.width), 1..=WIDEST_LAYER))?;
        edges.iter().try_for_each(|edge| within("delay", edge.delay, 0..=4096))?;
        edges.iter().try_for_each(|edge| within("scale", edge.scale, -1e3..=1e3))?;
        if self.nodes.is_some() || self.edges.is_some() {
            super::wiring::order(nodes, edges)?;
        }
        if let Some(search) = &self.search {
            within("search.generations", search.generations, 1..=10_000)?;
            within("search.population", search.population, 2..=64)?;
            within("search.size_penalty", search.size_penalty, 0.0..=1.0)?;
            ensure(
                self.members.is_none_or(|members| members == 1),
                "a `search` yields one member; paste its graph into a new plan for more",
            )?;
            ensure(
                search.from_version.is_none() || self.edges.is_none(),
                "`search.from_version` brings its own graph; remove `nodes` and `edges`",
            )?;
        }
        self.training().check()
    }
}
