//! Seeded runs under random faults, cancellations and restarts, judged by the service's own books.

use std::collections::HashSet;
use std::future::pending;
use std::sync::{Arc, Mutex};

use fastrand::Rng;
use resilience::{
    Backoff, Context, Defaults, Effect, Report, Runner, Stop, Tool, ToolBuilder, ToolError, Undo,
    Verdict,
};
use serde::Deserialize;
use tokio::time::{sleep, timeout};

use crate::service::{http, ms, secs, toolbox};

const RUNS: u64 = 10_000;
const TOOLS: [&str; 4] = ["keyed", "unkeyed", "idempotent", "blind"];

#[derive(Deserialize, schemars::JsonSchema)]
struct Item {
    id: usize,
}

#[derive(Default)]
struct Books {
    dice: Rng,
    applied: [u32; 4],
    undone: [u32; 4],
    seen_keys: HashSet<String>,
}

#[derive(Clone, Default)]
struct World(Arc<Mutex<Books>>);

impl World {
    fn with<T>(&self, act: impl FnOnce(&mut Books) -> T) -> T {
        act(&mut self.0.lock().unwrap())
    }

    /// Sends a request that may be refused, lost, late, or carried out with no answer.
    async fn send(self, effect: impl FnOnce(&mut Books) + Send + 'static) -> Result<(), ToolError> {
        let (fate, delay) = self.with(|books| (books.dice.u8(..16), ms(books.dice.u64(..900))));
        match fate {
            0 => return Err(http(503)),
            1 => return Err(http(429)),
            2 => return Err(http(502)),
            3 => return pending().await,
            _ => {}
        }
        // Once sent, it lands whether or not anyone still waits for it.
        let landing = tokio::spawn(async move {
            sleep(delay).await;
            self.with(effect);
        });
        landing.await.unwrap();
        match fate {
            4 => Err(http(502)),
            5 => pending().await,
            _ => Ok(()),
        }
    }

    async fn look(self, found: impl FnOnce(&mut Books) -> bool) -> Result<Verdict<()>, ToolError> {
        match self.with(|books| books.dice.u8(..10)) {
            0 => Err(http(500)),
            1 => pending().await,
            2 => Ok(Verdict::CannotTell),
            _ => Ok(self.with(found).then_some(()).into()),
        }
    }

    fn tool(&self, name: &'static str) -> ToolBuilder {
        let [writer, verifier, undoer, undo_verifier] = [(); 4].map(|()| self.clone());
        let tool = Tool::builder(name, "Writes.", move |Item { id }, context: Context| {
            writer.clone().send(move |books| {
                let is_duplicate = name == "idempotent"
                    && !books.seen_keys.insert(context.idempotency_key().to_owned());
                books.applied[id] += u32::from(!is_duplicate);
            })
        });
        let tool = tool
            .effect(Effect::Write)
            .timeout(secs(1))
            .compensate(move |Item { id }, _, _: Undo<()>| {
                undoer.clone().send(move |books| books.undone[id] += 1)
            })
            .verify_compensation(move |Item { id }, _| {
                undo_verifier.clone().look(move |books| books.undone[id] > 0)
            });
        let verified = |tool: ToolBuilder| {
            tool.retry(2).verify(move |Item { id }, _| {
                verifier.clone().look(move |books| books.applied[id] > 0)
            })
        };
        match name {
            "keyed" => verified(tool.key(["id"])),
            "unkeyed" => verified(tool),
            "idempotent" => tool.effect(Effect::Idempotent).retry(2),
            _ => tool,
        }
    }
}

/// Asks for each write up to three times, as a stubborn model would. Gives the ids that succeeded.
async fn workflow(
    runner: &Runner,
    plan: &[&str],
    aborts: bool,
) -> Result<(Vec<usize>, Report), Stop> {
    let run = runner.start().id("run").await?;
    let mut succeeded = Vec::new();
    for (id, tool) in plan.iter().enumerate() {
        for _ in 0..3 {
            let arguments = format!(r#"{{"id": {id}}}"#);
            let outcome = match *tool {
                "keyed" => tokio::join!(run.call(tool, &arguments), run.call(tool, &arguments)).1,
                _ => run.call(tool, &arguments).await,
            };
            match outcome {
                Ok(outcome) if outcome.is_success() => {
                    succeeded.push(id);
                    break;
                }
                Err(Stop::RolledBack(_)) => return Ok((Vec::new(), run.rollback().await?)),
                outcome => drop(outcome?),
            }
        }
    }
    Ok((succeeded, if aborts { run.rollback().await? } else { run.finish().await? }))
}

#[tokio::test(start_paused = true)]
async fn nothing_happens_twice_and_nothing_goes_unreported() {
    let world = World::default();
    // Without jitter, a seed decides everything.
    let backoff = Some(Backoff { jitter: false, ..Backoff::default() });
    let tools = toolbox(TOOLS.map(|name| world.tool(name)))
        .with_defaults(Defaults { backoff, ..Defaults::default() })
        .unwrap();
    let (mut restarts, mut doubts, mut undone) = (0, 0, 0);
    for seed in 0..RUNS {
        let mut dice = Rng::with_seed(seed);
        world.with(|books| *books = Books { dice: dice.fork(), ..Books::default() });
        let (runner, plan, aborts) =
            (Runner::new(tools.clone()), [(); 4].map(|()| TOOLS[dice.usize(..4)]), dice.bool());
        let (succeeded, report) = loop {
            match timeout(ms(dice.u64(1..12_000)), workflow(&runner, &plan, aborts)).await {
                Ok(ended) => break ended.unwrap_or_else(|stop| panic!("seed {seed}: {stop}")),
                Err(_) => restarts += 1,
            }
        };
        sleep(secs(2)).await;
        (doubts, undone) = (doubts + report.doubts.len(), undone + report.undone.len());
        for id in 0..plan.len() {
            let (applied, undone) = world.with(|books| (books.applied[id], books.undone[id]));
            let lists = |writes: &[resilience::journal::Write]| {
                writes.iter().any(|write| write.arguments == format!(r#"{{"id":{id}}}"#))
            };
            let context = || {
                format!(
                    "seed {seed}, write {id} of {plan:?}: applied {applied}, undone {undone}, {report:#?}"
                )
            };
            assert!(applied <= 1 && undone <= applied, "{}", context());
            assert!(applied == 1 || !succeeded.contains(&id), "{}", context());
            if !lists(&report.doubts) {
                assert_eq!(
                    (lists(&report.standing), lists(&report.undone)),
                    (applied > undone, undone == 1),
                    "{}",
                    context()
                );
            }
        }
    }
    assert!(
        restarts > RUNS / 4 && doubts > 1000 && undone > 1000,
        "{restarts} restarts, {doubts} doubts, {undone} undone"
    );
}
