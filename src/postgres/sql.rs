//! The text of each statement, with its values in it.
//!
//! sqlx prepares a statement with parameters in one round trip and runs it in another, and a pooler in
//! transaction mode may send those to different servers. A simple query takes one, and leaves no state.

use std::fmt::Write as _;

use crate::JournalError;
use crate::store::{Change, Scan};

/// A stricter level, if it is the session's default, would turn conflicts into errors.
const BEGIN: &str = "SET TRANSACTION ISOLATION LEVEL READ COMMITTED;";

/// Any other encoding refuses some characters, and with them the steps that hold one.
pub(super) const HOLDS_ANY_TEXT: &str =
    "SELECT current_setting('server_encoding') IN ('UTF8', 'SQL_ASCII')";

/// The name of a schema, which is safe inside any kind of quotes.
#[derive(Clone, Debug)]
pub(super) struct Schema(String);

impl Schema {
    pub(super) fn new(name: &str) -> Result<Self, JournalError> {
        let is_plain = |letter: char| letter.is_alphanumeric() || "_-".contains(letter);
        if !(1..=63).contains(&name.len()) || !name.chars().all(is_plain) {
            return Err(JournalError::new(format_args!(
                "the schema's name {name:?} has to be 1 to 63 bytes of letters, digits, `_` and `-`"
            )));
        }
        Ok(Self(name.to_owned()))
    }

    pub(super) fn name(&self) -> &str {
        &self.0
    }

    pub(super) fn has_journal(&self) -> String {
        format!(
            "SELECT EXISTS (SELECT FROM pg_catalog.pg_tables
                WHERE schemaname = '{}' AND tablename = 'journal_records')",
            self.0
        )
    }

    /// One statement, so that no client can be paused while it has the lock.
    pub(super) fn create(&self) -> String {
        let (name, has_journal) = (&self.0, self.has_journal());
        let objects = include_str!("schema.sql").replace("{schema}", &format!("\"{name}\""));
        format!(
            "{BEGIN} DO $create$ BEGIN
                PERFORM pg_advisory_xact_lock(hashtext('resilience'), hashtext('{name}'));
                IF ({has_journal}) THEN RETURN; END IF;
                IF NOT EXISTS (SELECT FROM pg_catalog.pg_namespace WHERE nspname = '{name}') THEN
                    CREATE SCHEMA \"{name}\";
                END IF;
                {objects}
            END $create$"
        )
    }

    pub(super) fn read(&self, scans: &[Scan]) -> String {
        let mut sql = format!("SELECT * FROM \"{}\".journal_read(", self.0);
        texts(&mut sql, scans.iter().map(|scan| Some(scan.first.as_str())));
        sql.push(',');
        texts(&mut sql, scans.iter().map(|scan| Some(scan.last.as_str())));
        sql.push(',');
        numbers(&mut sql, scans.iter().map(|scan| Some(scan.limit.into())));
        sql + ")"
    }

    pub(super) fn commit(&self, version: i64, changes: &[Change]) -> String {
        let mut sql = format!("{BEGIN} SELECT \"{}\".journal_commit('{version}',", self.0);
        texts(&mut sql, changes.iter().map(|change| Some(change.key.as_str())));
        sql.push(',');
        numbers(&mut sql, changes.iter().map(|change| change.expected));
        sql.push(',');
        texts(&mut sql, changes.iter().map(|change| change.value.as_deref()));
        sql + ")"
    }
}

/// An `E'..'` string reads the same under every setting of the server.
fn texts<'a>(sql: &mut String, texts: impl Iterator<Item = Option<&'a str>>) {
    sql.push_str("ARRAY[");
    for (index, text) in texts.enumerate() {
        sql.push_str(if index == 0 { "" } else { "," });
        match text {
            Some(text) => _ = write!(sql, "E'{}'", text.replace('\\', r"\\").replace('\'', "''")),
            None => sql.push_str("NULL"),
        }
    }
    sql.push_str("]::text[]");
}

fn numbers(sql: &mut String, numbers: impl Iterator<Item = Option<i64>>) {
    let spell = |number: Option<i64>| number.map_or("NULL".to_owned(), |n| n.to_string());
    _ = write!(sql, "'{{{}}}'", Vec::from_iter(numbers.map(spell)).join(","));
}
