//! Output for people at a terminal.

use std::io::Write as _;

use resilience::mcp::proxy::Checked;
use tabwriter::TabWriter;

use crate::records::{ApprovalSummary, RunSummary, WriteSummary};
use crate::stats::{Stats, Summary};
use crate::suggest::METHOD;
use crate::text::{Millis, brief, count, duration, line, moment, word};
use crate::timeline::{Row, Timeline};

/// How many characters of a name, and of any other text, a table shows.
const NAME: usize = 40;
const TEXT: usize = 120;

/// Aligns the cells of `rows`, which are separated by tabs.
fn table(rows: impl IntoIterator<Item = String>) -> String {
    let mut table = TabWriter::new(Vec::new()).minwidth(0);
    rows.into_iter().for_each(|row| _ = writeln!(table, "{row}"));
    let table = table.into_inner().unwrap_or_default();
    String::from_utf8_lossy(&table).lines().flat_map(|row| [row.trim_end(), "\n"]).collect()
}

fn list<T>(items: &[T], none: &str, header: &str, row: impl Fn(&T) -> String) -> String {
    if items.is_empty() {
        return format!("{none}\n");
    }
    table([header.to_owned()].into_iter().chain(items.iter().map(row)))
}

pub(crate) fn policies(tools: &[Checked]) -> String {
    list(tools, "The servers offer no tool.", "TOOL\tEFFECT\tPOLICY", |tool| {
        format!("{}\t{}\t{}", line(&tool.tool), word(&tool.effect), line(&tool.policy.join(", ")))
    })
}

pub(crate) fn runs(runs: &[RunSummary<'_>]) -> String {
    list(runs, "No runs.", "RUN\tSTATUS\tSTARTED\tSCOPE\tPROMPT", |run| {
        let (id, status, started) = (line(run.id), word(&run.status), moment(run.started));
        let scope = brief(run.scope.unwrap_or("-"), NAME);
        format!(
            "{id}\t{status}\t{started}\t{scope}\t{}",
            brief(run.prompt.as_deref().unwrap_or("-"), 60)
        )
    })
}

/// The arguments are never cut here or in [`approvals`], because people act on them.
pub(crate) fn doubts(writes: &[WriteSummary<'_>]) -> String {
    list(writes, "No write is in doubt.", "WRITE\tSTATE\tSTARTED\tRUN\tTOOL\tARGUMENTS", |write| {
        let (id, state, started) = (write.id, word(&write.state), moment(write.started));
        let [run, tool, arguments] =
            [write.run.unwrap_or("-"), write.tool, write.arguments].map(line);
        format!("{id}\t{state}\t{started}\t{run}\t{tool}\t{arguments}")
    })
}

pub(crate) fn approvals(approvals: &[ApprovalSummary]) -> String {
    list(
        approvals,
        "No call awaits a decision.",
        "RUN\tSTEP\tEXPIRES\tTOOL\tARGUMENTS",
        |approval| {
            let ApprovalSummary { run, step, tool, arguments, expires } = approval;
            let expires = expires.as_deref().unwrap_or("never");
            format!("{}\t{step}\t{expires}\t{}\t{}", line(run), line(tool), line(arguments))
        },
    )
}

pub(crate) fn timeline(timeline: &Timeline<'_>) -> String {
    let Timeline { run, usage, steps, writes, .. } = timeline;
    let tokens = format!("{} read, {} written", usage.input_tokens, usage.output_tokens);
    let facts = [
        ("Run", Some(line(run.id))),
        ("Status", Some(word(&run.status))),
        ("Started", Some(moment(run.started))),
        ("Scope", run.scope.map(line)),
        ("Prompt", run.prompt.as_deref().map(|prompt| brief(prompt, TEXT))),
        ("Tokens", (usage.total() > 0).then_some(tokens)),
    ];
    let mut sections = vec![
        table(facts.into_iter().filter_map(|(label, fact)| Some(format!("{label}\t{}", fact?)))),
        list(steps, "No step has ended.", "STEP\tAT\tTOOK\tNAME\tOUTCOME\tDETAILS", |row| {
            let at = duration(row.started.since(run.started));
            let (took, name) =
                (duration(row.duration.0), "│ ".repeat(row.depth) + &brief(row.name, NAME));
            let details = details(row).join("\n\t\t\t\t\t");
            format!("{}\t{at}\t{took}\t{name}\t{}\t{details}", row.step, word(&row.outcome))
        }),
    ];
    if !writes.is_empty() {
        sections.push(list(writes, "", "WRITE\tSTATE\tTOOL\tARGUMENTS", |write| {
            let (tool, arguments) = (line(write.tool), brief(write.arguments, TEXT));
            format!("{}\t{}\t{tool}\t{arguments}", write.id, word(&write.state))
        }));
    }
    if !timeline.approvals.is_empty() {
        sections.push(format!("Awaiting a decision:\n{}", approvals(&timeline.approvals)));
    }
    sections.join("\n")
}

fn details(row: &Row<'_>) -> Vec<String> {
    let events = row.events.iter().filter(|_| !row.is_plain()).map(|mark| {
        if mark.name == row.name {
            format!("· {}", mark.text)
        } else {
            format!("· {}: {}", mark.name, mark.text)
        }
    });
    let ending = if row.text.is_empty() { row.cause.clone() } else { Some(row.text.clone()) };
    let lines = [row.arguments.to_owned()].into_iter().chain(events).chain(ending);
    lines.filter(|text| !text.is_empty()).map(|text| brief(&text, TEXT)).collect()
}

pub(crate) fn stats(Stats { runs, tools, models, stray_calls }: &Stats) -> String {
    let mut sections = Vec::new();
    for (kind, services) in [("TOOL", tools), ("MODEL", models)] {
        if !services.is_empty() {
            let header = format!("{kind}\tCALLS\tSUCCESS\tP50\tP95\tP99\tSIGNALS");
            sections.push(list(services, "", &header, measures));
        }
    }
    let has_suggestions = !sections.is_empty();
    let mut total = format!("From {}.", count(*runs, "run"));
    if *stray_calls > 0 {
        total += &format!(
            " Left out: {} by a name that never ran.",
            count(*stray_calls, "refused call")
        );
    }
    sections.push(total + "\n");
    if has_suggestions {
        let rows = tools.iter().chain(models).map(suggestions);
        sections.push(table(["NAME\tSUGGESTED\tBECAUSE".to_owned()].into_iter().chain(rows)));
        let code = |service: &Summary| {
            Some(format!("{}\t{}", line(&service.name), service.paste.as_ref()?))
        };
        let code = Vec::from_iter(tools.iter().chain(models).filter_map(code));
        if !code.is_empty() {
            sections.push(table(["NAME\tTO PASTE".to_owned()].into_iter().chain(code)));
        }
        sections.push(format!("{METHOD}\n"));
    }
    sections.join("\n")
}

fn measures(service: &Summary) -> String {
    let Summary { name, calls, success_rate, p50_ms, p95_ms, p99_ms, signals, .. } = service;
    let [p50, p95, p99] = [p50_ms, p95_ms, p99_ms]
        .map(|time| time.map_or_else(|| "-".to_owned(), |Millis(time)| duration(time)));
    let signals: Vec<_> =
        signals.iter().map(|(signal, times)| format!("{signal} {times}")).collect();
    // Rounded down, so that only a service which never failed shows 100%.
    let success = (success_rate * 1000.0 + 1e-9).floor() / 10.0;
    format!("{}\t{calls}\t{success:.1}%\t{p50}\t{p95}\t{p99}\t{}", line(name), signals.join(", "))
}

fn suggestions(Summary { name, is_write, timeout_ms: timeout, retries, .. }: &Summary) -> String {
    let limit = timeout.suggested.map_or_else(
        || "timeout: -".to_owned(),
        |Millis(limit)| format!("timeout = \"{}s\"", limit.as_secs()),
    );
    let retry = retries.suggested.map_or_else(|| "retry: -".to_owned(), |n| format!("retry = {n}"));
    let needs_verify = *is_write && retries.suggested.is_some_and(|retries| retries > 0);
    let caveat = if needs_verify { "; as a write, it needs `verify` for that" } else { "" };
    format!("{}\t{limit}\t{}\n\t{retry}\t{}{caveat}", line(name), timeout.reason, retries.reason)
}
