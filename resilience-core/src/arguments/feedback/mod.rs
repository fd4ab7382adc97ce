//! What a model is told about a call that does not run. It names paths and rules, never values.

mod wanted;

use super::repair::{Fault, Fit, Problem};
use super::schema::{Graph, Node, Types};
use super::spelling::{clip, comparable, nearest};
use super::syntax::{Flaw, SyntaxError};
use super::{Limits, Mismatch, RepairKind};
use wanted::wanted;

const CONFLICT: &str = "given twice with different values; give it once";
/// A line cut shorter than this says too little, so later lines are left out instead.
const SHORTEST_LINE: usize = 64;
const LONGEST_WORDING: usize = 300;

/// Why a call does not run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// Complete text for the model, within [`Limits::feedback_bytes`].
    pub feedback: String,
    /// The text ended before the arguments did.
    pub cut_off: bool,
}

impl Refusal {
    pub(super) fn new(feedback: &str, limits: &Limits) -> Self {
        Self { feedback: clip(feedback, limits.feedback_bytes).into_owned(), cut_off: false }
    }
}

/// The wording of feedback for what is refused: a tool's arguments or an agent's answer.
#[derive(Debug)]
pub(super) struct Subject {
    heading: &'static str,
    /// What the value as a whole is called, since its path is empty.
    whole: &'static str,
    cut_off: &'static str,
    /// The text before and after the size limit in the "too long" message.
    too_long: [&'static str; 2],
    several: &'static str,
}

impl Subject {
    pub(super) const CALL: &Self = &Self {
        heading: "The call did not run. Correct the arguments and call again:",
        whole: "arguments",
        cut_off: "The call did not run: its arguments were cut off before their end. \
            Send a shorter call, or split the work over several, and close every quote and bracket.",
        too_long: ["The call did not run: its arguments exceed", "Send a shorter call."],
        several: "must be one JSON object; make a separate call for each",
    };

    /// The wording for a typed answer. The agent first says that the answer does not fit.
    pub(super) const ANSWER: &Self = &Self {
        heading: "The problems:",
        whole: "the answer",
        cut_off: "It was cut off before its end. \
            Give a shorter one, and close every quote and bracket.",
        too_long: ["It exceeds", "Give a shorter one."],
        several: "must be one JSON object",
    };

    pub(super) fn too_long(&self, limits: &Limits) -> Refusal {
        let [complaint, advice] = self.too_long;
        Refusal::new(&format!("{complaint} {} bytes. {advice}", limits.argument_bytes), limits)
    }

    pub(super) fn not_strict(&self, kind: RepairKind, limits: &Limits) -> Refusal {
        self.single("", &format!("must be strict JSON, but have {kind}"), limits)
    }

    pub(super) fn syntax(&self, error: &SyntaxError, limits: &Limits) -> Refusal {
        let problem = match error.flaw {
            Flaw::CutOff => {
                return Refusal { cut_off: true, ..Refusal::new(self.cut_off, limits) };
            }
            Flaw::TooDeep => {
                return self.single(
                    "",
                    &format!("must nest at most {} levels", limits.levels()),
                    limits,
                );
            }
            Flaw::SeveralCalls => self.several.to_owned(),
            Flaw::TrailingText => "must be one JSON object with nothing after it".to_owned(),
            Flaw::ConflictingKey => CONFLICT.to_owned(),
            Flaw::AmbiguousEscape => {
                r"has a backslash with more than one reading; write a literal one as \\".to_owned()
            }
            Flaw::Expected(wanted) => format!("invalid JSON: expected {wanted}"),
        };
        self.single(&error.path, &problem, limits)
    }

    pub(super) fn mismatch(&self, mismatch: &Mismatch, limits: &Limits) -> Refusal {
        self.single(mismatch.path(), mismatch.problem(), limits)
    }

    fn single(&self, path: &str, problem: &str, limits: &Limits) -> Refusal {
        let [path, problem] =
            [self.or_whole(path), problem].map(|text| clip(text, LONGEST_WORDING));
        Refusal::new(&format!("{}\n- {path}: {problem}", self.heading), limits)
    }

    pub(super) fn problems(&self, graph: &Graph, fit: &Fit, limits: &Limits) -> Refusal {
        let mut lines: Vec<Line> = Vec::new();
        for problem in &fit.problems {
            let line = Line::new(self, graph, problem);
            match lines.iter_mut().find(|known| known.rule == line.rule) {
                Some(known) => known.merge(line),
                None => lines.push(line),
            }
        }
        let lines: Vec<String> = lines.iter().map(Line::to_text).collect();
        Refusal::new(&within(self.heading, &lines, fit.unlisted > 0, limits.feedback_bytes), limits)
    }

    fn or_whole<'a>(&self, path: &'a str) -> &'a str {
        if path.is_empty() { self.whole } else { path }
    }
}

/// One rule, and the places that break it.
struct Line {
    rule: String,
    places: Vec<String>,
    unlisted: usize,
}

impl Line {
    fn new(subject: &Subject, graph: &Graph, problem: &Problem) -> Self {
        let rule = match &problem.fault {
            Fault::Expected(id) if graph.types(*id) == Types::NONE => "must be left out".to_owned(),
            Fault::Expected(id) => format!("must be {}", wanted(graph, *id)),
            Fault::Missing(id) => format!("is missing; give {}", wanted(graph, *id)),
            Fault::Unknown(id) => format!("unknown key; {}", allowed_keys(&graph[*id])),
            Fault::Conflict => CONFLICT.to_owned(),
            Fault::Ambiguous(id) => {
                format!("has more than one reading; give exactly {}", wanted(graph, *id))
            }
            Fault::Worded(wording) => clip(wording, LONGEST_WORDING).into_owned(),
        };
        let suggestion = |key: Option<&str>| match problem.fault {
            Fault::Unknown(id) => nearest(
                key?,
                graph[id].fields.iter().map(|field| (field.name.as_str(), comparable(&field.name))),
            )
            .first()
            .copied(),
            _ => None,
        };
        // When many items of a list break one rule, a few examples are enough.
        let shown = if matches!(problem.fault, Fault::Unknown(_))
            || problem.count <= problem.places.len()
        {
            usize::MAX
        } else {
            3
        };
        let places =
            problem.places.iter().take(shown).map(|place| match suggestion(place.key.as_deref()) {
                Some(near) => format!("{} (did you mean {near}?)", place.path),
                None => subject.or_whole(&place.path).to_owned(),
            });
        let places: Vec<_> = places.collect();
        Self { rule, unlisted: problem.count - places.len(), places }
    }

    fn merge(&mut self, other: Self) {
        self.unlisted = self.unlisted.saturating_add(other.unlisted);
        for place in other.places {
            if !self.places.contains(&place) {
                self.places.push(place);
            }
        }
    }

    fn to_text(&self) -> String {
        let more =
            if self.unlisted > 0 { format!(" and {} more", self.unlisted) } else { String::new() };
        format!("\n- {}{more}: {}", self.places.join(", "), self.rule)
    }
}

fn allowed_keys(node: &Node) -> String {
    let patterns =
        node.patterned.iter().map(|(pattern, _)| format!("keys that match {}", pattern.source));
    let keys: Vec<_> = node.fields.iter().map(|field| field.name.clone()).chain(patterns).collect();
    if keys.is_empty() {
        "none are allowed".to_owned()
    } else {
        format!("allowed: {}", keys.join(", "))
    }
}

/// The heading and the lines in `limit` bytes. The longest lines are cut first, so that one long
/// list of choices does not crowd out the other problems.
fn within(heading: &str, lines: &[String], has_more: bool, limit: usize) -> String {
    const MORE: &str = "\n- and more problems";
    let room = limit.saturating_sub(heading.len() + MORE.len());
    let fits = |width: usize| lines.iter().map(|line| line.len().min(width)).sum::<usize>() <= room;
    let mut width = lines.iter().map(String::len).max().unwrap_or(0).min(room);
    while width > SHORTEST_LINE && !fits(width) {
        width -= width / 16;
    }
    let mut text = heading.to_owned();
    for line in lines.iter().map(|line| clip(line, width)) {
        if text.len() - heading.len() + line.len() > room {
            return text + MORE;
        }
        text += &line;
    }
    text + if has_more { MORE } else { "" }
}
