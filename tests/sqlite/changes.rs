//! A run that is resumed by code that has changed.

use resilience::{Effect, Stop};

use crate::shop::{Shop, call, order};

async fn interrupted() -> Shop {
    let shop = Shop::new();
    let run = shop.start("run").await;
    call(&run, "look", "a").await;
    call(&run, "charge", "a").await;
    shop
}

#[tokio::test(start_paused = true)]
async fn reads_may_come_and_go() {
    let shop = interrupted().await;
    let run = shop.start("run").await;
    for (tool, name) in [("look", "b"), ("charge", "a"), ("mail", "a")] {
        call(&run, tool, name).await;
    }
    assert_eq!(shop.calls(), ["look a", "charge a", "look b", "mail a"]);
}

#[tokio::test(start_paused = true)]
async fn a_changed_write_stops_the_run_which_can_still_be_rolled_back() {
    let shop = interrupted().await;
    let run = shop.start("run").await;
    let stop = run.call("charge", &order("b")).await.unwrap_err();
    assert!(matches!(&stop, Stop::Diverged(why) if why.contains("`charge`")), "{stop}");
    run.rollback().await.unwrap();
    assert_eq!(shop.calls(), ["look a", "charge a", "undo a"]);
}

#[tokio::test(start_paused = true)]
async fn a_renamed_write_is_not_run_again() {
    let shop = interrupted().await;
    let runner = shop.runner_with([shop.tool("bill").effect(Effect::Write)]).await;
    let run = runner.start().id("run").await.unwrap();
    assert!(matches!(run.call("bill", &order("a")).await, Err(Stop::Diverged(_))));
    assert_eq!(shop.calls(), ["look a", "charge a"]);
}

#[tokio::test(start_paused = true)]
async fn a_removed_tool_still_answers_and_its_lost_compensation_is_reported() {
    let shop = interrupted().await;
    let run = shop.runner_with([]).await.start().id("run").await.unwrap();
    assert_eq!(call(&run, "charge", "a").await, "did charge a");
    let report = run.rollback().await.unwrap();
    let error = report.standing[0].error.as_ref().unwrap();
    assert!(error.to_string().contains("compensation of `charge`"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn a_write_in_doubt_is_held_back_whatever_its_tool_has_become() {
    for effect in [Effect::Write, Effect::Idempotent] {
        let shop = Shop::new();
        let run = shop.start("run").await;
        tokio::select! {
            _ = async { run.call("charge", &order("stuck")).await } => unreachable!(),
            () = shop.until_called("charge stuck") => drop(run),
        }
        let runner = shop.runner_with([shop.tool("charge").effect(effect)]).await;
        let run = runner.start().id("run").await.unwrap();
        let outcome = run.call("charge", &order("stuck")).await.unwrap();
        assert!(outcome.doubt().is_some(), "{outcome:?}");
        assert_eq!(shop.calls(), ["charge stuck"], "as {effect:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn another_scope_cannot_take_the_run_over() {
    let shop = interrupted().await;
    let stop = shop.runner().await.start().id("run").scope("other").await.unwrap_err();
    assert!(matches!(stop, Stop::Diverged(_)), "{stop}");
}
