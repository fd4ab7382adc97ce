//! Imports between the crate's top-level modules run one way.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

/// For each top-level module, the others that it imports, each with one file that does so.
type Imports = BTreeMap<String, BTreeMap<String, PathBuf>>;

#[test]
fn top_level_modules_form_no_cycle() {
    let imports = imports();
    let cycles: BTreeSet<String> = imports
        .keys()
        .filter_map(|module| shortest_cycle(&imports, module))
        .map(|cycle| describe(&imports, cycle))
        .collect();
    assert!(cycles.is_empty(), "import cycles:\n{}", Vec::from_iter(cycles).join("\n"));
}

#[test]
fn leaves_import_only_the_basics() {
    let imports = imports();
    for (leaf, allowed) in [
        ("telemetry", &["choice", "error", "event", "id", "secrets", "sync", "time"][..]),
        ("secrets", &["sync"]),
    ] {
        for (module, file) in &imports[leaf] {
            assert!(allowed.contains(&module.as_str()), "{} imports `{module}`", file.display());
        }
    }
}

#[test]
fn paths_are_read_in_every_form() {
    let code = "use crate::{a::{X, y::Z}, b};
        // crate::c
        fn f() { crate::d::g(super::super::e::H) }
        use super::i;";
    assert_eq!(root_names(code, 2), ["a", "b", "d", "e"]);
}

fn imports() -> Imports {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let exported = reexports(&fs::read_to_string(root.join("lib.rs")).unwrap());
    let mut imports = Imports::new();
    for path in sources(&root) {
        let file = path.strip_prefix(&root).unwrap();
        let module = file.with_extension("").iter().next().unwrap().to_str().unwrap().to_owned();
        if module == "lib" {
            continue;
        }
        let depth = file.iter().count() - usize::from(file.ends_with("mod.rs"));
        let imported = imports.entry(module.clone()).or_default();
        for name in root_names(&fs::read_to_string(&path).unwrap(), depth) {
            let name = exported.get(&name).cloned().unwrap_or(name);
            if name != module {
                imported.entry(name).or_insert_with(|| file.to_owned());
            }
        }
    }
    imports
}

fn sources(folder: &Path) -> BTreeSet<PathBuf> {
    let mut files = BTreeSet::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            files.extend(sources(&path));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            files.insert(path);
        }
    }
    files
}

/// The module behind each name that `lib.rs` re-exports, so that `crate::Waits` counts as `policy`.
fn reexports(lib: &str) -> BTreeMap<String, String> {
    let mut modules = BTreeMap::new();
    for found in Regex::new(r"(?m)^pub\S* use (\w+)::([^;]+);").unwrap().captures_iter(lib) {
        for name in first_segments(&found[2]) {
            modules.insert(name, found[1].to_owned());
        }
    }
    modules
}

/// The names that `code` takes from the crate's root, which is `depth` times `super` away.
fn root_names(code: &str, depth: usize) -> Vec<String> {
    let code = Regex::new(r"(?m)^\s*//.*").unwrap().replace_all(code, "");
    let prefixes = Regex::new(r"\bcrate::|\b(super::)+").unwrap();
    prefixes
        .find_iter(&code)
        .filter(|prefix| prefix.as_str() == "crate::" || prefix.as_str() == "super::".repeat(depth))
        .flat_map(|prefix| first_segments(&code[prefix.end()..]))
        .collect()
}

/// The first segment of the path that starts `text`, or of each path in a `{..}` group.
fn first_segments(text: &str) -> Vec<String> {
    let word = |text: &str| -> String {
        text.trim_start().chars().take_while(|c| c.is_alphanumeric() || *c == '_').collect()
    };
    let (mut names, mut nesting) = (vec![word(text)], 0);
    for (at, character) in text.char_indices() {
        nesting += i32::from(character == '{') - i32::from(character == '}');
        match (nesting, character) {
            (0, _) => break,
            (1, '{' | ',') => names.push(word(&text[at + 1..])),
            _ => {}
        }
    }
    names.retain(|name| !name.is_empty());
    names
}

fn shortest_cycle<'a>(imports: &'a Imports, start: &'a str) -> Option<Vec<&'a str>> {
    let (mut paths, mut seen) = (VecDeque::from([vec![start]]), BTreeSet::new());
    while let Some(path) = paths.pop_front() {
        for next in imports.get(*path.last()?).into_iter().flat_map(BTreeMap::keys) {
            if next == start {
                return Some(path);
            }
            if seen.insert(next) {
                paths.push_back([&path[..], &[next.as_str()]].concat());
            }
        }
    }
    None
}

/// Starts at the alphabetically first module, so that a cycle reads the same from each member.
fn describe(imports: &Imports, mut cycle: Vec<&str>) -> String {
    let first = (0..cycle.len()).min_by_key(|index| cycle[*index]).unwrap();
    cycle.rotate_left(first);
    cycle.push(cycle[0]);
    let files = cycle.windows(2).map(|pair| imports[pair[0]][pair[1]].display().to_string());
    format!("{} (in {})", cycle.join(" -> "), Vec::from_iter(files).join(", "))
}
