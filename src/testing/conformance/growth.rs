//! What a journal does as it grows: pages of runs, conversations, and long runs that two processes take in turn.

use tokio::task::JoinSet;

use super::Checked;
use super::shop::{Shop, call, order};
use crate::journal::{RunRecord, RunStatus};
use crate::model::{Message, Reply, ScriptedModel};
use crate::{Agent, Decision, Journal, Stop, Verdict};

fn ids(runs: &[RunRecord]) -> Vec<&str> {
    runs.iter().map(|run| run.id.as_str()).collect()
}

pub(super) async fn runs_are_filtered_and_paged([a, b]: &[Journal; 2]) -> Checked {
    let shop = Shop::default();
    for number in 0..12 {
        let run =
            shop.start(a, &format!("{} {number:02}", ["listed", "other"][number % 2])).await?;
        match number % 3 {
            0 => _ = run.finish().await?,
            1 => _ = run.call("refund", &order(number)).await,
            _ => {}
        }
    }
    a.flush().await?;
    let listed = || b.runs().scope("listed");
    let (all, waiting) = (listed().await?, listed().status(RunStatus::Suspended).await?);
    ensure_eq!(all.len(), 6, "the runs of a scope");
    ensure_eq!(ids(&waiting), ["listed 04", "listed 10"], "those of one status");
    let ended = listed().status(RunStatus::Suspended).status(RunStatus::Finished).limit(3).await?;
    ensure_eq!(ids(&ended), ["listed 00", "listed 04", "listed 06"], "those of two statuses");

    let time = all[3].started;
    let (earlier, later) = (listed().before(time).await?, listed().since(time).await?);
    ensure_eq!(later.iter().all(|run| run.started >= time), true, "whether `since` holds");
    ensure_eq!([earlier, later].concat(), all, "the runs before and since a time");

    for runs in [b.runs(), listed(), b.runs().status(RunStatus::Finished)] {
        let (all, mut paged) = (runs.clone().await?, runs.clone().limit(4).await?);
        while let Some(last) = paged.last()
            && let page = runs.clone().after(last).limit(4).await?
            && !page.is_empty()
            && paged.len() <= all.len()
        {
            paged.extend(page);
        }
        ensure_eq!(ids(&paged), ids(&all), "the pages together");
        ensure_eq!(all.iter().any(|run| run.input.is_some()), false, "whether inputs are listed");
    }
    Ok(())
}

pub(super) async fn messages_sent_at_once_form_one_conversation(
    journals: &[Journal; 2],
) -> Checked {
    let mut turns = JoinSet::new();
    for (number, journal) in journals.iter().cycle().take(8).enumerate() {
        let model =
            ScriptedModel::from_fn(|asked| Ok(Reply::text(asked.messages.len().to_string())));
        let agent = Agent::builder(model).journal(journal.clone()).build()?;
        turns.spawn(agent.run(number.to_string()).conversation("busy").scope("talk").into_future());
    }
    let stored = |journal: &Journal| journal.conversation("busy").scope("talk");
    let answers = turns.join_all().await.into_iter().collect::<Result<Vec<_>, _>>()?;
    let messages = stored(&journals[1]).await?.messages;
    ensure_eq!(messages.len(), 16, "the number of messages");
    for number in 0..8 {
        let is_kept = messages.contains(&Message::user(number.to_string()));
        ensure_eq!(is_kept, true, "whether a message is kept");
    }
    for answer in answers {
        let seen = messages.get(..=answer.output.parse()?).unwrap_or_default();
        let is_whole = seen.ends_with(&answer.conversation.messages);
        ensure_eq!(is_whole, true, "whether a turn saw those before it");
    }
    ensure_eq!(journals[0].conversation("busy").await?.messages, [], "another scope's messages");
    stored(&journals[0]).delete().await?;
    ensure_eq!(stored(&journals[1]).await?.messages, [], "the messages of a deleted conversation");
    Ok(())
}

pub(super) async fn a_long_run_sees_what_others_change(journals: &[Journal; 2]) -> Checked {
    let shop = Shop::default();
    for round in 0..24 {
        // The second process is at times one round behind, and once many.
        let is_second = round < 6 && round % 2 == 1 || round == 23;
        let (own, other) = (&journals[usize::from(is_second)], &journals[usize::from(!is_second)]);
        let run = shop.start(own, "long run").await?;
        for earlier in 0..round {
            call(&run, "refund", earlier).await?;
        }
        let Err(Stop::Approval(approval)) = run.call("refund", &order(round)).await else {
            return Err("a refund ran without approval".into());
        };
        ensure_eq!(run.report().await?.standing.len(), round, "the writes in place");
        other.decide(&approval, Decision::Approve).await?;
    }
    let run = shop.start(&journals[0], "long run").await?;
    for round in 0..24 {
        call(&run, "refund", round).await?;
    }
    let doubt = run.call("charge", &order("lost")).await?.doubt().ok_or("no doubt was left")?;
    ensure_eq!(run.report().await?.doubts.len(), 1, "the doubts");
    journals[1].settle(doubt, Verdict::Happened("charged")).await?;
    let report = run.finish().await?;
    ensure_eq!((report.standing.len(), report.doubts.len()), (25, 0), "the writes after settling");
    ensure_eq!(journals[1].history("long run").await?.writes, report.standing, "their order");
    ensure_eq!(shop.calls().len(), 25, "the calls");
    Ok(())
}
