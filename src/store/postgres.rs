//! Opens a PostgreSQL database, and does what only PostgreSQL needs.

use std::time::Duration;

use futures_util::stream::{BoxStream, StreamExt, unfold};
use sqlx::ConnectOptions;
use sqlx::any::{AnyConnectOptions, AnyPoolOptions};
use sqlx::migrate::Migrator;
use sqlx::postgres::PgListener;

use super::{Dialect, Store, migration_failed};
use crate::domain::Result;

static MIGRATIONS: Migrator = sqlx::migrate!("migrations/postgres");

/// An instance that hangs in a transaction must not keep a model locked. A server that is set to
/// acknowledge commits before they are on disk must not do so for ours; a stricter setting stays.
const SESSION: &str = "SET idle_in_transaction_session_timeout = '20s'; SET client_min_messages = warning;
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";
/// How long a request waits for a connection before it gets 503.
const PATIENCE: Duration = Duration::from_secs(3);

/// What another instance, or this one, has changed.
#[derive(Clone, Copy, PartialEq)]
pub enum Change {
    Jobs,
    Models,
    /// Notices may have been missed.
    Unknown,
}

impl Store {
    pub async fn open_postgres(url: &str) -> Result<Self> {
        sqlx::any::install_default_drivers();
        let options = url.parse::<AnyConnectOptions>()?.disable_statement_logging();
        // Unlike a pool, a lone connection says why it failed.
        MIGRATIONS.run(&mut options.connect().await?).await.map_err(migration_failed)?;
        let pool = || {
            let pool = AnyPoolOptions::new().max_connections(5).acquire_timeout(PATIENCE);
            pool.after_connect(|connection, _| {
                Box::pin(async move { sqlx::raw_sql(SESSION).execute(connection).await.map(drop) })
            })
            .connect_lazy_with(options.clone())
        };
        Ok(Self { writer: pool(), readers: pool(), dialect: Dialect::Postgres(url.into()) })
    }

    /// Changes as they are committed. It never ends, and connects again whenever it has to.
    pub fn changes(&self) -> BoxStream<'static, Change> {
        let Dialect::Postgres(url) = self.dialect.clone() else { return futures_util::stream::pending().boxed() };
        let next = move |listener: Option<PgListener>| {
            let url = url.clone();
            async move {
                let Some(mut listener) = listener else {
                    let listener = listen(&url).await.ok();
                    tokio::time::sleep(Duration::from_millis(if listener.is_some() { 0 } else { 500 })).await;
                    return Some((Change::Unknown, listener));
                };
                Some(match listener.try_recv().await {
                    Ok(Some(notice)) => {
                        (if notice.payload() == "jobs" { Change::Jobs } else { Change::Models }, Some(listener))
                    }
                    _ => (Change::Unknown, None),
                })
            }
        };
        unfold(None, next).boxed()
    }
}

async fn listen(url: &str) -> sqlx::Result<PgListener> {
    let mut listener =
        PgListener::connect_with(&sqlx::postgres::PgPoolOptions::new().acquire_timeout(PATIENCE).connect_lazy(url)?)
            .await?;
    listener.eager_reconnect(false);
    listener.listen("learnd").await?;
    Ok(listener)
}
