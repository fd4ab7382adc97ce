//! Who drives which run.
//!
//! The table `leases` names each open run's driver, and a driver keeps one file locked for as long as
//! it lives. So a lease dies with its process, and any number of them cost one descriptor.

use std::fs::{self, File, TryLockError};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use rusqlite::Connection;

use super::error::Result;
use super::file::{beside, create_private};
use super::record::{execute, one};

const INFIX: &str = "-lock-";

/// One opened journal, as the others see it. Its methods need SQLite's write lock.
pub(super) struct Driver {
    id: i64,
    journal: PathBuf,
    /// Taken with the first lease, so that a journal that is only read leaves no file.
    lock: OnceLock<File>,
}

impl Driver {
    pub(super) fn new(journal: &Path) -> Self {
        let id = RandomState::new().hash_one(std::process::id()).cast_signed();
        Self { id, journal: journal.to_owned(), lock: OnceLock::new() }
    }

    /// Takes the lease of `run`, unless another driver that is alive has it.
    pub(super) fn acquire(&self, db: &Connection, run: &str, serial: i64) -> Result<bool> {
        if let Some(other) = driver_of(db, run)?.filter(|driver| *driver != self.id)
            && is_locked(&self.lock_file(other))?
        {
            return Ok(false);
        }
        if self.lock.get().is_none() {
            self.sweep();
            let lock = self.take_lock()?;
            self.lock.get_or_init(|| lock);
        }
        execute(db, "REPLACE INTO leases VALUES (?, ?, ?)", (run, self.id, serial))?;
        Ok(true)
    }

    pub(super) fn release(&self, db: &Connection, run: &str, serial: i64) -> Result<()> {
        let sql = "DELETE FROM leases WHERE run = ? AND driver = ? AND serial = ?";
        execute(db, sql, (run, self.id, serial)).map(drop)
    }

    /// Whether a driver that is alive has the lease of `run`. This one method needs no write lock.
    pub(super) fn is_driven(&self, db: &Connection, run: &str) -> Result<bool> {
        let Some(driver) = driver_of(db, run)? else { return Ok(false) };
        Ok(driver == self.id || is_locked(&self.lock_file(driver))?)
    }

    /// Whether nobody drives `run`. A lease that the dead left on it is deleted.
    pub(super) fn is_free(&self, db: &Connection, run: &str) -> Result<bool> {
        if self.is_driven(db, run)? {
            return Ok(false);
        }
        execute(db, "DELETE FROM leases WHERE run = ?", [run])?;
        Ok(true)
    }

    fn lock_file(&self, driver: i64) -> PathBuf {
        beside(&self.journal, &format!("{INFIX}{driver:016x}"))
    }

    fn take_lock(&self) -> io::Result<File> {
        let path = self.lock_file(self.id);
        let lock = create_private(&path)?;
        // Every user who can open the journal must be able to test this lock file.
        let taken = fs::metadata(&self.journal)
            .and_then(|journal| lock.set_permissions(journal.permissions()))
            .and_then(|()| lock.lock());
        taken.map(|()| lock).inspect_err(|_| _ = fs::remove_file(&path))
    }

    /// Removes the files of drivers that were killed. One that stays does no harm.
    fn sweep(&self) {
        let entries = self.journal.parent().and_then(|directory| directory.read_dir().ok());
        for path in entries.into_iter().flatten().flatten().map(|entry| entry.path()) {
            let name = path.to_string_lossy();
            let driver = name.rsplit(INFIX).next().and_then(|id| u64::from_str_radix(id, 16).ok());
            if driver.is_some_and(|driver| path == self.lock_file(driver.cast_signed()))
                && is_locked(&path).is_ok_and(|is_locked| !is_locked)
            {
                _ = fs::remove_file(&path);
            }
        }
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        if self.lock.get().is_some() {
            _ = fs::remove_file(self.lock_file(self.id));
        }
    }
}

fn driver_of(db: &Connection, run: &str) -> Result<Option<i64>> {
    one(db, "SELECT driver FROM leases WHERE run = ?", [run], |row| Ok(row.get(0)?))
}

fn is_locked(path: &Path) -> io::Result<bool> {
    match File::open(path).map(|file| file.try_lock_shared()) {
        Ok(Ok(())) => Ok(false),
        Ok(Err(TryLockError::WouldBlock)) => Ok(true),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
        Ok(Err(TryLockError::Error(error))) | Err(error) => Err(error),
    }
}
