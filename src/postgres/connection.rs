//! The one connection that a journal uses, and where it comes from.

use std::sync::Arc;
use std::time::Duration;

use sqlx::pool::PoolConnection;
use sqlx::postgres::{PgConnectOptions, PgRow};
use sqlx::{AssertSqlSafe, ConnectOptions, PgConnection, PgPool, Postgres, raw_sql};
use tokio::sync::Mutex;
use tokio::time::sleep;

/// How long a pool's connection is kept. sqlx pings one that it lends or gets back, which would
/// triple the round trips.
const LOAN: Duration = Duration::from_millis(50);

pub(super) enum Source {
    Own(Box<PgConnectOptions>, Mutex<Option<PgConnection>>),
    Pool(PgPool, Arc<Mutex<Option<PoolConnection<Postgres>>>>),
}

/// Closes a connection whose query failed or was dropped. The pool would wait for its answer.
struct InUse(Option<PoolConnection<Postgres>>);

impl Source {
    pub(super) fn own(options: PgConnectOptions) -> Self {
        // The statements hold what the journal holds, and PgBouncer refuses `extra_float_digits`.
        let options = options.disable_statement_logging().extra_float_digits(None);
        Self::Own(Box::new(options), Mutex::default())
    }

    pub(super) fn pool(pool: PgPool) -> Self {
        Self::Pool(pool, Arc::default())
    }

    pub(super) async fn query(&self, sql: String) -> sqlx::Result<Vec<PgRow>> {
        match self {
            Self::Own(options, kept) => {
                let mut kept = kept.lock().await;
                let mut connection = match kept.take() {
                    Some(connection) => connection,
                    None => options.connect().await?,
                };
                let rows = fetch(&mut connection, sql).await?;
                *kept = Some(connection);
                Ok(rows)
            }
            Self::Pool(pool, loan) => {
                let mut kept = loan.lock().await;
                let mut in_use = InUse(kept.take());
                let connection = match &mut in_use.0 {
                    Some(connection) => connection,
                    none => {
                        let connection = none.insert(pool.acquire().await?);
                        tokio::spawn(give_back(Arc::clone(loan)));
                        connection
                    }
                };
                let rows = fetch(connection, sql).await?;
                *kept = in_use.0.take();
                Ok(rows)
            }
        }
    }
}

async fn fetch(connection: &mut PgConnection, sql: String) -> sqlx::Result<Vec<PgRow>> {
    raw_sql(AssertSqlSafe(sql)).fetch_all(connection).await
}

async fn give_back(loan: Arc<Mutex<Option<PoolConnection<Postgres>>>>) {
    sleep(LOAN).await;
    loan.lock().await.take();
}

impl Drop for InUse {
    fn drop(&mut self) {
        drop(self.0.take().map(PoolConnection::detach));
    }
}
