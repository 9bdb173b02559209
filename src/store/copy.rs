//! Copies a whole database into an empty PostgreSQL one.

use futures_util::TryStreamExt;
use sqlx::any::AnyRow;
use sqlx::{AnyConnection, AssertSqlSafe, Column, Row, ValueRef};

use super::Store;
use crate::domain::{Code, Result};

/// Each after those that it refers to, with how many of its rows go in one statement.
const TABLES: [(&str, usize); 9] = [
    ("models", 100),
    ("log", 1000),
    ("blocks", 16),
    ("sample_keys", 2000),
    ("receipts", 500),
    ("jobs", 200),
    ("versions", 1),
    ("checkpoints", 1),
    ("controls", 100),
];

impl Store {
    /// All or nothing. Returns each table's count of rows.
    pub async fn copy_to(&self, target: &Self) -> Result<Vec<(&'static str, usize)>> {
        self.recover_jobs(0).await?;
        self.sweep_staged(i64::MAX).await?;
        for model in self.model_states().await? {
            self.sweep_log(model.id).await?;
        }
        let (mut tx, mut counts) = (target.begin().await?, Vec::new());
        sqlx::raw_sql("SET LOCAL idle_in_transaction_session_timeout = 0; LOCK models").execute(&mut *tx).await?;
        if sqlx::query("SELECT id FROM models LIMIT 1").fetch_optional(&mut *tx).await?.is_some() {
            return Err(Code::ModelExists.because("the target database already holds models; give an empty one"));
        }
        for (table, size) in TABLES {
            let (mut chunks, mut count) =
                (sqlx::query(AssertSqlSafe(format!("SELECT * FROM {table}"))).fetch(&self.readers).try_chunks(size), 0);
            while let Some(rows) = chunks.try_next().await.map_err(|failure| failure.1)? {
                insert(&mut tx, table, &rows).await?;
                count += rows.len();
            }
            counts.push((table, count));
        }
        for table in ["models", "log", "jobs"] {
            let sql = format!(
                "SELECT setval(pg_get_serial_sequence('{table}', 'id'), COALESCE(MAX(id), 0) + 1, false) FROM {table}"
            );
            sqlx::query(AssertSqlSafe(sql)).execute(&mut *tx).await?;
        }
        tx.commit().await?;
        Ok(counts)
    }
}

async fn insert(db: &mut AnyConnection, table: &str, rows: &[AnyRow]) -> Result<()> {
    let names: Vec<&str> = rows[0].columns().iter().map(Column::name).collect();
    // A null is written out, since a bound one would need its type.
    let is_null = |row: &AnyRow, column: usize| row.try_get_raw(column).is_ok_and(|value| value.is_null());
    let mut numbers = 1..;
    let mut place =
        |row, column| if is_null(row, column) { "NULL".into() } else { format!("${}", numbers.next().unwrap_or(0)) };
    let tuples: Vec<String> = rows
        .iter()
        .map(|row| format!("({})", (0..names.len()).map(|column| place(row, column)).collect::<Vec<_>>().join(",")))
        .collect();
    let mut query =
        sqlx::query(AssertSqlSafe(format!("INSERT INTO {table} ({}) VALUES {}", names.join(","), tuples.join(","))));
    for (row, column) in rows
        .iter()
        .flat_map(|row| (0..names.len()).map(move |column| (row, column)))
        .filter(|&(row, column)| !is_null(row, column))
    {
        query = match (row.try_get::<i64, _>(column), row.try_get::<String, _>(column)) {
            (Ok(number), _) => query.bind(number),
            (_, Ok(text)) => query.bind(text),
            _ => query.bind(row.try_get::<Vec<u8>, _>(column)?),
        };
    }
    query.execute(db).await?;
    Ok(())
}
