//! Opens the SQLite database, and does what only SQLite needs.

use std::path::Path;

use sqlx::any::{AnyConnectOptions, AnyPoolOptions};
use sqlx::migrate::Migrator;
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{AnyPool, ConnectOptions, Connection};

use super::{Dialect, Store, migration_failed, too_new};
use crate::domain::{Code, Error, Result};

static MIGRATIONS: Migrator = sqlx::migrate!("migrations/sqlite");

/// `auto_vacuum` only takes effect before the first table, so it comes first. On macOS only
/// `fullfsync` reaches the disk.
const WRITER: &str = "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON; PRAGMA journal_size_limit = 16777216; PRAGMA secure_delete = FAST";
const READER: &str = "PRAGMA cache_size = -512";

#[derive(Clone, Copy, PartialEq)]
pub enum Shrunk {
    Fully,
    Partly,
    /// A reader, such as a backup, still needs the log.
    Blocked,
}

async fn connect(path: &Path, mode: &str, size: u32, pragmas: &'static str) -> Result<AnyPool> {
    // sqlx escapes everything in a path but the percent sign.
    let path = std::path::absolute(path)?.to_string_lossy().replace('%', "%25");
    let mut url = SqliteConnectOptions::new().filename(path).to_url_lossy();
    url.set_query(Some(mode));
    let options = AnyConnectOptions::from_url(&url)?.disable_statement_logging();
    // A pool would try a damaged file again and again, and then report only that its time was up.
    let mut probe = options.connect().await?;
    sqlx::raw_sql(pragmas).execute(&mut probe).await?;
    let pool =
        AnyPoolOptions::new().max_connections(size).test_before_acquire(false).max_lifetime(None).idle_timeout(None);
    let pool = pool.after_connect(move |connection, _| {
        Box::pin(async move { sqlx::raw_sql(pragmas).execute(connection).await.map(drop) })
    });
    let pool = pool.connect_with(options).await?;
    probe.close().await?;
    Ok(pool)
}

impl Store {
    /// Creates the file if need be, and brings it up to date.
    pub async fn open_sqlite(path: &Path) -> Result<Self> {
        sqlx::any::install_default_drivers();
        let writer = connect(path, "mode=rwc", 1, WRITER).await?;
        migrate(&writer, path).await?;
        Ok(Self { writer, readers: connect(path, "mode=ro", 4, READER).await?, dialect: Dialect::Sqlite })
    }

    /// Writes a consistent copy into an empty file, while others go on writing.
    pub async fn copy_into(&self, path: &Path) -> Result<()> {
        if self.is_shared() {
            return Err(
                Code::Unsupported.because("this server keeps its data in PostgreSQL; back that up with pg_dump")
            );
        }
        sqlx::query("VACUUM INTO $1").bind(path.to_string_lossy().into_owned()).execute(&self.readers).await?;
        Ok(())
    }

    /// Fails unless the file is a whole learnd database that this build can open. Returns how many models it has.
    pub async fn verify_sqlite(path: &Path) -> Result<i64> {
        sqlx::any::install_default_drivers();
        let check = async {
            let pool = connect(path, "mode=ro", 1, READER).await?;
            let verdict: String = sqlx::query_scalar("PRAGMA integrity_check(1)").fetch_one(&pool).await?;
            let counts = sqlx::query_as("SELECT (SELECT COUNT(*) FROM models), MAX(version) FROM _sqlx_migrations")
                .fetch_one(&pool)
                .await?;
            pool.close().await;
            Ok::<(String, (i64, i64)), Error>((verdict, counts))
        };
        let unsound = |cause: String| Code::Damaged.because("it is not a whole learnd database").caused_by(cause);
        match check.await.map_err(|error| unsound(error.cause.clone().unwrap_or_default()))? {
            (verdict, _) if verdict != "ok" => Err(unsound(verdict)),
            (_, (_, schema)) if !MIGRATIONS.version_exists(schema) => Err(too_new(schema)),
            (_, (models, _)) => Ok(models),
        }
    }

    /// Gives some free pages back to the file system, and empties the write-ahead log, deleted rows and all.
    pub async fn shrink(&self) -> Result<Shrunk> {
        let mut db = self.writer.acquire().await?;
        // The checkpoint waits for readers while every write waits for it, so it must give up soon.
        sqlx::raw_sql("PRAGMA incremental_vacuum(256); PRAGMA busy_timeout = 20").execute(&mut *db).await?;
        let is_blocked = sqlx::query_scalar::<_, i64>("PRAGMA wal_checkpoint(TRUNCATE)").fetch_one(&mut *db).await;
        sqlx::raw_sql("PRAGMA busy_timeout = 5000").execute(&mut *db).await?;
        let free: i64 = sqlx::query_scalar("PRAGMA freelist_count").fetch_one(&mut *db).await?;
        Ok(match (is_blocked?, free) {
            (0, 0) => Shrunk::Fully,
            (0, _) => Shrunk::Partly,
            _ => Shrunk::Blocked,
        })
    }
}

async fn migrate(writer: &AnyPool, path: &Path) -> Result<()> {
    let applied =
        sqlx::query_scalar::<_, Option<i64>>("SELECT MAX(version) FROM _sqlx_migrations").fetch_one(writer).await;
    if let Some(applied) =
        applied.ok().flatten().filter(|&applied| MIGRATIONS.iter().any(|known| known.version > applied))
    {
        let copy = path.with_extension(format!("schema-{applied}.db"));
        tracing::info!(copy = %copy.display(), "copying the database before its migration");
        // An earlier start may have been cut off halfway through this copy.
        tokio::fs::write(&copy, []).await?;
        sqlx::query("VACUUM INTO $1").bind(copy.to_string_lossy().into_owned()).execute(writer).await?;
    }
    MIGRATIONS.run(writer).await.map_err(migration_failed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn commits_are_synced_by_a_sqlite_without_the_checkpoint_race() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open_sqlite(&folder.path().join("odd name?#%20.db")).await.unwrap();
        assert!(folder.path().join("odd name?#%20.db").exists());
        let sql = "SELECT journal_mode, synchronous, auto_vacuum, sqlite_version()
            FROM pragma_journal_mode, pragma_synchronous, pragma_auto_vacuum";
        let (mode, synchronous, vacuum, version): (String, i64, i64, String) =
            sqlx::query_as(sql).fetch_one(&store.writer).await.unwrap();
        assert_eq!((mode.as_str(), synchronous, vacuum), ("wal", 2, 2));
        assert!(version.split('.').map(|part| part.parse().unwrap()).collect::<Vec<u32>>() >= vec![3, 51, 3]);
    }
}
