//! Reads a run's stream of events, from any point and in any process.

use std::collections::VecDeque;
use std::fmt;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::time::sleep;

use super::Journal;
use super::backend::{Backend, missing};
use super::record::{RunStatus, StepRecord};
use super::steps::steps_of;
use crate::error::ErrorKind;
use crate::event::{Event, EventKind};
use crate::sync::BoxFuture;
use crate::write::JournalError;

/// The shortest and the longest pause between two looks at a stream that has nothing new.
const PAUSE: (Duration, Duration) = (Duration::from_millis(10), Duration::from_millis(200));

type Page = Result<Vec<Event>, JournalError>;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wait {
    ForNews,
    No,
}

/// The events of a run, in order and [numbered](Event::number). With the feature `stream` it is a `Stream`.
///
/// It ends after an error, or when the run has answered or stopped. Dropping it leaves the run alone.
#[must_use = "events are read only when they are awaited"]
pub struct Events {
    /// Gives the events after a number. If it may wait for them, there are none only at the end.
    fetch: Box<dyn FnMut(u64, Wait) -> BoxFuture<'static, Page> + Send>,
    fetching: Option<BoxFuture<'static, Page>>,
    fetched: VecDeque<Event>,
    after: u64,
    has_ended: bool,
}

impl Events {
    pub(super) fn new(
        fetch: impl FnMut(u64, Wait) -> BoxFuture<'static, Page> + Send + 'static,
    ) -> Self {
        let (fetch, fetched) = (Box::new(fetch), VecDeque::new());
        Self { fetch, fetching: None, fetched, after: 0, has_ended: false }
    }

    /// `look` gives the events after a number, and whether no more are to come.
    #[doc(hidden)]
    pub fn polling<Fut>(look: impl Fn(u64) -> Fut + Send + Sync + 'static) -> Self
    where
        Fut: Future<Output = Result<(Vec<Event>, bool), JournalError>> + Send,
    {
        let look = Arc::new(look);
        Self::new(move |after, wait| {
            let (look, mut pause) = (Arc::clone(&look), PAUSE.0);
            Box::pin(async move {
                loop {
                    let (events, is_over) = look(after).await?;
                    if is_over || !events.is_empty() || wait == Wait::No {
                        return Ok(events);
                    }
                    sleep(pause).await;
                    pause = PAUSE.1.min(pause * 2);
                }
            })
        })
    }

    /// Goes on after the event of this number, such as the `Last-Event-ID` of a client that reconnects.
    pub fn after(mut self, number: u64) -> Self {
        (self.after, self.fetching) = (number, None);
        self.fetched.clear();
        self
    }

    /// Fails now, and not at the first read, if there is no such run or no event to go on after.
    /// It waits for no event, so a server can choose its status before it begins to stream.
    pub async fn checked(mut self) -> Result<Self, JournalError> {
        (self.fetch)(self.after, Wait::No).await.map(|_| self)
    }

    /// The next event. Dropping the future loses none.
    pub async fn next(&mut self) -> Option<Result<Event, JournalError>> {
        poll_fn(|cx| self.poll(cx)).await
    }

    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Option<Result<Event, JournalError>>> {
        if self.fetched.is_empty() && !self.has_ended {
            let fetching =
                self.fetching.get_or_insert_with(|| (self.fetch)(self.after, Wait::ForNews));
            let page = ready!(fetching.as_mut().poll(cx));
            let last = page.as_deref().unwrap_or_default().last();
            // An event without a number is not stored, so nothing follows it.
            (self.fetching, self.has_ended) = (None, last.is_none_or(|last| last.number == 0));
            self.after = last.map_or(self.after, |last| last.number);
            self.fetched = page?.into();
        }
        Poll::Ready(self.fetched.pop_front().map(Ok))
    }
}

#[cfg(feature = "stream")]
impl futures_core::Stream for Events {
    type Item = Result<Event, JournalError>;

    fn poll_next(self: std::pin::Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.get_mut().poll(cx)
    }
}

impl fmt::Debug for Events {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Events").finish_non_exhaustive()
    }
}

impl Journal {
    /// The events of a run that was started with [`Task::events`](crate::agent::Task::events): those
    /// so far, and then the rest as they happen. If its process has died, this waits for it to be resumed.
    pub fn events(&self, run: impl Into<String>) -> Events {
        let (store, run) = (Arc::clone(&self.0), Arc::<str>::from(run.into()));
        Events::polling(move |after| look(Arc::clone(&store), Arc::clone(&run), after))
    }
}

async fn look(
    store: Arc<dyn Backend>,
    run: Arc<str>,
    after: u64,
) -> Result<(Vec<Event>, bool), JournalError> {
    let (events, is_over) = stored(&*store, &run, after).await?;
    if is_over || !events.is_empty() {
        return Ok((events, is_over));
    }
    // A process can die between a run's end and its last event, and nobody resumes such a run.
    let is_ended = store.run(&run).await?.is_some_and(|record| record.status.is_over());
    if !is_ended || store.is_driven(&run).await? {
        return Ok((events, false));
    }
    let (mut events, is_over) = stored(&*store, &run, after).await?;
    if !is_over && events.is_empty() {
        events.extend(unstored_ending(&*store, &run).await?);
    }
    Ok((events, is_over))
}

/// The last event of a run that is over, as its records give it.
async fn unstored_ending(store: &dyn Backend, run: &str) -> Result<Option<Event>, JournalError> {
    let (record, steps) = steps_of(store, run).await?.ok_or_else(|| missing(run))?;
    let kind = match steps.iter().rev().find_map(StepRecord::reply) {
        _ if !record.status.is_over() => return Ok(None),
        Some(Ok(reply)) if record.status == RunStatus::Finished => {
            EventKind::Answered { text: reply.text.clone() }
        }
        _ => EventKind::Stopped { reason: "the run has ended".to_owned() },
    };
    Ok(Some(Event::of_run(record.updated, kind)))
}

async fn stored(
    store: &dyn Backend,
    run: &str,
    after: u64,
) -> Result<(Vec<Event>, bool), JournalError> {
    // The event that the reader has last had is read again, since it may be the end.
    let mut events = store.events(run, after).await?;
    let Some(last) = events.last() else {
        let record = store.run(run).await?.ok_or_else(|| missing(run))?;
        if after == 0 && record.origin.is_followed {
            return Ok((events, false));
        }
        return Err(ErrorKind::NotFound.because(match after {
            0 => format!("`{run}` has no events; start it with `Task::events`"),
            _ => format!("`{run}` has no event {after}"),
        }));
    };
    let is_over = last.kind.is_ending();
    events.retain(|event| event.number > after);
    Ok((events, is_over))
}
