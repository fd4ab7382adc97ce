//! Plain functions on the blocking pool. A paused clock stands still for them, so these use real time.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Barrier, Condvar, Mutex};

use resilience::{Context, Signal, Toolbox, tool, toolbox, tools};
use tokio::time::{sleep, timeout};

use crate::service::{ms, secs};

/// Its tools block until it is opened.
#[derive(Default)]
struct Door {
    is_open: Mutex<bool>,
    opened: Condvar,
    entered: AtomicU32,
    undone: AtomicU32,
}

#[tools]
impl Door {
    /// Reads.
    #[tool(effect = read, timeout = "100ms", deadline = "400ms", concurrency = 1)]
    fn peek(&self) {
        self.pass();
    }

    /// Writes.
    #[tool(effect = write, retry = 2, timeout = "100ms", verify = Self::find_nothing)]
    fn pay(&self) {
        self.pass();
    }

    /// Writes the same each time.
    #[tool(effect = idempotent, retry = 2, timeout = "100ms")]
    fn put(&self) {
        self.pass();
    }

    /// Writes, and hangs afterwards.
    #[tool(effect = write, timeout = "100ms", verify = Self::find_it, compensate = Self::undo)]
    fn book(&self) {
        self.pass();
    }

    fn find_nothing() -> Option<()> {
        None
    }

    fn find_it() -> Option<()> {
        Some(())
    }

    fn undo(&self) {
        self.undone.fetch_add(1, SeqCst);
    }

    fn pass(&self) {
        self.entered.fetch_add(1, SeqCst);
        drop(self.opened.wait_timeout_while(self.is_open.lock().unwrap(), secs(20), |open| !*open));
    }

    async fn open(&self) {
        *self.is_open.lock().unwrap() = true;
        self.opened.notify_all();
        sleep(ms(200)).await;
    }
}

fn door() -> (Arc<Door>, Toolbox) {
    let door = Arc::new(Door::default());
    let tools = toolbox![&door];
    (door, tools)
}

#[tokio::test]
async fn reads_run_side_by_side() {
    static BOTH: Barrier = Barrier::new(2);
    /// Waits for its twin.
    #[tool(effect = read)]
    fn meet() {
        BOTH.wait();
    }
    let tools = toolbox![meet];
    let (first, second) = tokio::join!(tools.call("meet", "{}"), tools.call("meet", "{}"));
    assert!(first.is_success() && second.is_success());
}

#[tokio::test]
async fn a_thread_keeps_its_slot_after_the_timeout() {
    let (door, tools) = door();
    assert_eq!(tools.call("peek", "{}").await.error().unwrap().signal(), Signal::Timeout);
    assert_eq!(tools.call("peek", "{}").await.error().unwrap().signal(), Signal::RateLimit);
    assert_eq!(door.entered.load(SeqCst), 1);
    door.open().await;
    assert!(tools.call("peek", "{}").await.is_success());
}

#[tokio::test]
async fn a_write_is_not_repeated_beside_its_thread() {
    for (tool, is_cancelled) in [("pay", false), ("pay", true), ("put", false)] {
        let (door, tools) = door();
        if is_cancelled {
            assert!(timeout(ms(80), tools.call(tool, "{}")).await.is_err());
        }
        for _ in 0..2 {
            assert!(tools.call(tool, "{}").await.doubt().is_some(), "{tool}");
        }
        assert_eq!(door.entered.load(SeqCst), 1, "{tool}");
        door.open().await;
        assert!(tools.call(tool, "{}").await.is_success(), "{tool}");
    }
}

#[tokio::test]
async fn a_write_is_not_compensated_beside_its_thread() {
    let (door, tools) = door();
    let run = resilience::Runner::new(tools).start().await.unwrap();
    assert!(run.call("book", "{}").await.unwrap().is_success());
    assert_eq!(run.rollback().await.unwrap().standing.len(), 1);
    assert_eq!(door.undone.load(SeqCst), 0);
    door.open().await;
    assert_eq!(run.rollback().await.unwrap().undone.len(), 1);
}

#[test]
fn queued_work_does_not_start_after_its_timeout() {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.enable_time().max_blocking_threads(1).build().unwrap().block_on(async {
        let (door, tools) = door();
        let _ = tools.call("peek", "{}").await;
        assert!(!tools.call("put", "{}").await.is_success());
        door.open().await;
        assert_eq!(door.entered.load(SeqCst), 1);
    });
}

#[tokio::test]
async fn the_attempt_follows_the_function_to_its_thread() {
    /// Fails at its second step.
    #[tool(effect = write)]
    fn two_steps(context: &Context) -> Result<(), &'static str> {
        context.committed();
        Err("no such account")
    }
    let tools = toolbox![two_steps];
    assert!(tools.call("two_steps", "{}").await.doubt().is_some());
}
