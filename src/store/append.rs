//! Appends small uploads to the log, several in one transaction.

use sqlx::AnyConnection;

use super::log::{self, PLACED};
use super::{Block, ControlState, Mark, Receipt, Store, from_json, keys, model_was_deleted, to_json};
use crate::domain::{ColumnName, Result, Table, UploadSummary};

/// The model that rows are for. Only one write to a model's log may be under way at a time.
#[derive(Clone, Copy)]
pub struct Destination<'a> {
    pub model: i64,
    pub ids: &'a [ColumnName],
    /// The rows' columns that the model may not know yet.
    pub new_columns: &'a [ColumnName],
}

pub struct Append {
    pub table: Table,
    pub mark: Mark,
    /// What the upload did before these rows. They are counted into it.
    pub summary: UploadSummary,
    pub receipt: Option<Receipt>,
    /// The state that an observation leaves.
    pub control: Option<ControlState>,
}

pub struct Appended {
    pub summaries: Vec<UploadSummary>,
    pub logged: Block,
}

impl Store {
    pub async fn append(&self, to: Destination<'_>, appends: Vec<Append>) -> Result<Appended> {
        let rows: i64 = appends.iter().map(|append| append.table.rows() as i64).sum();
        let is_plain = |append: &Append| append.receipt.is_none() && append.control.is_none();
        if rows > 0 && to.ids.is_empty() && to.new_columns.is_empty() && appends.iter().all(is_plain) {
            return self.append_plainly(to.model, appends).await;
        }
        let mut tx = self.begin().await?;
        // Rows are mostly all new, so one statement both finds their place and takes it.
        let (end, count) = advance(&mut tx, to, rows, rows).await?;
        let (mut block, mut uploads) = (Block::default(), Vec::new());
        for Append { table, mark, summary, receipt, control } in appends {
            if let Some(control) = control {
                control.save(&mut tx, to.model).await?;
            }
            uploads.push((table.rows(), summary, receipt));
            block.push(table, end - rows, mark);
        }
        let (logged, are_new) = keys::resolve(&mut tx, to, block).await?;
        let inserted = are_new.iter().filter(|&&is_new| is_new).count() as i64;
        if inserted < rows {
            advance(
                &mut tx,
                Destination { new_columns: &[], ..to },
                logged.stamps.len() as i64 - rows,
                inserted - rows,
            )
            .await?;
        }
        if let Some(packed) = logged.pack() {
            log::insert(&mut tx, to.model, PLACED, packed).await?;
        }
        let (mut summaries, mut are_new, mut count) = (Vec::new(), are_new.into_iter(), (count - rows) as u64);
        for (rows, mut summary, receipt) in uploads {
            let inserted = are_new.by_ref().take(rows).filter(|&is_new| is_new).count() as u64;
            count += inserted;
            summary.inserted += inserted;
            summary.updated += rows as u64 - inserted;
            summary.sample_count = count;
            if let Some(receipt) = receipt {
                receipt.save(&mut tx, to.model, &summary).await?;
            }
            summaries.push(summary);
        }
        tx.commit().await?;
        Ok(Appended { summaries, logged })
    }
}

/// Moves the end of the log and records new columns. Returns the new end and the new count of samples.
pub(super) async fn advance(
    db: &mut AnyConnection,
    to: Destination<'_>,
    rows: i64,
    samples: i64,
) -> Result<(i64, i64)> {
    let sql = "UPDATE models SET log_end = log_end + $2, sample_count = sample_count + $3 WHERE id = $1
        RETURNING log_end, sample_count";
    let totals = sqlx::query_as(sql).bind(to.model).bind(rows).bind(samples).fetch_optional(&mut *db).await?;
    let totals = totals.ok_or_else(model_was_deleted)?;
    if !to.new_columns.is_empty() {
        let known: String = sqlx::query_scalar("SELECT column_names FROM models WHERE id = $1")
            .bind(to.model)
            .fetch_one(&mut *db)
            .await?;
        let mut names: indexmap::IndexSet<ColumnName> = from_json(&known)?;
        names.extend(to.new_columns.iter().cloned());
        sqlx::query("UPDATE models SET column_names = $2 WHERE id = $1")
            .bind(to.model)
            .bind(to_json(&names))
            .execute(db)
            .await?;
    }
    Ok(totals)
}
