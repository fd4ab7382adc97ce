//! What recovery counts on: that one process sees what another has left to it.

use std::time::Duration;

use tokio::sync::mpsc::unbounded_channel;

use super::Checked;
use super::shop::{Shop, call, order};
use crate::journal::StopReason;
use crate::model::{Reply, ScriptedModel};
use crate::recovery::Notice;
use crate::{Agent, Decision, Journal, Run, Stop};

const GRACE: Duration = Duration::from_secs(60);

pub(super) async fn only_runs_that_are_left_or_approved_are_resumed(
    [a, b]: &[Journal; 2],
) -> Checked {
    let shop = Shop::default();
    let (here, there) = (shop.runner(a)?.with_name("shop"), shop.runner(b)?.with_name("shop"));
    let driven = here.start().id("driven").await?;
    call(&here.start().id("left").await?, "mail", "left").await?;
    let Err(Stop::Approval(approval)) =
        here.start().id("asks").await?.call("refund", &order("asks")).await
    else {
        return Err("no approval was asked for".into());
    };
    let workflow = async |run: Run| {
        _ = run.call(if run.id() == "asks" { "refund" } else { "mail" }, &order(run.id())).await?;
        run.finish().await
    };
    let (sender, mut resumed) = unbounded_channel();
    let listener = move |notice| {
        if let Notice::Resumed { run, .. } = notice {
            _ = sender.send(run.id);
        }
        async {}
    };
    there.recover(workflow).interval(Duration::from_millis(20)).on_notice(listener).start()?;
    ensure_eq!(resumed.recv().await, Some("left".to_owned()), "the run resumed first");
    a.decide(&approval, Decision::Approve).await?;
    ensure_eq!(resumed.recv().await, Some("asks".to_owned()), "the run resumed next");
    driven.finish().await?;
    ensure_eq!(there.shutdown(GRACE).await, true, "the shutdown");
    ensure_eq!(shop.calls(), ["mail left", "refund asks"], "the calls");
    Ok(())
}

pub(super) async fn a_later_turn_takes_over([a, b]: &[Journal; 2]) -> Checked {
    let agent = |journal: &Journal| {
        let model = ScriptedModel::from_fn(|_| Ok(Reply::text("done")));
        Agent::builder(model).name("clerk").journal(journal.clone()).build()
    };
    let (here, there) = (agent(a)?, agent(b)?);
    let chat = here.run("Hello.").await?.conversation;
    here.shutdown(GRACE).await;
    _ = here.run("Order.").id("unanswered").continuing(chat.clone()).await;
    there.run("Order.").id("sent again").continuing(chat).await?;
    let stop = there.resume("unanswered").await.err().map(|stopped| stopped.into_inner().reason);
    ensure_eq!(stop, Some(Stop::Closed), "the stop");
    let reason = b.run("unanswered").await?.and_then(|run| run.reason);
    ensure_eq!(reason, Some(StopReason::TakenOver("sent again".to_owned())), "the reason");
    Ok(())
}
