//! Markdown tables, and the figures in them.

/// Starts a table.
pub fn header(columns: &[&str]) {
    println!("\n| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}

/// Adds a row.
pub fn row(name: &str, cells: impl IntoIterator<Item = String>) {
    println!("| {name} | {} |", Vec::from_iter(cells).join(" | "));
}

/// A cell, which stays blank for what was not measured.
pub fn cell<T>(value: Option<T>, show: impl FnOnce(T) -> String) -> String {
    value.map(show).unwrap_or_default()
}

/// Nanoseconds, in the unit that suits them.
pub fn time(nanos: f64) -> String {
    match nanos {
        ..1e3 => format!("{nanos:.0} ns"),
        ..1e6 => format!("{:.2} µs", nanos / 1e3),
        _ => format!("{:.2} ms", nanos / 1e6),
    }
}

/// Bytes, in the unit that suits them.
pub fn size(bytes: f64) -> String {
    match bytes.abs() {
        ..1e6 => format!("{:.1} KB", bytes / 1e3),
        _ => format!("{:.1} MB", bytes / 1e6),
    }
}

/// How many times `base` goes into `nanos`.
pub fn ratio(nanos: Option<f64>, base: Option<f64>) -> String {
    cell(nanos.zip(base), |(nanos, base)| format!("{:.2}x", nanos / base))
}
