//! What each command does. It gives the whole of its output, or an error and none.

use std::time::{Duration, SystemTime};

use resilience::journal::{ErrorKind, History, RunRecord, RunStatus, Runs, Write, WriteState};
use resilience::{Approval, Decision, Id, Journal, Verdict};
use serde::Serialize;
use serde_json::json;
use serde_json::value::RawValue;

use crate::arguments::{Call, Command, Filter, Finding};
use crate::records::{ApprovalSummary, RunSummary, WriteSummary};
use crate::stats::Tally;
use crate::text::{self, count, line};
use crate::timeline::Timeline;
use crate::{Result, html, place, terminal};

/// How many digits of a generated id are enough to name it.
const SHORTEST_PREFIX: usize = 6;

pub(crate) async fn perform(command: Command, json: bool) -> Result<String> {
    let journal = place::open(&command.file().journal).await?;
    let format = if json { Format::Json } else { Format::Text };
    match command {
        Command::Runs { status, limit, after, filter, .. } => {
            let mut runs = status.into_iter().fold(runs(&journal, filter), Runs::status);
            if let Some(last) = after {
                runs = runs.after(&run(&journal, &last).await?);
            }
            let runs = runs.limit(limit.unwrap_or(usize::MAX)).await?;
            let runs: Vec<_> = runs.iter().map(RunSummary::of).collect();
            format.print(&runs[..], terminal::runs)
        }
        Command::Show { run, html, .. } => {
            let history = history(&journal, &run).await?;
            format
                .print(&Timeline::of(&history), if html { html::page } else { terminal::timeline })
        }
        Command::Doubts(_) => {
            let doubts = journal.doubts().await?;
            let doubts: Vec<_> = doubts.iter().map(WriteSummary::of).collect();
            format.print(&doubts[..], terminal::doubts)
        }
        Command::Settle { write, finding, result, .. } => {
            settle(&journal, &write, finding, result, format).await
        }
        Command::Approvals(_) => format.print(&approvals(&journal).await?[..], terminal::approvals),
        Command::Approve { call, edit } => {
            let decision = edit.map_or(Decision::Approve, |json| Decision::Edit(json.to_string()));
            decide(&journal, &call, decision, format).await
        }
        Command::Deny { call, reason } => {
            decide(&journal, &call, Decision::Deny(reason.unwrap_or_default()), format).await
        }
        Command::Close { run: typed, .. } => {
            let id = run(&journal, &typed).await?.id;
            let report = journal.close(&id).await?;
            let (standing, doubts) = (report.standing.len(), report.doubts.len());
            let summary = json!({"closed": id, "standing": standing, "doubts": doubts});
            format.print(&summary, |_| format!("Closed; {report}.\n"))
        }
        Command::Prune { older_than, .. } => {
            let pruned = journal.prune(older_than).await?;
            format.print(&json!({"pruned": pruned}), |_| {
                format!("Deleted {}.\n", count(pruned, "run"))
            })
        }
        Command::Stats { filter, .. } => {
            let mut tally = Tally::default();
            for run in runs(&journal, filter).await? {
                current_history(&journal, &run.id).await?.iter().for_each(|run| tally.add(run));
            }
            format.print(&tally.finish(), terminal::stats)
        }
    }
}

#[derive(Clone, Copy)]
enum Format {
    Text,
    Json,
}

impl Format {
    fn print<T: Serialize + ?Sized>(
        self,
        value: &T,
        as_text: impl FnOnce(&T) -> String,
    ) -> Result<String> {
        match self {
            Self::Text => Ok(as_text(value)),
            Self::Json => Ok(text::json(value)?),
        }
    }
}

fn runs(journal: &Journal, Filter { scope, since, older_than }: Filter) -> Runs {
    let ago = |age: Duration| SystemTime::now().checked_sub(age).unwrap_or(SystemTime::UNIX_EPOCH);
    let runs = scope.into_iter().fold(journal.runs(), Runs::scope);
    let runs = since.map(ago).into_iter().fold(runs, Runs::since);
    older_than.map(ago).into_iter().fold(runs, Runs::before)
}

/// The history of a run that was just listed, unless another process has pruned it since.
async fn current_history(journal: &Journal, run: &str) -> Result<Option<History>> {
    match journal.bare_history(run).await {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        history => Ok(Some(history?)),
    }
}

async fn history(journal: &Journal, typed: &str) -> Result<History> {
    Ok(journal.history(&run(journal, typed).await?.id).await?)
}

async fn run(journal: &Journal, typed: &str) -> Result<RunRecord> {
    if let Some(run) = journal.run(typed).await? {
        return Ok(run);
    }
    let runs = journal.runs().await?;
    let run = find(&runs, typed, |run| run.id.clone())?;
    Ok(run.ok_or_else(|| format!("there is no run `{typed}`"))?.clone())
}

/// The item whose id was typed. Only a generated id may be shortened: `order-1` is not `order-12`.
fn find<'a, T>(items: &'a [T], typed: &str, id: impl Fn(&T) -> String) -> Result<Option<&'a T>> {
    let typed = typed.trim();
    if let Some(exact) = items.iter().find(|item| id(item) == typed) {
        return Ok(Some(exact));
    }
    let prefix = typed.to_ascii_lowercase();
    let is_generated = |id: &str| id.parse::<Id>().is_ok_and(|parsed| parsed.to_string() == id);
    let fits = |id: String| {
        prefix.len() >= SHORTEST_PREFIX && id.starts_with(&prefix) && is_generated(&id)
    };
    let mut found = items.iter().filter(|item| fits(id(item)));
    match (found.next(), found.next()) {
        (Some(_), Some(_)) => {
            Err(format!("several ids begin with `{typed}`; give more of it").into())
        }
        (only, _) => Ok(only),
    }
}

async fn settle(
    journal: &Journal,
    typed: &str,
    finding: Finding,
    result: Option<Box<RawValue>>,
    format: Format,
) -> Result<String> {
    let doubts = journal.doubts().await?;
    let Write { id, tool, state, .. } = find(&doubts, typed, |write| write.id.to_string())?
        .ok_or_else(|| format!("no write `{typed}` is in doubt; `doubts` lists those that are"))?;
    let is_compensation = matches!(state, WriteState::Undoing | WriteState::UndoInDoubt);
    match (finding, result) {
        (Finding::DidNotHappen, Some(_)) => {
            return Err("what did not happen has no `--result`".into());
        }
        (Finding::DidNotHappen, None) => journal.settle(*id, Verdict::<()>::DidNotHappen).await?,
        (Finding::Happened, None) if is_compensation => {
            journal.settle(*id, Verdict::Happened(())).await?;
        }
        (Finding::Happened, None) => {
            let advice = "as JSON with `--result`, or `--result null` if it returns nothing";
            return Err(format!("give what `{tool}` would have returned {advice}").into());
        }
        // A tool's `String` is kept without quotes. Any other JSON keeps the digits of its numbers.
        (Finding::Happened, Some(json)) => match serde_json::from_str::<String>(json.get()) {
            Ok(text) => journal.settle(*id, Verdict::Happened(text)).await?,
            Err(_) => journal.settle(*id, Verdict::Happened(json)).await?,
        },
    }
    let happened = finding == Finding::Happened;
    let settled =
        json!({"write": id, "tool": tool, "compensation": is_compensation, "happened": happened});
    format.print(&settled, |_| {
        let what = if is_compensation { "compensation" } else { "write" };
        let finding = if happened { "happened" } else { "did not happen" };
        format!("Recorded that the {what} of {} ({id}) {finding}.\n", line(tool))
    })
}

async fn approvals(journal: &Journal) -> Result<Vec<ApprovalSummary>> {
    let mut approvals = Vec::new();
    let open =
        [RunStatus::Running, RunStatus::Suspended, RunStatus::Stopped, RunStatus::Interrupted];
    for run in open.into_iter().fold(journal.runs(), Runs::status).await? {
        let history = current_history(journal, &run.id).await?;
        approvals.extend(history.iter().flat_map(History::approvals).map(ApprovalSummary::of));
    }
    Ok(approvals)
}

async fn decide(
    journal: &Journal,
    Call { run, step, by, .. }: &Call,
    decision: Decision,
    format: Format,
) -> Result<String> {
    let waiting = history(journal, run).await?.approvals();
    let approval = waiting.iter().find(|approval| approval.step == *step).ok_or_else(|| {
        let advice = "it may have expired, and `approvals` lists those that do";
        format!("step {step} of `{run}` does not await a decision; {advice}")
    })?;
    match by {
        Some(who) => journal.decide_as(who, approval, decision.clone()).await?,
        None => journal.decide(approval, decision.clone()).await?,
    }
    let Approval { run, tool, arguments, .. } = approval;
    let (approved, arguments) = match &decision {
        Decision::Edit(edited) => (true, edited),
        decision => (*decision == Decision::Approve, arguments),
    };
    let decided = json!({"run": run, "step": step, "tool": tool, "arguments": arguments, "approved": approved});
    format.print(&decided, |_| {
        let verb = if approved { "Approved" } else { "Denied" };
        let [tool, arguments, run] = [tool, arguments, run].map(|text| line(text));
        format!("{verb} {tool} {arguments}. Resume {run} to go on.\n")
    })
}
