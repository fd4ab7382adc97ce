//! One replica of the service. It reads the numbers of tickets from its input, and prints what becomes of them.

use std::net::SocketAddr;
use std::time::{Duration, SystemTime};
use std::{env, io};

use resilience::model::{Message, Model, Reply, Request};
use resilience::store::{self, Change, Record, Scan, Store};
use resilience::{Agent, Context, Stop, ToolError, postgres, tool, toolbox};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader, stdin};
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{Instant, sleep};

use super::bank;

pub(super) const SETUP: &str = "REPLICA_SETUP";
pub(super) const LEASE: Duration = Duration::from_secs(1);

/// As the tools state it.
const SETTLING: Duration = Duration::from_millis(500);

#[derive(Serialize, Deserialize)]
pub(super) struct Setup {
    pub(super) url: String,
    pub(super) bank: SocketAddr,
    pub(super) is_fenced: bool,
}

/// Two tickets share a customer, and both ask for that customer's one voucher.
pub(super) fn customer(ticket: u32) -> u32 {
    ticket / 2
}

pub(super) fn needs_approval(ticket: u32) -> bool {
    ticket % 10 == 3
}

pub(super) fn effects(ticket: u32) -> [String; 3] {
    [format!("refund {ticket}"), format!("voucher {}", customer(ticket)), format!("mail {ticket}")]
}

/// Refund a ticket's order.
#[tool(effect = write, key = ticket, approval = is_large, timeout = "1s", settle = "500ms", retry = 3, verify = find_by_number)]
async fn refund(ticket: u32, context: Context) -> io::Result<String> {
    book(format!("refund {ticket}"), &context).await
}

fn is_large(ticket: u32) -> bool {
    needs_approval(ticket)
}

/// Give the customer a voucher.
#[tool(effect = write, key = customer, timeout = "1s", settle = "500ms", retry = 3, verify = find_by_number)]
async fn voucher(customer: u32, context: Context) -> io::Result<String> {
    book(format!("voucher {customer}"), &context).await
}

/// Write to the customer.
#[tool(effect = write, timeout = "1s", settle = "500ms", retry = 3, verify = find_mail)]
async fn mail(ticket: u32, text: String, context: Context) -> io::Result<String> {
    book(format!("mail {ticket}"), &context).await.map(|entry| format!("{entry}: {text}"))
}

async fn find_by_number(_number: u32, context: Context) -> io::Result<Option<String>> {
    let reference = context.idempotency_key().to_owned();
    bank::ask(*context.data().unwrap(), bank::Request::Find { reference }).await
}

async fn find_mail(ticket: u32, _text: String, context: Context) -> io::Result<Option<String>> {
    find_by_number(ticket, context).await
}

async fn book(effect: String, context: &Context) -> io::Result<String> {
    let now = SystemTime::now();
    let left = (context.deadline().unwrap() + SETTLING).checked_duration_since(Instant::now());
    let (reference, settled) = (context.idempotency_key().into(), now + left.unwrap_or_default());
    let request = bank::Request::Book { effect, reference, settled };
    bank::ask(*context.data().unwrap(), request).await?.ok_or(io::ErrorKind::TimedOut.into())
}

/// Makes each of a ticket's calls until it succeeds. Like a real model, it never words a mail the same way twice.
struct Clerk;

impl Model for Clerk {
    fn name(&self) -> &str {
        "clerk"
    }

    async fn complete(&self, request: Request<'_>) -> Result<Reply, ToolError> {
        sleep(Duration::from_millis(fastrand::u64(20..100))).await;
        let (mut ticket, mut done) = (0, 0);
        for message in request.messages {
            match message {
                Message::User { text, .. } => (ticket, done) = (text.parse().unwrap(), 0),
                Message::Tool(result) => done += u32::from(!result.is_error),
                Message::Assistant(_) => {}
            }
        }
        let text = format!("Greeting {}", fastrand::u32(..));
        Ok(match done {
            0 => Reply::call("refund", json!({"ticket": ticket})),
            1 => Reply::call("mail", json!({"ticket": ticket, "text": text})),
            2 => Reply::call("voucher", json!({"customer": customer(ticket)})),
            _ => Reply::text("Done."),
        })
    }
}

/// Leaves a paused replica its record, which whoever takes one of its runs would delete.
struct Unfenced(postgres::PostgresStore);

impl Store for Unfenced {
    async fn read(&self, scans: &[Scan]) -> Result<Vec<Vec<Record>>, store::Error> {
        self.0.read(scans).await
    }

    async fn commit(&self, version: i64, changes: &[Change]) -> Result<bool, store::Error> {
        let mut changes = changes.to_vec();
        changes.retain(|change| change.value.is_some() || !change.key.starts_with("driver/"));
        self.0.commit(version, &changes).await
    }
}

#[tokio::test]
async fn process() {
    let Ok(setup) = env::var(SETUP) else { return };
    let Setup { url, bank, is_fenced } = serde_json::from_str(&setup).unwrap();
    let journal = if is_fenced {
        postgres::Options::new().lease(LEASE).connect(&url).await
    } else {
        let store = Unfenced(postgres::Options::new().store(&url).await.unwrap());
        store::Options::new().lease(LEASE).open(store).await
    };
    let agent = Agent::builder(Clerk).name("clerk").tools(toolbox![refund, voucher, mail]);
    let agent = agent.journal(journal.unwrap()).build().unwrap();
    let recovery = agent.recover().interval(Duration::from_millis(200));
    let recovery = recovery.data(move |_| async move { Ok::<_, io::Error>(bank) });
    let recovery = recovery.on_notice(|notice| async move {
        if matches!(notice, resilience::recovery::Notice::Resumed { .. }) {
            println!("resumed");
        }
    });
    recovery.start().unwrap();

    let mut terminate = signal(SignalKind::terminate()).unwrap();
    let mut requests = BufReader::new(stdin()).lines();
    println!("ready");
    let serving = async {
        while let Some(ticket) = requests.next_line().await.unwrap() {
            tokio::spawn(work_on(ticket.parse().unwrap(), agent.clone(), bank));
        }
    };
    tokio::select! { () = serving => {}, _ = terminate.recv() => {} }
    let is_clean = agent.shutdown(Duration::from_secs(30)).await;
    // No destructor gets to make up for what the shutdown has left undone.
    std::process::exit((!is_clean).into());
}

async fn work_on(ticket: u32, agent: Agent, bank: SocketAddr) {
    let task = agent.run(ticket.to_string()).id(ticket.to_string());
    let mut task = task.scope(customer(ticket).to_string()).data(bank);
    // A fifth of the tickets are turns of a conversation, two to each.
    if ticket % 10 < 2 {
        task = task.conversation("chat");
    }
    let mut events = task.events();
    let acknowledge = async {
        if matches!(events.next().await, Some(Ok(event)) if event.number > 0) {
            println!("accepted {ticket}");
        }
    };
    let (result, ()) = tokio::join!(task.into_future(), acknowledge);
    if result.is_err_and(|stopped| matches!(stopped.reason, Stop::Journal(_))) {
        println!("fenced");
    }
}
