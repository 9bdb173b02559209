//! Answers predictions from memory.

use std::io::{Seek, Write};
use std::sync::atomic::Ordering;
use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use memchr::memmem::Finder;
use serde::Deserialize;
use tempfile::SpooledTempFile;

use super::handle::Serving;
use super::upload::gather;
use super::{INLINE_BYTES, Pieces, Service};
use crate::domain::{Code, ColumnName, Document, Result, Warning, read_document, without_bom};
use crate::export::{json, json_string};
use crate::ingest::{Batch, Decimal, Format, Need, ReadOptions, Reading, Shape, StreamReader, read_json};

/// A reply up to this size needs no disk, which may be full.
const SPOOLED_FROM: usize = 8 << 20;
const MOST_HELD_BYTES: usize = 256 << 20;

/// Options that decide how a body is handled, before it is parsed.
static VERSION: LazyLock<Finder> = LazyLock::new(|| Finder::new("\"version\""));
static EXPLAIN: LazyLock<Finder> = LazyLock::new(|| Finder::new("\"explain\""));

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Options {
    #[serde(rename = "version")]
    _version: Option<u32>,
    probabilities: Option<bool>,
    explain: Option<bool>,
}

impl Document for Options {}

pub struct CsvOptions {
    pub version: Option<u32>,
    pub probabilities: bool,
    pub keep: Vec<ColumnName>,
    pub read: ReadOptions,
}

/// A complete reply, waiting in memory or in a file that has no name.
pub struct CsvPredictions {
    pub version: u32,
    pub warnings: Vec<Warning>,
    pub file: SpooledTempFile,
}

/// The version decides how the rows are read, so it is looked for first.
fn version_asked_for(body: &[u8]) -> Option<u32> {
    #[derive(Deserialize)]
    struct Choice {
        version: Option<u32>,
    }
    serde_json::from_slice::<Choice>(without_bom(body)).ok()?.version
}

impl Service {
    /// Returns the reply's JSON.
    pub async fn predict_json(&self, name: &str, body: Bytes, decimal: Option<Decimal>) -> Result<Vec<u8>> {
        let (handle, is_large) = (self.handle(name).await?, body.len() > INLINE_BYTES);
        let version = match VERSION.find(&body).map(|_| body.clone()) {
            Some(body) => self.compute(is_large, move || Ok(version_asked_for(&body))).await?,
            None => None,
        };
        let (serving, limits) = (self.serving(&handle, version).await?, self.config.limits);
        let is_heavy = serving.is_heavy(body.len()) || EXPLAIN.find(&body).is_some();
        self.compute(is_heavy, move || {
            let request = read_json(&body, "rows", serving.shape.clone(), limits, decimal)?;
            let options: Options =
                if request.options.is_empty() { Options::default() } else { read_document(request.options.into())? };
            let table = request.batch.strict()?.table;
            let predictions =
                serving.predictor.predict(&table, (options.explain == Some(true)).then_some(&*serving.definition))?;
            handle.predicted.fetch_add(table.rows() as u64, Ordering::Relaxed);
            let mut out = Vec::with_capacity(1024);
            out.extend_from_slice(b"{\"model\":");
            json_string(&serving.definition.name, &mut out);
            out.extend_from_slice(b",\"version\":");
            json(&serving.number, &mut out);
            out.extend_from_slice(b",\"warnings\":");
            json(&predictions.warnings, &mut out);
            out.extend_from_slice(b",\"predictions\":");
            serving.writer.json(&predictions, options.probabilities != Some(false), &mut out);
            out.push(b'}');
            Ok(out)
        })
        .await
    }

    pub async fn predict_csv(&self, name: &str, mut body: Pieces, options: CsvOptions) -> Result<CsvPredictions> {
        let handle = self.handle(name).await?;
        let serving = self.serving(&handle, options.version).await?;
        let file = tempfile::spooled_tempfile_in(SPOOLED_FROM, &self.config.scratch);
        let mut spool = Spool::new(serving, options, file, self)?;
        loop {
            let (piece, is_last) = gather(&mut body, None).await;
            let is_last = is_last?;
            spool = self.compute(true, move || spool.add(&piece, is_last).map(|()| spool)).await?;
            if is_last {
                handle.predicted.fetch_add(spool.rows, Ordering::Relaxed);
                spool.reply.file.rewind()?;
                return Ok(spool.reply);
            }
        }
    }
}

struct Spool {
    serving: Arc<Serving>,
    reader: StreamReader,
    /// The ids, which are echoed if the file has them, and then the columns asked for.
    kept: Vec<ColumnName>,
    probabilities: bool,
    has_header: bool,
    rows: u64,
    /// The rows of a sequence, which can only be put in order once they are all there.
    held: Batch,
    reply: CsvPredictions,
}

impl Spool {
    fn new(serving: Arc<Serving>, options: CsvOptions, file: SpooledTempFile, service: &Service) -> Result<Self> {
        let mut shape = Shape::clone(&serving.shape);
        let mut kept: indexmap::IndexSet<ColumnName> =
            serving.definition.declared(crate::domain::ColumnType::Id).cloned().collect();
        kept.iter().for_each(|id| shape.expect(id, Reading::Verbatim, Need::No));
        options.keep.iter().for_each(|name| shape.expect(name, Reading::Verbatim, Need::Always));
        kept.extend(options.keep);
        Ok(Self {
            reader: StreamReader::new(Format::Csv, options.read, Arc::new(shape), service.config.limits)?,
            kept: kept.into_iter().collect(),
            probabilities: options.probabilities,
            has_header: false,
            rows: 0,
            held: Batch::default(),
            reply: CsvPredictions { version: serving.number, warnings: Vec::new(), file },
            serving,
        })
    }

    fn add(&mut self, piece: &[u8], is_last: bool) -> Result<()> {
        let mut batch: Batch = self.reader.read(piece, is_last)?.strict()?;
        if self.serving.predictor.schema.series.is_some() {
            self.held.append(batch);
            if self.held.table.bytes() > MOST_HELD_BYTES {
                let message = format!(
                    "a sequence is predicted whole, and these rows take more than {MOST_HELD_BYTES} bytes; send fewer series at a time"
                );
                return Err(Code::LimitExceeded.because(message));
            }
            if !is_last {
                return Ok(());
            }
            batch = std::mem::take(&mut self.held);
        }
        let (writer, table, mut out) = (&self.serving.writer, &batch.table, Vec::new());
        if !self.has_header && (table.rows() > 0 || is_last) {
            self.kept.retain(|name| table.column(name).is_some());
            writer.csv_header(&self.kept, self.probabilities, &mut out);
            self.has_header = true;
        }
        let predictions = self.serving.predictor.predict(table, None).map_err(|error| batch.locate(error))?;
        writer.csv(&predictions, table, &self.kept, self.probabilities, &mut out);
        self.rows += table.rows() as u64;
        let blank = (batch.blank > 0).then(|| {
            Warning::new("blank_rows", "rows with no cell at all were skipped, and have no line in the reply")
        });
        for warning in predictions.warnings.into_iter().chain(blank) {
            if !self.reply.warnings.iter().any(|known| (&known.code, &known.column) == (&warning.code, &warning.column))
            {
                self.reply.warnings.push(warning);
            }
        }
        Ok(self.reply.file.write_all(&out)?)
    }
}
