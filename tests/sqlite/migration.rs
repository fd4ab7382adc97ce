//! A file of format 1 with a long chat becomes one of format 2, also when that is cut short.

use std::time::Duration;

use resilience::journal::{History, RunStatus};
use resilience::model::Message;
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64;

use crate::formats::Format;
use crate::shop::Shop;

const TURNS: usize = 80;

/// The fixture, and a chat whose every run has all earlier messages, as version 0.1.0 stored it.
fn old_journal() -> Shop {
    let shop = Shop::new();
    std::fs::write(shop.path(), std::fs::read(Format::File1.path()).unwrap()).unwrap();
    let db = shop.sql("BEGIN");
    let sql = "SELECT record FROM runs WHERE ended IS NOT NULL";
    let record: String = db.query_row(sql, [], |row| row.get(0)).unwrap();
    let (mut run, mut messages) = (serde_json::from_str::<Value>(&record).unwrap(), Vec::new());
    for turn in 0..TURNS {
        let prompt = format!("{turn} {}", "word ".repeat(220));
        let earlier = serde_json::to_string(&messages).unwrap();
        run["input"] =
            format!(r#"{{"prompt":"{prompt}","earlier":{{"messages":{earlier}}}}}"#).into();
        run["id"] = json!(format!("turn {turn}"));
        let record = run.to_string();
        let row = (run["id"].as_str(), &record, xxh3_64(record.as_bytes()).cast_signed());
        db.execute("INSERT INTO runs VALUES (NULL, ?, 1, ?, ?)", row).unwrap();
        messages.push(Message::user(prompt));
    }
    db.execute_batch("COMMIT").unwrap();
    shop
}

fn format(shop: &Shop) -> i32 {
    shop.sql("").pragma_query_value(None, "user_version", |row| row.get(0)).unwrap()
}

/// All but the run that makes the first change.
async fn contents(shop: &Shop) -> Vec<History> {
    let (journal, mut histories) = (shop.journal().await, Vec::new());
    for run in journal.runs().await.unwrap().into_iter().filter(|run| run.id != "new") {
        let mut history = journal.history(&run.id).await.unwrap();
        assert!(run.input.is_none() && run.prompt.is_some() == history.run.input.is_some());
        history.run.prompt = run.prompt;
        histories.push(history);
    }
    histories
}

#[tokio::test]
async fn it_keeps_everything_and_stores_each_message_once() {
    let shop = old_journal();
    let (before, size) = (contents(&shop).await, shop.path().metadata().unwrap().len());
    let waiting = shop.journal().await.runs().status(RunStatus::Suspended).await.unwrap();
    assert_eq!((format(&shop), waiting.len()), (1, 1));

    shop.start("new").await.finish().await.unwrap();
    assert!(format(&shop) == 2 && contents(&shop).await == before);
    assert!(shop.path().metadata().unwrap().len() < size / 4);
    let journal = shop.journal().await;
    assert_eq!(journal.runs().status(RunStatus::Suspended).await.unwrap(), waiting);
    assert!(journal.prune(Duration::ZERO).await.unwrap() > TURNS);
}

#[tokio::test]
async fn a_damaged_run_holds_up_no_other() {
    let shop = old_journal();
    shop.sql("UPDATE runs SET checksum = 0 WHERE id = 'turn 7'");
    shop.start("new").await.finish().await.unwrap();
    let journal = shop.journal().await;
    assert!(journal.history("turn 7").await.unwrap_err().to_string().contains("damaged"));
    assert!(journal.history("turn 8").await.unwrap().run.input.unwrap().contains("\"7 word"));
    assert_eq!(journal.runs().status(RunStatus::Suspended).await.unwrap().len(), 1);
}

#[cfg(unix)]
#[tokio::test]
async fn a_kill_leaves_format_1_whole() {
    let shop = old_journal();
    let before = contents(&shop).await;
    for turn in [0, TURNS / 2, TURNS - 1] {
        // At this run the trigger pushes the open transaction out to the log, and never returns.
        shop.sql(&format!(
            "CREATE TABLE ballast (bytes);
             CREATE TRIGGER stall AFTER UPDATE ON runs WHEN new.id = 'turn {turn}' BEGIN
                 INSERT INTO ballast VALUES (randomblob(8000000));
                 SELECT count(*) FROM (WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT i FROM n);
             END"
        ));
        let mut child = crate::processes::Process::new(&shop);
        child.tell("start new").await;
        let log = || shop.files().get("-wal").and_then(|log| Some(log.metadata().ok()?.len()));
        while log() < Some(4_000_000) {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        child.kill().await;
        assert!(contents(&shop).await == before && format(&shop) == 1);
        shop.sql("DROP TRIGGER stall; DROP TABLE ballast");
    }
    let mut child = crate::processes::Process::new(&shop);
    assert_eq!(child.ask("start new").await, "started");
    child.kill().await;
    assert!(contents(&shop).await == before && format(&shop) == 2);
}
