//! One scenario's plan and books, as its tools and its conversations share them.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use fastrand::Rng;
use resilience::Timestamp;
use tokio::time::sleep;

use super::books::{Books, Place};
use super::plan::Plan;

/// A mistake that is made on purpose, to show that the oracle notices.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Sabotage {
    LookupsDeny,
    LookupsConfirm,
    UndoLookupsDeny,
    LandingsOutlastSettling,
    /// A write that went through is answered with a 429.
    RefusalsLie,
    HoldsAreNarrower,
    HoldsAreWider,
    ErrorsQuoteOthers,
}

pub(crate) struct World {
    pub(crate) plan: Plan,
    pub(crate) sabotage: Option<Sabotage>,
    /// Where the books are saved after each change, if they have to outlive the process.
    pub(crate) file: Option<PathBuf>,
    books: Mutex<Books>,
}

impl World {
    /// Starts the scenario of `seed`, or takes it up where `file` says that it was killed.
    pub(crate) fn new(seed: u64, sabotage: Option<Sabotage>, file: Option<PathBuf>) -> Arc<Self> {
        let plan = Plan::new(seed);
        let books = match file.as_ref().and_then(|file| std::fs::read(file).ok()) {
            Some(json) => serde_json::from_slice(&json).unwrap(),
            None => {
                let places = vec![Place::default(); plan.conversations.len()];
                Books { seed, places, ..Books::default() }
            }
        };
        Arc::new(Self { plan, sabotage, file, books: Mutex::new(books) })
    }

    /// Takes over from the process that saved the books, if one did. Nobody awaits its requests now.
    pub(crate) async fn take_over(&self) {
        let Some(killed) = self.read(|books| books.saved) else { return };
        // That process had a paused clock too, which ran ahead of the real one.
        sleep(killed.remaining()).await;
        self.write(|books| {
            books.kills.push(books.tick);
            let tick = books.next_tick();
            let attempts = books.attempts.iter_mut().map(|attempt| &mut attempt.transit);
            let transits = attempts.chain(books.undos.iter_mut().map(|undo| &mut undo.transit));
            for transit in transits.filter(|transit| transit.ended.is_none()) {
                transit.end(tick, killed);
                books.marks.push((tick, "killed during a request".into()));
            }
        });
    }

    pub(crate) fn read<T>(&self, read: impl FnOnce(&Books) -> T) -> T {
        read(&self.books.lock().unwrap())
    }

    pub(crate) fn write<T>(&self, write: impl FnOnce(&mut Books) -> T) -> T {
        let mut books = self.books.lock().unwrap();
        let value = write(&mut books);
        if let Some(file) = &self.file {
            books.saved = Some(Timestamp::now());
            let draft = file.with_extension("draft");
            std::fs::write(&draft, serde_json::to_vec(&*books).unwrap()).unwrap();
            std::fs::rename(draft, file).unwrap();
            // Whoever kills this process counts these lines.
            println!("saved");
        }
        value
    }

    pub(crate) fn dice(&self) -> Rng {
        self.books.lock().unwrap().dice()
    }

    pub(crate) fn mark(&self, feature: &'static str) {
        self.books.lock().unwrap().mark(feature);
    }

    /// Dice to choose a fault with, if one is due.
    pub(crate) fn fault(&self) -> Option<Rng> {
        let mut dice = self.dice();
        (!self.read(|books| books.is_calm) && dice.u8(..100) < self.plan.fault_rate).then_some(dice)
    }

    pub(crate) fn suffers(&self, sabotage: Sabotage) -> bool {
        self.sabotage == Some(sabotage)
    }
}
