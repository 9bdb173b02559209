//! Sizes past which input is refused. Each is a setting of the server.

use super::{Code, Error};

#[derive(Clone, Copy, Debug, clap::Args)]
#[command(next_help_heading = "Limits")]
pub struct Limits {
    /// Largest JSON body, in bytes after decompression
    #[arg(long, env = "LEARND_MAX_BODY_BYTES", default_value_t = Self::DEFAULT.max_body_bytes)]
    pub max_body_bytes: usize,
    /// Longest CSV record or NDJSON line, in bytes
    #[arg(long, env = "LEARND_MAX_LINE_BYTES", default_value_t = Self::DEFAULT.max_line_bytes)]
    pub max_line_bytes: usize,
    /// Most columns in a model
    #[arg(long, env = "LEARND_MAX_COLUMNS", default_value_t = Self::DEFAULT.max_columns)]
    pub max_columns: usize,
    /// Most classes of a target
    #[arg(long, env = "LEARND_MAX_CLASSES", default_value_t = Self::DEFAULT.max_classes)]
    pub max_classes: usize,
    /// Most parameters in a version
    #[arg(long, env = "LEARND_MAX_PARAMETERS", default_value_t = Self::DEFAULT.max_parameters)]
    pub max_parameters: usize,
    /// Most memory that a job is estimated to need, in bytes [default: what the process may use]
    #[arg(long, env = "LEARND_MAX_JOB_BYTES")]
    pub max_job_bytes: Option<usize>,
}

impl Limits {
    pub const DEFAULT: Self = Self {
        max_body_bytes: 32 << 20,
        max_line_bytes: 1 << 20,
        max_columns: 4096,
        max_classes: 1000,
        max_parameters: 50_000_000,
        max_job_bytes: None,
    };

    pub fn check_columns(&self, count: usize) -> Result<(), Error> {
        check(count, self.max_columns, "columns", "--max-columns")
    }

    pub fn check_parameters(&self, count: usize) -> Result<(), Error> {
        check(count, self.max_parameters, "parameters", "--max-parameters")
    }

    pub fn check_job_bytes(&self, bytes: usize) -> Result<(), Error> {
        let limit = self.max_job_bytes.unwrap_or(usize::MAX);
        check(bytes, limit, "bytes of estimated memory", "--max-job-bytes")
    }

    pub fn line_too_long(&self, line: u64) -> Error {
        let limit = self.max_line_bytes;
        Code::LineTooLong
            .because(format!("longer than {limit} bytes (--max-line-bytes); check for a quote that is never closed"))
            .at_line(line)
    }
}

fn check(count: usize, limit: usize, what: &str, flag: &str) -> Result<(), Error> {
    if count <= limit {
        return Ok(());
    }
    Err(Code::LimitExceeded.because(format!("{count} {what} are past the limit of {limit} ({flag})")))
}
