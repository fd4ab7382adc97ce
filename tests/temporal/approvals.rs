//! Edits, expiry, later messages and the stream of events, while workers come and go.

use futures_util::TryStreamExt;
use resilience::temporal::{Handle, Prompt};
use resilience::{Conversation, Decision, Event, EventKind, Stop};
use serde_json::json;

use crate::pool::{Pool, Version};
use crate::stage::ending;

async fn events(run: &Handle, after: u64) -> Vec<Event> {
    run.events().after(after).try_collect().await.unwrap()
}

#[tokio::test]
#[ignore = "needs a Temporal server"]
async fn the_large_calls_of_a_turn_are_asked_about_together_and_one_is_edited() {
    let mut pool = Pool::start(1).await;
    let run = pool.run("agent", "credit large1, credit small, credit large2").await;
    assert!(matches!(ending(&run, true).await, Err(Stop::Approval(_))));
    let heard = events(&run, 0).await;
    pool.replace_all(Version::First);

    let [first, second] = &run.approvals().await.unwrap()[..] else { panic!("not two requests") };
    let unfit = run.decide(first, Decision::Edit(r#"{"item": 1}"#.to_owned())).await.unwrap_err();
    assert!(unfit.to_string().contains("does not fit"), "{unfit}");
    run.decide(second, Decision::Approve).await.unwrap();
    assert_eq!(ending(&run, true).await, Err(Stop::Approval(first.clone())));
    run.decide_as("ana", first, Decision::Edit(r#"{"item": "large0"}"#.to_owned())).await.unwrap();

    let missed = events(&run, heard.len() as u64).await;
    let text = ending(&run, true).await.unwrap();
    assert!(text.starts_with("[The approver edited"), "{text}");
    assert_eq!(pool.service.applied(run.id()), ["credit large0", "credit small", "credit large2"]);

    let whole = [heard, missed].concat();
    assert_eq!(events(&run, 0).await, whole);
    assert!((1..).zip(&whole).all(|(number, event)| event.number == number));
    let lines = Vec::from_iter(whole.iter().map(Event::to_string));
    for (line, count) in [
        ("awaits a decision", 2),
        ("edited and approved by ana", 1),
        ("credit: returned", 3),
        ("said", 1),
    ] {
        assert_eq!(lines.iter().filter(|shown| shown.contains(line)).count(), count, "{lines:#?}");
    }
    assert_eq!(whole[whole.len() - 1].kind, EventKind::Answered { text });
}

#[tokio::test]
#[ignore = "needs a Temporal server"]
async fn a_request_expires_and_the_run_goes_on_by_itself() {
    let mut pool = Pool::start(1).await;
    let run = pool.run("workflow", "offer a; post b").await;
    let Err(Stop::Approval(request)) = ending(&run, false).await else { panic!("it went on") };
    pool.replace_all(Version::First);
    pool.service.sender_of("post b").await;
    assert!(ending(&run, false).await.unwrap().contains("expired"));
    assert!(run.decide(&request, Decision::Approve).await.is_err());
    assert_eq!(pool.service.applied(run.id()), ["post b"]);
}

#[tokio::test]
#[ignore = "needs a Temporal server"]
async fn a_later_message_joins_the_run_that_waits() {
    let mut pool = Pool::start(1).await;
    let run = pool.run("agent", "refund a").await;
    let stopped = run.answer::<String>().await.unwrap_err().into_inner();
    let Stop::Approval(request) = &stopped.reason else { panic!("it went on") };
    let prompt = |text| Prompt::new(text, Vec::new(), stopped.conversation.clone());
    let said = |conversation: &Conversation, text| {
        json!(conversation.messages).to_string().matches(text).count()
    };

    // The same task twice is one message.
    for _ in 0..2 {
        let later = pool.client.start("agent", prompt("quote news")).id(format!("{}-2", run.id()));
        let answer = later.await.unwrap().answer::<String>().await.unwrap();
        assert_eq!((&*answer.output, &*answer.run_id), ("quoted news", run.id()));
    }
    pool.replace_all(Version::First);
    let narrowed = pool.run("agent", prompt("post never").only_tools(["quote"])).await;
    narrowed.answer::<String>().await.unwrap();
    let again = pool.run("agent", prompt("refund a")).await;
    assert_eq!(ending(&again, true).await, Err(stopped.reason.clone()));
    assert_eq!(run.approvals().await.unwrap(), std::slice::from_ref(request));

    run.decide(request, Decision::Approve).await.unwrap();
    let answer = run.answer::<String>().await.unwrap();
    assert_eq!(said(&answer.conversation, "quote news"), 1);
    assert_eq!(pool.service.applied(run.id()), ["refund a"]);

    // A conversation from before the decision goes on from where the run ended.
    let last = pool.run("agent", prompt("quote last")).await.answer::<String>().await.unwrap();
    assert!(last.conversation.messages.starts_with(&answer.conversation.messages));
}
