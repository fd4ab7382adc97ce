//! Asks for the model's next reply, within the run's limits and the model's context.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::meter::Meter;
use crate::event::EventKind;
use crate::limit::Limit;
use crate::model::{
    Bookmark, Brief, Closing, Message, Reply, Route, Streamed, Summary, Usage, Windows,
};
use crate::run::{Host, Run, Stop};
use crate::sync::lock;
use crate::time::Timestamp;

/// What a conversation remembers about fitting its models' contexts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Fit {
    #[serde(skip_serializing_if = "Windows::is_empty")]
    windows: Windows,
    #[serde(skip_serializing_if = "Option::is_none")]
    summary: Option<Summary>,
}

impl Fit {
    pub(super) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// The first `unedited` messages are known to be as the last turn left them.
    pub(super) fn drop_outdated_summary(&mut self, messages: &[Message], unedited: usize) {
        self.summary.take_if(|summary| summary.covers > unedited && !summary.holds_for(messages));
    }
}

pub(super) struct Asked {
    pub(super) reply: Reply,
    /// The name of the fallback that gave it.
    pub(super) fallback: Option<String>,
    pub(super) closing: Option<Closing>,
    pub(super) replayed: bool,
}

pub(super) struct Asker {
    pub(super) fit: Fit,
    /// The position of the user's latest message.
    pub(super) prompt: usize,
    /// The limit that has ended the work, so that only the closing turn is left.
    pub(super) ended_by: Option<Limit>,
    /// The latest reply is a closing answer.
    pub(super) has_closed: bool,
    /// The models have refused the conversation, and the run goes on without their reply.
    pub(super) has_given_up: bool,
    is_bare: bool,
    bookmark: Arc<Mutex<Bookmark>>,
    pub(super) route: Route,
    /// When the run was last started or resumed.
    began: Timestamp,
    /// What the latest reply took, as a guess at the next.
    last_reply: (Usage, Duration),
}

impl Asker {
    /// `is_bare` says that the earlier messages came without a `Conversation`.
    pub(super) fn new(fit: Fit, bookmark: Bookmark, is_bare: bool, began: Timestamp) -> Self {
        let route = Route { current: None, windows: fit.windows.clone() };
        Self {
            fit,
            prompt: 0,
            ended_by: None,
            has_closed: false,
            has_given_up: false,
            is_bare,
            bookmark: Arc::new(Mutex::new(bookmark)),
            route,
            began,
            last_reply: Default::default(),
        }
    }

    pub(super) fn bookmark(&self) -> Bookmark {
        lock(&self.bookmark).clone()
    }

    pub(super) async fn ask<H: Host>(
        &mut self,
        run: &Run<H>,
        meter: &Meter,
        messages: &[Message],
        streamed: Streamed,
        offers_pager: bool,
    ) -> Result<Asked, Stop> {
        let asked = self.next_reply(run, meter, messages, streamed, offers_pager).await;
        self.has_closed = asked
            .as_ref()
            .is_ok_and(|asked| asked.closing.is_some() && asked.reply.calls.is_empty());
        let Some(limit) = self.ended_by.take() else { return asked };
        match asked {
            Ok(asked) if self.has_closed => Ok(asked),
            Ok(Asked { replayed, .. }) => {
                if streamed == Streamed::Shown && !replayed {
                    run.announce(EventKind::TextDropped);
                }
                Err(Stop::Limit(limit))
            }
            Err(Stop::Model(_) | Stop::Limit(_)) => Err(Stop::Limit(limit)),
            Err(stop) => Err(stop),
        }
    }

    async fn next_reply<H: Host>(
        &mut self,
        run: &Run<H>,
        meter: &Meter,
        messages: &[Message],
        streamed: Streamed,
        offers_pager: bool,
    ) -> Result<Asked, Stop> {
        loop {
            if let Some(limit) = meter.reached() {
                return Err(Stop::Limit(limit));
            }
            let (now, is_late) = (run.host.clock(), self.ended_by.is_some());
            let near = || meter.near(now.since(self.began), self.last_reply);
            let brief = Brief {
                prompt: self.prompt,
                is_bare: self.is_bare,
                summary: self.fit.summary.clone(),
                closing: self.ended_by.or_else(near).map(|limit| Closing { limit, is_late }),
                holds_up_work: !is_late && (run.has_open_request() || run.next_message().is_some()),
                allowance: meter.allowance(),
                bookmark: Arc::clone(&self.bookmark),
            };
            let (completion, replayed) =
                run.model_step(messages, streamed, offers_pager, self.route.clone(), brief).await?;
            meter.add_usage(completion.usage, replayed);
            self.route = completion.route;
            if let Some(summary) = completion.summary {
                self.fit.summary = Some(summary);
                continue;
            }
            meter.add_step(replayed);
            self.has_given_up = completion.is_given_up;
            self.last_reply = (completion.usage, run.host.clock().since(now));
            let (reply, closing) = (completion.reply.map_err(Stop::Model)?, completion.closing);
            // Only a reply proves that it was the messages' size which overflowed.
            self.fit.windows.clone_from(&self.route.windows);
            // A resumed run goes on with its work where it had given its closing answer.
            if !(replayed
                && closing.is_some_and(|closing| closing.is_late || reply.calls.is_empty()))
            {
                let fallback = completion.is_fallback.then_some(completion.model);
                return Ok(Asked { reply, fallback, closing, replayed });
            }
        }
    }
}
