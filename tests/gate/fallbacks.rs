//! A call that moves on to another tool passes the same gate as one that starts there.

use std::time::Duration;

use resilience::{Run, ToolBuilder, Toolbox};
use tokio::time::timeout;

use crate::shop::{ORDER, OTHER_ORDER, keyed_payment, payment};
use crate::support::{call, result, start};
use crate::world::{Fault, World, refusal};

async fn run_with(tools: impl IntoIterator<Item = ToolBuilder>) -> Run {
    start(Toolbox::new(tools.into_iter().map(|tool| tool.build().unwrap())).unwrap()).await
}

#[tokio::test(start_paused = true)]
async fn the_last_fallback_binds_the_key_of_the_one_in_the_middle() {
    let world = World::default();
    let cheque = || keyed_payment(&world, "cheque").build().unwrap();
    let bank = || keyed_payment(&world, "bank").fallback(cheque());
    let card = keyed_payment(&world, "card").fallback(bank().build().unwrap());
    let run = run_with([card, bank()]).await;
    world.fail("card A-17", [Fault::Fail(refusal())]);
    world.fail("bank A-17", [Fault::Fail(refusal())]);
    assert_eq!(result(&run, "card", ORDER).await, "receipt 1");

    let repeat = call(&run, "bank", ORDER).await;
    assert_eq!(world.effects(), ["cheque A-17"], "the model read: {}", repeat.text());
}

#[tokio::test(start_paused = true)]
async fn two_tools_that_fall_back_to_each_others_name_both_finish() {
    let world = World::default();
    let chain =
        |first, then| payment(&world, first).fallback(payment(&world, then).build().unwrap());
    let run = run_with([chain("card", "bank"), chain("bank", "card")]).await;
    world.fail("card A-17", [Fault::Fail(refusal())]);
    world.fail("bank B-4", [Fault::Fail(refusal())]);

    let both = run.join_all([result(&run, "card", ORDER), result(&run, "bank", OTHER_ORDER)]);
    timeout(Duration::from_secs(3600), both).await.expect("they wait for each other");
    let mut effects = world.effects();
    effects.sort();
    assert_eq!(effects, ["bank A-17", "card B-4"]);
}

#[tokio::test(start_paused = true)]
async fn a_middle_fallback_is_verified_before_the_next_takes_over() {
    let world = World::default();
    let [bank, cheque] =
        ["bank", "cheque"].map(|name| keyed_payment(&world, name).build().unwrap());
    let run = run_with([keyed_payment(&world, "card").fallback(bank).fallback(cheque)]).await;
    world.fail("card A-17", [Fault::Fail(refusal())]);
    world.fail("bank A-17", [Fault::LandAndFail(refusal())]);

    let receipt = result(&run, "card", ORDER).await;
    assert_eq!(world.effects(), ["bank A-17"]);
    assert_eq!(receipt, "receipt 1");
}

#[tokio::test(start_paused = true)]
async fn a_fallback_verifies_its_own_earlier_refusal_before_it_runs() {
    let world = World::default();
    let bank = || keyed_payment(&world, "bank");
    let run =
        run_with([keyed_payment(&world, "card").fallback(bank().build().unwrap()), bank()]).await;
    world.fail("bank A-17", [Fault::Fail(refusal())]);
    assert!(!call(&run, "bank", ORDER).await.is_success());
    world.land("bank A-17");

    world.fail("card A-17", [Fault::Fail(refusal())]);
    let receipt = result(&run, "card", ORDER).await;
    assert_eq!(world.effects(), ["bank A-17"]);
    assert_eq!(receipt, "receipt 1");
}
