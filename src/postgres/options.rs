//! Where the journal is, and how it is opened.

use std::time::Duration;

use sqlx::postgres::PgConnectOptions;
use sqlx::{ConnectOptions, PgPool};
use url::Url;

use super::connection::Source;
use super::sql::Schema;
use super::store::PostgresStore;
use crate::{Journal, JournalError, hide_secrets, store};

const DEFAULT_SCHEMA: &str = "resilience";

/// How to open a journal in PostgreSQL.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options {
    schema: Option<String>,
    is_existing: bool,
    journal: store::Options,
}

impl Options {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// The schema of the journal's table. By default it is the URL's `schema` parameter, or else `resilience`.
    pub fn schema(self, name: impl Into<String>) -> Self {
        Self { schema: Some(name.into()), ..self }
    }

    /// Refuses a schema that has no journal, instead of creating one.
    pub fn existing(self) -> Self {
        Self { is_existing: true, ..self }
    }

    /// See [`store::Options::lease`].
    pub fn lease(self, lease: Duration) -> Self {
        Self { journal: self.journal.lease(lease), ..self }
    }

    /// See [`store::Options::patience`].
    pub fn patience(self, patience: Duration) -> Self {
        Self { journal: self.journal.patience(patience), ..self }
    }

    /// Opens the journal with a connection and a thread of its own. Dropping its last clone waits
    /// until its runs are free for others.
    pub async fn connect(self, url: &str) -> Result<Journal, JournalError> {
        let (journal, url) = (self.journal, url.to_owned());
        journal.open_apart(async move { self.store(&url).await }).await
    }

    /// Opens the journal through the application's pool, of which it borrows one connection at a time.
    /// [`flush`](Journal::flush) it before the pool is closed or the runtime ends.
    pub async fn with_pool(self, pool: PgPool) -> Result<Journal, JournalError> {
        let schema = Schema::new(self.schema.as_deref().unwrap_or(DEFAULT_SCHEMA))?;
        let store = PostgresStore::open(Source::pool(pool), schema, !self.is_existing).await?;
        self.journal.open(store).await
    }

    /// The store alone, to be wrapped and passed to [`store::Options::open`].
    pub async fn store(self, url: &str) -> Result<PostgresStore, JournalError> {
        let (options, named) = parse(url).map_err(|why| {
            JournalError::new(format_args!("the PostgreSQL URL is invalid: {}", hide_secrets(&why)))
        })?;
        let schema = Schema::new(self.schema.or(named).as_deref().unwrap_or(DEFAULT_SCHEMA))?;
        PostgresStore::open(Source::own(options), schema, !self.is_existing).await
    }
}

/// Returns the schema too, if the URL names one. No error quotes the URL, since it may hold a password.
fn parse(url: &str) -> Result<(PgConnectOptions, Option<String>), String> {
    let mut url = Url::parse(url.trim()).map_err(|error| error.to_string())?;
    if !matches!(url.scheme(), "postgres" | "postgresql") {
        return Err("it has to begin with `postgres://`".to_owned());
    }
    let (mut schemas, others): (Vec<_>, Vec<_>) =
        url.query_pairs().into_owned().partition(|(name, _)| name == "schema");
    url.query_pairs_mut().clear().extend_pairs(others);
    let options = PgConnectOptions::from_url(&url).map_err(|error| error.to_string())?;
    Ok((options, schemas.pop().map(|(_, name)| name)))
}
