//! Long chats, loops and budgets, across the loss of the process that drives a run.

use resilience::model::{Message, Model, Price, Reply, Request, Usage};
use resilience::temporal::Prompt;
use resilience::{
    Agent, AgentBuilder, Answer, Conversation, Degraded, Limit, Signal, Stop, ToolError, sqlite,
};

use crate::pool::{Pool, Version};
use crate::service::{self, Fault, Service, Verb};
use crate::shop::Shop;

/// The shop's model with a small context, or else one that summarises. Each reply costs 1.
struct Small(Shop, &'static str);

impl Small {
    async fn log(&self, entry: &str) -> Result<bool, ToolError> {
        let (run, entry, process) = (String::new(), entry.to_owned(), std::process::id());
        service::Request { verb: Verb::Read, run, entry, process }.send(self.0.service).await
    }
}

impl Model for Small {
    fn name(&self) -> &str {
        self.1
    }

    async fn complete(&self, request: Request<'_>) -> Result<Reply, ToolError> {
        let shown = format!("{:?}", request.messages);
        let reply = if self.1 == "summariser" {
            self.log("summary").await?;
            Reply::text("They talked.")
        } else if shown.len() > 30_000 {
            self.log("overflow").await?;
            return Err(ToolError::new(Signal::ContextOverflow, "too long"));
        } else if request.tools.is_empty() {
            Reply::text("closed")
        } else {
            assert_eq!(shown.contains("left out"), shown.contains("They talked."));
            self.0.complete(request).await?
        };
        Ok(Reply { usage: Usage::new(1_000_000, 0), ..reply })
    }
}

pub(crate) fn frugal(shop: Shop) -> AgentBuilder {
    Agent::builder(Small(shop, "small"))
        .tools(shop.tools())
        .summarise_with(Small(shop, "summariser"))
        .price("small", Price::per_million(1.0, 0.0))
        .price("summariser", Price::per_million(0.0, 0.0))
}

fn long_chat() -> Conversation {
    let turn = |turn| {
        [
            Message::user(format!("{turn} {}", "x".repeat(1000))),
            Message::Assistant(Reply::text("Yes.")),
        ]
    };
    Vec::from_iter((0..31).flat_map(turn)).into()
}

enum Host {
    Sqlite(Service, tempfile::TempDir),
    Temporal(Pool),
}

impl Host {
    async fn sqlite() -> Self {
        Self::Sqlite(Service::start().await, tempfile::tempdir().unwrap())
    }

    fn service(&self) -> &Service {
        match self {
            Self::Sqlite(service, _) | Self::Temporal(Pool { service, .. }) => service,
        }
    }

    /// Runs `plan` with a budget of 8 and two calls of `notify`, and loses the process at `entry`.
    async fn run(&mut self, plan: &str, chat: Conversation, entry: &str) -> Answer {
        self.service().fail(entry, Fault::LostRequest);
        match self {
            Self::Sqlite(service, folder) => {
                let id = fastrand::u64(..).to_string();
                let task = restart(service, folder).await.run(plan).id(&id).continuing(chat);
                tokio::select! {
                    ended = task.max_cost(8.0).max_calls_of("notify", 2) => panic!("{ended:?}"),
                    _ = service.sender_of(entry) => {}
                }
                restart(service, folder).await.resume(id).await.unwrap()
            }
            Self::Temporal(pool) => {
                let prompt =
                    Prompt::new(plan, Vec::new(), chat).max_cost(8.0).max_calls_of("notify", 2);
                let run = pool.run("frugal", prompt).await;
                pool.service.sender_of(entry).await;
                pool.replace_all(Version::First);
                run.answer().await.unwrap()
            }
        }
    }
}

async fn restart(service: &Service, folder: &tempfile::TempDir) -> Agent {
    let journal = sqlite::open(folder.path().join("runs.db")).await.unwrap();
    frugal(Shop { service: service.address }).journal(journal).build().unwrap()
}

async fn a_long_chat_keeps_its_size_its_summary_and_its_transcript(mut host: Host) {
    let first = host.run("quote a", long_chat(), "quote a").await;
    let second = host.run("quote b", first.conversation, "quote b").await;
    assert_eq!((second.output.as_str(), second.conversation.messages.len()), ("quoted b", 70));
    assert!(second.conversation.messages.starts_with(&long_chat().messages));
    assert_eq!((host.service().count("overflow"), host.service().count("summary")), (1, 1));
}

async fn a_loop_is_counted_on(mut host: Host) {
    let answer = host.run(&["post a"; 20].join("; "), Conversation::default(), "model 3").await;
    assert_eq!(
        (answer.degraded, host.service().count("post a")),
        (Some(Degraded::Limit(Limit::Repeats)), 5)
    );
}

async fn a_budget_and_a_cap_are_counted_on(mut host: Host) {
    let plan =
        Vec::from_iter((0..20).map(|item| format!("notify {item}, quote {item}"))).join("; ");
    let answer = host.run(&plan, Conversation::default(), "model 1").await;
    assert_eq!((answer.degraded, answer.usage.cost()), (Some(Degraded::Limit(Limit::Cost)), 8.0));
    assert_eq!(host.service().applied(&answer.run_id), ["notify 0", "notify 1"]);
}

#[tokio::test]
async fn on_sqlite() {
    a_long_chat_keeps_its_size_its_summary_and_its_transcript(Host::sqlite().await).await;
    a_loop_is_counted_on(Host::sqlite().await).await;
    a_budget_and_a_cap_are_counted_on(Host::sqlite().await).await;
}

#[tokio::test]
#[ignore = "needs a Temporal server"]
async fn on_temporal() {
    let host = async || Host::Temporal(Pool::start(1).await);
    tokio::join!(
        a_long_chat_keeps_its_size_its_summary_and_its_transcript(host().await),
        a_loop_is_counted_on(host().await),
        a_budget_and_a_cap_are_counted_on(host().await),
    );
}

#[tokio::test]
#[ignore = "needs a Temporal server"]
async fn a_resume_after_a_closing_answer_goes_on_and_tells_what_is_new() -> anyhow::Result<()> {
    let pool = Pool::start(1).await;
    let prompt = Prompt::new("post a; post b; post c", Vec::new(), Conversation::default());
    let run = pool.run("frugal", prompt.max_steps(3).max_cost(4.0)).await;
    let closed = run.answer::<String>().await?;
    assert_eq!(
        (closed.degraded, closed.new_usage.cost()),
        (Some(Degraded::Limit(Limit::Steps)), 3.0)
    );
    run.resume().await?;
    let stopped = run.answer::<String>().await.unwrap_err();
    assert_eq!(stopped.reason, Stop::Limit(Limit::Cost));
    assert_eq!((stopped.usage.cost(), stopped.new_usage.cost()), (4.0, 1.0));
    assert_eq!(pool.service.applied(run.id()), ["post a", "post b", "post c"]);
    Ok(())
}

#[tokio::test]
async fn a_scopes_spending_outlasts_a_crash_a_restart_and_pruning() -> anyhow::Result<()> {
    let (service, folder) = (Service::start().await, tempfile::tempdir()?);
    let start = async |plan| {
        restart(&service, &folder).await.run(plan).scope("ann").max_scope_cost(4.0, None)
    };
    start("quote a").await.await?;
    service.fail("quote b", Fault::LostRequest);
    tokio::select! {
        ended = start("quote b; quote c").await.id("r") => panic!("{ended:?}"),
        _ = service.sender_of("quote b") => {}
    }
    let agent = restart(&service, &folder).await;
    assert_eq!(agent.journal().prune(std::time::Duration::ZERO).await?, 1);
    let stopped = agent.resume("r").await.unwrap_err();
    assert_eq!((&stopped.reason, stopped.new_usage.cost()), (&Stop::Limit(Limit::ScopeCost), 1.0));
    assert_eq!(start("quote d").await.await.unwrap_err().usage.cost(), 0.0);
    assert_eq!(
        [agent.journal().spent("ann", None).await?, agent.journal().spent("bob", None).await?],
        [4.0, 0.0]
    );
    Ok(())
}
