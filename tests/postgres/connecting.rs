//! Each way to reach the server.

use std::time::Duration;

use resilience::postgres::{self, Options};
use resilience::testing::{check_journal, check_store};
use resilience::{Id, Stop};
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{AssertSqlSafe, PgPool, raw_sql};
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout};

use crate::{Shop, call, connect, fresh, setting};

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a server"]
async fn the_store_conforms() {
    let url = fresh("POSTGRES_URL");
    check_store(async || Options::new().store(&url).await.unwrap()).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a server"]
async fn the_store_conforms_behind_a_pooler_in_transaction_mode() {
    let url = fresh("POSTGRES_POOLER_URL");
    check_store(async || Options::new().store(&url).await.unwrap()).await.unwrap();
}

#[tokio::test]
#[ignore = "needs a server"]
async fn the_applications_pool_serves_with_one_connection_and_odd_settings() {
    let options = setting("POSTGRES_URL").parse::<PgConnectOptions>().unwrap().options([
        ("default_transaction_isolation", "serializable"),
        ("standard_conforming_strings", "off"),
        ("synchronous_commit", "off"),
        ("search_path", "nowhere"),
    ]);
    let pools = [(); 2]
        .map(|()| PgPoolOptions::new().max_connections(1).connect_lazy_with(options.clone()));
    let options = Options::new().schema(Id::random().to_string());
    let open = async |pool: &PgPool| options.clone().with_pool(pool.clone()).await.unwrap();
    let journals = [open(&pools[0]).await, open(&pools[1]).await];
    check_journal(journals.clone()).await.unwrap();

    let _open = Shop::default().runner(journals[0].clone()).start().await.unwrap();
    raw_sql("SELECT 1").execute(&pools[0]).await.unwrap();
    timeout(Duration::from_secs(60), pools[0].close()).await.unwrap();
}

#[tokio::test]
#[ignore = "needs a server"]
async fn tls_checks_the_certificate() {
    let url = format!("{}&sslmode=verify-full", fresh("POSTGRES_URL"));
    let refusal = postgres::connect(&url).await.unwrap_err().to_string();
    assert!(refusal.contains("certificate"), "{refusal}");
    let journal = connect(&format!("{url}&sslrootcert={}", setting("POSTGRES_CERTIFICATE"))).await;
    call(&Shop::default().runner(journal).start().await.unwrap(), "charge", 1).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a server"]
async fn replicas_that_start_together_create_one_journal() {
    for variable in ["POSTGRES_URL", "POSTGRES_POOLER_URL"].repeat(2) {
        let (url, shop) = (fresh(variable), Shop::default());
        let replica = |_| {
            let (url, shop) = (url.clone(), shop.clone());
            async move {
                let run = shop.runner(connect(&url).await).start().scope("a").await.unwrap();
                call(&run, "charge", 1).await;
            }
        };
        (0..8).map(replica).collect::<JoinSet<_>>().join_all().await;
        assert_eq!(shop.sorted(), [1]);
    }
}

#[tokio::test]
#[ignore = "needs a server"]
async fn a_role_needs_no_right_to_create_what_is_there() {
    let (name, pool) =
        (format!("r{}", Id::random()), PgPool::connect(&setting("POSTGRES_URL")).await.unwrap());
    let sql = async |sql: String| raw_sql(AssertSqlSafe(sql)).execute(&pool).await.unwrap();
    sql(format!("CREATE ROLE {name} LOGIN PASSWORD '{name}'")).await;
    let url = format!("{}?schema={name}", setting("POSTGRES_URL"));
    let limited = format!("{url}&user={name}&password={name}");
    let refusal = postgres::connect(&limited).await.unwrap_err().to_string();
    assert!(refusal.contains("permission denied"), "{refusal}");

    connect(&url).await;
    sql(format!(
        "GRANT USAGE ON SCHEMA {name} TO {name}; GRANT SELECT ON {name}.journal_records TO {name}"
    ))
    .await;
    assert_eq!(connect(&limited).await.runs().await, Ok(vec![]));
    sql(format!("GRANT INSERT, UPDATE, DELETE ON {name}.journal_records TO {name}")).await;
    call(&Shop::default().runner(connect(&limited).await).start().await.unwrap(), "charge", 1)
        .await;
}

#[test]
#[ignore = "needs a server"]
fn a_program_that_ends_leaves_its_runs_free() {
    let (url, shop) = (fresh("POSTGRES_URL"), Shop::default());
    for _ in 0..3 {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(async {
            let run = shop.runner(connect(&url).await).start().id("run").await.unwrap();
            call(&run, "look", 1).await;
        });
    }
    assert_eq!(shop.sorted(), [1]);
}

#[tokio::test(start_paused = true)]
#[ignore = "needs a server"]
async fn a_paused_clock_stands_still_while_the_journal_works() {
    let (url, shop, started) = (fresh("POSTGRES_URL"), Shop::default(), Instant::now());
    let work = async {
        let run = shop.runner(connect(&url).await).start().id("run").await.unwrap();
        call(&run, "charge", 1).await;
        shop.runner(connect(&url).await).start().id("run").await.unwrap_err()
    };
    assert_eq!(timeout(Duration::from_millis(1), work).await, Ok(Stop::Busy));
    assert_eq!(started.elapsed(), Duration::ZERO);
}

#[tokio::test]
async fn a_mistake_gets_a_clear_error_without_the_password() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let server = format!("me:hunter2@{}/db", listener.local_addr().unwrap());
    tokio::spawn(async move { while listener.accept().await.is_ok() {} });
    for (url, cause) in [
        (format!("mysql://{server}"), "has to begin with `postgres://`"),
        ("postgres://me:hunter2@127.0.0.1:port/db".to_owned(), "invalid port"),
        (format!("postgres://{server}?sslmode=maybe"), "maybe"),
        (format!("postgres://{server}?schema=a%22b"), "the schema's name"),
        (format!("postgres://{server}"), "cannot open the journal in PostgreSQL"),
    ] {
        let error = postgres::connect(&url).await.unwrap_err().to_string();
        assert!(error.contains(cause) && !error.contains("hunter2"), "{error}");
    }
}

#[tokio::test]
#[ignore = "needs a server"]
async fn a_database_that_cannot_hold_every_text_is_refused() {
    let pool = PgPool::connect(&setting("POSTGRES_URL")).await.unwrap();
    for (encoding, is_fit) in [("WIN1252", false), ("SQL_ASCII", true)] {
        let name = format!("d{}", Id::random());
        let create = format!("CREATE DATABASE {name} TEMPLATE template0 ENCODING '{encoding}'");
        raw_sql(AssertSqlSafe(create)).execute(&pool).await.unwrap();
        match postgres::connect(&format!("{}?dbname={name}", setting("POSTGRES_URL"))).await {
            Ok(journal) if is_fit => {
                let start = Shop::default().runner(journal.clone()).start();
                start.id("注文 🙂").await.unwrap().finish().await.unwrap();
                assert_eq!(journal.runs().await.unwrap()[0].id, "注文 🙂");
            }
            opened => assert!(!is_fit && opened.unwrap_err().to_string().contains("UTF8")),
        }
    }
}

#[tokio::test]
#[ignore = "needs a server"]
async fn odd_schemas_work_and_a_dropped_table_is_created_again() {
    let pool = PgPool::connect(&setting("POSTGRES_URL")).await.unwrap();
    for schema in ["public", "select", "1-Ärger", "注文", &"x".repeat(63)].repeat(2) {
        let journal = Options::new().schema(schema).with_pool(pool.clone()).await.unwrap();
        let shop = Shop::default();
        call(&shop.runner(journal.clone()).start().scope("a").await.unwrap(), "charge", 1).await;
        assert_eq!((journal.flush().await, shop.sorted()), (Ok(()), vec![1]));
        let drop = format!("DROP TABLE \"{schema}\".journal_records");
        raw_sql(AssertSqlSafe(drop)).execute(&pool).await.unwrap();
    }
}
