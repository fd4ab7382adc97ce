//! Errors of real databases, through sqlx.

use std::time::Duration;

use resilience::{Signal, ToolError};
use sqlx::postgres::PgConnectOptions;
use sqlx::sqlite::{SqliteConnectOptions, SqlitePoolOptions};
use sqlx::{Connection, Executor, PgConnection, SqliteConnection};

#[track_caller]
fn expect<T>(result: sqlx::Result<T>, signal: Signal) -> ToolError {
    let error = ToolError::from(result.err().expect("the statement fails"));
    assert_eq!(error.signal(), signal, "{error}");
    error
}

#[tokio::test]
async fn a_model_reads_what_is_wrong_with_its_sql() -> Result<(), ToolError> {
    let mut db = SqliteConnection::connect("sqlite::memory:").await?;
    db.execute("CREATE TABLE users (id INTEGER PRIMARY KEY, age CHECK (age > 0))").await?;
    db.execute("INSERT INTO users VALUES (1, 30)").await?;

    for (sql, signal, mention) in [
        ("SELEC 1", Signal::InvalidInput, "syntax error"),
        ("SELECT nmae FROM users", Signal::InvalidInput, "no such column: nmae"),
        ("SELECT * FROM user", Signal::InvalidInput, "no such table: user"),
        ("INSERT INTO users VALUES (1, 5)", Signal::Rejected, "UNIQUE"),
        ("INSERT INTO users VALUES (2, -5)", Signal::Rejected, "CHECK"),
    ] {
        let error = expect(db.execute(sql).await, signal);
        assert!(error.feedback().contains(mention) && error.proves_refusal(), "{error:?}");
    }

    let absent = db.fetch_one("SELECT * FROM users WHERE id = 9").await;
    assert!(format!("{:?}", expect(absent, Signal::NotFound)).contains("ending: Answered"));
    let inserted = sqlx::query_scalar::<_, String>("INSERT INTO users VALUES (3, 3) RETURNING id");
    assert!(!expect(inserted.fetch_one(&mut db).await, Signal::Unknown).proves_refusal());
    Ok(())
}

#[tokio::test]
async fn a_locked_database_is_retried() -> Result<(), ToolError> {
    let directory = tempfile::tempdir()?;
    let options = SqliteConnectOptions::new().filename(directory.path().join("shop.db"));
    expect(SqliteConnection::connect_with(&options).await, Signal::Auth);

    let options = options.create_if_missing(true).busy_timeout(Duration::ZERO);
    let mut holder = SqliteConnection::connect_with(&options).await?;
    let mut waiter = SqliteConnection::connect_with(&options).await?;
    holder.execute("CREATE TABLE t (x); BEGIN IMMEDIATE").await?;

    let error = expect(waiter.execute("INSERT INTO t VALUES (1)").await, Signal::Transient);
    assert!(error.is_retryable() && error.proves_refusal());
    assert!(!error.feedback().contains("locked"));
    Ok(())
}

#[tokio::test]
async fn an_exhausted_pool_ran_nothing() -> Result<(), ToolError> {
    let options = SqlitePoolOptions::new().max_connections(1);
    let pool = options.connect("sqlite::memory:").await?;
    let _held = pool.acquire().await?;
    tokio::time::pause();
    assert!(expect(pool.acquire().await, Signal::Transient).proves_refusal());
    Ok(())
}

#[tokio::test]
#[ignore = "needs POSTGRES_URL: a scratch server that checks passwords"]
async fn postgres() -> Result<(), ToolError> {
    let options: PgConnectOptions = std::env::var("POSTGRES_URL").expect("a URL").parse()?;
    expect(PgConnection::connect_with(&options.clone().password("wrong")).await, Signal::Auth);
    expect(PgConnection::connect_with(&options.clone().database("absent")).await, Signal::Auth);

    let mut a = PgConnection::connect_with(&options).await?;
    let mut b = PgConnection::connect_with(&options).await?;
    a.execute("CREATE TEMPORARY TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)").await?;
    for (sql, signal, mention) in [
        ("SELEC 1", Signal::InvalidInput, "syntax error"),
        ("SELECT nmae FROM t", Signal::InvalidInput, r#"column "nmae" does not exist"#),
        ("SELECT 'x'::int", Signal::InvalidInput, "invalid input syntax"),
        ("INSERT INTO t VALUES (1)", Signal::Rejected, "duplicate key"),
        ("SET LOCAL statement_timeout = 10; SELECT pg_sleep(5)", Signal::Timeout, "timed out"),
    ] {
        let error = expect(a.execute(sql).await, signal);
        assert!(error.feedback().contains(mention) && error.proves_refusal(), "{error:?}");
    }

    a.execute("BEGIN; SELECT pg_advisory_xact_lock(1)").await?;
    b.execute("BEGIN; SELECT pg_advisory_xact_lock(2)").await?;
    let (first, second) = tokio::join!(
        a.execute("SELECT pg_advisory_xact_lock(2)"),
        b.execute("SELECT pg_advisory_xact_lock(1)"),
    );
    assert!(expect(first.and(second), Signal::Transient).proves_refusal());

    a.execute("ROLLBACK").await?;
    let killed = a.execute("SELECT pg_terminate_backend(pg_backend_pid())").await;
    assert!(!expect(killed, Signal::Transient).proves_refusal());
    Ok(())
}
