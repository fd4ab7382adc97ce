//! What runs count on, in whichever process they go on.

use std::time::Duration;

use tokio::task::JoinSet;

use super::Checked;
use super::shop::{Shop, call, order};
use crate::journal::{RunStatus, WriteState};
use crate::model::{Price, Reply, Request, ScriptedModel, Usage};
use crate::store::Error;
use crate::{Agent, Conversation, Decision, Journal, Stop, Verdict};

/// Each reply costs 1.
fn agent(journal: &Journal) -> Result<Agent, Error> {
    let reply =
        |_: Request<'_>| Ok(Reply { usage: Usage::new(1_000_000, 0), ..Reply::text("done") });
    let agent = Agent::builder(ScriptedModel::from_fn(reply)).journal(journal.clone());
    Ok(agent.price("scripted", Price::per_million(1.0, 0.0)).build()?)
}

pub(super) async fn a_resumed_run_repeats_nothing(journals: &[Journal; 2]) -> Checked {
    let (shop, id) = (Shop::default(), format!("resumed 'é\0/{}", "x".repeat(5000)));
    for (journal, calls) in journals.iter().cycle().zip(1..=3) {
        let run = shop.start(journal, &id).await?;
        for tool in &["look", "mail", "mail"][..calls] {
            ensure_eq!(call(&run, tool, "a").await?, format!("{tool} a"), "a result");
        }
    }
    ensure_eq!(shop.calls(), ["look a", "mail a", "mail a"], "the calls");
    for journal in journals {
        let run = shop.start(journal, "long").await?;
        let looks = run.join_all((0..700).map(|number| call(&run, "look", number))).await;
        looks.into_iter().try_for_each(|look| look.map(drop))?;
    }
    ensure_eq!(shop.calls().len(), 703, "the number of calls");
    Ok(())
}

pub(super) async fn one_task_drives_a_run_at_a_time(journals: &[Journal; 2]) -> Checked {
    let shop = Shop::default();
    let run = shop.start(&journals[0], "busy").await?;
    for journal in journals {
        let start = shop.runner(journal)?.start().id("busy").scope("busy");
        ensure_eq!(start.await.err(), Some(Stop::Busy), "starting a run that is open");
    }
    drop(run);
    for journal in journals.iter().cycle().take(6) {
        call(&shop.start(journal, "busy").await?, "mail", "a").await?;
    }
    ensure_eq!(shop.calls(), ["mail a"], "the calls");
    Ok(())
}

pub(super) async fn a_key_is_shared_within_its_scope(journals: &[Journal; 2]) -> Checked {
    let (shop, mut runs) = (Shop::default(), JoinSet::new());
    for (number, journal) in journals.iter().cycle().take(12).cloned().enumerate() {
        let (shop, scope) = (shop.clone(), if number < 8 { "keys" } else { "others" });
        runs.spawn(async move {
            let run = shop.start(&journal, &format!("{scope} {number}")).await?;
            for order in 0..5 {
                call(&run, "charge", order).await?;
            }
            Checked::Ok(())
        });
    }
    runs.join_all().await.into_iter().collect::<Checked>()?;
    let mut calls = shop.calls();
    calls.sort();
    let expected = Vec::from_iter((0..10).map(|twice| format!("charge {}", twice / 2)));
    ensure_eq!(calls, expected, "the calls of two scopes");
    Ok(())
}

pub(super) async fn a_doubt_holds_a_repeat_back_until_it_is_settled(
    [a, b]: &[Journal; 2],
) -> Checked {
    let shop = Shop::default();
    for (journal, id) in [(a, "doubt 1"), (b, "doubt 2")] {
        let outcome = shop.start(journal, id).await?.call("charge", &order("lost")).await?;
        ensure_eq!(outcome.doubt().is_some(), true, "whether a lost call is in doubt");
    }
    let doubts = b.doubts().await?;
    let states = Vec::from_iter(doubts.iter().map(|doubt| doubt.state));
    ensure_eq!(states, [WriteState::InDoubt], "the doubts");
    b.settle(doubts[0].id, Verdict::Happened("found")).await?;
    ensure_eq!(a.doubts().await?.len(), 0, "the doubts left");
    let result = call(&shop.start(a, "doubt 3").await?, "charge", "lost").await?;
    ensure_eq!(result.ends_with("found"), true, "whether a repeat gets the verdict's result");
    ensure_eq!(shop.calls(), ["charge lost"], "the calls");
    Ok(())
}

pub(super) async fn of_two_decisions_one_stands(journals: &[Journal; 2]) -> Checked {
    let shop = Shop::default();
    let run = shop.start(&journals[0], "approval").await?;
    let Err(Stop::Approval(approval)) = run.call("refund", &order("a")).await else {
        return Err("no approval was asked for".into());
    };
    let listed = journals[1].history("approval").await?.approvals();
    ensure_eq!(Vec::from_iter(&listed), [&approval], "the requests");
    let mut decisions = JoinSet::new();
    for (journal, edit) in journals.iter().cloned().zip(["b", "c"]) {
        let (approval, decision) = (approval.clone(), Decision::Edit(order(edit)));
        decisions.spawn(async move { journal.decide(&approval, decision).await.map(|()| edit) });
    }
    let accepted = decisions.join_all().await.into_iter().flatten();
    let expected = Vec::from_iter(accepted.map(|edit| format!("refund {edit}")));
    call(&run, "refund", "a").await?;
    ensure_eq!(shop.calls(), expected, "the calls");
    Ok(())
}

pub(super) async fn a_rollback_undoes_the_last_write_first(journals: &[Journal; 2]) -> Checked {
    let shop = Shop::default();
    for (journal, count) in journals.iter().zip([3, 6]) {
        let run = shop.start(journal, "undone").await?;
        for number in 0..count {
            call(&run, "charge", number).await?;
        }
    }
    shop.start(&journals[0], "undone").await?.rollback().await?;
    let expected = Vec::from_iter((0..6).rev().map(|number| format!("undo {number}")));
    ensure_eq!(shop.calls().get(6..), Some(&expected[..]), "the compensations");
    let status = journals[1].history("undone").await?.run.status;
    ensure_eq!(status, RunStatus::RolledBack, "the status");
    Ok(())
}

pub(super) async fn events_are_numbered_and_shared([a, b]: &[Journal; 2]) -> Checked {
    let mut task = agent(a)?.run("Go.").id("events");
    let (mut own, mut seen) = (task.events(), Vec::new());
    task.await?;
    while let Some(event) = own.next().await {
        seen.push(event?);
    }
    let (mut others, mut read) = (b.events("events").after(1), Vec::new());
    while let Some(event) = others.next().await {
        read.push(event?);
    }
    let numbers = Vec::from_iter(seen.iter().map(|event| event.number));
    ensure_eq!(numbers, Vec::from_iter(1..=seen.len().max(2) as u64), "the numbers");
    ensure_eq!(read, seen[1..], "the events after the first");
    Ok(())
}

pub(super) async fn spending_adds_up(journals: &[Journal; 2]) -> Checked {
    let mut runs = JoinSet::new();
    for journal in journals.iter().cycle().take(20) {
        runs.spawn(agent(journal)?.run("Go.").scope("spender").into_future());
    }
    runs.join_all()
        .await
        .into_iter()
        .try_for_each(|answer| answer.map(drop).map_err(Error::from))?;
    for period in [None, Some(Duration::from_secs(3600))] {
        ensure_eq!(journals[0].spent("spender", period).await?, 20.0, "what the scope spent");
    }
    ensure_eq!(journals[1].spent("saver", None).await?, 0.0, "what another spent");
    Ok(())
}

pub(super) async fn a_chat_keeps_its_messages(journals: &[Journal; 2]) -> Checked {
    let mut chat = Conversation::default();
    for (turn, journal) in journals.iter().cycle().take(6).enumerate() {
        let task = agent(journal)?.run(format!("{turn}é ").repeat(400)).id(format!("chat {turn}"));
        chat = task.continuing(chat).await?.conversation;
    }
    let resumed = agent(&journals[0])?.resume("chat 5").await?.conversation;
    ensure_eq!(resumed.messages, chat.messages, "the messages of a resumed turn");
    Ok(())
}

pub(super) async fn only_runs_that_nobody_needs_are_pruned([a, b]: &[Journal; 2]) -> Checked {
    let shop = Shop::default();
    for (id, name) in
        [("old done", "a"), ("old lost", "lost"), ("old open", "c"), ("old unfinished", "d")]
    {
        let run = shop.start(a, id).await?;
        _ = run.call("charge", &order(name)).await?;
        if name != "d" {
            run.finish().await?;
        }
    }
    let _open = shop.start(a, "old open").await?;
    let before = b.runs().await?;
    ensure_eq!(before.is_sorted_by_key(|run| run.started), true, "whether the oldest run is first");
    ensure_eq!(b.prune(Duration::from_secs(3600)).await?, 0, "the young runs pruned");
    let (pruned, after) = (b.prune(Duration::ZERO).await?, a.runs().await?);
    ensure_eq!(pruned + after.len(), before.len(), "the runs pruned and left");
    let ids = after.iter().map(|run| run.id.as_str()).filter(|id| id.starts_with("old"));
    ensure_eq!(Vec::from_iter(ids), ["old lost", "old open", "old unfinished"], "the runs left");

    let run = shop.start(a, "old done").await?;
    for name in ["a", "c", "d"] {
        call(&run, "charge", name).await?;
    }
    ensure_eq!(shop.calls().get(4..), Some(&["charge a".to_owned()][..]), "the keys that went");
    ensure_eq!(a.spent("spender", None).await?, 20.0, "the spending, which stays");
    Ok(())
}
