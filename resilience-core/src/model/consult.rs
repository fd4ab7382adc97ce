//! Gets one step out of one model: fits the request, and cuts deeper for as long as it overflows.

use std::borrow::Cow;

use super::dispatched::as_dispatched;
use super::fit::{Excerpt, IsWrite, Plan, Summary, Window, size};
use super::link::Link;
use super::{Brief, Reply, Request, Streamed, Usage};
use crate::error::{Signal, ToolError};
use crate::event::EventKind;
use crate::policy::CallState;
use crate::sync::lock;

/// An excerpt of this size that overflows is not halved again.
const LEAST_EXCERPT: usize = 1000;

/// What a model step asks for, whichever model answers.
#[derive(Clone, Copy)]
pub(crate) struct Question<'a> {
    /// With the whole conversation.
    pub(crate) request: Request<'a>,
    pub(crate) brief: &'a Brief,
    pub(crate) streamed: Streamed,
    pub(crate) is_write: IsWrite<'a>,
    /// The tool through which the model calls those that are not on offer.
    pub(crate) dispatcher: Option<&'a str>,
}

pub(super) enum Gain {
    Reply(Reply),
    /// It has to be recorded before the reply is asked for, so that it is paid for once.
    Summary(Summary),
}

impl Question<'_> {
    /// Updates `window` with each overflow.
    pub(super) async fn put_to(
        self,
        link: &Link,
        mut summariser: Option<&Link>,
        window: &mut Option<Window>,
        usage: &mut Usage,
        state: &mut CallState<'_>,
    ) -> Result<Gain, ToolError> {
        let Self { request, brief, streamed, is_write, dispatcher } = self;
        let (whole, summary) = (request.messages, brief.summary.as_ref());
        if brief.is_bare && window.is_none() {
            *window = lock(&link.overflowed).map(|overflowed| Window { overflowed, since: 0 });
        }
        let system = brief.closing.map(|closing| match request.system {
            Some(system) => format!("{system}\n\n{}", closing.instruction()),
            None => closing.instruction(),
        });
        let asked = match &system {
            Some(system) => request.with_system(system).without_tools(),
            None => request,
        };
        let mut overflow: Option<(usize, ToolError)> = None;
        loop {
            let bookmark = || lock(&brief.bookmark);
            let plan = window.and_then(|it| Plan::new(whole, brief.prompt, it, &mut bookmark()));
            let shown: Cow<'_, _> = plan
                .as_ref()
                .map_or(whole.into(), |plan| plan.apply(summary, is_write, &mut bookmark()).into());
            let has_room = plan.as_ref().is_some_and(|plan| !plan.is_barest());
            if let Some((_, error)) = overflow.as_ref().filter(|(sent, _)| size(&shown) >= *sent) {
                // The notes about the cuts may have taken up what they saved.
                match window.as_mut().filter(|_| has_room) {
                    Some(window) => window.overflowed = window.overflowed / 8 * 7,
                    None => return Err(error.clone()),
                }
                continue;
            }
            let left_out = &whole[..plan.as_ref().map_or(0, Plan::left_out)];
            if let Some(window) = window.filter(|_| has_room)
                && left_out.len() > summary.map_or(0, |summary| summary.covers)
                && let Some(summariser) = summariser.take()
                && let Some(summary) =
                    Box::pin(self.summarise(summariser, left_out.len(), window, usage, state)).await
            {
                state.emit(&link.label, EventKind::Shrunk);
                return Ok(Gain::Summary(summary));
            }
            if overflow.is_some() || plan.is_some_and(|plan| plan.is_new()) {
                state.emit(&link.label, EventKind::Shrunk);
            }
            let messages = &as_dispatched(&shown, request.tools, dispatcher);
            let fitted = Request { messages, left_out, ..asked };
            match link.ask(fitted, request, streamed, usage, state).await {
                Err(error) if error.signal() == Signal::ContextOverflow => {
                    let sent = size(&shown);
                    let overflowed = window.map_or(sent, |known| known.overflowed.min(sent));
                    *window = Some(Window { overflowed, since: whole.len() });
                    overflow = Some((sent, error));
                }
                Err(error) => return Err(error),
                Ok(reply) => {
                    if let Some(window) = window {
                        let sent = size(&shown);
                        if overflow.is_some() {
                            *lock(&link.overflowed) = Some(window.overflowed);
                        } else if sent >= window.overflowed {
                            // The context has grown, or that overflow was a fluke.
                            *window = Window { overflowed: 2 * sent, since: whole.len() };
                        }
                    }
                    return Ok(Gain::Reply(reply));
                }
            }
        }
    }

    /// A summary that covers more of the first `count` messages. Without one the chat still goes on.
    async fn summarise(
        self,
        summariser: &Link,
        count: usize,
        window: Window,
        usage: &mut Usage,
        state: &mut CallState<'_>,
    ) -> Option<Summary> {
        let Request { messages, scope, data, .. } = self.request;
        let mut room = (window.overflowed / 4 * 3).max(LEAST_EXCERPT);
        loop {
            let excerpt =
                Excerpt::new(&messages[..count], self.brief.summary.as_ref(), window, room);
            let messages = std::slice::from_ref(&excerpt.message);
            let request =
                Request { scope, data, ..Request::new(messages) }.with_system(&excerpt.system);
            match summariser.ask(request, request, Streamed::No, usage, state).await {
                Ok(reply) => return Some(excerpt.summary(&reply.text)),
                Err(error) if error.signal() == Signal::ContextOverflow && room > LEAST_EXCERPT => {
                    room /= 2;
                }
                Err(_) => return None,
            }
        }
    }
}
