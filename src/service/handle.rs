//! What is kept in memory for a model, so that a prediction never waits for SQL.

use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, PoisonError, RwLock};
use std::time::Instant;

use arc_swap::{ArcSwap, ArcSwapOption};
use foldhash::{HashMap, HashSet};
use indexmap::IndexSet;

use super::{INLINE_BYTES, Service, append, lock};
use crate::domain::{Code, ColumnName, Definition, Result, excerpt};
use crate::export::{PredictionWriter, tensors};
use crate::ingest::Shape;
use crate::model::Predictor;
use crate::store::StoredModel;

pub struct Handle {
    pub id: i64,
    pub view: ArcSwap<View>,
    /// The active version, once it has been asked for.
    active: ArcSwapOption<Serving>,
    /// An online model as it is now, once it has been asked for.
    pub live: ArcSwapOption<Serving>,
    /// Held for each observation of the control loop.
    pub observing: tokio::sync::Mutex<()>,
    /// The inactive version that was last asked for, and when.
    pub spare: Mutex<Option<(Arc<Serving>, Instant)>>,
    /// Held while the view or a version is loaded, so that an older reading never replaces a newer.
    loading: tokio::sync::Mutex<()>,
    /// Held for every change to the log.
    pub writer: tokio::sync::Mutex<append::Writer>,
    pub queue: Mutex<append::Queue>,
    /// The idempotency keys of the uploads under way.
    pub request_keys: Mutex<HashSet<String>>,
    /// Whether the log has changed since the janitor last looked.
    pub is_untidy: AtomicBool,
    /// Rows that this process has stored, rejected and predicted.
    pub stored: AtomicU64,
    pub rejected: AtomicU64,
    pub predicted: AtomicU64,
}

/// The parts of a model that change rarely.
pub struct View {
    pub definition: Arc<Definition>,
    pub ids: Vec<ColumnName>,
    pub columns: IndexSet<ColumnName, foldhash::fast::RandomState>,
    /// Of samples.
    pub shape: Arc<Shape>,
    pub active_version: Option<u32>,
    pub epoch: i64,
}

/// A version that is ready to answer.
pub struct Serving {
    /// Of an online model, the version that it continues from, or 0.
    pub number: u32,
    pub predictor: Arc<Predictor>,
    pub definition: Arc<Definition>,
    pub shape: Arc<Shape>,
    /// The columns of a tensor that holds them all.
    pub order: Vec<ColumnName>,
    pub writer: PredictionWriter,
    /// Those that one row passes through.
    pub parameters: usize,
}

#[derive(Default)]
pub struct Registry {
    by_name: RwLock<HashMap<String, Arc<Handle>>>,
    /// Held while a handle is made or its model deleted, so that no handle outlives its model.
    pub changing: tokio::sync::Mutex<()>,
}

impl View {
    fn new(model: StoredModel) -> Self {
        Self {
            ids: model.definition.ids(),
            shape: Arc::new(Shape::of_samples(&model.definition, &model.column_names)),
            columns: model.column_names.into_iter().collect(),
            definition: Arc::new(model.definition),
            active_version: model.active_version,
            epoch: model.epoch,
        }
    }
}

impl Serving {
    /// Whether rows of this many bytes would keep an async thread for too long.
    pub fn is_heavy(&self, bytes: usize) -> bool {
        bytes > INLINE_BYTES || bytes * self.parameters > 1 << 28
    }

    pub fn new(number: u32, predictor: Arc<Predictor>, definition: &Arc<Definition>) -> Arc<Self> {
        Arc::new(Self {
            number,
            shape: Arc::new(predictor.schema.shape(definition)),
            order: tensors::inputs(&predictor.schema).into_iter().map(|(name, _)| name).collect(),
            writer: PredictionWriter::new(&predictor.schema, definition),
            parameters: predictor.ensemble.parameters() * definition.sequence.map_or(1, |sequence| sequence.window),
            definition: definition.clone(),
            predictor,
        })
    }
}

impl Registry {
    fn get(&self, name: &str) -> Option<Arc<Handle>> {
        self.by_name.read().unwrap_or_else(PoisonError::into_inner).get(name).cloned()
    }

    pub fn all(&self) -> Vec<Arc<Handle>> {
        self.by_name.read().unwrap_or_else(PoisonError::into_inner).values().cloned().collect()
    }

    pub fn remove(&self, handle: &Handle) {
        self.by_name.write().unwrap_or_else(PoisonError::into_inner).retain(|_, own| own.id != handle.id);
    }

    fn insert(&self, model: StoredModel) -> Arc<Handle> {
        let name = model.definition.name.clone();
        let handle = Arc::new(Handle {
            id: model.id,
            view: ArcSwap::from_pointee(View::new(model)),
            active: ArcSwapOption::empty(),
            live: ArcSwapOption::empty(),
            observing: tokio::sync::Mutex::default(),
            spare: Mutex::default(),
            loading: tokio::sync::Mutex::default(),
            writer: tokio::sync::Mutex::default(),
            queue: Mutex::default(),
            request_keys: Mutex::default(),
            is_untidy: AtomicBool::new(true),
            stored: AtomicU64::default(),
            rejected: AtomicU64::default(),
            predicted: AtomicU64::default(),
        });
        self.by_name.write().unwrap_or_else(PoisonError::into_inner).insert(name, handle.clone());
        handle
    }
}

impl Service {
    pub(super) async fn handle(&self, name: &str) -> Result<Arc<Handle>> {
        match self.handles.get(name) {
            Some(handle) => Ok(handle),
            None => Box::pin(self.open_handle(name)).await,
        }
    }

    async fn open_handle(&self, name: &str) -> Result<Arc<Handle>> {
        let _changing = self.handles.changing.lock().await;
        if let Some(handle) = self.handles.get(name) {
            return Ok(handle);
        }
        let model = if name.contains('\0') { None } else { self.store.find_model(name).await? };
        let unknown = || {
            Code::ModelNotFound
                .because(format!("there is no model named `{}`; create it with POST /v1/models", excerpt(name)))
        };
        Ok(self.handles.insert(model.ok_or_else(unknown)?))
    }

    /// Brings memory up to date after a change to the model. `at_hand` saves loading that version.
    pub(super) async fn refresh(&self, handle: &Handle, at_hand: Option<(u32, Arc<Predictor>)>) -> Result<()> {
        let _loading = handle.loading.lock().await;
        let view = Arc::new(View::new(self.store.model(handle.id).await?));
        let loaded = handle.active.load_full().map(|serving| (serving.number, serving.predictor.clone()));
        let active = at_hand.into_iter().chain(loaded).find(|&(number, _)| Some(number) == view.active_version);
        let active = active.map(|(number, predictor)| Serving::new(number, predictor, &view.definition));
        let old = handle.view.swap(view.clone());
        if (old.epoch, old.active_version) != (view.epoch, view.active_version) {
            handle.live.store(None);
        }
        handle.active.store(active);
        *lock(&handle.spare) = None;
        Ok(())
    }

    /// This version, or else the live state or the active version.
    pub(super) async fn serving(&self, handle: &Arc<Handle>, number: Option<u32>) -> Result<Arc<Serving>> {
        if number.is_none() && handle.view.load().definition.is_online() {
            return match handle.live.load_full() {
                Some(live) => Ok(live),
                None => Box::pin(self.load_live(handle)).await,
            };
        }
        match handle.active.load_full().filter(|active| number.is_none_or(|number| number == active.number)) {
            Some(active) => Ok(active),
            None => Box::pin(self.load_serving(handle, number)).await,
        }
    }

    async fn load_serving(&self, handle: &Handle, number: Option<u32>) -> Result<Arc<Serving>> {
        if self.store.is_shared() && number.or(handle.view.load().active_version).is_none() {
            self.refresh(handle, None).await?;
        }
        let _loading = handle.loading.lock().await;
        let view = handle.view.load_full();
        let Some(number) = number.or(view.active_version) else {
            let name = &view.definition.name;
            return Err(Code::NotTrained
                .because(format!("model `{name}` has no active version; train one with POST /v1/models/{name}/jobs")));
        };
        let spare = lock(&handle.spare).as_ref().map(|(spare, _)| spare.clone());
        let serving = match handle.active.load_full().into_iter().chain(spare).find(|loaded| loaded.number == number) {
            Some(loaded) => loaded,
            None => Serving::new(number, self.load_predictor(handle.id, number).await?.0, &view.definition),
        };
        if view.active_version == Some(number) {
            handle.active.store(Some(serving.clone()));
        } else {
            *lock(&handle.spare) = Some((serving.clone(), Instant::now()));
        }
        Ok(serving)
    }

    /// A version's predictor, and where the log ended for it.
    pub(super) async fn load_predictor(&self, model: i64, number: u32) -> Result<(Arc<Predictor>, i64)> {
        let (bytes, log_end) = self.store.predictor(model, number).await?;
        let predictor = self.compute(bytes.len() > 1 << 20, move || Predictor::from_bytes(&bytes)).await;
        let explain = |error: crate::domain::Error| {
            error.code.because(format!("version {number} cannot serve, because {error}; activate or train another"))
        };
        Ok((Arc::new(predictor.map_err(explain)?), log_end))
    }
}
