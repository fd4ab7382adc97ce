//! Whose write a result belongs to, once more than one call has seen it.

use resilience::{Runner, ToolError};

use crate::shop::{ORDER, shop};
use crate::support::{call, result, start};
use crate::world::{Fault, World};

#[tokio::test(start_paused = true)]
async fn a_rollback_leaves_a_charge_whose_receipt_another_run_took() {
    let world = World::default();
    let runner = Runner::new(shop(&world));
    let open = async |id: &str| runner.start().id(id).scope("customer-4").await.unwrap();
    assert_eq!(result(&open("stopped").await, "charge", ORDER).await, "receipt 1");

    let finished = open("finished").await;
    assert_eq!(result(&finished, "charge", ORDER).await, "receipt 1");
    finished.finish().await.unwrap();

    let report = open("stopped").await.rollback().await.unwrap();
    assert_eq!(world.effects(), ["charge A-17"]);
    assert_eq!((report.standing.len(), report.undone.len()), (1, 0));
}

#[tokio::test(start_paused = true)]
async fn verify_does_not_take_the_first_order_for_a_second_that_was_refused() {
    let (world, mug) = (World::default(), r#"{"sku": "MUG-4"}"#);
    let run = start(shop(&world)).await;
    assert_eq!(result(&run, "place_order", mug).await, "receipt 1");

    world.fail("order MUG-4", [Fault::Fail(ToolError::from_http(429, &Default::default(), ""))]);
    let second = result(&run, "place_order", mug).await;
    assert_eq!(world.effects(), ["order MUG-4", "order MUG-4"]);
    assert_eq!(second, "receipt 2");
}

#[tokio::test(start_paused = true)]
async fn a_keyed_repeat_says_that_its_result_is_a_stored_one() {
    let world = World::default();
    let run = start(shop(&world)).await;
    let first = call(&run, "charge", ORDER).await;
    assert_eq!((first.text(), first.degraded()), ("receipt 1", None));

    let repeat = call(&run, "charge", ORDER).await;
    assert_eq!(world.effects(), ["charge A-17"]);
    assert_eq!(repeat.value::<String>().unwrap(), "receipt 1");
    assert!(repeat.degraded().is_some(), "the caller is not told");
    assert!(repeat.text().contains("receipt 1"), "{}", repeat.text());
    assert_ne!(repeat.text(), "receipt 1", "the model is not told");
}
