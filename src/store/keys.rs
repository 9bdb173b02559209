//! Samples with ids: finds the stored ones, and turns repeated keys into updates.

use foldhash::{HashMap, HashSet};
use sqlx::{AnyConnection, AssertSqlSafe};

use super::log::{self, PLACED};
use super::{Block, Destination, Mark, Stamp};
use crate::domain::{Result, Table};

/// Cuts items into chunks of a few sizes, so that few statements need preparing.
fn chunks<T>(mut items: &[T]) -> impl Iterator<Item = &[T]> {
    std::iter::from_fn(move || items.split_off(..[128, 16, 1].into_iter().find(|&size| size <= items.len())?))
}

/// Every logged position of these keys.
pub async fn positions(db: &mut AnyConnection, model: i64, keys: &[Vec<u8>]) -> Result<Vec<(Vec<u8>, i64)>> {
    let mut found = Vec::new();
    for keys in chunks(keys) {
        let list: Vec<String> = (0..keys.len()).map(|key| format!("${}", key + 2)).collect();
        let sql = format!(
            "SELECT sample_key, log_position FROM sample_keys WHERE model_id = $1 AND sample_key IN ({})",
            list.join(",")
        );
        let query =
            keys.iter().fold(sqlx::query_as(AssertSqlSafe(sql)).bind(model), |query, key| query.bind(key.as_slice()));
        found.extend(query.fetch_all(&mut *db).await?);
    }
    Ok(found)
}

async fn insert(db: &mut AnyConnection, model: i64, keys: &[(&[u8], i64)]) -> Result<()> {
    for keys in chunks(keys) {
        let list: Vec<String> = (0..keys.len()).map(|key| format!("($1,${},${})", 2 * key + 2, 2 * key + 3)).collect();
        let sql = format!("INSERT INTO sample_keys (model_id, sample_key, log_position) VALUES {}", list.join(","));
        let query = keys.iter().fold(sqlx::query(AssertSqlSafe(sql)).bind(model), |query, &(key, position)| {
            query.bind(key).bind(position)
        });
        query.execute(&mut *db).await?;
    }
    Ok(())
}

/// The stored samples that have one of these keys, as they are now.
async fn stored(db: &mut AnyConnection, model: i64, keys: &[Vec<u8>]) -> Result<Table> {
    let mut latest: HashMap<Vec<u8>, i64> = HashMap::default();
    for (key, position) in positions(db, model, keys).await? {
        latest.entry(key).and_modify(|known| *known = position.max(*known)).or_insert(position);
    }
    let mut wanted: Vec<i64> = latest.into_values().collect();
    wanted.sort_unstable();
    let (mut table, mut rest) = (Table::default(), wanted.as_slice());
    while let Some(&position) = rest.first() {
        let Some(entry) = log::entry_from(db, model, PLACED, position).await? else { break };
        table.append(&entry.unpack()?.filter(|stamp| rest.binary_search(&stamp.position).is_ok()).table);
        rest = &rest[rest.partition_point(|&position| position < entry.end_position)..];
    }
    Ok(table)
}

/// Returns what has to be logged for the block's rows, from its first position on, and whether each row was new.
/// The keys of the logged rows are recorded.
pub async fn resolve(db: &mut AnyConnection, to: Destination<'_>, block: Block) -> Result<(Block, Vec<bool>)> {
    let Some(start) = block.stamps.first().map(|stamp| stamp.position).filter(|_| !to.ids.is_empty()) else {
        let are_new = vec![true; block.stamps.len()];
        return Ok((block, are_new));
    };
    let keys: Vec<Vec<u8>> = block.table.keys(to.ids).collect();
    let mut current = stored(db, to.model, &keys).await?;
    if current.rows() == 0 && keys.iter().collect::<HashSet<_>>().len() == keys.len() {
        insert(db, to.model, &keys.iter().map(Vec::as_slice).zip(start..).collect::<Vec<_>>()).await?;
        return Ok((block, vec![true; keys.len()]));
    }
    let mut rows: HashMap<Vec<u8>, usize> = current.keys(to.ids).zip(0..).collect();
    let (mut logged, mut logged_keys, mut are_new) = (Block::default(), Vec::new(), Vec::new());
    for (row, (key, stamp)) in keys.iter().zip(&block.stamps).enumerate() {
        are_new.push(!rows.contains_key(key));
        let (own, mark) = match rows.get(key) {
            None => (*rows.entry(key.clone()).or_insert(current.push_row(&block.table, row)), stamp.mark),
            Some(&own) if current.update_row(own, &block.table, row) => (own, Mark::Update),
            Some(_) => continue,
        };
        let position = start + logged.table.push_row(&current, own) as i64;
        logged.stamps.push(Stamp { position, mark, ..*stamp });
        logged_keys.push((key.as_slice(), position));
    }
    insert(db, to.model, &logged_keys).await?;
    Ok((logged, are_new))
}
