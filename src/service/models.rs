//! Creates, reads, changes and deletes models.

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::Value;
use serde_with::skip_serializing_none;
use utoipa::ToSchema;

use super::{Page, PageQuery, Service, lock};
use crate::domain::policy::{Control, Retention, Retrain};
use crate::domain::time::rfc3339;
use crate::domain::{Code, ColumnName, ColumnSettings, Definition, Error, Plan, Result, Sequence, read_document};
use crate::store::StoredModel;

/// A model's definition, and how it stands.
#[skip_serializing_none]
#[derive(Serialize, ToSchema)]
pub struct Model {
    pub name: String,
    #[schema(value_type = Vec<String>)]
    pub targets: Vec<ColumnName>,
    #[schema(value_type = std::collections::HashMap<String, ColumnSettings>)]
    pub columns: IndexMap<ColumnName, ColumnSettings>,
    pub time_column: Option<String>,
    pub group_column: Option<String>,
    pub sequence: Option<Sequence>,
    pub plan: Option<Plan>,
    pub online: Option<bool>,
    pub paused: Option<bool>,
    pub control: Option<Control>,
    pub retrain: Option<Retrain>,
    pub retention: Option<Retention>,
    pub sample_count: u64,
    /// Absent until a version is activated.
    pub active_version: Option<u32>,
    /// Samples inserted or changed since the newest version's job was created.
    pub samples_since_training: u64,
    pub created_at: String,
}

impl From<StoredModel> for Model {
    fn from(stored: StoredModel) -> Self {
        let Definition {
            name,
            targets,
            columns,
            time_column,
            group_column,
            sequence,
            plan,
            online,
            paused,
            control,
            retrain,
            retention,
        } = stored.definition;
        Self {
            name,
            targets,
            columns,
            time_column: time_column.map(String::from),
            group_column: group_column.map(String::from),
            sequence,
            plan,
            online,
            paused,
            control,
            retrain,
            retention,
            sample_count: stored.sample_count,
            active_version: stored.active_version,
            samples_since_training: (stored.log_end - stored.trained_end) as u64,
            created_at: rfc3339(stored.created_at),
        }
    }
}

impl Service {
    pub async fn create_model(&self, definition: Definition) -> Result<Model> {
        self.config.limits.check_columns(definition.targets.len().max(definition.columns.len()))?;
        self.detached(|service| async move {
            let model = service.store.create_model(&definition).await?;
            // Another instance may have deleted a model of this name a moment ago.
            if service.store.is_shared() {
                service.follow_models().await?;
            }
            Ok(model.into())
        })
        .await
    }

    pub async fn list_models(&self, query: PageQuery) -> Result<Page<Model>> {
        let after = query.cursor.as_deref().unwrap_or_default().replace('\0', "");
        let models = self.store.models_after(&after, query.fetched()?).await?;
        query.page(models.into_iter().map(Model::from).collect(), |model| model.name.clone())
    }

    pub async fn get_model(&self, name: &str) -> Result<Model> {
        Ok(self.store.model(self.handle(name).await?.id).await?.into())
    }

    /// Applies a JSON merge patch to the definition.
    pub async fn update_model(&self, name: &str, patch: Value) -> Result<Model> {
        let handle = self.handle(name).await?;
        self.detached(|service| async move {
            let mut writer = handle.writer.lock().await;
            service.refresh(&handle, None).await?;
            let stored = service.store.model(handle.id).await?;
            let definition = patched(&stored.definition, patch)?;
            service.config.limits.check_columns(definition.columns.len())?;
            if definition.ids() != stored.definition.ids() && stored.sample_count > 0 {
                return Err(Code::IdColumnsFixed
                    .because("the id columns cannot change while samples are stored; export and erase them first"));
            }
            let (own, limits) = (definition.clone(), service.config.limits);
            service.revise(&handle, &mut writer, &definition, move |live| live.redefine(&own, &limits)).await?;
            Ok(StoredModel { definition, ..stored }.into())
        })
        .await
    }

    pub async fn delete_model(&self, name: &str) -> Result<()> {
        let handle = self.handle(name).await?;
        self.detached(|service| async move {
            let _changing = service.handles.changing.lock().await;
            service.freeing(|| service.store.delete_model(handle.id)).await?;
            service.handles.remove(&handle);
            lock(&service.running)
                .values()
                .filter(|running| running.model == handle.id)
                .for_each(|running| running.cancel());
            service.jobs_changed.send_replace(());
            Ok(())
        })
        .await
    }
}

fn patched(old: &Definition, mut patch: Value) -> Result<Definition> {
    // A patch must find a column whatever the case of its name.
    if let Some(columns) = patch.get_mut("columns").and_then(Value::as_object_mut) {
        let spell = |name: String| {
            old.columns.get_key_value(&ColumnName::new(&name)).map_or(name, |(known, _)| known.to_string())
        };
        *columns = std::mem::take(columns).into_iter().map(|(name, settings)| (spell(name), settings)).collect();
    }
    let mut document = serde_json::to_value(old).map_err(Error::internal)?;
    json_patch::merge(&mut document, &patch);
    let new: Definition = read_document(document)?;
    if new.name != old.name || new.targets != old.targets {
        return Err(Code::InvalidDefinition.because("`name` and `targets` cannot change; create another model"));
    }
    Ok(new)
}
