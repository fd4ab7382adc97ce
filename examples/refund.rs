//! A refund that meets a lost reply, needs approval, and is rolled back in the end.
//!
//! ```text
//! cargo run --example refund            settles a doubt, then stops for approval
//! cargo run --example refund approve    goes on, fails, and rolls back
//! ```
//!
//! Press Ctrl-C at any point and run it again: the shop's books come out the same.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use resilience::{
    CallError, Context, Decision, Run, Runner, Signal, Stop, ToolError, sqlite, tool, toolbox,
};
use tokio::time::sleep;

/// Take an order's goods back into stock.
#[tool(
    effect = write,
    key = order,
    timeout = "1s",
    verify = find_stock_entry,
    compensate = unstock,
    verify_compensation = find_stock_entry,
)]
async fn restock(order: &str, context: Context) -> io::Result<String> {
    let entry = book(&context, format!("{order}: goods in")).await?;
    // The entry is made, but the reply never comes.
    sleep(Duration::from_secs(60)).await;
    Ok(entry)
}

async fn unstock(order: &str, context: Context) -> io::Result<String> {
    book(&context, format!("{order}: goods out")).await
}

fn find_stock_entry(_order: &str, context: Context) -> io::Result<Option<String>> {
    find(&context)
}

/// Credit an order's price to the customer.
#[tool(
    effect = write,
    key = order,
    approval,
    timeout = "2s",
    verify = find_payment,
    compensate = debit,
    verify_compensation = find_payment,
)]
async fn credit(order: &str, cents: u64, context: Context) -> io::Result<String> {
    book(&context, format!("{order}: {cents} cents credited")).await
}

async fn debit(order: &str, cents: u64, context: Context) -> io::Result<String> {
    book(&context, format!("{order}: {cents} cents debited")).await
}

fn find_payment(_order: &str, _cents: u64, context: Context) -> io::Result<Option<String>> {
    find(&context)
}

/// Check that an order's payment is not disputed.
#[tool(effect = read, on_error = fail)]
async fn check_disputes(order: &str) -> Result<(), ToolError> {
    Err(ToolError::new(Signal::Rejected, format!("{order} was already charged back")))
}

/// The workflow. Starting and resuming it are the same code: finished calls answer from the journal.
async fn refund(run: &Run, order: &str, cents: u64) -> Result<(), CallError> {
    run.invoke(restock, order).await?;
    run.invoke(credit, (order, cents)).await?;
    run.invoke(check_disputes, order).await
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    const RUN: &str = "refund-A17";
    fs::create_dir_all(directory())?;
    let journal = sqlite::open(directory().join("journal.db")).await?;

    // Any process may do this, at any time.
    if std::env::args().any(|argument| argument == "approve") {
        for approval in journal.history(RUN).await?.approvals() {
            journal.decide(&approval, Decision::Approve).await?;
        }
    }

    let runner = Runner::new(toolbox![restock, credit, check_disputes]).with_journal(journal);
    let run = runner.start().id(RUN).on_event(|event| println!("{event}")).await?;
    match refund(&run, "A17", 4200).await {
        Ok(()) => println!("\nRefunded, in {} writes.", run.finish().await?.standing.len()),
        Err(CallError::Stopped(Stop::Approval(call))) => {
            println!("\n`{}` awaits approval for {}.", call.tool, call.arguments);
            println!("To give it: cargo run --example refund approve");
        }
        Err(CallError::Stopped(Stop::RolledBack(_))) => {
            println!("\nRolled back: {} writes undone.", run.report().await?.undone.len());
            println!("To start over, delete {}", directory().display());
        }
        Err(error) => return Err(error.into()),
    }
    println!("\nThe shop's books:\n{}", books()?);
    Ok(())
}

// What follows stands in for the shop's services. They book whatever they are sent, however often.

fn directory() -> PathBuf {
    std::env::temp_dir().join("resilience-refund")
}

fn books() -> io::Result<String> {
    io::read_to_string(open_books()?)
}

fn open_books() -> io::Result<File> {
    File::options().read(true).append(true).create(true).open(directory().join("books.txt"))
}

/// The idempotency key serves as the entry's reference. A compensation has a key of its own.
async fn book(context: &Context, text: String) -> io::Result<String> {
    let entry = format!("{} {text}", context.idempotency_key());
    open_books()?.write_all(format!("{entry}\n").as_bytes())?;
    sleep(Duration::from_millis(700)).await;
    Ok(entry)
}

fn find(context: &Context) -> io::Result<Option<String>> {
    let reference = context.idempotency_key();
    Ok(books()?.lines().find(|entry| entry.starts_with(reference)).map(str::to_owned))
}
