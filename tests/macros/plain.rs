//! Functions that are not async.

use std::rc::Rc;
use std::sync::Mutex;
use std::{fmt, io};

use resilience::{Context, Runner, Signal, Tool, ToolError, Undo, tool, toolbox, tools};

use crate::{answer, feedback, names};

/// Adds.
#[tool(effect = read)]
fn add(a: u32, b: u32) -> u32 {
    a + b
}

/// Greets.
#[tool(effect = read)]
fn greet(name: &str, context: &Context, title: Option<&str>, marks: &[String]) -> String {
    let word = context.data::<&str>().unwrap_or(&"Hello");
    let scope = context.scope().unwrap_or("nowhere");
    format!("{word} {}{name}{} in {scope}", title.unwrap_or_default(), marks.concat())
}

#[tokio::test]
async fn a_plain_function_is_a_tool_and_still_a_function() {
    let pointer: fn(u32, u32) -> u32 = add;
    assert_eq!(pointer(1, 2), 3);
    let tools = toolbox![add, self::greet];
    assert_eq!(answer(&tools, "add", r#"{"a": 1, "b": "2"}"#).await, "3");
    let greeting = answer(&tools, "greet", r#"{"name": "Ada", "marks": ["!"]}"#).await;
    assert_eq!(greeting, "Hello Ada! in nowhere");
    assert_eq!(Tool::of(add).name(), "add");
}

#[test]
fn a_test_builds_a_context() {
    let context = Context::default().with_data("Hi").with_scope("team-4");
    assert_eq!(greet("Ada", &context, Some("Dr "), &[]), "Hi Dr Ada in team-4");
}

struct NotSend(Rc<str>);

impl fmt::Display for NotSend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[tokio::test]
async fn its_failures_are_classified_and_its_panics_contained() {
    /// Fails.
    #[tool(effect = read, classify = as_rejected)]
    fn refuse() -> Result<(), NotSend> {
        Err(NotSend("no".into()))
    }
    fn as_rejected(_: &NotSend) -> Signal {
        Signal::Rejected
    }
    /// Panics.
    #[tool(effect = read)]
    fn crash() {
        panic!("oh");
    }
    let tools = toolbox![refuse, crash];
    assert_eq!(feedback(&tools, "refuse", "{}").await, "`refuse` failed: no");
    assert_eq!(tools.call("crash", "{}").await.error().unwrap().signal(), Signal::Bug);
}

#[derive(Default)]
struct Notes(Mutex<Vec<String>>);

#[tools]
impl Notes {
    /// Keeps a note.
    #[tool(effect = write, compensate = Self::forget, check = Self::is_first)]
    fn keep(&self, note: &str) -> usize {
        let mut notes = self.0.lock().unwrap();
        notes.push(note.to_owned());
        notes.len()
    }

    fn forget(&self, _note: &str, undo: &Undo<usize>) {
        self.0.lock().unwrap().truncate(undo.result().unwrap() - 1);
    }

    fn is_first(count: usize) -> Result<(), &'static str> {
        if count == 1 { Ok(()) } else { Err("not the first") }
    }

    /// Asks a server.
    #[tool(effect = read, fallback = [Self::count])]
    fn count_remotely() -> io::Result<usize> {
        Err(io::ErrorKind::TimedOut.into())
    }

    /// Counts the notes.
    #[tool(effect = read)]
    fn count(&self) -> usize {
        self.0.lock().unwrap().len()
    }
}

#[tokio::test]
async fn a_plain_method_has_hooks_and_fallbacks() {
    let tools = toolbox![Notes::default()];
    assert_eq!(names(&tools), ["keep", "count_remotely", "count"]);
    let run = Runner::new(tools.clone()).start().await.unwrap();
    assert_eq!(run.call("keep", r#"{"note": "a"}"#).await.unwrap().text(), "1");
    assert!(answer(&tools, "count_remotely", "{}").await.ends_with("]\n1"));
    run.rollback().await.unwrap();
    assert_eq!(answer(&tools, "count", "{}").await, "0");
}

#[tokio::test]
async fn a_workflow_invokes_it() {
    let run = Runner::new(toolbox![add, greet, Notes::default()]).start().await.unwrap();
    assert_eq!(run.invoke(add, (1, 2)).await.unwrap().pow(2), 9);
    let greeting = run.invoke(greet, ("Ada", Some("Dr "), ["!"])).await.unwrap();
    assert_eq!(greeting, "Hello Dr Ada! in nowhere");
    assert_eq!(run.invoke(Notes::keep, "a").await.unwrap(), 1);
    assert_eq!(run.invoke(Notes::count_remotely, ()).await.unwrap(), 1);
    assert!(run.invoke(add, 1).await.is_err() && run.invoke(add, (1, "b")).await.is_err());
}

#[tokio::test]
async fn the_two_kinds_fall_back_to_each_other() {
    /// Is down.
    #[tool(effect = read, fallback = [second])]
    async fn first(a: u32, b: u32) -> Result<u32, ToolError> {
        Err(ToolError::new(Signal::Transient, a + b))
    }
    /// Is down too.
    #[tool(effect = read, fallback = [third, add])]
    fn second(a: u32, b: u32) -> Result<u32, ToolError> {
        Err(ToolError::new(Signal::Transient, a + b))
    }
    /// And so is this.
    #[tool(effect = read)]
    async fn third(a: u32, b: u32) -> Result<u32, ToolError> {
        Err(ToolError::new(Signal::Transient, a + b))
    }
    assert!(answer(&toolbox![first], "first", r#"{"a": 1, "b": 2}"#).await.ends_with("`add`.]\n3"));
}

#[test]
#[should_panic(expected = "unmarked` is not a tool")]
fn an_unmarked_function_is_refused() {
    fn unmarked() {}
    let _ = toolbox![unmarked];
}

#[test]
#[should_panic(expected = "give `add` the same parameters")]
fn a_fallback_with_other_parameters_is_refused() {
    /// Doubles.
    #[tool(effect = read, fallback = [add])]
    fn double(a: u32) -> u32 {
        2 * a
    }
    let _ = toolbox![double];
}

#[test]
#[should_panic(expected = "lead back to it")]
fn a_cycle_is_refused() {
    /// One.
    #[tool(effect = read, fallback = [pong])]
    fn ping() {}
    /// Two.
    #[tool(effect = read, fallback = [ping])]
    fn pong() {}
    let _ = toolbox![ping];
}
