//! Exports, describes and erases a model's samples.

use std::sync::atomic::Ordering;

use futures_util::stream::{self, StreamExt};
use indexmap::IndexMap;
use serde::Serialize;
use utoipa::ToSchema;

use super::handle::View;
use super::{Pieces, Service};
use crate::domain::{Cell, Code, Column, ColumnName, Result, Table, excerpt};
use crate::encode::{ColumnProfile, Tally, profiles};
use crate::export::{csv_header, csv_rows, ndjson_rows};
use crate::ingest::Format;
use crate::store::{Scan, StoredModel};

#[derive(Serialize, ToSchema)]
pub struct Erased {
    pub deleted: u64,
    /// The samples that are left.
    pub sample_count: u64,
}

/// For each id column that is named, the values to erase.
type Wanted = IndexMap<ColumnName, Vec<String>>;

impl Service {
    async fn scan(&self, name: &str) -> Result<(StoredModel, Scan)> {
        let model = self.store.model(self.handle(name).await?.id).await?;
        let scan = self.store.scan_samples(model.id, &model.definition.ids(), model.log_end).await?;
        Ok((model, scan))
    }

    pub async fn export_samples(&self, name: &str, format: Format) -> Result<Pieces> {
        let (model, scan) = self.scan(name).await?;
        let names: std::sync::Arc<[ColumnName]> =
            if model.column_names.is_empty() { model.definition.targets } else { model.column_names }.into();
        let header = (format == Format::Csv).then(|| Ok(csv_header(&names).into()));
        let write = if format == Format::Csv { csv_rows } else { ndjson_rows };
        let rows = stream::try_unfold((self.clone(), scan, names), move |(service, mut scan, names)| async move {
            let Some(block) = scan.next().await? else { return Ok(None) };
            let columns = names.clone();
            let text = service.compute(block.table.rows() > 100, move || Ok(write(&columns, &block.table))).await?;
            Ok(Some((text.into(), (service, scan, names))))
        });
        Ok(stream::iter(header).chain(rows).boxed())
    }

    pub async fn describe_columns(&self, name: &str) -> Result<Vec<ColumnProfile>> {
        let (model, mut scan) = self.scan(name).await?;
        let definition = &model.definition;
        let tally = |name| {
            (ColumnName::clone(name), Tally::new(name, definition.settings(name), definition.targets.contains(name)))
        };
        let mut tallies: IndexMap<_, _> = model.column_names.iter().chain(definition.names()).map(tally).collect();
        let mut rows = 0;
        while let Some(block) = scan.next().await? {
            rows += block.table.rows();
            let is_heavy = block.table.rows() > 100;
            let add = move || {
                block
                    .table
                    .columns()
                    .for_each(|column| tallies.get_mut(&column.name).into_iter().for_each(|tally| tally.add(column)));
                Ok(tallies)
            };
            tallies = self.compute(is_heavy, add).await?;
        }
        self.compute(true, move || {
            Ok(profiles(&tallies.into_values().collect::<Vec<_>>(), rows, &model.definition, &model.pinned_types))
        })
        .await
    }

    /// Erases the samples whose id columns have the values in `filter`, or all if it is empty.
    pub async fn erase_samples(&self, name: &str, filter: Vec<(String, String)>) -> Result<Erased> {
        let (handle, name) = (self.handle(name).await?, name.to_owned());
        self.detached(|service| async move {
            let mut writer = service.freeing(|| service.writer(&handle)).await?;
            let view = handle.view.load_full();
            let keys = if filter.is_empty() {
                None
            } else {
                Some(service.keys_of(&name, &view.ids, &wanted(&view, filter)?).await?)
            };
            if view.definition.is_online() {
                let keys = keys.clone();
                service.revise(&handle, &mut writer, &view.definition, move |live| live.purge(keys.as_deref())).await?;
            }
            let (deleted, sample_count) = match keys {
                None => (service.freeing(|| service.store.erase_all(handle.id)).await?, 0),
                Some(keys) => service.freeing(|| service.store.erase(handle.id, &keys)).await?,
            };
            handle.is_untidy.store(true, Ordering::Relaxed);
            service.refresh(&handle, None).await?;
            Ok(Erased { deleted, sample_count })
        })
        .await
    }

    async fn keys_of(&self, name: &str, ids: &[ColumnName], wanted: &Wanted) -> Result<Vec<Vec<u8>>> {
        let rows = wanted.values().map(Vec::len).max().unwrap_or(0);
        if wanted.len() == ids.len() && (ids.len() == 1 || rows == 1) {
            let columns = wanted
                .iter()
                .map(|(id, values)| Column::from_cells(id.clone(), values.iter().map(|value| Cell::verbatim(value))));
            return Ok(Table::new(columns, rows).keys(ids).collect());
        }
        // Part of a key cannot be looked up.
        let (mut scan, mut keys) = (self.scan(name).await?.1, Vec::new());
        while let Some(block) = scan.next().await? {
            let matches = |&row: &usize| {
                wanted
                    .iter()
                    .all(|(id, values)| values.iter().any(|value| Cell::verbatim(value) == block.table.cell(id, row)))
            };
            keys.extend(block.table.select((0..block.table.rows()).filter(matches)).keys(ids));
        }
        Ok(keys)
    }
}

fn wanted(view: &View, filter: Vec<(String, String)>) -> Result<Wanted> {
    let mut wanted = Wanted::new();
    for (name, value) in filter {
        let only = view.ids.first().filter(|_| view.ids.len() == 1 && name == "id");
        let Some(id) = view.ids.iter().find(|&id| *id == ColumnName::new(&name)).or(only) else {
            let ids: Vec<String> = view.ids.iter().map(|id| format!("`{id}`")).collect();
            let known =
                if ids.is_empty() { "the model has none".into() } else { format!("they are {}", ids.join(", ")) };
            return Err(Code::InvalidRequest
                .because(format!("`{}` is not an id column, and nothing was erased; {known}", excerpt(name))));
        };
        wanted.entry(id.clone()).or_default().push(value);
    }
    Ok(wanted)
}
