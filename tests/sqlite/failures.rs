//! A journal that cannot be written, or whose rows are damaged.

use resilience::{Stop, Verdict};
use tokio::task::JoinSet;

use crate::shop::{Shop, call, order};

fn refusing(event: &str, condition: &str) -> String {
    format!(
        "CREATE TRIGGER refusal BEFORE {event} WHEN {condition}
         BEGIN SELECT raise(ABORT, 'no room'); END"
    )
}

#[tokio::test]
async fn a_write_whose_intent_is_not_stored_does_not_run() {
    let shop = Shop::new();
    let run = shop.start("run").await;
    shop.sql(&refusing("INSERT ON writes", "true"));
    let stop = run.call("charge", &order("a")).await.unwrap_err();
    assert!(stop.to_string().contains("no room"), "{stop}");
    assert_eq!(shop.calls(), [""; 0]);

    drop((run, shop.sql("DROP TRIGGER refusal")));
    call(&shop.start("run").await, "charge", "a").await;
    assert_eq!(shop.calls(), ["charge a"]);
}

#[tokio::test]
async fn a_write_whose_result_is_not_stored_does_not_run_again() {
    for event in ["UPDATE ON writes", "INSERT ON steps"] {
        let shop = Shop::new();
        let run = shop.start("run").await;
        shop.sql(&refusing(event, "true"));
        _ = run.call("mail", &order("a")).await;
        drop((run, shop.sql("DROP TRIGGER refusal")));

        assert_eq!(call(&shop.start("run").await, "mail", "a").await, "did mail a");
        assert_eq!(shop.calls(), ["mail a"]);
    }
}

#[tokio::test]
async fn a_failure_spares_the_others_in_its_commit() {
    let shop = Shop::new();
    let runner = shop.runner().await;
    shop.sql(&refusing("INSERT ON writes", "new.run % 7 = 0"));
    let work = |number: u32| {
        let start = runner.start().id(number.to_string());
        async move { (number, start.await.unwrap().call("charge", &order(number)).await) }
    };
    for (number, result) in (0..70).map(work).collect::<JoinSet<_>>().join_all().await {
        assert_eq!(result.is_err(), number % 7 == 0, "{number}: {result:?}");
    }
    assert_eq!(shop.calls().len(), 60);
    let holds = shop.sql("").query_row("SELECT count(*) FROM holds", [], |row| row.get(0));
    assert_eq!(holds, Ok(60), "a failed change left a part behind");
}

#[tokio::test]
async fn a_lease_that_could_not_be_given_up_is_given_up_later() {
    let shop = Shop::new();
    let runner = shop.runner().await;
    let run = runner.start().id("run").await.unwrap();
    shop.sql(&refusing("DELETE ON leases", "true"));
    drop(run);
    runner.journal().runs().await.unwrap();
    shop.sql("DROP TRIGGER refusal");
    shop.start("run").await;
}

#[tokio::test]
async fn a_file_that_stays_locked_can_be_read_but_not_changed() {
    let shop = Shop::new();
    let runner = shop.runner().await;
    let _lock = shop.sql("BEGIN IMMEDIATE");
    assert_eq!(shop.journal().await.runs().await, Ok(Vec::new()));
    let stop = runner.start().await.unwrap_err();
    assert!(stop.to_string().contains("locked by another process"), "{stop}");
}

#[cfg(unix)]
#[tokio::test]
async fn no_write_runs_once_the_file_is_deleted() {
    let shop = Shop::new();
    let run = shop.start("run").await;
    std::fs::remove_file(shop.path()).unwrap();
    run.call("charge", &order("a")).await.unwrap_err();
    assert_eq!(shop.calls(), [""; 0]);
}

#[tokio::test]
async fn a_damaged_row_keeps_its_run_from_resuming() {
    for damage in [
        "UPDATE steps SET record = replace(record, 'did', 'hid')",
        "UPDATE steps SET record = ''",
        "DELETE FROM steps WHERE position = 1",
        "UPDATE writes SET record = replace(record, '\"done\"', '\"not_done\"')",
        "UPDATE runs SET checksum = 0",
    ] {
        let shop = Shop::new();
        let run = shop.start("run").await;
        call(&run, "look", "a").await;
        call(&run, "charge", "a").await;
        drop((run, shop.sql(damage)));

        let runner = shop.runner().await;
        let stop = runner.start().id("run").await.unwrap_err();
        assert!(matches!(stop, Stop::Journal(_)), "{damage}: {stop}");
        assert!(stop.to_string().contains("is damaged"), "{damage}: {stop}");
        runner.journal().history("run").await.unwrap_err();
        call(&runner.start().await.unwrap(), "charge", "b").await;
    }
}

#[tokio::test]
async fn a_damaged_write_does_not_free_its_key() {
    for damage in ["UPDATE writes SET record = '{}'", "DELETE FROM writes"] {
        let shop = Shop::new();
        let runner = shop.runner().await;
        let start = || runner.start().scope("customer");
        let outcome = start().await.unwrap().call("charge", &order("lost")).await.unwrap();
        shop.sql(damage);

        let stop = start().await.unwrap().call("charge", &order("lost")).await.unwrap_err();
        assert!(stop.to_string().contains("is damaged"), "{damage}: {stop}");
        let verdict = Verdict::<()>::DidNotHappen;
        runner.journal().settle(outcome.doubt().unwrap(), verdict).await.unwrap_err();
        assert_eq!(shop.calls(), ["charge lost"]);
    }
}
