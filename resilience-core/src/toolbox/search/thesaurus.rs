//! What English calls the usual things that tools do, and do it to.

use std::collections::HashMap;
use std::sync::LazyLock;

use foldhash::fast::RandomState;

use super::terms::stem;

const VERBS: &[&str] = &[
    "delete remove erase drop",
    "create make generate new",
    "edit modify change update alter",
    "get fetch retrieve obtain",
    "read load open",
    "write save store",
    "search find lookup query",
    "list enumerate",
    "run execute exec launch",
    "start begin",
    "stop kill terminate halt",
    "send post",
    "add insert append",
    "copy duplicate clone",
    "move relocate",
    "convert transform",
    "check validate verify",
    "calculate compute",
    "compare diff difference",
    "summary summarize summarise overview",
    "show display view",
];

const NOUNS: &[&str] = &[
    "image photo photograph picture pic img",
    "video movie film clip",
    "audio sound",
    "song music",
    "folder directory dir",
    "email mail",
    "calendar agenda",
    "meeting appointment",
    "shell terminal bash console command",
    "web internet online",
    "website webpage site",
    "url link hyperlink",
    "chart plot graph diagram",
    "spreadsheet excel xlsx",
    "presentation powerpoint pptx slides",
    "document doc docx",
    "database db sql",
    "repository repo",
    "config configuration settings preferences",
    "information info details metadata",
    "statistics stats metrics",
    "price cost",
    "buy purchase",
    "customer client",
    "location place",
    "weather forecast",
    "latest newest recent",
    "ticket issue",
];

/// Programs that a model may call as if they were its tools, and what they are for.
const PROGRAMS: &[(&str, &str)] = &[
    ("photoshop gimp imagemagick lightroom", "edit image"),
    ("dalle midjourney", "generate image"),
    ("ffmpeg", "convert video audio"),
    ("tesseract", "ocr text image"),
    ("pandoc", "convert document"),
    ("google bing duckduckgo", "search web"),
    ("curl wget", "fetch url http"),
    ("chrome firefox selenium", "browser"),
    ("gmail outlook sendmail", "email"),
    ("psql mysql sqlite", "sql database"),
    ("sh zsh cmd powershell", "run shell"),
    ("python node", "run code"),
    ("grep rg ripgrep", "search file text"),
    ("ls", "list directory"),
    ("cat", "read file"),
    ("sed vim nano", "edit file"),
    ("cp", "copy file"),
    ("mv", "move file"),
    ("rm", "delete file"),
    ("mkdir", "create directory"),
];

/// Terms that mean much the same.
pub(super) struct Synonyms {
    pub(super) terms: Vec<String>,
    pub(super) are_verbs: bool,
}

pub(super) fn synonyms(term: &str) -> Option<&'static Synonyms> {
    static BY_TERM: LazyLock<HashMap<String, Synonyms, RandomState>> = LazyLock::new(|| {
        let mut by_term = HashMap::default();
        for (lines, are_verbs) in [(VERBS, true), (NOUNS, false)] {
            for line in lines {
                let terms = Vec::from_iter(line.split(' ').map(|word| stem(word.to_owned())));
                let entry = || Synonyms { terms: terms.clone(), are_verbs };
                by_term.extend(terms.iter().map(|term| (term.clone(), entry())));
            }
        }
        by_term
    });
    BY_TERM.get(term)
}

pub(super) fn is_verb(term: &str) -> bool {
    synonyms(term).is_some_and(|synonyms| synonyms.are_verbs)
}

/// What the program of this name is for.
pub(super) fn purpose(name: &str) -> Option<&'static str> {
    let is_named = |names: &str| names.split(' ').any(|known| known.eq_ignore_ascii_case(name));
    PROGRAMS.iter().find(|(names, _)| is_named(names)).map(|(_, purpose)| *purpose)
}
