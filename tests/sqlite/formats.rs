//! The formats that have a fixture, and what those after the first hold beyond it.

use std::collections::BTreeMap;
use std::fs;
use std::future::ready;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use resilience::journal::{RunStatus, StopReason};
use resilience::model::{Message, Price, Reply, ScriptedModel, Usage};
use resilience::{Agent, Conversation, Decision, EventKind, Journal, Stop, store};
use tokio::time::{Instant, sleep};

use crate::map::Map;
use crate::shop::{Shop, order, toolbox};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Format {
    File1,
    File2,
    /// The records of a `Store`, such as PostgreSQL.
    Store1,
}

impl Format {
    pub(crate) const ALL: [Self; 3] = [Self::File1, Self::File2, Self::Store1];
    pub(crate) const CURRENT: [Self; 2] = [Self::File2, Self::Store1];

    pub(crate) fn path(self) -> PathBuf {
        Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(match self {
            Self::File1 => "journal-1.db",
            Self::File2 => "journal-2.db",
            Self::Store1 => "store-1.json",
        })
    }

    /// An empty journal, and a function that saves it as the fixture.
    pub(crate) async fn create(self, shop: &Shop) -> (Journal, impl FnOnce()) {
        let map = Map::default();
        let journal = self.journal(shop, &map).await;
        let save = move || {
            if self != Self::Store1 {
                shop.sql("").execute("VACUUM INTO ?", [self.path().to_str()]).unwrap();
                return;
            }
            let rows = map.0.lock().unwrap();
            let values = BTreeMap::from_iter(rows.iter().map(|(key, (_, value, _))| (key, value)));
            fs::write(self.path(), serde_json::to_string_pretty(&values).unwrap()).unwrap();
        };
        (journal, save)
    }

    /// A copy of the fixture, at least a day after it was written. The clock has to be paused.
    pub(crate) async fn open(self, shop: &Shop) -> Journal {
        println!("the fixture of {self:?}");
        let (bytes, map) = (fs::read(self.path()).unwrap(), Map::default());
        if self == Self::Store1 {
            let values: BTreeMap<String, String> = serde_json::from_slice(&bytes).unwrap();
            let rows = values.into_iter().map(|(key, value)| (key, (1, value, Instant::now())));
            map.0.lock().unwrap().extend(rows);
        } else {
            fs::write(shop.path(), bytes).unwrap();
        }
        sleep(Duration::from_secs(24 * 3600)).await;
        self.journal(shop, &map).await
    }

    async fn journal(self, shop: &Shop, map: &Map) -> Journal {
        match self {
            Self::Store1 => store::open(map.clone()).await.unwrap(),
            _ => shop.journal().await,
        }
    }
}

/// `charge a` and `refund a` make that call. Any other message is answered with the count of all.
fn desk(shop: &Shop, journal: &Journal) -> Result<Agent> {
    let model = ScriptedModel::from_fn(|request| {
        let words = match request.messages.last() {
            Some(Message::User { text, .. }) => text.split_once(' '),
            _ => None,
        };
        let reply = match words {
            Some((tool @ ("charge" | "refund"), name)) => Reply::call(tool, order(name)),
            _ => Reply::text(format!("{} messages", request.messages.len())),
        };
        Ok(Reply { usage: Usage::new(1_000_000, 0), ..reply })
    });
    let agent = Agent::builder(model).name("desk").price("scripted", Price::per_million(1.0, 0.0));
    Ok(agent.tools(toolbox(shop.tools())).journal(journal.clone()).build()?)
}

/// Long enough for the turns of a chat to share it as a part.
fn essay() -> String {
    "word ".repeat(300)
}

pub(crate) async fn write_what_format_1_lacks(shop: &Shop, journal: &Journal) -> Result<()> {
    let desk = desk(shop, journal)?;
    let say = |text: &str| desk.run(text).conversation("chat").scope("acme");
    say(&essay()).await?;
    say("charge a").await?;
    let mut waiting = say("refund b").id("waiting");
    drop(waiting.events());
    waiting.await.unwrap_err();
    say("Any news?").await?;

    let mut chat = Conversation::default();
    for turn in 1..=3 {
        chat = desk.run(essay()).id(format!("turn {turn}")).continuing(chat).await?.conversation;
    }
    desk.run("charge c").id("cancelled").cancel_on(ready(())).await.unwrap_err();
    desk.run("refund d").id("closed").await.unwrap_err();
    journal.close("closed").await?;
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn their_conversation_goes_on_with_its_approval_events_keys_and_spending() -> Result<()> {
    for format in Format::CURRENT {
        let shop = Shop::new();
        let journal = format.open(&shop).await;
        assert_eq!(journal.spent("acme", None).await?, 5.0);
        let waiting = journal.runs().scope("acme").status(RunStatus::Suspended).await?;
        let call = journal.history(&waiting[0].id).await?.approvals().remove(0);
        journal.decide(&call, Decision::Approve).await?;
        let desk = desk(&shop, &journal)?;
        desk.recover().start()?;
        while journal.run("waiting").await?.unwrap().status != RunStatus::Finished {
            sleep(Duration::from_secs(1)).await;
        }

        let answer = desk.run("charge a").conversation("chat").scope("acme").await?;
        let chat = journal.conversation("chat").scope("acme").await?;
        assert_eq!(chat.messages[0], Message::user(essay()));
        assert_eq!((&*answer.output, shop.calls()), ("17 messages", vec!["refund b".to_owned()]));
        let (mut events, mut kinds) = (journal.events("waiting"), Vec::new());
        while let Some(event) = events.next().await {
            kinds.push(event?.kind);
        }
        assert!(kinds.contains(&EventKind::Asked(call.into())), "{kinds:?}");
        assert!(matches!(kinds.last(), Some(EventKind::Answered { .. })), "{kinds:?}");
        assert!(desk.shutdown(Duration::from_secs(60)).await);
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn their_ended_runs_keep_their_inputs_and_reasons_until_they_are_pruned() -> Result<()> {
    for format in Format::CURRENT {
        let shop = Shop::new();
        let journal = format.open(&shop).await;
        let desk = desk(&shop, &journal)?;
        let earlier = desk.resume("turn 2").await?.conversation;
        let again = desk.run(essay()).id("turn 3").continuing(earlier).await?;
        assert_eq!((&*again.output, again.new_usage), ("5 messages", Usage::default()));
        assert_eq!(journal.run("cancelled").await?.unwrap().reason, Some(StopReason::Cancelled));
        assert_eq!(desk.resume("closed").await.unwrap_err().reason, Stop::Closed);

        journal.prune(Duration::ZERO).await?;
        assert_eq!(journal.run("turn 3").await?, None);
        assert_eq!(journal.conversation("chat").scope("acme").await?.messages.len(), 11);
    }
    Ok(())
}
