//! One run as a page that needs no script and loads nothing.

use std::time::Duration;

use maud::{DOCTYPE, Markup, PreEscaped, html};
use resilience::Timestamp;
use resilience::journal::{RunStatus, StepKind, WriteState};

use crate::records::WriteSummary;
use crate::text::{block, brief, count, duration, line, moment, word};
use crate::timeline::{Ending, Mark, MarkKind, Row, Timeline};

/// How many characters of one text the page holds.
const TEXT: usize = 20_000;

/// A pause between two steps that is longer than this is cut out of the time axis.
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

const LEGEND: [MarkKind; 7] = [
    MarkKind::Attempt,
    MarkKind::Failure,
    MarkKind::Wait,
    MarkKind::Repair,
    MarkKind::Fallback,
    MarkKind::Verification,
    MarkKind::Rollback,
];

pub(crate) fn page(timeline: &Timeline<'_>) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy"
                    content="default-src 'none'; style-src 'unsafe-inline'";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "Run " (brief(timeline.run.id, 80)) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                (heading(timeline))
                (steps(&timeline.steps))
                @if !timeline.writes.is_empty() { (writes(&timeline.writes)) }
            }
        }
    };
    page.into_string() + "\n"
}

fn heading(Timeline { run, usage, steps, writes, approvals }: &Timeline<'_>) -> Markup {
    let tone = match run.status {
        RunStatus::Finished => "good",
        RunStatus::Stopped | RunStatus::Interrupted => "bad",
        RunStatus::RollingBack | RunStatus::RolledBack => "undone",
        _ => "mixed",
    };
    let marks = steps.iter().flat_map(|row| &row.events);
    let failures = marks.filter(|mark| mark.kind == MarkKind::Failure).count();
    let doubts = writes.iter().filter(|write| write.in_doubt).count();
    html! {
        header {
            h1 { bdi { (line(run.id)) } span.pill.(tone) { (word(&run.status)) } }
            @if let Some(prompt) = &run.prompt { p.prompt { (block(prompt, TEXT)) } }
            ul.facts {
                li { (moment(run.started)) }
                @if let Some(scope) = run.scope { li { "scope " bdi { (line(scope)) } } }
                li { (count(steps.len(), "step")) }
                li { (count(failures, "failure")) }
                @if usage.total() > 0 { li { (usage.total()) " tokens" } }
            }
            @if doubts > 0 {
                p.notice { (count(doubts, "write")) " in doubt. See " code { "resilience settle" } "." }
            }
            @for approval in approvals {
                p.notice {
                    "Step " (approval.step) " awaits a decision: "
                    code { (line(&approval.tool)) " " (line(&approval.arguments)) }
                }
            }
        }
    }
}

/// Where a step lies on the time axis.
#[derive(Clone, Default)]
struct Place {
    /// The pause before it, if that was cut out.
    pause: Option<Duration>,
    offset: Duration,
    length: Duration,
}

/// Places the steps, and gives the length of the axis.
fn lay_out(rows: &[Row<'_>]) -> (Vec<Place>, Duration) {
    let mut by_time: Vec<_> = rows.iter().enumerate().collect();
    by_time.sort_by_key(|(_, row)| row.started);
    let Some((_, first)) = by_time.first() else { return Default::default() };
    let (mut origin, mut busy_until) = (first.started, first.started);
    let mut places = vec![Place::default(); rows.len()];
    for (index, row) in by_time {
        let pause = Some(row.started.since(busy_until)).filter(|pause| *pause > LONGEST_PAUSE);
        // A sub-agent's task may span a pause, so it lasts as long as its steps do on the axis.
        let length = if row.kind == StepKind::SubAgent { Duration::ZERO } else { row.duration.0 };
        origin = origin.after(pause.unwrap_or_default());
        busy_until = busy_until.max(row.started.after(length));
        places[index] = Place { pause, offset: row.started.since(origin), length };
    }
    for (index, task) in rows.iter().enumerate() {
        let steps = (index + 1..rows.len()).take_while(|step| rows[*step].depth > task.depth);
        let ends = steps.map(|step| places[step].offset.saturating_add(places[step].length));
        if let Some(end) = ends.max() {
            places[index].length = end.saturating_sub(places[index].offset);
        }
    }
    (places, busy_until.since(origin).max(Duration::from_millis(1)))
}

fn steps(rows: &[Row<'_>]) -> Markup {
    let (places, length) = lay_out(rows);
    let tick = (0..13)
        .flat_map(|power| [1, 2, 5].map(|digit| Duration::from_millis(digit * 10u64.pow(power))))
        .find(|tick| length <= *tick * 7)
        .unwrap_or(length);
    let percent = |time: Duration| (100.0 * time.div_duration_f64(length)).min(100.0);
    let ticks = (0..7).map(|index| tick * index).filter(|at| percent(*at) < 94.0);
    html! {
        section.steps style=(format!("--tick:{:.3}%", percent(tick))) {
            div.row.axis aria-hidden="true" {
                span.track {
                    @for at in ticks {
                        span style=(format!("left:{:.3}%", percent(at))) { (duration(at)) }
                    }
                }
            }
            @for (row, Place { pause, offset, length }) in rows.iter().zip(places) {
                @if let Some(pause) = pause { p.pause { "idle for " (duration(pause)) } }
                (step(row, length, |started, took| {
                    let from = percent(offset.saturating_add(started.since(row.started)));
                    format!("left:{from:.3}%;width:{:.3}%", percent(took).min(100.0 - from))
                }))
            }
            @if rows.is_empty() { p.pause { "No step has ended." } }
        }
        ul.legend { @for kind in LEGEND { li { i.(word(&kind)) {} (word(&kind)) } } }
    }
}

/// `position` gives the style that puts a stretch of time on the axis.
fn step(
    row: &Row<'_>,
    length: Duration,
    position: impl Fn(Timestamp, Duration) -> String,
) -> Markup {
    let tone = match row.outcome {
        Ending::Ok | Ending::Recovered | Ending::Approved | Ending::Edited | Ending::Verified => {
            "good"
        }
        Ending::Failed | Ending::InDoubt | Ending::NotUndone | Ending::Denied | Ending::Expired => {
            "bad"
        }
        Ending::Fallback | Ending::Stale | Ending::Skipped | Ending::AwaitsApproval => "mixed",
        Ending::Undone => "undone",
        Ending::Asked | Ending::Unfinished => "plain",
    };
    let texts = [
        ("Arguments", row.arguments),
        ("Text", &row.text),
        ("Cause", row.cause.as_deref().unwrap_or_default()),
    ];
    html! {
        details {
            summary.row {
                span.number { (row.step) }
                span.name title=(line(row.name)) {
                    @for _ in 0..row.depth { span.nested {} }
                    bdi { (line(row.name)) } small { (word(&row.kind)) }
                }
                span { span.pill.(tone) { (word(&row.outcome)) } }
                span.track {
                    i.whole.moment[row.events.is_empty() && length.is_zero()]
                        style=(position(row.started, length)) {}
                    @for mark in &row.events {
                        i.(word(&mark.kind)).moment[mark.duration.0.is_zero()]
                            style=(position(mark.started, mark.duration.0))
                            title={ (line(mark.name)) ": " (line(&mark.text)) } {}
                    }
                }
                span.took { (duration(row.duration.0)) }
                @if let Some(story) = story(row) { span.story { (story) } }
            }
            dl {
                @for (label, text) in texts {
                    @if !text.is_empty() { dt { (label) } dd { pre { (block(text, TEXT)) } } }
                }
                dt { "Started" } dd { (row.started) }
                @if !row.events.is_empty() {
                    dt { "Events" }
                    dd { ol { @for mark in &row.events { (event(mark, row.started)) } } }
                }
            }
        }
    }
}

/// What was unusual about a step, in one line.
fn story(row: &Row<'_>) -> Option<String> {
    let told = |mark: &Mark<'_>| match (mark.kind, mark.signal) {
        (MarkKind::Failure, Some(signal)) => Some(signal.to_string()),
        (MarkKind::Wait, _) => Some(format!("waited {}", duration(mark.duration.0))),
        (MarkKind::Attempt, _) => Some("succeeded".to_owned()),
        (MarkKind::Rollback, _) => None,
        // A hook's attempt is followed by what it found.
        _ if mark.is_attempt => None,
        _ => Some(mark.text.clone()),
    };
    let story: Vec<_> = row.events.iter().filter(|_| !row.is_plain()).filter_map(told).collect();
    let parts = [story.join(" → ")].into_iter().chain(row.cause.clone());
    let parts: Vec<_> = parts.filter(|part| !part.is_empty()).collect();
    (!parts.is_empty()).then(|| brief(&parts.join(": "), 300))
}

fn event(mark: &Mark<'_>, origin: Timestamp) -> Markup {
    html! {
        li {
            i.(word(&mark.kind)) {}
            time { "+" (duration(mark.started.since(origin))) }
            span { bdi { (line(mark.name)) } ": " bdi { (line(&mark.text)) } }
        }
    }
}

fn writes(writes: &[WriteSummary<'_>]) -> Markup {
    let tone = |write: &WriteSummary<'_>| match write.state {
        _ if write.in_doubt => "bad",
        WriteState::Done => "good",
        WriteState::Undone => "undone",
        _ => "plain",
    };
    html! {
        h2 { "Writes" }
        table {
            @for write in writes {
                tr {
                    td.name { (line(write.tool)) }
                    td { span.pill.(tone(write)) { (word(&write.state)) } }
                    td {
                        pre { (block(write.arguments, TEXT)) }
                        @if let Some(error) = &write.error { small { (block(error, TEXT)) } }
                    }
                    td.id { code { (write.id) } }
                }
            }
        }
    }
}
