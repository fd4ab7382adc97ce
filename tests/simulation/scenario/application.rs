//! Runs a scenario: the conversations under faults, and then the clearing up without any.

use std::sync::Arc;

use resilience::journal::{Write, WriteState};
use resilience::{Journal, Runner, Timestamp, Verdict};
use tokio::task::{JoinSet, LocalSet};
use tokio::time::{sleep, timeout};

use super::books::{Books, Call, Listed, RunId, receipt};
use super::caller::Caller;
use super::plan::{Ask, End, HOUR, TIMEOUT, Turn};
use super::tools::toolbox;
use super::world::World;

/// How often unfinished work is asked for. Each piece of news in its way may refuse it once.
const LAST_TRIES: usize = 4;

pub(crate) async fn play(world: &Arc<World>, journal: Journal) {
    world.take_over().await;
    let runner = Runner::new(toolbox(world)).with_journal(journal.clone());
    let caller =
        |conversation| Caller { world: world.clone(), runner: runner.clone(), conversation };
    let callers: Vec<_> = (0..world.plan.conversations.len()).map(caller).collect();
    let both_halves = LocalSet::new();
    let both_halves = both_halves.run_until(async {
        if !world.read(|books| books.is_calm) {
            storm(world, &journal, &callers).await;
        }
        calm(world, &journal, &callers).await;
    });
    if timeout(100 * HOUR, both_halves).await.is_err() {
        world.write(|books| books.stops.push("it never ends".to_owned()));
    }
}

async fn storm(world: &World, journal: &Journal, callers: &[Caller]) {
    let mut playing = JoinSet::new();
    for caller in callers {
        playing.spawn_local(caller.clone().play());
    }
    let settle_now_and_then = async {
        for _ in 0..if world.plan.settles_early { 6 } else { 0 } {
            sleep(TIMEOUT * world.dice().u32(1..5000) / 1000).await;
            settle(world, journal).await;
        }
    };
    tokio::join!(playing.join_all(), settle_now_and_then);
    sleep(10 * TIMEOUT).await;
    world.write(|books| books.is_calm = true);
}

async fn calm(world: &World, journal: &Journal, callers: &[Caller]) {
    for caller in callers {
        for turn in world.read(|books| books.places[caller.conversation].rolled_back.clone()) {
            settle(world, journal).await;
            if let Err(stop) =
                caller.roll_back(RunId { conversation: caller.conversation, turn }).await
            {
                world.write(|books| books.stops.push(stop.to_string()));
            }
        }
    }
    for caller in callers {
        settle(world, journal).await;
        finish_work(world, caller).await;
    }
    sleep(10 * TIMEOUT).await;
    settle(world, journal).await;
    let mut writes = Vec::new();
    for run in journal.runs().await.unwrap() {
        writes.extend(journal.history(&run.id).await.unwrap().writes.iter().map(Listed::from));
    }
    world.write(|books| books.journal = writes);
}

/// Has a conversation that can go on ask again for all that it does not know to be done.
async fn finish_work(world: &World, caller: &Caller) {
    let (script, conversation) = (caller.script(), caller.conversation);
    let (index, mut batches) = match &script.turns[0] {
        _ if script.is_agent => (script.turns.len(), Vec::new()),
        Turn { end: End::StayOpen, batches, .. } => (0, batches.clone()),
        _ => return,
    };
    let (next, asks) = world.write(|books| {
        let asks = unfinished(books, conversation);
        let place = &mut books.places[conversation];
        (place.turn, place.unfinished.get_or_insert(asks).clone())
    });
    batches.extend(asks.into_iter().flat_map(|ask| vec![vec![ask]; LAST_TRIES]));
    if next <= script.turns.len() {
        caller.play_turn(index, &Turn { pause: TIMEOUT, batches, end: End::Finish }).await;
    }
}

fn unfinished(books: &Books, conversation: usize) -> Vec<Ask> {
    let calls = || books.calls.iter().filter(|call| call.run.conversation == conversation);
    let is_done = |call: &Call| {
        let receipts = call.heard.iter().filter(|heard| heard.is_success);
        let mut receipts = receipts.filter_map(|heard| heard.receipt());
        receipts.any(|at| at < books.attempts.len() && books.stands(at, Timestamp::now()))
    };
    let mut asks: Vec<Ask> = Vec::new();
    for Call { ask, .. } in calls() {
        let is_listed = asks.iter().any(|listed| listed.item.work == ask.item.work);
        if !is_listed && !calls().any(|call| call.ask.item.work == ask.item.work && is_done(call)) {
            asks.push(Ask { insists: false, ..ask.clone() });
        }
    }
    asks
}

/// Tells the journal the truth about each doubt whose requests have landed, or never will.
async fn settle(world: &World, journal: &Journal) {
    for write in journal.doubts().await.unwrap() {
        let Some(verdict) = world.write(|books| truth(books, &write)) else { continue };
        let is_dismissed =
            (verdict == Verdict::DidNotHappen) == (write.state == WriteState::InDoubt);
        // A run may have taken the write up meanwhile.
        if journal.settle(write.id, verdict).await.is_ok() {
            world.write(|books| {
                books.mark("settled by the application");
                let (tick, key) = (books.next_tick(), write.id.to_string());
                for attempt in books.attempts.iter_mut().filter(|it| it.transit.key == key) {
                    attempt.dismissed = is_dismissed.then_some(tick);
                }
            });
        }
    }
}

fn truth(books: &mut Books, write: &Write) -> Option<Verdict<String>> {
    let key = write.id.to_string();
    let effect = books.effect_of(&key).map(|(receipt, _)| receipt);
    let lands = match write.state {
        WriteState::InDoubt => effect.and_then(|at| books.attempts[at].transit.lands),
        WriteState::UndoInDoubt => {
            books.undos.iter().filter(|undo| undo.write == key).find_map(|undo| undo.transit.lands)
        }
        _ => return None,
    };
    match (lands, effect) {
        (Some(lands), _) if lands > Timestamp::now() => None,
        (Some(_), Some(effect)) => {
            books.attempts[effect].was_found = true;
            Some(Verdict::Happened(receipt(effect)))
        }
        _ => Some(Verdict::DidNotHappen),
    }
}
