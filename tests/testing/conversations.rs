//! Conversations that the journal holds, with two replicas on one store.

use std::time::Duration;

use anyhow::Result;
use resilience::journal::RunStatus;
use resilience::model::Message;
use resilience::{Agent, Decision, Journal, Stop, store};
use tokio::time::{sleep, timeout};

use crate::Shop;
use crate::desk::Obedient;
use crate::map::Map;

async fn replicas() -> Result<(Shop, Agent, Agent)> {
    let (shop, map) = (Shop::default(), Map::default());
    let (a, b) = (shop.desk(&store::open(map.clone()).await?), shop.desk(&store::open(map).await?));
    Ok((shop, a, b))
}

fn millis(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// The conversation `chat`, with `()` for a call and `=` or `!` for its result.
async fn said(agent: &Agent) -> Result<String> {
    let spell = |message| match message {
        Message::User { text, .. } => text,
        Message::Assistant(reply) if reply.calls.is_empty() => reply.text,
        Message::Assistant(_) => "()".to_owned(),
        Message::Tool(result) => if result.is_error { "!" } else { "=" }.to_owned(),
    };
    let messages = agent.journal().conversation("chat").await?.messages;
    Ok(Vec::from_iter(messages.into_iter().map(spell)).join(", "))
}

fn say(agent: &Agent, text: &str) -> resilience::Task {
    agent.run(text).id(text).conversation("chat")
}

async fn approve(agent: &Agent, run: &str) -> Result<()> {
    let approval = agent.journal().history(run).await?.approvals().remove(0);
    Ok(agent.journal().decide(&approval, Decision::Approve).await?)
}

#[tokio::test(start_paused = true)]
async fn turns_follow_in_the_order_in_which_they_came_and_a_repeat_adds_nothing() -> Result<()> {
    let (shop, a, b) = replicas().await?;
    let mut turns = Vec::new();
    for (text, agent) in [("charge 1", &a), ("two", &b), ("three", &a), ("charge 1 again", &b)] {
        turns.push(tokio::spawn(say(agent, text).into_future()));
        sleep(millis(100)).await;
    }
    for turn in turns {
        turn.await??;
    }
    let all = "charge 1, (), =, re charge 1, two, re two, three, re three, charge 1 again, (), =, re charge 1 again";
    assert_eq!((said(&a).await?.as_str(), shop.ran()), (all, vec![1]));

    let repeat = say(&a, "two").await?;
    assert_eq!((repeat.output.as_str(), repeat.conversation.messages.len()), ("re two", 2));
    assert_eq!(said(&b).await?, all);
    let elsewhere = a.run("two").id("two").conversation("other").await.unwrap_err();
    assert!(matches!(elsewhere.reason, Stop::Diverged(_)));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn the_next_message_finishes_the_turns_that_were_dropped() -> Result<()> {
    for cut in [10, 500, 1500] {
        let (shop, a, b) = replicas().await?;
        let waiting = async {
            sleep(millis(5)).await;
            say(&a, "two").await
        };
        let both = async { tokio::join!(say(&a, "charge 1").into_future(), waiting) };
        assert!(timeout(millis(cut), both).await.is_err());
        say(&b, "three").await?;
        assert_eq!(said(&a).await?, "charge 1, (), =, re charge 1, two, re two, three, re three");
        assert_eq!((b.resume("two").await?.output.as_str(), shop.ran()), ("re two", vec![1]));
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn recovery_finishes_the_turns_that_a_shutdown_handed_over() -> Result<()> {
    let (shop, a, b) = replicas().await?;
    let mut turns = Vec::new();
    for text in ["charge 1", "two"] {
        turns.push(tokio::spawn(say(&a, text).into_future()));
        sleep(millis(100)).await;
    }
    assert!(a.shutdown(millis(5000)).await);
    for turn in turns {
        assert_eq!(turn.await?.unwrap_err().reason, Stop::Shutdown);
    }
    b.recover().start()?;
    sleep(millis(30_000)).await;
    assert_eq!(
        (said(&b).await?.as_str(), shop.ran()),
        ("charge 1, (), =, re charge 1, two, re two", vec![1])
    );
    assert_eq!(b.journal().runs().status(RunStatus::Finished).await?.len(), 2);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_stopped_turn_is_kept_and_can_be_resumed_until_the_next_one() -> Result<()> {
    let (shop, a, b) = replicas().await?;
    let down = shop.desk_on(Obedient { is_down: true }, a.journal());
    say(&down, "down 1").await.unwrap_err();
    assert_eq!(said(&b).await?, "down 1");
    b.resume("down 1").await?;

    say(&down, "down 2").await.unwrap_err();
    say(&a, "charge 3").cancel_on(sleep(millis(1500))).await.unwrap_err();
    say(&b, "four").await?;
    for stale in ["down 2", "charge 3"] {
        assert_eq!(a.resume(stale).await.unwrap_err().reason, Stop::Closed);
    }
    assert_eq!(said(&a).await?, "down 1, re down 1, down 2, charge 3, (), =, four, re four");
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_message_that_is_cancelled_while_it_waits_gives_up_its_place() -> Result<()> {
    let (_, a, b) = replicas().await?;
    let first = tokio::spawn(say(&a, "one").into_future());
    sleep(millis(100)).await;
    let stopped = say(&b, "two").cancel_on(sleep(millis(200))).await.unwrap_err();
    assert_eq!(stopped.reason, Stop::Cancelled);
    say(&b, "three").await?;
    first.await??;
    a.resume("two").await?;
    assert_eq!(said(&a).await?, "one, re one, three, re three, two, re two");
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn messages_join_a_turn_that_awaits_approval() -> Result<()> {
    let (shop, a, b) = replicas().await?;
    say(&a, "hello").await?;
    assert!(matches!(say(&a, "refund 1").await.unwrap_err().reason, Stop::Approval(_)));
    assert_eq!(b.journal().conversation("chat").await?.waiting_run(), Some("refund 1"));
    let reply = say(&b, "news?").await?;
    assert_eq!((reply.output.as_str(), reply.run_id.as_str()), ("re news?", "refund 1"));

    approve(&a, "refund 1").await?;
    a.resume("refund 1").await?;
    say(&b, "thanks").await?;
    say(&a, "news?").await?;
    let all =
        "hello, re hello, refund 1, (), !, news?, re news?, (), =, re news?, thanks, re thanks";
    assert_eq!((said(&a).await?.as_str(), shop.ran()), (all, vec![1]));
    assert_eq!(b.journal().conversation("chat").await?.waiting_run(), None);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn no_mix_of_drops_resumes_and_approvals_loses_or_repeats_anything() -> Result<()> {
    for seed in 0..20 {
        let (mut random, (shop, a, b)) = (fastrand::Rng::with_seed(seed), replicas().await?);
        let (mut texts, mut tasks) = (Vec::<String>::new(), Vec::new());
        for number in 0..10 {
            let agent = if random.bool() { &a } else { &b };
            let task = match random.u8(..5) {
                0 if !texts.is_empty() => {
                    let run = random.choice(&texts).unwrap();
                    for approval in agent.journal().history(run).await?.approvals() {
                        agent.journal().decide(&approval, Decision::Approve).await?;
                    }
                    agent.resume(run)
                }
                kind => {
                    texts.push(format!(
                        "{} {number}",
                        ["hi", "charge", "refund"][usize::from(kind % 3)]
                    ));
                    say(agent, texts.last().unwrap())
                }
            };
            let life = if random.bool() { random.u64(10..3000) } else { 1_000_000 };
            tasks.push(tokio::spawn(timeout(millis(life), task.into_future())));
            sleep(millis(random.u64(10..1500))).await;
        }
        for task in tasks {
            if let Ok(Err(stopped)) = task.await? {
                assert!(
                    matches!(stopped.reason, Stop::Approval(_) | Stop::Busy | Stop::Closed),
                    "{seed}: {stopped}"
                );
            }
        }
        _ = timeout(millis(1_000_000), say(&a, "bye").into_future()).await?;
        while let Some(run) = b.journal().conversation("chat").await?.waiting_run() {
            approve(&b, run).await?;
            _ = b.resume(run).await;
        }
        let said = said(&a).await?;
        let prompts = said.split(", ").filter(|text| texts.iter().any(|sent| sent == text));
        assert_eq!(Vec::from_iter(prompts), texts, "{seed}: {said}");
        let mut ran = shop.ran();
        ran.sort_unstable();
        let writes = texts.iter().filter(|text| !text.starts_with("hi"));
        let orders = writes.map(|text| text.split_once(' ').unwrap().1.parse::<u32>().unwrap());
        assert_eq!(ran, Vec::from_iter(orders), "{seed}: {said}");
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn the_model_hears_of_a_rollback() -> Result<()> {
    let (shop, a, b) = replicas().await?;
    say(&a, "charge 1").cancel_on(sleep(millis(1500))).await.unwrap_err();
    for _ in 0..2 {
        b.rollback("charge 1").await?;
    }
    say(&a, "charge 1 again").await?;
    let chat = a.journal().conversation("chat").await?;
    assert_eq!(format!("{:?}", chat.messages).matches("have been undone").count(), 1);
    assert_eq!(shop.ran(), [1, 1]);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn it_outlasts_its_runs_until_it_is_deleted() -> Result<()> {
    let (_, a, b) = replicas().await?;
    say(&a, "one").await?;
    a.journal().flush().await?;
    assert_eq!(b.journal().prune(Duration::ZERO).await?, 1);
    say(&b, "one").await?;
    assert_eq!(said(&a).await?, "one, re one, one, re one");

    let under_way = tokio::spawn(say(&a, "two").into_future());
    sleep(millis(100)).await;
    b.journal().conversation("chat").delete().await?;
    under_way.await??;
    say(&a, "three").await?;
    assert!(b.resume("one").await.unwrap_err().to_string().contains("deleted"));
    assert_eq!(said(&b).await?, "three, re three");
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn it_cannot_be_mixed_with_one_that_the_application_holds() -> Result<()> {
    let (shop, a, _) = replicas().await?;
    let held = say(&a, "refund 1").await.unwrap_err().into_inner().conversation;
    for task in [say(&a, "both"), a.run("beside")] {
        let stopped = task.continuing(held.clone()).await.unwrap_err();
        assert!(stopped.to_string().contains("`conversation`"), "{stopped}");
    }
    assert_eq!((said(&a).await?.as_str(), shop.ran()), ("refund 1, (), !", vec![]));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_full_memory_journal_refuses_a_message_and_forgets_none() -> Result<()> {
    let agent = Shop::default().desk(&Journal::memory(100_000));
    let mut turns = 0;
    let refusal = loop {
        match agent.run("word ".repeat(200)).conversation("chat").await {
            Ok(_) if turns < 100 => turns += 1,
            ended => break ended.unwrap_err().to_string(),
        }
    };
    assert!(turns > 30 && refusal.contains("delete"), "{turns}: {refusal}");
    assert_eq!(agent.journal().conversation("chat").await?.messages.len(), 2 * turns);
    agent.journal().conversation("chat").delete().await?;
    say(&agent, "again").await?;
    Ok(())
}
