//! Tells a tool's author, once, of something that keeps the model in the dark.

use std::collections::BTreeSet;
use std::sync::Mutex;

use tracing::{Level, enabled, event};

use crate::id::Id;
use crate::secrets::scrub_secrets;
use crate::sync::lock;

/// Tools can be made at run time, so their names are not few.
const MOST_REMEMBERED: usize = 4096;

/// `type_name` may be a variant's name, or empty, where the type was erased.
pub(super) fn unclassified(tool: &str, type_name: &str) {
    static TOLD: Mutex<BTreeSet<Id>> = Mutex::new(BTreeSet::new());
    let is_news = || {
        let mut told = lock(&TOLD);
        told.len() < MOST_REMEMBERED && told.insert(Id::of(&[tool, type_name]))
    };
    if enabled!(target: "resilience", Level::WARN) && is_news() {
        let type_name = scrub_secrets(type_name);
        event!(
            name: "unclassified error",
            target: "resilience",
            Level::WARN,
            { resilience.name = tool, error_type = Some(&*type_name).filter(|name| !name.is_empty()) },
            "the text of an unclassified error type was withheld from the model; add \
             `#[derive(Classify)]` to the type, or give the tool a `classify` function"
        );
    }
}
