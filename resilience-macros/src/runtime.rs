//! Finds the name under which the crate being compiled knows `resilience`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::SystemTime;
use std::{env, fs};

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::ExprPath;
use syn::spanned::Spanned;
use toml_span::Value;

const PACKAGE: &str = "resilience-rs";
const LIBRARY: &str = "resilience";
const DEPENDENCY_TABLES: [&str; 3] = ["dependencies", "dev-dependencies", "build-dependencies"];

/// The absolute path of the user-facing crate, such as `::resilience`.
pub(crate) fn path() -> TokenStream {
    let name = format_ident!("{}", crate_name());
    quote!(::#name)
}

/// The hidden module that expansions call, for an expression whose errors should point at `span`.
pub(crate) fn private(span: Span) -> TokenStream {
    let name = format_ident!("{}", crate_name(), span = span);
    quote_spanned!(span=> ::#name::__private)
}

/// A span that shows errors at the user's token, while lints know that the user did not write it.
pub(crate) fn generated(at: Span) -> Span {
    Span::call_site().located_at(at)
}

/// The same for a path. A span cannot cover several tokens, so it shows the last name.
pub(crate) fn generated_for(path: &ExprPath) -> Span {
    generated(path.path.segments.last().map_or_else(|| path.span(), |name| name.ident.span()))
}

/// A variable that the user's own names can neither see nor hide.
pub(crate) fn local(name: &str) -> Ident {
    local_at(name, Span::call_site())
}

/// The same variable, with its errors shown at the user's token.
pub(crate) fn local_at(name: &str, at: Span) -> Ident {
    Ident::new(name, Span::mixed_site().located_at(at))
}

/// The first word of [`path`].
pub(crate) fn crate_name() -> String {
    // An editor keeps one macro process alive across crates, and across edits of their manifests.
    static NAMES: Mutex<BTreeMap<(PathBuf, Option<SystemTime>), String>> =
        Mutex::new(BTreeMap::new());

    let Some(package) = env::var_os("CARGO_MANIFEST_DIR").map(PathBuf::from) else {
        return LIBRARY.to_owned();
    };
    let edited = fs::metadata(package.join("Cargo.toml")).and_then(|file| file.modified()).ok();
    let mut names = NAMES.lock().unwrap_or_else(PoisonError::into_inner);
    let name = names.entry((package, edited)).or_insert_with_key(|(package, _)| {
        renamed_in(package).map_or_else(|| LIBRARY.to_owned(), |name| name.replace('-', "_"))
    });
    name.clone()
}

/// The key of the dependency that says `package = "resilience-rs"`, here or in the workspace.
fn renamed_in(package: &Path) -> Option<String> {
    let text = fs::read_to_string(package.join("Cargo.toml")).ok()?;
    let manifest = toml_span::parse(&text).ok()?;
    let inherited = renamed_in_workspace(package, &manifest);

    let targets = entries(manifest.pointer("/target")).map(|(_, target)| target);
    let scopes: Vec<_> = [&manifest].into_iter().chain(targets).collect();
    DEPENDENCY_TABLES
        .iter()
        .flat_map(|&table| scopes.iter().map(move |scope| scope.as_table()?.get(table)))
        .flat_map(entries)
        .find(|&(key, dependency)| {
            is_renamed(dependency)
                || dependency.has_key("workspace") && inherited.iter().any(|name| name == key)
        })
        .map(|(key, _)| key.to_owned())
}

/// The keys that the package's workspace offers for this crate.
fn renamed_in_workspace(package: &Path, manifest: &Value<'_>) -> Vec<String> {
    let stated_root = manifest.pointer("/package/workspace").and_then(Value::as_str);
    let start = package.join(stated_root.unwrap_or_default());
    let names = start.ancestors().find_map(|directory| {
        let text = fs::read_to_string(directory.join("Cargo.toml")).ok()?;
        let manifest = toml_span::parse(&text).ok()?;
        let dependencies = entries(manifest.pointer("/workspace")?.pointer("/dependencies"));
        let renamed = dependencies.filter(|(_, dependency)| is_renamed(dependency));
        Some(renamed.map(|(key, _)| key.to_owned()).collect())
    });
    names.unwrap_or_default()
}

fn is_renamed(dependency: &Value<'_>) -> bool {
    dependency.pointer("/package").and_then(Value::as_str) == Some(PACKAGE)
}

fn entries<'a>(table: Option<&'a Value<'a>>) -> impl Iterator<Item = (&'a str, &'a Value<'a>)> {
    table.and_then(Value::as_table).into_iter().flatten().map(|(key, value)| (&*key.name, value))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The name in a package with this manifest, in a workspace that offers the crate as `shared`.
    fn renamed(manifest: &str) -> Option<String> {
        let root = tempfile::tempdir().unwrap();
        let workspace = "[workspace.dependencies]\nshared = { package = 'resilience-rs' }";
        fs::write(root.path().join("Cargo.toml"), workspace).unwrap();
        let package = root.path().join("crates/app");
        fs::create_dir_all(&package).unwrap();
        fs::write(package.join("Cargo.toml"), manifest).unwrap();
        renamed_in(&package)
    }

    #[test]
    fn a_new_name_is_found_wherever_cargo_allows_one() {
        for (manifest, name) in [
            ("[dependencies]\nresilience-rs = '0.1'", None),
            ("[dependencies]\nshared = '1'", None),
            ("[dependencies]\nsteady = { package = 'resilience-rs' }", Some("steady")),
            ("[dev-dependencies.steady]\npackage = 'resilience-rs'", Some("steady")),
            ("[target.'cfg(unix)'.dependencies]\nsteady.package = 'resilience-rs'", Some("steady")),
            ("[dependencies]\nshared.workspace = true", Some("shared")),
        ] {
            assert_eq!(renamed(manifest).as_deref(), name, "{manifest}");
        }
    }
}
