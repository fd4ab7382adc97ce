//! Stores the events of a run that someone follows.
//!
//! A reader gets an event only from the store. So its number holds after a crash, and a client that
//! reconnects reads the same as one that stayed.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use tokio::sync::watch;

use super::Journal;
use super::backend::Backend;
use super::events::{Events, Wait};
use super::record::StepRecord;
use super::steps::asks_approval;
use crate::event::{Event, EventKind};
use crate::id::Id;
use crate::policy::Observer;
use crate::secrets::scrub_secrets;
use crate::sync::lock;
use crate::time::Timestamp;
use crate::write::JournalError;

/// Tells the readers of one task where its events begin, and wakes them. They end once it is dropped.
#[derive(Clone, Default)]
pub(crate) struct Followers(watch::Sender<Start>);

#[derive(Clone, Default)]
enum Start {
    #[default]
    Unknown,
    At(Arc<str>, u64),
    /// The task stopped before it had a run to store this in.
    Refused(Box<Event>),
}

impl Followers {
    /// The events of this task alone, though its run may have had others before and after.
    pub(crate) fn events(&self, journal: &Journal) -> Events {
        let (store, start) = (Arc::clone(&journal.0), self.0.subscribe());
        Events::new(move |after, wait| {
            Box::pin(follow(Arc::clone(&store), start.clone(), after, wait))
        })
    }

    pub(crate) fn refuse(&self, ending: EventKind) {
        let refusal = Start::Refused(Event::of_run(Timestamp::now(), ending).into());
        self.0.send_modify(|start| {
            if matches!(start, Start::Unknown) {
                *start = refusal;
            }
        });
    }
}

async fn follow(
    store: Arc<dyn Backend>,
    mut start: watch::Receiver<Start>,
    after: u64,
    wait: Wait,
) -> Result<Vec<Event>, JournalError> {
    loop {
        let is_closed = start.has_changed().is_err();
        let now = start.borrow_and_update().clone();
        let mut events = match now {
            Start::Unknown => Vec::new(),
            Start::Refused(ending) => return Ok(vec![*ending]),
            Start::At(run, first) => store.events(&run, first.max(after)).await?,
        };
        let ending = events.iter().position(|event| event.kind.is_ending());
        events.truncate(ending.map_or(usize::MAX, |index| index + 1));
        events.retain(|event| event.number > after);
        if is_closed || ending.is_some() || !events.is_empty() || wait == Wait::No {
            return Ok(events);
        }
        _ = start.changed().await;
    }
}

/// Adds to a run's events for as long as one task drives it.
pub(crate) struct Feed {
    store: Arc<dyn Backend>,
    run: Arc<str>,
    followers: Followers,
    earlier: Earlier,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    has_started: bool,
    ending: Option<EventKind>,
    is_handed_over: bool,
}

/// What the run's events held before this task.
#[derive(Clone, Default)]
pub(super) struct Earlier {
    count: u64,
    last: Option<Event>,
    last_start: u64,
    /// Absent if the process died.
    ending: Option<EventKind>,
    /// The step whose text was last shown, unless that was dropped.
    text: Option<u64>,
    decided: HashSet<u64>,
}

impl Earlier {
    async fn read(store: &dyn Backend, run: &str) -> Result<Self, JournalError> {
        let mut earlier = store.recent().events.take(Id::digest(run)).unwrap_or_default();
        // The last known event is read again, to notice a run that was pruned and started anew.
        if let Some(last) = &earlier.last
            && store.events(run, last.number).await?.first() != Some(last)
        {
            earlier = Self::default();
        }
        loop {
            let page = store.events(run, earlier.count + 1).await?;
            if page.is_empty() {
                return Ok(earlier);
            }
            earlier.last = page.last().cloned();
            for Event { number, step, kind, .. } in page {
                match kind {
                    EventKind::Started => (earlier.last_start, earlier.text) = (number, None),
                    EventKind::Text(_) => earlier.text = Some(step).filter(|step| *step > 0),
                    EventKind::TextDropped => earlier.text = None,
                    EventKind::Decided { .. } => _ = earlier.decided.insert(step),
                    _ => {}
                }
                (earlier.count, earlier.ending) = (number, kind.is_ending().then_some(kind));
            }
        }
    }
}

impl Feed {
    /// The feed of a run that has `followers` now, or has had some. Its lease has to be held.
    pub(crate) async fn open(
        store: &Arc<dyn Backend>,
        run: &str,
        steps: &[StepRecord],
        followers: Option<Followers>,
    ) -> Result<Option<Arc<Self>>, JournalError> {
        let earlier = Earlier::read(&**store, run).await?;
        if earlier.count == 0 && followers.is_none() {
            return Ok(None);
        }
        if asks_approval(steps) {
            let bytes = 4096 + 16 * earlier.decided.len();
            store.recent().events.put(Id::digest(run), earlier.clone(), bytes);
        }
        let (store, followers) = (Arc::clone(store), followers.unwrap_or_default());
        let feed = Self { store, run: run.into(), followers, earlier, state: Mutex::default() };
        // A task that finds nothing new to do adds nothing, and shows its followers the last one's events.
        if feed.earlier.ending.is_none() {
            feed.start();
        }
        let is_recorded = |number| {
            steps.iter().any(|record| record.step.number == number && record.response.is_final())
        };
        if feed.earlier.text.is_some_and(|step| !is_recorded(step)) {
            feed.add(&Event::of_run(Timestamp::now(), EventKind::TextDropped));
        }
        Ok(Some(Arc::new(feed)))
    }

    /// Whether the decision on `step` has been shown.
    pub(crate) fn has_decision(&self, step: u64) -> bool {
        self.earlier.decided.contains(&step)
    }

    /// An observer that adds each event to `feed`, and then passes it to `observer`.
    pub(crate) fn before(feed: &Option<Arc<Self>>, observer: Option<Observer>) -> Option<Observer> {
        let Some(feed) = feed.clone() else { return observer };
        Some(Arc::new(move |event| {
            feed.add(event);
            observer.as_ref().inspect(|observer| observer(event));
        }))
    }

    fn add(&self, event: &Event) {
        let mut event = event.clone();
        if let EventKind::Text(text) = &mut event.kind {
            *text = scrub_secrets(text).into_owned();
        }
        self.start();
        self.store.add_event(&self.run, event);
        self.followers.0.send_modify(|_| {});
    }

    /// Sets the last event, which is added when the run is let go.
    pub(crate) fn end_with(&self, ending: EventKind) {
        lock(&self.state).ending = Some(ending);
    }

    /// Leaves the events open, so that their readers wait for the process that resumes the run.
    pub(crate) fn hand_over(&self) {
        lock(&self.state).is_handed_over = true;
    }

    /// Adds the first event, unless that has been done.
    pub(crate) fn start(&self) {
        let mut state = lock(&self.state);
        if !std::mem::replace(&mut state.has_started, true) {
            self.store.add_event(&self.run, Event::of_run(Timestamp::now(), EventKind::Started));
            self.followers.0.send_replace(Start::At(Arc::clone(&self.run), self.earlier.count + 1));
        }
    }

    /// Adds the last event. The lease has to be held still.
    pub(crate) fn close(&self) {
        let (has_started, ending) = {
            let mut state = lock(&self.state);
            if state.is_handed_over {
                drop(state);
                return self.start();
            }
            (state.has_started, state.ending.take())
        };
        if !has_started && (ending.is_none() || ending == self.earlier.ending) {
            self.followers
                .0
                .send_replace(Start::At(Arc::clone(&self.run), self.earlier.last_start));
            return;
        }
        let interrupted = || EventKind::Stopped { reason: "the run was interrupted".to_owned() };
        self.add(&Event::of_run(Timestamp::now(), ending.unwrap_or_else(interrupted)));
    }
}
