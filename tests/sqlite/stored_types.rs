//! Journals store public types in their serde form, so a change to one of those is a change of format.
//!
//! This reads the definition of every type that a record can hold from the source, and compares it
//! with a committed copy. It thus covers the fields and variants that no fixture happens to have.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

/// Every type in these that serde can read is stored, and so is each that it names.
const STORED: [&str; 4] = ["core/journal/", "core/store/", "core/agent/chat/", "core/agent/input"];

/// By its name and its file, the definition of a type and any serde code that is written out for it.
type Types = BTreeMap<(String, String), String>;

fn path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(relative)
}

fn pinned() -> PathBuf {
    path("tests/fixtures/stored-types.txt")
}

pub(crate) fn write_if_missing() {
    if !pinned().exists() {
        fs::write(pinned(), stored(&all_types())).unwrap();
    }
}

#[test]
fn no_stored_type_changes_unnoticed() {
    let (then, now) = (fs::read_to_string(pinned()).unwrap(), stored(&all_types()));
    let [then, now] = [&then, &now].map(|text| BTreeSet::from_iter(text.split("\n\n")));
    let [gone, new] = [&then - &now, &now - &then].map(|types| Vec::from_iter(types).join("\n"));
    assert!(
        then == now,
        "what journals store has changed; see \"Stored formats\" in docs/architecture.md\n\
         --- before\n{gone}\n--- now\n{new}"
    );
}

#[test]
fn only_what_serde_sees_counts_however_deep_it_lies() {
    let stored_with = |inner: &str| {
        let mut types = Types::new();
        let outer = "#[derive(Deserialize)]\npub struct Outer(Vec<Inner>);\n";
        read_types("core/journal/outer.rs", outer, &mut types);
        read_types("core/inner.rs", inner, &mut types);
        stored(&types)
    };
    let inner = "#[derive(Deserialize)]\npub struct Inner {\n    pub id: u8,\n}\n";
    for (old, new, is_change) in [
        ("id:", "name:", true),
        ("u8", "i8", true),
        ("    pub", "    #[serde(skip)]\n    pub", true),
        ("}\n", "}\n\nimpl Serialize for Inner {\n}\n", true),
        ("    pub id", "    /// Its id.\n    pub(crate) id", false),
        ("(Deserialize)]", "(Clone, Deserialize)]\n#[non_exhaustive]", false),
    ] {
        assert_eq!(stored_with(&inner.replace(old, new)) != stored_with(inner), is_change, "{new}");
    }
}

fn all_types() -> Types {
    let mut types = Types::new();
    let mut left = Vec::from(
        ["core", "rules"].map(|name| (name.to_owned(), path(&format!("resilience-{name}/src")))),
    );
    while let Some((name, path)) = left.pop() {
        match fs::read_dir(&path) {
            Ok(entries) => left.extend(
                entries
                    .flatten()
                    .map(|entry| (format!("{name}/{}", entry.file_name().display()), entry.path())),
            ),
            Err(_) => read_types(&name, &fs::read_to_string(path).unwrap_or_default(), &mut types),
        }
    }
    types
}

/// Relies on rustfmt: an item's first and last lines are not indented.
fn read_types(file: &str, source: &str, types: &mut Types) {
    let (mut found, mut item, mut is_serde) = (Vec::new(), String::new(), BTreeSet::new());
    for line in source.lines().filter(|line| !line.trim().is_empty()) {
        item += &format!("{line}\n");
        if !line.starts_with([' ', '/', '#']) && line.ends_with(['}', ';']) {
            found.push(std::mem::take(&mut item));
        }
    }
    let mut texts = BTreeMap::<String, String>::new();
    for item in found {
        let text: String = item.lines().filter_map(essence).map(|line| line + "\n").collect();
        let head = text.lines().find(|line| !line.starts_with(['#', ' ', ')'])).unwrap_or_default();
        let (implemented, subject) = head.split_once(" for ").unwrap_or_default();
        let implemented = words(implemented).filter(|word| *word != "de").last();
        let name = match (words(head).next(), implemented) {
            (Some("struct" | "enum"), _) => words(head).nth(1),
            (Some("impl"), Some("Serialize" | "Deserialize")) => words(subject).next(),
            _ => None,
        };
        let Some(name) = name.map(str::to_owned) else { continue };
        let mut marks = item.lines().filter(|line| line.starts_with(['#', 'i']));
        if marks.any(|line| words(line).any(|word| word == "Deserialize")) {
            is_serde.insert(name.clone());
        }
        *texts.entry(name).or_default() += &text;
    }
    texts.retain(|name, _| is_serde.contains(name));
    types.extend(texts.into_iter().map(|(name, text)| ((name, file.to_owned()), text)));
}

/// A line without what serde does not see.
fn essence(line: &str) -> Option<String> {
    let code = line.trim_start();
    let is_noise = code.starts_with("//") || code.starts_with("#[") && !code.contains("serde(");
    let mut line = line.replace("pub ", "");
    while let Some((before, rest)) = line.split_once("pub(") {
        line = format!("{before}{}", rest.split_once(") ").unwrap_or_default().1);
    }
    (!is_noise).then_some(line)
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_')
        .filter(|it| !it.is_empty())
}

/// The stored ones of `types`. A name means the type in the same file, or else every type of that name.
fn stored(types: &Types) -> String {
    let is_root = |(_, file): &&(String, String)| STORED.iter().any(|root| file.starts_with(root));
    let (mut left, mut found) = (Vec::from_iter(types.keys().filter(is_root)), BTreeSet::new());
    while let Some(key) = left.pop() {
        if !found.insert(key) {
            continue;
        }
        // The name of a variant is no type.
        let named = types[key].lines().flat_map(|line| {
            let is_variant = line.trim_start().starts_with(char::is_uppercase);
            words(line).skip(is_variant.into())
        });
        for word in named {
            let namesakes = || types.keys().filter(|(name, _)| name == word);
            match namesakes().find(|(_, file)| *file == key.1) {
                Some(neighbour) => left.push(neighbour),
                None => left.extend(namesakes()),
            }
        }
    }
    found.into_iter().map(|key| format!("{}\n", types[key])).collect()
}
