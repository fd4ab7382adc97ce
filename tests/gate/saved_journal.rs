//! A journal of format 1 with the open questions that version 0.1.0 could leave, which every later
//! version must take up.

use resilience::model::Reply;
use resilience::{Decision, Run, Runner, Stop, Toolbox, Verdict};

use crate::shop::{ALICE, EMAIL, LISBON, ORDER, QUERY, keyed_payment, shop};
use crate::support::{Disk, NOTHING, agent, call, fixture, insist, result, told};
use crate::world::{Fault, World, refusal};

const FIXTURE: &str = "journal-1-doubts.db";

fn tools(world: &World) -> Toolbox {
    let bank = || keyed_payment(world, "bank").build().unwrap();
    shop(world)
        .with([keyed_payment(world, "card").fallback(bank()).build().unwrap(), bank()])
        .unwrap()
}

/// Starts or resumes the run of this id, which has a scope of the same name.
async fn open(runner: &Runner, id: &str) -> Run {
    runner.start().id(id).scope(id).await.unwrap()
}

#[tokio::test(start_paused = true)]
#[ignore = "writes the fixture, which must not change once its format is released"]
async fn write() {
    if fixture(FIXTURE).exists() {
        return;
    }
    let (world, disk) = (World::default(), Disk::new());
    let runner = disk.runner(tools(&world)).await;
    let leave = async |id, tool, arguments| call(&open(&runner, id).await, tool, arguments).await;

    let twice = Reply::call("send_email", EMAIL).and_call("send_email", EMAIL);
    let agent = agent(tools(&world), runner.journal(), [twice, Reply::call("refund", ORDER)]);
    let stopped = agent.run("Write twice, then refund.").id("agent").await.unwrap_err();
    assert!(matches!(stopped.reason, Stop::Approval(_)), "{stopped}");
    assert_eq!(world.effects(), ["email It has shipped."; 2]);

    world.fail("charge A-17", [Fault::Fail(refusal())]);
    assert_eq!(leave("refused", "charge", ORDER).await.doubt(), None);

    world.lose_every_reply();
    world.fail("card A-17", [Fault::Fail(refusal())]);
    world.break_lookups();
    leave("fallback", "card", ORDER).await.doubt().unwrap();
    leave("search", "search_docs", QUERY).await.doubt().unwrap();
    leave("booking", "hotel_booking", LISBON).await.doubt().unwrap();
    let doubt = leave("settled", "send", ALICE).await.doubt().unwrap();
    runner.journal().settle(doubt, Verdict::Happened("receipt 7")).await.unwrap();

    let file = rusqlite::Connection::open(disk.path()).unwrap();
    file.execute("VACUUM INTO ?", [fixture(FIXTURE).to_str()]).unwrap();
}

async fn restored() -> (World, Runner, Disk) {
    let (world, disk) = (World::default(), Disk::new());
    std::fs::write(disk.path(), std::fs::read(fixture(FIXTURE)).unwrap()).unwrap();
    let runner = disk.runner(tools(&world)).await;
    (world, runner, disk)
}

#[tokio::test(start_paused = true)]
async fn a_doubt_that_was_settled_as_happened_answers_its_run_once() {
    let (world, runner, _disk) = restored().await;
    let run = open(&runner, "settled").await;
    assert_eq!(insist(&run, "send", ALICE).await.as_deref(), Some("receipt 7"));
    assert_eq!(world.requests(), NOTHING);

    assert_eq!(result(&run, "send", ALICE).await, "receipt 1");
}

#[tokio::test(start_paused = true)]
async fn a_refused_write_is_verified_before_it_is_repeated() {
    let (world, runner, _disk) = restored().await;
    let receipt = world.land("charge A-17");
    let run = runner.start().scope("refused").await.unwrap();
    assert_eq!(result(&run, "charge", ORDER).await, receipt);
    assert_eq!(world.requests(), NOTHING);
}

#[tokio::test(start_paused = true)]
async fn a_refused_write_that_verify_does_not_find_runs() {
    let (world, runner, _disk) = restored().await;
    assert_eq!(result(&open(&runner, "refused").await, "charge", ORDER).await, "receipt 1");
    assert_eq!(world.requests(), ["charge A-17"]);
}

#[tokio::test(start_paused = true)]
async fn a_doubt_in_a_fallback_holds_back_both_tools_until_the_fallback_finds_it() {
    let (world, runner, _disk) = restored().await;
    let receipt = world.land("bank A-17");
    let run = runner.start().scope("fallback").await.unwrap();
    world.break_lookups();
    let doubt = call(&run, "card", ORDER).await.doubt().unwrap();
    assert_eq!(call(&run, "bank", ORDER).await.doubt(), Some(doubt));

    world.mend_lookups();
    assert_eq!(result(&run, "card", ORDER).await, receipt);
    assert_eq!(world.requests(), NOTHING);
}

#[tokio::test(start_paused = true)]
async fn a_search_in_doubt_runs_again() {
    let (world, runner, _disk) = restored().await;
    let run = runner.start().scope("search").await.unwrap();
    assert_eq!(result(&run, "search_docs", QUERY).await, "receipt 1");
    assert_eq!(world.requests(), ["search returns"]);
}

#[tokio::test(start_paused = true)]
async fn a_booking_in_doubt_lets_other_bookings_pass_and_can_be_settled() {
    let (world, runner, _disk) = restored().await;
    let other = runner.start().scope("booking").await.unwrap();
    assert_eq!(result(&other, "hotel_booking", r#"{"city": "Porto"}"#).await, "receipt 1");

    let doubts = runner.journal().doubts().await.unwrap();
    let doubt = doubts.iter().find(|doubt| doubt.tool == "hotel_booking").unwrap();
    runner.journal().settle(doubt.id, Verdict::Happened("room 12")).await.unwrap();
    let run = open(&runner, "booking").await;
    assert_eq!(insist(&run, "hotel_booking", LISBON).await.as_deref(), Some("room 12"));
    assert_eq!(world.requests(), ["room Porto"]);
}

/// The file calls this write idempotent, as version 0.1.0 did any tool with `retry` and no `effect`.
#[tokio::test(start_paused = true)]
async fn a_booking_in_doubt_is_not_repeated() {
    let (world, runner, _disk) = restored().await;
    let repeat = call(&open(&runner, "booking").await, "hotel_booking", LISBON).await;
    assert_eq!(world.requests(), NOTHING);
    assert!(repeat.doubt().is_some(), "{}", repeat.text());
}

#[tokio::test(start_paused = true)]
async fn an_agent_whose_reply_ran_two_identical_writes_goes_on_without_a_third() {
    let (world, runner, _disk) = restored().await;
    let journal = runner.journal();
    let approval = journal.history("agent").await.unwrap().approvals().remove(0);
    journal.decide(&approval, Decision::Approve).await.unwrap();

    let answer = agent(tools(&world), journal, []).resume("agent").await.unwrap();
    assert_eq!(world.requests(), ["refund A-17"]);
    assert_eq!((answer.output.as_str(), answer.report.standing.len()), ("Done.", 3));
    let told = told(&answer.conversation);
    assert_eq!([&told[0].text, &told[1].text], ["receipt 1", "receipt 2"]);
}

#[tokio::test(start_paused = true)]
async fn the_file_keeps_its_format_until_something_is_stored() {
    let (_world, runner, disk) = restored().await;
    let format = || -> u32 {
        let file = rusqlite::Connection::open(disk.path()).unwrap();
        file.pragma_query_value(None, "user_version", |row| row.get(0)).unwrap()
    };
    let doubts = runner.journal().doubts().await.unwrap();
    assert_eq!((doubts.is_empty(), format()), (false, 1));

    open(&runner, "a new run").await;
    assert_eq!((runner.journal().doubts().await.unwrap(), format()), (doubts, 2));
}
