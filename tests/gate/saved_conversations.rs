//! Conversations that version 0.1.0 saved with a doubt, which every later version must continue.

use std::path::PathBuf;

use resilience::model::Reply;
use resilience::{Answer, Conversation, Journal};
use serde_json::Value;

use crate::shop::{ALICE, BOB, ORDER, OTHER_ORDER, shop};
use crate::support::{NOTHING, agent, fixture, told};
use crate::world::World;

const SCOPES: [Option<&str>; 2] = [None, Some("customer-4")];

fn path(doubt: &str, scope: Option<&str>) -> PathBuf {
    fixture(&format!("conversations/{doubt}{}.json", scope.map_or("", |_| "-in-scope")))
}

/// One turn on a fresh journal, in which the model makes these calls one after the other.
async fn turn(
    world: &World,
    scope: Option<&str>,
    earlier: Conversation,
    calls: &[(&str, &str)],
) -> Answer {
    let replies = calls.iter().map(|(tool, arguments)| Reply::call(*tool, arguments));
    let task =
        agent(shop(world), &Journal::default(), replies).run("See to it.").continuing(earlier);
    match scope {
        Some(scope) => task.scope(scope).await.unwrap(),
        None => task.await.unwrap(),
    }
}

#[tokio::test(start_paused = true)]
#[ignore = "writes the fixtures, which must not change once their format is released"]
async fn write() {
    let doubts =
        [("keyless", "send", ALICE), ("keyed", "charge", ORDER), ("idempotent", "reserve", ORDER)];
    for (doubt, tool, arguments) in doubts {
        for scope in SCOPES.into_iter().filter(|scope| !path(doubt, *scope).exists()) {
            let world = World::default();
            world.lose_every_reply();
            world.break_lookups();
            let answer = turn(&world, scope, Conversation::default(), &[(tool, arguments)]).await;
            assert_eq!(answer.report.doubts.len(), 1);
            let json = serde_json::to_string_pretty(&answer.conversation).unwrap();
            std::fs::write(path(doubt, scope), json + "\n").unwrap();
        }
    }
}

/// The conversation, and the id of its doubt.
fn saved(doubt: &str, scope: Option<&str>) -> (Conversation, String) {
    let json = std::fs::read_to_string(path(doubt, scope)).unwrap();
    let fields: Value = serde_json::from_str(&json).unwrap();
    (serde_json::from_str(&json).unwrap(), fields["doubts"][0]["id"].as_str().unwrap().to_owned())
}

fn doubts(answer: &Answer) -> Vec<String> {
    answer.report.doubts.iter().map(|doubt| doubt.id.to_string()).collect()
}

#[tokio::test(start_paused = true)]
async fn a_keyless_doubt_holds_back_its_whole_tool_turn_after_turn() {
    for scope in SCOPES {
        let (world, (mut conversation, doubt)) = (World::default(), saved("keyless", scope));
        world.break_lookups();
        for _ in 0..2 {
            let answer = turn(&world, scope, conversation, &[("send", ALICE), ("send", BOB)]).await;
            assert_eq!(world.requests(), NOTHING, "in {scope:?}");
            assert_eq!(doubts(&answer), [doubt.as_str()], "in {scope:?}");
            conversation = answer.conversation;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_keyed_doubt_holds_back_its_key_and_no_other() {
    for scope in SCOPES {
        let (world, (conversation, doubt)) = (World::default(), saved("keyed", scope));
        world.break_lookups();
        let calls = [("charge", ORDER), ("charge", OTHER_ORDER)];
        let answer = turn(&world, scope, conversation, &calls).await;
        assert_eq!(world.requests(), ["charge B-4"], "in {scope:?}");
        assert_eq!(doubts(&answer), [doubt], "in {scope:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_repeat_gets_the_result_that_verify_finds() {
    let doubts_and_calls =
        [("keyless", ("send", ALICE), "send alice"), ("keyed", ("charge", ORDER), "charge A-17")];
    for (doubt, call, entry) in doubts_and_calls {
        for scope in SCOPES {
            let world = World::default();
            let receipt = world.land(entry);
            let answer = turn(&world, scope, saved(doubt, scope).0, &[call]).await;
            let repeat = told(&answer.conversation)[1];
            assert!(!repeat.is_error && repeat.text.contains(&receipt), "{repeat:?} in {scope:?}");
            assert_eq!(world.requests(), NOTHING, "{doubt} in {scope:?}");
            assert_eq!(doubts(&answer), NOTHING, "{doubt} in {scope:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_idempotent_doubt_is_repeated_with_its_idempotency_key() {
    for scope in SCOPES {
        let (world, (conversation, key)) = (World::default(), saved("idempotent", scope));
        let answer = turn(&world, scope, conversation, &[("reserve", ORDER)]).await;
        assert_eq!(world.requests(), [format!("reserve A-17 under {key}")], "in {scope:?}");
        assert_eq!(doubts(&answer), NOTHING, "in {scope:?}");
    }
}
