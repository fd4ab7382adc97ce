use std::error::Error;
use std::sync::{Arc, Mutex};

use resilience::{
    Before, Context, OnError, Runner, Signal, Status, ToolError, Undo, Verdict, tool, toolbox,
    tools,
};
use serde::{Deserialize, Serialize};

use crate::{answer, feedback};

#[tokio::test]
async fn before_may_go_answer_or_refuse() {
    fn gate(word: &str, suffix: Option<&str>, context: &Context) -> Before<String> {
        match word {
            "known" => Before::Done(format!("{suffix:?} at {}", context.attempt())),
            "rude" => Before::Refuse("mind your language".into()),
            _ => Before::Go,
        }
    }

    #[tool(description = "Defines.", effect = read, before = gate)]
    async fn define(word: String, suffix: Option<String>) -> String {
        word + &suffix.unwrap_or_default()
    }

    let tools = toolbox![define];
    assert_eq!(answer(&tools, "define", r#"{"word": "a", "suffix": "b"}"#).await, "ab");
    assert_eq!(answer(&tools, "define", r#"{"word": "known"}"#).await, "None at 1");
    assert!(feedback(&tools, "define", r#"{"word": "rude"}"#).await.contains("mind your language"));
}

#[tokio::test]
async fn check_judges_and_correct_amends() {
    fn not_empty(summary: &str) -> Result<(), Box<dyn Error>> {
        if summary.is_empty() { Err("empty".into()) } else { Ok(()) }
    }

    async fn longer(
        text: String,
        length: usize,
        _: &ToolError,
    ) -> anyhow::Result<Option<(String, usize)>> {
        tokio::task::yield_now().await;
        Ok(Some((text, length + 2)))
    }

    #[tool(description = "Shortens.", effect = read, check = not_empty, correct = longer)]
    async fn shorten(text: &str, #[serde(rename = "max")] length: usize) -> String {
        text[..length].to_owned()
    }

    let text = answer(&toolbox![shorten], "shorten", r#"{"text": "abc", "max": 0}"#).await;
    assert_eq!(text.lines().last(), Some("ab"));
}

#[tokio::test]
async fn correct_gives_a_bare_value_for_one_parameter() {
    fn narrow(query: &str, error: &ToolError) -> Option<String> {
        (error.signal() == Signal::InvalidInput).then(|| format!("{query} today"))
    }

    #[tool(description = "Searches.", effect = read, correct = narrow)]
    async fn news(query: String) -> Result<String, ToolError> {
        if query.contains(' ') {
            Ok(query)
        } else {
            Err(ToolError::new(Signal::InvalidInput, "broad"))
        }
    }

    let text = answer(&toolbox![news], "news", r#"{"query": "rust"}"#).await;
    assert_eq!(text.lines().last(), Some("rust today"));
}

#[tokio::test]
async fn on_error_takes_all_four_forms() {
    fn skip_missing(error: &ToolError) -> OnError {
        if error.signal() == Signal::NotFound { OnError::Skip } else { OnError::Fail }
    }

    macro_rules! failing {
        ($($name:ident: $action:ident),*) => {$(
            #[tool(description = "Fails.", effect = read, on_error = $action)]
            async fn $name() -> Result<(), ToolError> {
                Err(ToolError::new(Signal::NotFound, "gone"))
            }
        )*};
    }
    failing!(a: recover, b: fail, c: skip, d: skip_missing);

    let tools = toolbox![a, b, c, d];
    for (name, status) in [
        ("a", Status::Feedback),
        ("b", Status::Aborted),
        ("c", Status::Skipped),
        ("d", Status::Skipped),
    ] {
        assert_eq!(tools.call(name, "{}").await.status(), status, "{name}");
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Receipt(u64);

#[derive(Default)]
struct Bank(Mutex<Vec<String>>);

#[tools]
impl Bank {
    /// Commits, and then loses the reply.
    #[tool(effect = write, key = order, retry = 1, verify = Self::find, compensate = Self::refund)]
    async fn charge(
        &self,
        context: Context,
        order: &str,
        cents: u64,
    ) -> Result<Receipt, ToolError> {
        self.note(format!("charge {order} {cents} #{}", context.attempt()));
        Err(ToolError::new(Signal::Transient, "reset"))
    }

    /// Finds a charge.
    #[tool(effect = read)]
    async fn find(&self, order: String, cents: u64) -> Option<Receipt> {
        self.note(format!("find {order}"));
        Some(Receipt(cents))
    }

    fn refund(&self, _: &Context, order: &str, _cents: u64, undo: &Undo<Receipt>) {
        self.note(format!("refund {order} {:?}", undo.result()));
    }

    /// Reserves a seat.
    #[tool(effect = write, compensate = Self::release, verify_compensation = Self::released)]
    async fn reserve(&self, seat: u8) {
        self.note(format!("reserve {seat}"));
    }

    /// Releases a seat, and then loses the reply.
    #[tool(effect = write)]
    async fn release(&self, seat: u8) -> Result<u8, ToolError> {
        self.note(format!("release {seat}"));
        Err(ToolError::new(Signal::Transient, "reset"))
    }

    fn released(_seat: u8) -> Verdict<()> {
        Verdict::Happened(())
    }

    fn note(&self, line: String) {
        self.0.lock().unwrap().push(line);
    }
}

#[tokio::test(start_paused = true)]
async fn methods_and_other_tools_verify_and_compensate() {
    let bank = Arc::new(Bank::default());
    let run = Runner::new(toolbox![&bank]).start().await.unwrap();
    assert_eq!(run.invoke(Bank::charge, ("A1", 500)).await.unwrap(), Receipt(500));
    run.invoke(Bank::reserve, 7).await.unwrap();
    run.rollback().await.unwrap();
    assert_eq!(
        *bank.0.lock().unwrap(),
        ["charge A1 500 #1", "find A1", "reserve 7", "release 7", "refund A1 Some(Receipt(500))"]
    );
}
