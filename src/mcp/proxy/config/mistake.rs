//! What is wrong with a configuration, and where.

use std::fmt;
use std::sync::Arc;

/// A line of a file, or the file as a whole.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place {
    pub(super) file: Arc<str>,
    pub(super) line: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Mistake {
    place: Place,
    message: String,
}

/// Every mistake that was found, one on each line.
#[derive(Clone, Debug, Default)]
pub struct Mistakes(Vec<Mistake>);

impl Place {
    pub(crate) fn whole(file: impl fmt::Display) -> Self {
        Self { file: file.to_string().into(), line: None }
    }

    pub(crate) fn mistake(&self, message: impl fmt::Display) -> Mistake {
        Mistake { place: self.clone(), message: message.to_string() }
    }
}

impl Mistakes {
    pub(crate) fn add(&mut self, mistake: Mistake) {
        if let Err(position) = self.0.binary_search(&mistake) {
            self.0.insert(position, mistake);
        }
    }

    /// Notes a failure, so that the reading can go on to the next.
    pub(crate) fn note<T>(&mut self, result: Result<T, Mistake>) -> Option<T> {
        result.map_err(|mistake| self.add(mistake)).ok()
    }

    pub(crate) fn or<T>(self, value: T) -> Result<T, Self> {
        if self.0.is_empty() { Ok(value) } else { Err(self) }
    }

    /// Each mistake, after its file and line.
    pub fn lines(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|Mistake { place, message }| {
            let line = place.line.map(|line| format!(":{line}")).unwrap_or_default();
            crate::hide_secrets(&format!("{}{line}: {message}", place.file)).into_owned()
        })
    }
}

impl From<Mistake> for Mistakes {
    fn from(mistake: Mistake) -> Self {
        Self(vec![mistake])
    }
}

impl fmt::Display for Mistakes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.lines().collect::<Vec<_>>().join("\n"))
    }
}

impl std::error::Error for Mistakes {}

/// The likely cure for a word that is none of the `known`: the nearest of them, or else a list.
pub(crate) fn suggest<'a>(written: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    const MOST_LISTED: usize = 40;
    let known: Vec<_> = known.into_iter().collect();
    let written = written.to_lowercase();
    let likeness = |word: &str| strsim::jaro_winkler(&written, &word.to_lowercase());
    match known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        None => "there are none".to_owned(),
        Some(nearest) if likeness(nearest) >= 0.8 => format!("did you mean `{nearest}`?"),
        Some(_) if known.len() > MOST_LISTED => {
            format!("there are `{}` and more", known[..MOST_LISTED].join("`, `"))
        }
        Some(_) => format!("use one of `{}`", known.join("`, `")),
    }
}
