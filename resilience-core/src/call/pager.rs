//! The built-in tool with which a model reads the rest of a text that was cut.

use std::collections::BTreeSet;
use std::fmt::Write as _;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, Input, MatchKind};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::arguments::{Definition, Limits, Parameters};
use crate::secrets::json_spellings;
use crate::toolbox::Toolbox;

const NAME: &str = "read_more";

/// A page is as long as the cut text was, within these bounds.
const PAGE_BYTES: (usize, usize) = (400, 50_000);

/// How much of a long line is shown on either side of a match.
const AROUND_MATCH: usize = 150;

/// What the model asks for.
#[derive(Deserialize)]
pub(crate) struct Query {
    pub(crate) result: u32,
    offset: Option<usize>,
    search: Option<String>,
}

/// A name that reaches none of `tools`, in any spelling.
pub(crate) fn name(tools: &Toolbox) -> String {
    tools.free_name(NAME)
}

pub(crate) fn definition(tools: &Toolbox) -> Definition {
    let description = "Read or search a tool's result that was cut.".to_owned();
    Definition { name: name(tools), description, schema: schema() }
}

fn schema() -> Value {
    json!({
        "type": "object",
        "properties": {
            "result": {"type": "integer", "minimum": 1, "description": "The number in the note under the result."},
            "offset": {"type": "integer", "minimum": 0, "description": "The byte at which to start."},
            "search": {"type": "string", "maxLength": 200, "description": "List the lines with this exact text. It is no pattern."},
        },
        "required": ["result"],
        "additionalProperties": false,
    })
}

impl Query {
    /// The query with its repaired text, or else feedback.
    pub(crate) fn read(arguments: &str, limits: &Limits) -> Result<(Self, String), String> {
        static PARAMETERS: LazyLock<Result<Parameters, String>> =
            LazyLock::new(|| Parameters::from_schema(schema()));
        let parameters = PARAMETERS.as_ref().map_err(Clone::clone)?;
        match parameters.read(arguments, limits, true, |input| input.parse()) {
            Ok(accepted) => Ok((accepted.bound, accepted.text.into_owned())),
            Err(refusal) => Err(refusal.feedback),
        }
    }

    /// Answers from `text`, which was cut to `limit` bytes.
    pub(crate) fn answer(&self, text: &str, limit: usize) -> Result<String, String> {
        let (offset, room) = (self.offset.unwrap_or(0), limit.clamp(PAGE_BYTES.0, PAGE_BYTES.1));
        if offset >= text.len() {
            return Err(format!("`offset` is past the end. The text has {} bytes.", text.len()));
        }
        let start = text.floor_char_boundary(offset);
        Ok(match self.search.as_deref().filter(|sought| !sought.is_empty()) {
            Some(sought) => matches(text, start, &searcher(sought)?, room),
            None => page(text, start, room),
        })
    }
}

fn page(text: &str, start: usize, room: usize) -> String {
    let (end, whole) = (text.floor_char_boundary(start + room), text.len());
    let next = if end < whole {
        format!("Go on from offset {end}.")
    } else {
        "That is the end.".to_owned()
    };
    format!("{}\n[Bytes {start} to {end} of {whole}. {next}]", &text[start..end])
}

/// Finds `sought` also where it is escaped: in a string of JSON, and in JSON inside such a string.
fn searcher(sought: &str) -> Result<AhoCorasick, String> {
    let once = json_spellings(sought);
    let twice = once.iter().flat_map(|spelling| json_spellings(spelling));
    let spellings = BTreeSet::from_iter(twice.chain(once.clone()).chain([sought.to_owned()]));
    let built = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(spellings);
    built.map_err(|_| "`search` is too long.".to_owned())
}

fn matches(text: &str, mut from: usize, searcher: &AhoCorasick, room: usize) -> String {
    let mut listed = String::new();
    while let Some(found) = searcher.find(Input::new(text).range(from..)) {
        let (at, after) = (found.start(), found.end());
        let before = &text[text.ceil_char_boundary(at.saturating_sub(AROUND_MATCH))..at];
        let behind = &text[after..text.floor_char_boundary(after + AROUND_MATCH)];
        let start = at - before.rsplit('\n').next().unwrap_or_default().len();
        let end = after + behind.split('\n').next().unwrap_or_default().len();
        if !listed.is_empty() && listed.len() + (end - start) > room {
            return format!("{listed}[There are more. Search on from offset {at}.]");
        }
        let _ = writeln!(listed, "offset {start}: {}", &text[start..end]);
        // A match that the end of the excerpt divides has yet to be shown.
        from = text.floor_char_boundary(after.max((end + 1).saturating_sub(found.len())));
    }
    if listed.is_empty() {
        "[No match. The search is literal, and minds case.]".to_owned()
    } else {
        listed + "[No further match.]"
    }
}
