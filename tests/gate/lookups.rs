//! Whose write it is that `verify` finds, and when it may be believed.

use std::io;
use std::time::Duration;

use anyhow::Result;
use resilience::model::Reply;
use resilience::{Context, Conversation, Journal, Run, Runner, Signal, ToolError, toolbox, tools};

use crate::shop::{ALICE, BOB, ORDER, OTHER_ORDER, shop};
use crate::support::{agent, call, result, start, told};
use crate::world::{Fault, World};

const MUG: &str = r#"{"sku": "MUG-4"}"#;

struct Store(World);

#[tools]
impl Store {
    /// Order one of an article.
    #[tool(effect = write, retry = 3, timeout = "5s", verify = Self::find_order)]
    async fn order(&self, sku: String) -> Result<String> {
        Ok(self.0.request(format!("order {sku}")).await? + ": placed")
    }

    async fn find_order(&self, sku: String) -> Result<Option<String>> {
        Ok(self.0.look_up(&format!("order {sku}"))?.map(|receipt| receipt + ": shipped"))
    }

    /// Charge the flat fee for an order.
    #[tool(effect = write, key = order, timeout = "5s", verify = Self::find_fee)]
    async fn charge_fee(&self, order: String) -> Result<&'static str> {
        self.0.request(format!("fee {order}")).await?;
        Ok("charged $12.00")
    }

    async fn find_fee(&self, order: String) -> Result<Option<&'static str>> {
        Ok(self.0.look_up(&format!("fee {order}"))?.map(|_| "charged $12.00"))
    }

    /// Notify somebody.
    #[tool(effect = write, timeout = "5s", verify = Self::find_notice)]
    async fn notify(&self, to: String) -> Result<&'static str> {
        self.0.request(format!("notice {to}")).await?;
        Ok("sent 1 message")
    }

    async fn find_notice(&self, to: String) -> Result<Option<&'static str>> {
        Ok(self.0.look_up(&format!("notice {to}"))?.map(|_| "sent 1 message"))
    }

    /// Queue a payment, which lands three seconds later, and ask how it went.
    #[tool(effect = write, key = order, retry = 3, timeout = "5s", verify = Self::find_payment)]
    async fn queue_payment(&self, order: String, context: Context) -> Result<String> {
        let world = self.0.clone();
        tokio::spawn(async move {
            tokio::time::sleep(Duration::from_secs(3)).await;
            world.land(&format!("payment {order}"));
        });
        context.committed();
        Err(too_many_requests().into())
    }

    /// Pay at a service that answers each idempotency key only once.
    #[tool(effect = write, key = order, verify = Self::find_payment)]
    async fn pay(&self, order: String, context: Context) -> Result<String> {
        let key = context.idempotency_key().to_owned();
        self.0.request(key.clone()).await?;
        if self.0.requests()[0] == key {
            return Err(ToolError::new(Signal::Rejected, "insufficient funds").into());
        }
        Ok(format!("paid {order}"))
    }

    async fn find_payment(&self, order: String, _: Context) -> Result<Option<String>> {
        Ok(self.0.look_up(&format!("payment {order}"))?)
    }
}

fn too_many_requests() -> ToolError {
    ToolError::from_http(429, &Default::default(), "")
}

async fn store() -> (World, Run) {
    let world = World::default();
    let run = start(toolbox![Store(world.clone())]).await;
    (world, run)
}

#[tokio::test(start_paused = true)]
async fn a_step_that_was_accepted_gets_the_settling_time() {
    let (world, run) = store().await;
    assert_eq!(result(&run, "queue_payment", ORDER).await, "receipt 1");
    tokio::time::sleep(Duration::from_secs(60)).await;
    assert_eq!(world.effects(), ["payment A-17"]);
}

#[tokio::test(start_paused = true)]
async fn the_equal_result_of_another_key_does_not_overrule_verify() {
    let (world, run) = store().await;
    result(&run, "charge_fee", ORDER).await;
    world.fail("fee B-4", [Fault::LostReply]);
    assert_eq!(result(&run, "charge_fee", OTHER_ORDER).await, "charged $12.00");
    assert_eq!(world.effects(), ["fee A-17", "fee B-4"]);
}

#[tokio::test(start_paused = true)]
async fn a_lookup_that_saw_nothing_is_believed_when_it_finds_a_late_landing() {
    let (world, run) = store().await;
    result(&run, "notify", ALICE).await;
    world.fail("notice bob", [Fault::LostRequest]);
    assert!(!call(&run, "notify", BOB).await.is_success());

    world.land("notice bob");
    assert_eq!(result(&run, "notify", BOB).await, "sent 1 message");
    assert_eq!(world.effects(), ["notice alice", "notice bob"]);
}

#[tokio::test(start_paused = true)]
async fn a_second_order_that_is_refused_is_placed_although_the_first_has_changed() {
    let overloaded = http::HeaderMap::from_iter([(http::header::RETRY_AFTER, 1.into())]);
    let refusals = [
        too_many_requests(),
        io::Error::from(io::ErrorKind::ConnectionRefused).into(),
        ToolError::from_http(503, &overloaded, ""),
    ];
    for refusal in refusals {
        let (world, run) = store().await;
        result(&run, "order", MUG).await;
        world.fail("order MUG-4", [Fault::Fail(refusal)]);
        assert_eq!(result(&run, "order", MUG).await, "receipt 2: placed");
    }
}

#[tokio::test(start_paused = true)]
async fn a_second_order_that_is_lost_is_not_taken_for_the_changed_first() {
    let (world, run) = store().await;
    result(&run, "order", MUG).await;
    world.fail("order MUG-4", [Fault::LostRequest]);
    assert!(call(&run, "order", MUG).await.doubt().is_some());
    assert_eq!(world.effects().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_saved_conversation_knows_its_first_order_in_another_process() {
    let (world, mut saved) = (World::default(), Conversation::default());
    for receipt in ["receipt 1", "receipt 2"] {
        world.fail("order MUG-4", [Fault::Fail(too_many_requests())]);
        let agent = agent(shop(&world), &Journal::default(), [Reply::call("place_order", MUG)]);
        let answer = agent.run("A mug.").continuing(saved).await.unwrap();
        saved = serde_json::from_value(serde_json::json!(answer.conversation)).unwrap();
        assert_eq!(told(&saved).last().unwrap().text, receipt);
    }
}

#[tokio::test(start_paused = true)]
async fn a_new_call_after_a_declined_one_has_a_new_idempotency_key() {
    let (_world, run) = store().await;
    assert!(call(&run, "pay", ORDER).await.text().contains("insufficient funds"));
    assert_eq!(result(&run, "pay", ORDER).await, "paid A-17");
}

#[tokio::test(start_paused = true)]
async fn a_conversation_that_hears_of_a_rollback_does_not_serve_the_refunded_charge() {
    let world = World::default();
    let replies = [Reply::call("charge", ORDER), Reply::call("refund", OTHER_ORDER)];
    let first = agent(shop(&world), &Journal::default(), replies);
    let mut stopped = first.run("Charge.").await.unwrap_err().into_inner();
    stopped.conversation.update(&first.rollback(&stopped.run_id).await.unwrap());

    let second = agent(shop(&world), &Journal::default(), [Reply::call("charge", ORDER)]);
    second.run("Charge after all.").continuing(stopped.conversation).await.unwrap();
    assert_eq!(world.effects(), ["charge A-17", "undo charge A-17", "charge A-17"]);
}

#[tokio::test(start_paused = true)]
async fn a_lost_write_is_not_taken_for_a_twin_whose_compensation_is_in_doubt() {
    let world = World::default();
    let runner = Runner::new(shop(&world));
    let voucher = r#"{"to": "customer 1"}"#;
    let first = runner.start().scope("shop").await.unwrap();
    result(&first, "send", voucher).await;
    world.fail("undo send customer 1", [Fault::LostRequest]);
    assert_eq!(first.rollback().await.unwrap().doubts.len(), 1);

    world.fail("send customer 1", [Fault::LostRequest]);
    let second = runner.start().scope("shop").await.unwrap();
    assert!(call(&second, "send", voucher).await.doubt().is_some());
}
