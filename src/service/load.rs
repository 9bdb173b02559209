//! Reads a job's samples into one table, on the job's own threads.

use super::Service;
use super::threads::Threads;
use super::worker::Running;
use crate::domain::{Code, Result, Table};
use crate::math::parallel;
use crate::store::{Block, Claim, StoredModel, Unread};
use crate::train::Monitor;

/// What a cell costs: in the table, as a feature, and encoded for an engine.
const BYTES_PER_CELL: usize = 16;

#[derive(Default)]
pub struct Samples {
    pub table: Table,
    /// Those that came or changed at a given position or later.
    pub new_rows: Vec<u32>,
}

impl Samples {
    fn add(mut self, page: Vec<Unread>, expected: usize, new_from: i64) -> Result<Self> {
        let blocks: Vec<Block> = parallel::map(page, Unread::read).into_iter().collect::<Result<_>>()?;
        let rows = (self.table.rows() as u32..).zip(blocks.iter().flat_map(|block| &block.stamps));
        self.new_rows.extend(rows.filter(|(_, stamp)| stamp.position >= new_from).map(|(row, _)| row));
        let tables: Vec<&Table> = blocks.iter().map(|block| &block.table).collect();
        self.table.extend(&tables, expected, |columns, fill| drop(parallel::map(columns, fill)));
        Ok(self)
    }
}

impl Service {
    pub(super) async fn load_samples(
        &self,
        model: &StoredModel,
        claim: &Claim,
        new_from: i64,
        running: &Running,
        threads: &Threads,
    ) -> Result<Samples> {
        let (expected, limits) = (model.sample_count as usize, self.config.limits);
        limits.check_job_bytes(expected.saturating_mul(model.column_names.len() + 2).saturating_mul(BYTES_PER_CELL))?;
        let mut scan = self.store.scan_samples(model.id, &model.definition.ids(), claim.log_end).await?;
        let (mut samples, mut page) = (Samples::default(), scan.next_page().await?);
        while !page.is_empty() {
            if running.is_canceled() {
                return Err(Code::Canceled.because("the job was canceled"));
            }
            let added = threads.run(move || samples.add(page, expected, new_from));
            (samples, page) = tokio::try_join!(added, scan.next_page())?;
            limits.check_job_bytes(samples.table.bytes())?;
        }
        Ok(samples)
    }
}
