//! Repeats by a retry and by the model, above all of tools that state no `effect`.

use resilience::model::Reply;
use resilience::{Effect, Journal, Tool, Toolbox};
use serde_json::json;

use crate::shop::{EMAIL, EMAIL_REWORDED, LISBON, ORDER, shop};
use crate::support::{agent, call, start, told};
use crate::world::{Fault, World};

async fn assert_a_timeout_is_not_retried(tool: &str, arguments: &str, entry: &str) {
    let world = World::default();
    world.fail(entry, vec![Fault::LostReply; 4]);
    let run = start(shop(&world)).await;

    let outcome = call(&run, tool, arguments).await;
    assert_eq!(world.effects(), [entry]);
    assert!(outcome.doubt().is_some(), "{}", outcome.text());

    assert_eq!(call(&run, tool, arguments).await.doubt(), outcome.doubt());
    assert_eq!(world.effects(), [entry]);
}

#[tokio::test(start_paused = true)]
async fn a_hotel_booking_that_times_out_runs_once() {
    assert_a_timeout_is_not_retried("hotel_booking", LISBON, "room Lisbon").await;
}

#[tokio::test(start_paused = true)]
async fn a_cargo_command_that_times_out_runs_once() {
    assert_a_timeout_is_not_retried("cargo", r#"{"command": "publish"}"#, "cargo publish").await;
}

#[tokio::test(start_paused = true)]
async fn a_label_that_times_out_is_generated_once() {
    assert_a_timeout_is_not_retried("generate_label", ORDER, "label A-17").await;
}

#[tokio::test(start_paused = true)]
async fn a_busy_file_does_not_prove_that_a_retry_is_safe() {
    let world = World::default();
    let busy = std::io::Error::from(std::io::ErrorKind::ResourceBusy);
    world.fail("room Lisbon", [Fault::LandAndFail(busy.into())]);
    let outcome = call(&start(shop(&world)).await, "hotel_booking", LISBON).await;
    assert_eq!((outcome.is_success(), world.effects().len()), (false, 1));
}

#[tokio::test(start_paused = true)]
async fn an_email_in_doubt_is_not_sent_again_in_other_words() {
    let world = World::default();
    world.leave_in_doubt("email It has shipped.");
    let run = start(shop(&world)).await;
    let doubt = call(&run, "send_email", EMAIL).await.doubt().unwrap();

    let reworded = call(&run, "send_email", EMAIL_REWORDED).await;
    assert_eq!(world.effects(), ["email It has shipped."]);
    assert_eq!(reworded.doubt(), Some(doubt));
}

#[tokio::test(start_paused = true)]
async fn nine_identical_calls_in_one_reply_send_one_email() {
    let world = World::default();
    let nine = (0..9).fold(Reply::default(), |reply, _| reply.and_call("send_email", EMAIL));
    let answer = agent(shop(&world), &Journal::default(), [nine]).run("Tell her.").await.unwrap();

    assert_eq!(world.effects(), ["email It has shipped."]);
    let told = told(&answer.conversation);
    assert_eq!((told.len(), told[0].text.as_str()), (9, "receipt 1"));
    assert!(told[1..].iter().all(|other| other.text != "receipt 1"), "{told:?}");
}

#[tokio::test(start_paused = true)]
async fn an_idempotent_repeat_keeps_a_null_that_the_first_request_had() {
    let (world, unassign) = (World::default(), r#"{"id":1,"to":null}"#);
    let properties = json!({"id": {"type": "integer"}, "to": {"type": ["string", "null"]}});
    let schema = json!({"type": "object", "properties": properties, "required": ["id"]});
    let tracker = world.clone();
    let assign = Tool::from_schema("assign", "Assign a ticket.", schema, move |arguments| {
        let tracker = tracker.clone();
        async move { tracker.request(arguments.to_string()).await }
    });
    let assign = assign.unwrap().configure().effect(Effect::Idempotent).build().unwrap();
    let run = start(Toolbox::new([assign]).unwrap()).await;
    world.fail(unassign, [Fault::LostRequest]);

    assert!(call(&run, "assign", unassign).await.doubt().is_some());
    assert!(call(&run, "assign", unassign).await.is_success());
    assert_eq!(world.requests(), [unassign, unassign]);
}
