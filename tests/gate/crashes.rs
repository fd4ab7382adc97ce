//! Runs that end between a write and the record of it.

use std::future::poll_fn;
use std::task::Poll;
use std::time::Duration;

use http::header::{HeaderMap, HeaderValue, RETRY_AFTER};
use resilience::model::{Message, Reply, Request, ScriptedModel};
use resilience::{Agent, Conversation, Stop, ToolError};
use tokio::time::{sleep, timeout};

use crate::shop::{ALICE, ORDER, shop};
use crate::support::{Disk, call, insist, result};
use crate::world::{Fault, World};

/// Completes when its task has been woken `waits` times.
pub(crate) fn after_waits(mut waits: usize) -> impl Future<Output = ()> {
    poll_fn(move |_| match waits.checked_sub(1) {
        Some(left) => {
            waits = left;
            Poll::Pending
        }
        None => Poll::Ready(()),
    })
}

/// Has `scenario` cut its work short at each await point in turn, until it answers that none was left.
///
/// SQLite may answer before anyone waits for it, which hides a point, so each is tried several times.
pub(crate) async fn sweep(scenario: impl AsyncFn(usize) -> bool) {
    for waits in 1.. {
        let mut was_cut_short = false;
        for _ in 0..6 {
            was_cut_short |= scenario(waits).await;
        }
        if !was_cut_short {
            return;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_resume_asks_verify_before_it_trusts_an_old_failure() {
    let (world, disk) = (World::default(), Disk::new());
    let wait = HeaderMap::from_iter([(RETRY_AFTER, HeaderValue::from(1))]);
    let overloaded = Fault::Fail(ToolError::from_http(503, &wait, ""));
    world.fail("charge A-17", [overloaded, Fault::LostReply]);
    let process = async || disk.runner(shop(&world)).await.start().id("order").await.unwrap();

    assert!(!call(&process().await, "charge", ORDER).await.is_success());
    sleep(Duration::from_secs(60)).await;

    let dying = process().await;
    timeout(Duration::from_secs(1), dying.call("charge", ORDER)).await.unwrap_err();
    drop(dying);
    assert_eq!(world.effects(), ["charge A-17"]);

    let resumed = process().await;
    assert_eq!(result(&resumed, "charge", ORDER).await, "receipt 1");
    assert_eq!(resumed.finish().await.unwrap().doubts, []);
    assert_eq!(world.effects(), ["charge A-17"]);
}

#[tokio::test(start_paused = true)]
async fn a_run_that_is_dropped_as_its_doubt_is_verified_does_not_send_again() {
    sweep(async |waits| {
        let (world, disk) = (World::default(), Disk::new());
        let runner = disk.runner(shop(&world)).await;
        let run = runner.start().id("voucher").await.unwrap();
        world.leave_in_doubt("send alice");
        let doubt = call(&run, "send", ALICE).await.doubt().unwrap();
        assert_eq!(call(&run, "send", ALICE).await.doubt(), Some(doubt));

        world.mend_lookups();
        let was_dropped = tokio::select! {
            biased;
            () = after_waits(waits) => true,
            _ = run.call("send", ALICE) => false,
        };
        drop(run);

        let resumed = runner.start().id("voucher").await.unwrap();
        let receipt = insist(&resumed, "send", ALICE).await;
        assert_eq!(world.effects(), ["send alice"], "dropped at wait {waits}");
        assert_eq!(receipt.as_deref(), Some("receipt 1"), "dropped at wait {waits}");
        was_dropped
    })
    .await;
}

/// A model that asks for Alice's voucher once in each turn, until it has read a receipt.
fn ask_until_sent(request: Request<'_>) -> Result<Reply, ToolError> {
    let is_receipt =
        |message: &Message| matches!(message, Message::Tool(told) if told.text.contains("receipt"));
    let has_asked = matches!(request.messages.last(), Some(Message::Tool(_)));
    Ok(if has_asked || request.messages.iter().any(is_receipt) {
        Reply::text("That is all.")
    } else {
        Reply::call("send", ALICE)
    })
}

/// Cancels the turn after `earlier` at each of its await points, and then continues the chat.
async fn assert_no_cancellation_sends_twice(earlier: impl AsyncFn(&World, &Agent) -> Conversation) {
    sweep(async |waits| {
        let (world, disk) = (World::default(), Disk::new());
        let agent = Agent::builder(ScriptedModel::from_fn(ask_until_sent)).tools(shop(&world));
        let agent = agent.journal(disk.journal().await).build().unwrap();

        let turn = agent.run("Send Alice a voucher.").continuing(earlier(&world, &agent).await);
        let Err(stopped) = turn.cancel_on(after_waits(waits)).await else { return false };
        assert_eq!(stopped.reason, Stop::Cancelled);

        let next = agent.run("Go on.").continuing(stopped.into_inner().conversation).await.unwrap();
        assert_eq!(world.effects(), ["send alice"], "cancelled at wait {waits}");
        assert_eq!(next.report.doubts, [], "cancelled at wait {waits}");
        true
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_chat_that_is_cancelled_as_a_result_is_stored_does_not_send_again() {
    assert_no_cancellation_sends_twice(async |_, _| Conversation::default()).await;
}

#[tokio::test(start_paused = true)]
async fn a_chat_that_is_cancelled_as_its_doubt_is_verified_does_not_send_again() {
    assert_no_cancellation_sends_twice(async |world, agent| {
        world.leave_in_doubt("send alice");
        let first = agent.run("Alice has earned a voucher.").await.unwrap();
        assert_eq!(first.report.doubts.len(), 1);
        world.mend_lookups();
        first.conversation
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_success_that_was_recorded_holds_nothing_back_if_its_last_put_is_lost() {
    let (world, disk) = (World::default(), Disk::new());
    let runner = disk.runner(shop(&world)).await;
    let first = runner.start().scope("team").await.unwrap();
    let file = rusqlite::Connection::open(disk.path()).unwrap();
    let fault =
        "CREATE TRIGGER fault BEFORE DELETE ON holds BEGIN SELECT RAISE(ABORT, 'disk'); END";
    file.execute_batch(fault).unwrap();
    assert_eq!(result(&first, "send", ALICE).await, "receipt 1");
    first.report().await.unwrap();
    file.execute_batch("DROP TRIGGER fault").unwrap();

    let second = runner.start().scope("team").await.unwrap();
    assert_eq!(result(&second, "send", ALICE).await, "receipt 2");
}
