//! A chat's messages are stored once, however many runs have them in their input.

use std::time::Duration;

use resilience::model::{Reply, ScriptedModel};
use resilience::{Agent, Conversation};

use crate::shop::Shop;

async fn agent(shop: &Shop) -> Agent {
    let model = ScriptedModel::from_fn(|_| Ok(Reply::text(r#"{"role": "é"} "#.repeat(20))));
    Agent::builder(model).journal(shop.journal().await).build().unwrap()
}

/// The bytes of all inputs.
fn stored(shop: &Shop) -> i64 {
    let sql = "SELECT (SELECT total(length(record)) FROM runs) + (SELECT total(length(record)) FROM shelf)";
    shop.sql("").query_row(sql, [], |row| row.get::<_, f64>(0)).unwrap() as i64
}

#[tokio::test]
async fn a_late_turn_stores_no_more_than_an_early_one_and_outlasts_their_pruning() {
    let (shop, mut chat, mut sizes) = (Shop::new(), Conversation::default(), Vec::new());
    let first = agent(&shop).await;
    for turn in 0..200 {
        let prompt = format!("{turn} {}", "ü".repeat(100 + turn % 7));
        chat = first.run(prompt).continuing(chat).await.unwrap().conversation;
        sizes.push(stored(&shop));
    }
    assert!(sizes[199] - sizes[189] < 2 * (sizes[14] - sizes[4]), "{sizes:?}");

    assert!(first.shutdown(Duration::from_secs(60)).await);
    first.run("Wait.").id("open").continuing(chat.clone()).max_steps(1).await.unwrap_err();
    let second = agent(&shop).await;
    assert_eq!(second.journal().prune(Duration::ZERO).await, Ok(200));
    let again = second.run("Wait.").id("open").continuing(chat.clone()).max_steps(1).await;
    let answer = second.resume("open").await.unwrap();
    assert_eq!(again.unwrap().conversation, answer.conversation);
    assert_eq!(answer.conversation.messages[..400], chat.messages);

    shop.sql("UPDATE shelf SET record = replace(record, '17 ', '71 ')");
    assert!(second.resume("open").await.unwrap_err().to_string().contains("damaged"));
    assert_eq!((second.journal().prune(Duration::ZERO).await, stored(&shop)), (Ok(1), 0));
}

/// Charges the order that the user names, and then answers.
#[cfg(unix)]
pub(crate) async fn cashier(shop: &Shop) -> Agent {
    use resilience::model::Message;

    let model = ScriptedModel::from_fn(|request| match request.messages.last() {
        Some(Message::User { text, .. }) => Ok(Reply::call("charge", crate::shop::order(text))),
        _ => Ok(Reply::text("Done.")),
    });
    let agent = Agent::builder(model).tools(crate::shop::toolbox(shop.tools()));
    agent.journal(shop.journal().await).build().unwrap()
}

#[cfg(unix)]
#[tokio::test]
async fn a_kill_in_mid_turn_loses_no_message_and_repeats_no_write() {
    use crate::processes::Process;

    let shop = Shop::new();
    let (mut working, mut waiting) = (Process::new(&shop), Process::new(&shop));
    assert_eq!(working.ask("say first").await, "Done.");
    working.tell("say stuck").await;
    shop.until_called("charge stuck").await;
    waiting.tell("say queued").await;
    let sql = r#"SELECT count(*) FROM shelf WHERE record LIKE '%"stuck","queued"%'"#;
    while shop.sql("").query_row(sql, [], |row| row.get::<_, i64>(0)).unwrap() == 0 {
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    waiting.kill().await;
    working.kill().await;

    let agent = cashier(&shop).await;
    agent.run("last").conversation("chat").await.unwrap();
    assert_eq!(shop.calls(), ["charge first", "charge stuck", "charge queued", "charge last"]);
    let messages = agent.journal().conversation("chat").await.unwrap().messages;
    assert_eq!(messages.len(), 16);
    assert!(format!("{:?}", messages[6]).contains("may have"));
}
