//! Creates the file, or makes sure that it is a whole journal before anything is written to it.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::thread::sleep;
use std::time::{Duration, Instant};

use rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE as KEEP_LOG_ON_CLOSE;
use rusqlite::{Connection, OpenFlags, TransactionBehavior};

use super::error::{Error, Result};
use super::runs;

/// The version of the schema and of the records in it.
const FORMAT: i32 = 2;

const APPLICATION_ID: i32 = i32::from_be_bytes(*b"rsln");

/// How long another process may keep the write lock before a change fails.
const PATIENCE: Duration = Duration::from_secs(5);

/// SQLite's own pauses grow to 100 ms, which lets one busy process starve the others.
const POLL: Duration = Duration::from_millis(1);

/// Every size of page is a multiple of this.
const SMALLEST_PAGE: u64 = 512;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum IfMissing {
    Create,
    Refuse,
}

/// Connects to the journal, and returns the one path by which every process knows it.
pub(super) fn connect(path: &Path, if_missing: IfMissing) -> Result<(Connection, PathBuf)> {
    let is_new = if_missing == IfMissing::Create && create(path)?;
    let path = fs::canonicalize(path).map_err(|error| match error.kind() {
        ErrorKind::NotFound => Error::Missing,
        _ => error.into(),
    })?;
    let has_log = fs::metadata(beside(&path, "-wal")).is_ok_and(|log| log.len() > 0);
    let metadata = fs::metadata(&path)?;
    if !metadata.is_file() {
        return Err(Error::Foreign);
    }
    if metadata.len() == 0 && has_log && !is_new {
        return Err(Error::Damaged("it is empty, but its log is not".to_owned()));
    }

    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let mut connection = Connection::open_with_flags(&path, flags)?;
    connection.busy_handler(Some(wait_for_lock))?;
    // Closing checkpoints the WAL, which would modify a file that `inspect` goes on to refuse.
    connection.set_db_config(KEEP_LOG_ON_CLOSE, has_log)?;
    let is_blank = inspect(&mut connection, metadata.len())?;
    if is_blank && if_missing == IfMissing::Refuse {
        return Err(Error::Foreign);
    }
    if is_blank {
        make_private(&path)?;
    }

    // Of two processes that change the journal mode together, SQLite refuses one without waiting.
    let started = Instant::now();
    loop {
        match prepare(&mut connection, is_blank) {
            Err(Error::Locked) if started.elapsed() < PATIENCE => sleep(POLL),
            prepared => break prepared?,
        }
    }
    connection.set_db_config(KEEP_LOG_ON_CLOSE, false)?;
    Ok((connection, path))
}

/// The path of a side file.
pub(super) fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// Creates a file that only its owner can open. SQLite gives its side files the same mode.
pub(super) fn create_private(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create_new(true).open(path)
}

#[cfg(unix)]
fn make_private(path: &Path) -> io::Result<()> {
    fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o600))
}

#[cfg(not(unix))]
fn make_private(_: &Path) -> io::Result<()> {
    Ok(())
}

/// Creates an empty file unless there is one, and returns whether it did.
fn create(path: &Path) -> io::Result<bool> {
    // Closing any descriptor of a file drops all POSIX locks that the process has on it. So no other
    // thread may connect before this one is closed, and nothing else here opens the file itself.
    static CREATING: Mutex<()> = Mutex::new(());
    let _creating = CREATING.lock();
    match create_private(path).map(drop) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
        created => created.map(|()| true),
    }
}

fn wait_for_lock(tries: i32) -> bool {
    sleep(POLL);
    POLL * tries.unsigned_abs() < PATIENCE
}

/// Reads the whole file, and returns whether it holds nothing yet.
fn inspect(connection: &mut Connection, bytes: u64) -> Result<bool> {
    let snapshot = connection.transaction()?;
    let is_blank = identify(&snapshot)?;
    if !bytes.is_multiple_of(SMALLEST_PAGE) {
        let cut = Error::Damaged("it ends in the middle of a page".to_owned());
        return Err(if is_blank { Error::Foreign } else { cut });
    }
    let finding: String = snapshot.query_row("PRAGMA integrity_check(1)", [], |row| row.get(0))?;
    if finding != "ok" {
        return Err(Error::Damaged(finding.replace('\n', " ")));
    }
    if !is_blank && !has_schema(&snapshot)? {
        return Err(Error::Damaged("its tables are not those of its format".to_owned()));
    }
    Ok(is_blank)
}

/// Refuses what is not ours to write to, and returns whether the file holds nothing yet.
fn identify(connection: &Connection) -> Result<bool> {
    let header = |field| connection.pragma_query_value(None, field, |row| row.get::<_, i32>(0));
    match (header("application_id")?, header("user_version")?) {
        (APPLICATION_ID, 1..=FORMAT) => Ok(false),
        (APPLICATION_ID, format) if format > FORMAT => Err(Error::Newer { format, known: FORMAT }),
        (APPLICATION_ID, format) => Err(Error::Damaged(format!("there is no format {format}"))),
        (0, 0) if header("schema_version")? == 0 => Ok(true),
        _ => Err(Error::Foreign),
    }
}

/// Whether all our columns are there. Indexes and views that someone added do no harm.
fn has_schema(connection: &Connection) -> Result<bool> {
    let columns = |connection: &Connection| -> rusqlite::Result<Vec<String>> {
        let sql = "SELECT t.name || '.' || c.name
                   FROM sqlite_schema t, pragma_table_info(t.name) c WHERE t.type = 'table'";
        connection.prepare(sql)?.query_map([], |row| row.get(0))?.collect()
    };
    let model = Connection::open_in_memory()?;
    create_schema(&model)?;
    let found = columns(connection)?;
    Ok(columns(&model)?.iter().all(|column| found.contains(column)))
}

fn create_schema(connection: &Connection) -> rusqlite::Result<()> {
    connection.execute_batch(include_str!("schema.sql"))?;
    connection.pragma_update(None, "application_id", APPLICATION_ID)?;
    connection.pragma_update(None, "user_version", 1)
}

/// Brings an older file to the current format, inside a transaction that has the write lock.
pub(super) fn migrate(connection: &Connection) -> Result<()> {
    if connection.pragma_query_value(None, "user_version", |row| row.get::<_, i32>(0))? < FORMAT {
        connection.execute_batch(include_str!("format-2.sql"))?;
        runs::migrate(connection)?;
        connection.pragma_update(None, "user_version", FORMAT)?;
        connection.pragma_query(None, "incremental_vacuum", |_| Ok(()))?;
    }
    Ok(())
}

fn prepare(connection: &mut Connection, is_blank: bool) -> Result<()> {
    if is_blank {
        connection.pragma_update(None, "auto_vacuum", "INCREMENTAL")?;
    }
    connection.set_prepared_statement_cache_capacity(64);
    connection.execute_batch(
        "PRAGMA fullfsync = ON;
         PRAGMA journal_mode = WAL;
         PRAGMA journal_size_limit = 8388608;
         PRAGMA secure_delete = FAST;
         PRAGMA temp_store = MEMORY;",
    )?;
    if is_blank {
        let creation = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        // Another process may have been faster.
        if identify(&creation)? {
            create_schema(&creation)?;
            migrate(&creation)?;
        }
        creation.commit()?;
    }
    Ok(())
}
