//! Lists the requests for approval that a journal holds, and records decisions on them.

use std::collections::BTreeMap;

use super::backend::{Backend, missing};
use super::record::{RunRecord, StepKind, StepRecord};
use super::response::Response;
use super::steps::steps_of;
use super::{History, Journal};
use crate::approval::{Approval, Decision};
use crate::event::{Event, EventKind};
use crate::secrets::scrub_secrets;
use crate::time::Timestamp;
use crate::write::JournalError;

impl History {
    /// The calls that await a decision, in the order in which they were asked about.
    pub fn approvals(&self) -> Vec<Approval> {
        let asked = undecided(&self.run, &self.steps).map(|asked| asked.approval(&self.run.id));
        asked.filter(|approval| !approval.has_expired(Timestamp::now())).collect()
    }
}

fn undecided<'a>(
    run: &RunRecord,
    steps: &'a [StepRecord],
) -> impl Iterator<Item = &'a StepRecord> + use<'a> {
    let is_open = !run.status.is_final();
    let approvals = steps.iter().filter(|record| is_open && record.kind == StepKind::Approval);
    let latest: BTreeMap<_, _> = approvals.map(|record| (record.step.number, record)).collect();
    latest.into_values().filter(|record| record.decision().is_none())
}

impl StepRecord {
    /// The request that this record of an approval step made.
    #[doc(hidden)]
    pub fn approval(&self, run: &str) -> Approval {
        match self.events.first().map(|event| &event.kind) {
            Some(EventKind::Asked(approval)) => (**approval).clone(),
            _ => Approval::new(run, self.step.number, &self.name, &self.arguments),
        }
    }

    /// Who made the [`decision`](Self::decision), if [`Journal::decide_as`] was told.
    pub fn decided_by(&self) -> Option<&str> {
        match &self.events.first()?.kind {
            EventKind::Decided { by, .. } => by.as_deref(),
            _ => None,
        }
    }
}

impl Journal {
    /// Approves, edits or denies a call. The run acts on it when it is resumed.
    ///
    /// It fails, and changes nothing, if the request has been decided or has expired, or if an edit
    /// does not fit the tool's schema. The error's [`kind`](JournalError::kind) tells those from an outage.
    pub async fn decide(
        &self,
        approval: &Approval,
        decision: Decision,
    ) -> Result<(), JournalError> {
        self.decide_by(None, approval, decision).await
    }

    /// Like [`decide`](Self::decide), and records who decided.
    pub async fn decide_as(
        &self,
        who: &str,
        approval: &Approval,
        decision: Decision,
    ) -> Result<(), JournalError> {
        self.decide_by(Some(scrub_secrets(who).into_owned()), approval, decision).await
    }

    async fn decide_by(
        &self,
        by: Option<String>,
        shown: &Approval,
        decision: Decision,
    ) -> Result<(), JournalError> {
        let (run, not_awaited) = (&shown.run, || shown.not_awaited());
        let decision = decision.without_secrets()?;
        let asked = &{
            let (record, steps) = steps_of(&*self.0, run).await?.ok_or_else(|| missing(run))?;
            let asked = undecided(&record, &steps).find(|it| it.approval(run).is_call_of(shown));
            asked.cloned().ok_or_else(not_awaited)?
        };
        if let Some(objection) = asked.approval(run).objection(&decision, Timestamp::now()) {
            return Err(objection);
        }
        let stands = record_decision(&*self.0, run, asked, decision.clone(), by).await?;
        (stands.decision() == Some(&decision)).then_some(()).ok_or_else(not_awaited)
    }
}

/// Adds a decision on the request `asked`, and returns the record that stands: of two that race, the first.
pub(crate) async fn record_decision(
    store: &dyn Backend,
    run: &str,
    asked: &StepRecord,
    decision: Decision,
    by: Option<String>,
) -> Result<StepRecord, JournalError> {
    let (ended, response) = (Timestamp::now(), Response::Approval(Some(decision.clone())));
    let mut event = Event::new(
        ended,
        asked.step.number,
        &asked.name,
        EventKind::Decided { decision: decision.shown(), by },
    );
    event.sub_agent = asked.events.first().and_then(|asked| asked.sub_agent.clone());
    store.append(run, StepRecord { ended, response, events: vec![event], ..asked.clone() }).await?;
    let (_, records) = steps_of(store, run).await?.ok_or_else(|| missing(run))?;
    let stands = |record: &&StepRecord| record.step == asked.step && record.decision().is_some();
    records.iter().find(stands).cloned().ok_or_else(|| missing(run))
}
