//! The second look at a write that landed after `verify` had said "did not happen".

use std::future::{pending, ready};
use std::sync::{Arc, Mutex};

use resilience::journal::{Write, WriteState};
use resilience::recovery::Notice;
use resilience::{Agent, Effect, Tool, ToolBuilder, ToolError, Undo, Verdict, tool};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::recovery::{Desk, Notices};
use crate::service::*;

/// Its first request gets no answer, and lands `delay` seconds later.
#[derive(Clone, Default)]
struct Bank(Arc<Mutex<Books>>);

#[derive(Default)]
struct Books {
    delay: Option<u64>,
    issued: u32,
    charges: Vec<String>,
    refunds: Vec<String>,
    lookups: usize,
    gives_no_ids: bool,
    lists_refunded: bool,
    loses_refunds: bool,
}

impl Bank {
    fn late_by(delay: u64) -> Self {
        Self(Arc::new(Mutex::new(Books { delay: Some(delay), ..Books::default() })))
    }

    fn books(&self) -> std::sync::MutexGuard<'_, Books> {
        self.0.lock().unwrap()
    }

    fn book(&self) -> String {
        let mut books = self.books();
        books.issued += 1;
        let id = if books.gives_no_ids { "ok".to_owned() } else { format!("ch_{}", books.issued) };
        books.charges.push(id.clone());
        id
    }

    fn tool(&self) -> ToolBuilder {
        let (bank, lister, refunder) = (self.clone(), self.clone(), self.clone());
        let charge = move |_: Value, _| {
            let (bank, delay) = (bank.clone(), bank.books().delay.take());
            async move {
                let Some(delay) = delay else { return Ok::<_, ToolError>(bank.book()) };
                tokio::spawn(async move {
                    sleep(secs(delay)).await;
                    bank.book();
                });
                pending().await
            }
        };
        let list = move |_: Value, _| {
            let mut books = lister.books();
            books.lookups += 1;
            let is_listed = |id: &&String| books.lists_refunded || !books.refunds.contains(id);
            ready(Ok(Verdict::from(Vec::from_iter(
                books.charges.iter().filter(is_listed).cloned(),
            ))))
        };
        let refund = move |_: Value, _, undo: Undo<String>| {
            refunder.books().refunds.push(undo.result().unwrap().clone());
            let is_lost = refunder.books().loses_refunds;
            async move { if is_lost { pending().await } else { Ok(()) } }
        };
        let tool = Tool::builder("charge", "Charges.", charge).schema(json!({"type": "object"}));
        tool.effect(Effect::Write).timeout(secs(1)).retry(1).verify(list).compensate(refund)
    }
}

fn recover(agent: &Agent) -> Notices {
    let notices = Notices::default();
    agent.recover().interval(secs(30)).on_notice(notices.listener()).start().unwrap();
    notices
}

async fn duplicates(notices: &Notices) -> Vec<Write> {
    sleep(secs(2 * 3600)).await;
    let duplicate = |notice| match notice {
        Notice::Duplicate(write) => write,
        other => panic!("{other:?}"),
    };
    notices.take().into_iter().map(duplicate).collect()
}

#[tokio::test(start_paused = true)]
async fn one_replica_of_three_compensates_and_reports_it() -> anyhow::Result<()> {
    for (delay, lists_refunded) in [(10, false), (10, true), (300, true), (3000, false)] {
        let (desk, bank, notices) = (Desk::default(), Bank::late_by(delay), Notices::default());
        bank.books().lists_refunded = lists_refunded;
        let agent = || desk.agent(bank.tool().compensate_duplicates());
        for _ in 0..3 {
            agent().recover().interval(secs(30)).on_notice(notices.listener()).start()?;
        }
        let first = agent().run("a").id("r").await?.report.standing.remove(0);
        assert!(desk.journal.doubts().await?.is_empty());
        let [second] = &duplicates(&notices).await[..] else { panic!() };
        assert_eq!((second.duplicate_of, second.state), (Some(first.id), WriteState::Undone));
        assert_eq!(bank.books().refunds, ["ch_2"]);

        let lookups = bank.books().lookups;
        let report = agent().resume("r").await?.report;
        assert_eq!(
            (report.standing[0].id, report.standing.len(), report.undone.len()),
            (first.id, 1, 1)
        );
        assert!(duplicates(&notices).await.is_empty() && bank.books().lookups == lookups);
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn it_is_only_reported_without_the_option_or_where_it_is_not_certain() -> anyhow::Result<()> {
    for case in ["no option", "no ids", "a stranger's charge"] {
        let (desk, bank) = (Desk::default(), Bank::late_by(10));
        bank.books().gives_no_ids = case == "no ids";
        let tool =
            if case == "no option" { bank.tool() } else { bank.tool().compensate_duplicates() };
        let agent = desk.agent(tool);
        agent.run("a").await?;
        let strangers = Vec::from_iter((case == "a stranger's charge").then(|| bank.book()));
        let found = duplicates(&recover(&agent)).await;
        assert!(found.len() == 1 + strangers.len() && found.iter().all(Write::stands), "{case}");
        assert!(bank.books().refunds.is_empty(), "{case}");
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_second_order_that_was_asked_for_is_no_duplicate() -> anyhow::Result<()> {
    for gives_no_ids in [false, true] {
        let (desk, bank) = (Desk::default(), Bank::late_by(1 << 20));
        bank.books().gives_no_ids = gives_no_ids;
        let agent = desk.agent(bank.tool().compensate_duplicates());
        for _ in 0..2 {
            agent.run("a").scope("customer").await?;
        }
        let lookups = bank.books().lookups;
        assert!(duplicates(&recover(&agent)).await.is_empty());
        let books = bank.books();
        assert_eq!((books.charges.len(), books.refunds.len(), books.lookups - lookups), (2, 0, 3));
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_write_that_lands_after_its_fallback_or_after_a_rollback_is_undone() -> anyhow::Result<()>
{
    let (desk, bank, backup) = (Desk::default(), Bank::late_by(10), Service::default());
    let fallback =
        backup.tool("backup").schema(json!({"type": "object"})).effect(Effect::Write).build()?;
    let agent = desk.agent(bank.tool().retry(0).fallback(fallback).compensate_duplicates());
    agent.run("a").await?;
    assert_eq!(duplicates(&recover(&agent)).await.len(), 1);
    assert_eq!((backup.effects(), bank.books().refunds.clone()), (1, vec!["ch_1".to_owned()]));

    let (desk, bank) = (Desk::default(), Bank::late_by(10));
    let agent = desk.agent(bank.tool().compensate_duplicates());
    _ = agent.run("a b").id("r").max_tool_calls(1).await;
    agent.rollback("r").await?;
    assert_eq!(duplicates(&recover(&agent)).await.len(), 1);
    assert_eq!(bank.books().refunds, ["ch_1", "ch_2"]);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_late_write_that_nothing_repeated_has_simply_happened() -> anyhow::Result<()> {
    let (desk, bank) = (Desk::default(), Bank::late_by(10));
    let agent = desk.agent(bank.tool().retry(0).compensate_duplicates());
    assert!(agent.run("a").await?.report.standing.is_empty());
    let notices = recover(&agent);
    sleep(secs(2 * 3600)).await;
    assert!(matches!(&notices.take()[..], [Notice::Settled(write)] if write.stands()));
    assert!(bank.books().refunds.is_empty());
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_lost_compensation_of_a_duplicate_is_a_doubt_and_is_not_repeated() -> anyhow::Result<()> {
    let (desk, bank) = (Desk::default(), Bank::late_by(10));
    bank.books().loses_refunds = true;
    let agent = desk.agent(bank.tool().compensate_duplicates());
    agent.run("a").await?;
    let notices = recover(&agent);
    sleep(secs(2 * 3600)).await;
    let [Notice::Doubt(doubt)] = &notices.take()[..] else { panic!() };
    desk.journal.settle(doubt.id, Verdict::Happened(())).await?;
    assert_eq!(duplicates(&notices).await[0].state, WriteState::Undone);
    assert_eq!(bank.books().refunds, ["ch_2"]);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn the_macro_takes_a_list_and_the_option_needs_its_hooks() -> anyhow::Result<()> {
    /// Charges.
    #[tool(effect = write, timeout = "1s", verify = list, compensate = refund, compensate_duplicates)]
    async fn charge(id: String) -> String {
        pending::<()>().await;
        id
    }
    fn list(id: &str) -> Vec<String> {
        vec![format!("{id}1"), format!("{id}2")]
    }
    fn refund(_: &str, _: Undo<String>) {}

    assert_eq!(
        resilience::toolbox![charge].call("charge", r#"{"id": "a"}"#).await.value::<String>()?,
        "a2"
    );
    let error = Service::default().verified().compensate_duplicates().build().unwrap_err();
    assert!(error.to_string().contains("both `verify` and `compensate`"));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn it_is_reported_again_until_a_listener_has_returned() -> anyhow::Result<()> {
    let (desk, bank) = (Desk::default(), Bank::late_by(10));
    let (heard, dying) = (Arc::new(tokio::sync::Notify::new()), desk.agent(bank.tool()));
    let hear = Arc::clone(&heard);
    let listener = move |_| {
        hear.notify_one();
        pending()
    };
    dying.recover().on_notice(listener).start()?;
    dying.run("a").await?;
    heard.notified().await;
    assert!(!dying.shutdown(secs(1)).await);

    let next = desk.agent(bank.tool());
    assert_eq!(duplicates(&recover(&next)).await.len(), 1);
    assert_eq!(duplicates(&recover(&next)).await.len(), 0);
    Ok(())
}
