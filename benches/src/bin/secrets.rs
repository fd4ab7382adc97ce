//! Measures the search for secrets: its speed, and what it changes in the files that it is given.
//!
//! Each argument is a file or a folder. With `--show`, the changed lines are printed.

use std::borrow::Cow;
use std::hint::black_box;
use std::path::Path;
use std::time::{Duration, Instant};
use std::{env, fs, io};

use resilience::serde_json::{self, Value};
use resilience::{Signal, ToolError, hide_secrets, register_secret, unregister_secret};

/// Each is repeated to fill a text that makes the scanner look closer at every turn.
#[rustfmt::skip]
const HOSTILE: &[&str] = &[
    "a", "a/", "sk-", "eyJ.", "/AKIA", "key", "password=", "password=a(", "password: ", "token=\"",
    "PASSWORD=hunter22&", "cookie: a=b; ", "authorization:", "Bearer ", "://", "://a:", "mysql -",
    "@tcp(", "-----BEGIN PRIVATE KEY-----", "\\", ":*", "a:5432:a:a:", "PASSWORD=\"a\n", "a=1&",
];

const SHORT: &[&str] = &[
    "42",
    "Paris: dry for 3 days",
    r#"{"city":"Paris","days":3,"summary":"dry","high":21.5,"low":12.0}"#,
];

fn main() -> io::Result<()> {
    let (flags, paths): (Vec<_>, Vec<_>) = env::args().skip(1).partition(|word| word == "--show");
    let mut all = Vec::new();
    println!("| Input | Texts | MB | Lines changed | GB/s |\n|---|---|---|---|---|");
    for path in paths.iter().map(Path::new) {
        let mut texts = Vec::new();
        collect(path, &mut texts)?;
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        report(&name, &texts, !flags.is_empty());
        // A JSON file may be a recording, whose strings are the results.
        if let [text] = &texts[..]
            && let Ok(value) = serde_json::from_str(text)
        {
            let mut strings = Vec::new();
            collect_strings(value, &mut strings);
            report(&format!("each string of {name}"), &strings, !flags.is_empty());
        }
        all.append(&mut texts);
    }
    short_results();
    hostile_texts();
    registered_keys(&all);
    Ok(())
}

fn collect(path: &Path, texts: &mut Vec<String>) -> io::Result<()> {
    if path.is_dir() {
        return fs::read_dir(path)?.try_for_each(|entry| collect(&entry?.path(), texts));
    }
    texts.extend(String::from_utf8(fs::read(path)?));
    Ok(())
}

fn collect_strings(value: Value, strings: &mut Vec<String>) {
    match value {
        Value::String(text) => strings.push(text),
        Value::Array(items) => items.into_iter().for_each(|item| collect_strings(item, strings)),
        Value::Object(map) => map.into_iter().for_each(|(_, item)| collect_strings(item, strings)),
        _ => {}
    }
}

fn report(name: &str, texts: &[String], shows_changes: bool) {
    let mut changed = 0;
    for text in texts {
        let Cow::Owned(hidden) = hide_secrets(text) else { continue };
        for line in text.lines().filter(|line| !hidden.contains(line)) {
            changed += 1;
            if shows_changes {
                eprintln!("{name}: {:.200}", line.trim());
            }
        }
    }
    let megabytes = texts.iter().map(String::len).sum::<usize>() as f64 / 1e6;
    println!("| {name} | {} | {megabytes:.1} | {changed} | {:.2} |", texts.len(), speed(texts));
}

/// The best of many tries, which other work on the machine disturbs least.
fn best(tries: usize, mut work: impl FnMut()) -> Duration {
    let time = |_| {
        let start = Instant::now();
        work();
        start.elapsed()
    };
    (0..tries).map(time).min().unwrap_or_default()
}

/// In GB/s.
fn speed(texts: &[String]) -> f64 {
    let scan = |texts: &[String]| texts.iter().for_each(|text| drop(black_box(hide_secrets(text))));
    let time: Duration = texts.chunks(16).map(|texts| best(20, || scan(texts))).sum();
    texts.iter().map(String::len).sum::<usize>() as f64 / time.as_nanos() as f64
}

fn short_results() {
    println!("\n| A result of, in bytes | ns |\n|---|---|");
    for text in SHORT {
        let scan = || (0..1000).for_each(|_| drop(black_box(hide_secrets(black_box(text)))));
        println!("| {} | {} |", text.len(), best(200, scan).as_nanos() / 1000);
    }
}

fn hostile_texts() {
    println!("\n| Repeated | ns a byte in a result of 4 KB, 32 KB | In an error |\n|---|---|---|");
    for piece in HOSTILE {
        let pace = |scan: fn(&str)| {
            [4_000, 32_000].map(|bytes| {
                let text = piece.repeat(bytes / piece.len());
                best(30, || scan(&text)).as_nanos() / text.len() as u128
            })
        };
        let in_result = pace(|text| drop(black_box(hide_secrets(text))));
        let in_error = pace(|text| drop(black_box(ToolError::new(Signal::Rejected, text))));
        println!("| `{piece}` | {in_result:?} | {in_error:?} |");
    }
}

fn registered_keys(texts: &[String]) {
    println!("\n| Keys | µs to register one, scan and unregister it | GB/s |\n|---|---|---|");
    let key = |number: u128| format!("{:032x}", (number + 1).wrapping_mul(u128::MAX / 0x1234_5679));
    for count in [1, 50, 500, 5000] {
        (1..=count).for_each(|number| register_secret(key(number)));
        let rotation = best(200, || {
            register_secret(key(0));
            black_box(hide_secrets(SHORT[1]));
            unregister_secret(key(0));
        });
        println!("| {count} | {} | {:.2} |", rotation.as_micros(), speed(texts));
    }
}
